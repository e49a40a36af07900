//! Tests how a set delays the replacement of failed servers.

use dromos_api::State;

use super::behaviours::{Behaviour, CRASHING_VERSION, reject_pod_for_quota};
use super::cluster::Simulation;
use super::helpers::{build_fleet_spec, format_conditions, list_ready_versions, start_ready_fleet};

#[test]
fn crashing_version_backs_off_while_old_version_serves_and_scales_up() {
    // Each of the 5 surge servers is replaced every second for 10 s, then after each of 6 delays.
    assert_old_version_serves_and_grows(CRASHING_VERSION, 5 * (10 + 6));
    assert_old_version_serves_and_grows(&Behaviour::ExitsEarly.format_version(1), 39);
}

fn assert_old_version_serves_and_grows(failing_version: &str, max_create_count: usize) {
    let mut simulation = start_ready_fleet(build_fleet_spec(20));
    assert_eq!(
        format_conditions(&simulation),
        "Ready Available: ServersReady"
    );
    simulation.deploy_version(failing_version);
    for _ in 0..600 {
        simulation.run_seconds(1);
        assert_eq!(simulation.count_servers().ready, 20);
    }
    assert!(
        simulation.create_count <= 20 + max_create_count,
        "{} creates",
        simulation.create_count
    );
    assert_eq!(
        format_conditions(&simulation),
        "Available Stalled: ServersFailing"
    );
    simulation.set_replicas(30);
    simulation.run_seconds(3);
    assert_eq!(list_ready_versions(&simulation), [""; 30]);
    simulation.deploy_version("fixed");
    simulation.run_seconds(10);
    assert_eq!(list_ready_versions(&simulation), ["fixed"; 30]);
    assert_eq!(simulation.sets.len(), 1);
    assert_eq!(
        format_conditions(&simulation),
        "Ready Available: ServersReady"
    );
}

#[test]
fn failures_just_after_ready_back_off_until_one_server_stays_ready() {
    let mut simulation = Simulation::new(build_fleet_spec(4));
    for _ in 0..300 {
        simulation.run_seconds(1);
        while simulation.transition_server(0, State::Ready, State::Unhealthy) {}
    }
    assert!(
        simulation.create_count < 25,
        "{} creates",
        simulation.create_count
    );
    simulation.run_seconds(75);
    assert_eq!(simulation.count_servers().ready, 4);
    assert_eq!(
        format_conditions(&simulation),
        "Ready Available: ServersReady"
    );
}

#[test]
fn simultaneous_failures_are_replaced_without_backoff() {
    let mut simulation = Simulation::new(build_fleet_spec(50));
    simulation.run_seconds(2);
    while simulation.transition_server(0, State::Ready, State::Unhealthy) {}
    simulation.run_seconds(1);
    assert_eq!(simulation.count_servers().ready, 50);
}

#[test]
fn quota_rejections_are_retained_for_30_seconds_and_reported() {
    let mut simulation = Simulation::new(build_fleet_spec(3));
    simulation.reconcile_all();
    while simulation.update_server(0, State::Scheduled, reject_pod_for_quota) {}
    simulation.run_seconds(30);
    assert_eq!(simulation.create_count, 3);
    assert_eq!(format_conditions(&simulation), "Stalled: QuotaExceeded");
    simulation.run_seconds(3);
    assert_eq!(simulation.create_count, 6);
    assert_eq!(simulation.count_servers().ready, 3);
}
