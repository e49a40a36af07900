//! Tests that a server that turns Unhealthy before Ready stays in its set through the backoff.

use dromos_api::{Counter, State};
use jiff::SignedDuration;
use proptest::prelude::*;

use super::behaviours::{CRASHING_VERSION, crash_before_ready};
use super::cluster::Simulation;
use super::helpers::{
    allocate_servers, build_fleet_spec, format_conditions, list_ready_versions, start_ready_fleet,
};
use super::steps::build_seeded_config;
use crate::fleet::compute_fleet_counts;
use crate::model::Node;

/// Runs the controller for `seconds`, during which every starting server crashes.
/// Returns the seconds in which a server was created.
fn crash_starting_servers(
    simulation: &mut Simulation,
    seconds: i64,
    format_time: impl Fn(&Simulation) -> String,
) -> Vec<i64> {
    let mut creation_seconds = Vec::new();
    for second in 0..seconds {
        let previous_create_count = simulation.create_count;
        simulation.reconcile_all();
        if simulation.create_count > previous_create_count {
            creation_seconds.push(second);
        }
        simulation.advance_clock();
        let annotated_time = format_time(simulation);
        while simulation.update_server(0, State::Scheduled, |server| {
            crash_before_ready(server, &annotated_time)
        }) {}
        simulation.delete_terminating_servers();
    }
    simulation.deliver_all_events();
    creation_seconds
}

fn format_current_time(simulation: &Simulation) -> String {
    simulation.now.to_string()
}

/// Returns a Fleet of 6, of which 3 are Ready and 3 will be retained for more than a minute.
fn build_partly_failed_fleet() -> Simulation {
    let mut simulation = start_ready_fleet(build_fleet_spec(3));
    simulation.set_replicas(6);
    crash_starting_servers(&mut simulation, 200, format_current_time);
    assert_eq!(simulation.count_servers().ready, 3);
    assert_eq!(simulation.count_servers().unhealthy, 3);
    simulation
}

#[test]
fn replacement_delays_match_agones() {
    let mut simulation = Simulation::new(build_fleet_spec(4));
    let creation_seconds = crash_starting_servers(&mut simulation, 1000, format_current_time);
    let expected_seconds: Vec<_> = (0..=10).chain([21, 42, 83, 164, 325, 626, 927]).collect();
    assert_eq!(creation_seconds, expected_seconds);
    assert_eq!(simulation.create_count, 4 * expected_seconds.len());
    let status = compute_fleet_counts(&simulation.build_view());
    assert_eq!(status.aggregate.replicas, 4);
    assert_eq!(status.updated_replicas, 4);
    assert_eq!(format_conditions(&simulation), "Stalled: ServersFailing");
}

#[test]
fn invalid_annotated_time_neither_retains_forever_nor_skips_backoff() {
    for annotated_time in ["9999-12-30T00:00:00Z", "0001-01-01T00:00:00Z", "soon", ""] {
        let mut simulation = Simulation::new(build_fleet_spec(1));
        let mut creation_seconds =
            crash_starting_servers(&mut simulation, 2000, |_| annotated_time.into());
        assert!(
            creation_seconds.len() < 80,
            "{annotated_time:?}: {creation_seconds:?}"
        );
        creation_seconds.push(2000);
        let max_interval = creation_seconds
            .windows(2)
            .map(|pair| pair[1] - pair[0])
            .max()
            .unwrap();
        assert!(
            max_interval <= 301,
            "{annotated_time:?}: {creation_seconds:?}"
        );
    }
}

#[test]
fn server_that_has_been_ready_is_replaced_despite_the_annotation() {
    let mut simulation = build_partly_failed_fleet();
    let annotated_time = format_current_time(&simulation);
    assert!(
        simulation.update_server(0, State::Ready, |server| crash_before_ready(
            server,
            &annotated_time
        ))
    );
    simulation.reconcile_all();
    assert_eq!(simulation.count_servers().unhealthy, 3);
    assert_eq!(simulation.count_servers().starting, 1);
}

#[test]
fn scale_down_removes_retained_servers_first() {
    let mut simulation = build_partly_failed_fleet();
    for (replicas, expected_ready, expected_unhealthy) in [(4, 3, 1), (2, 2, 0)] {
        simulation.set_replicas(replicas);
        simulation.reconcile_all();
        assert_eq!(simulation.count_servers().ready, expected_ready);
        assert_eq!(simulation.count_servers().unhealthy, expected_unhealthy);
    }
}

#[test]
fn backoff_resets_on_newly_ready_server_but_not_on_allocation() {
    let mut simulation = build_partly_failed_fleet();
    allocate_servers(&mut simulation, 1);
    simulation.run_seconds(5);
    assert_eq!(simulation.count_servers().unhealthy, 3);
    assert_eq!(format_conditions(&simulation), "Stalled: ServersFailing");

    simulation.set_replicas(7);
    simulation.run_seconds(3);
    assert_eq!(simulation.count_servers().ready, 6);
    assert_eq!(simulation.count_servers().unhealthy, 0);
}

#[test]
fn retained_servers_do_not_delay_a_fixed_version() {
    let mut simulation = Simulation::new(build_fleet_spec(8));
    simulation.deploy_version(CRASHING_VERSION);
    simulation.run_seconds(400);
    assert_eq!(simulation.count_servers().unhealthy, 8);
    simulation.deploy_version("fixed");
    simulation.run_seconds(3);
    assert_eq!(
        list_ready_versions(&simulation),
        vec!["fixed".to_owned(); 8]
    );
    assert_eq!(simulation.sets.len(), 1);
}

#[test]
fn retained_servers_do_not_delay_a_fallback() {
    let mut simulation = start_ready_fleet(build_fleet_spec(8));
    simulation.autoscale_to(0);
    simulation.deploy_version(CRASHING_VERSION);
    simulation.run_seconds(5);
    assert_eq!(simulation.sets.len(), 1);
    // Longer than the time without a delay, so servers are retained from the second failure on.
    simulation.startup_duration = SignedDuration::from_secs(12);
    simulation.autoscale_to(8);
    simulation.run_seconds(3 * 12 + 3);
    assert_eq!(list_ready_versions(&simulation), [""; 8]);
}

#[test]
fn retained_servers_are_removed_from_not_ready_node() {
    let mut simulation = Simulation::new(build_fleet_spec(3));
    crash_starting_servers(&mut simulation, 200, format_current_time);
    simulation.update_node(
        "a",
        Node {
            ready: false,
            ..Node::default()
        },
    );
    simulation.reconcile_all();
    assert_eq!(simulation.count_servers().unhealthy, 2);
    assert_eq!(simulation.count_servers().starting, 1);
}

#[test]
fn autoscalers_count_no_capacity_of_retained_servers() {
    let mut simulation = build_partly_failed_fleet();
    let servers: Vec<_> = simulation.servers.values().cloned().collect();
    for mut server in servers {
        server.status.counters.insert(
            "rooms".into(),
            Counter {
                count: 0,
                capacity: 10,
            },
        );
        simulation.store_server(server);
    }
    simulation.deliver_all_events();
    let status_totals = simulation
        .build_view()
        .sum_counts()
        .compute_aggregate_status(&simulation.fleet.spec.template.spec);
    let candidates = simulation
        .index
        .list_scale_down_candidates(&simulation.fleet);
    assert_eq!(status_totals.replicas, 6);
    assert_eq!(status_totals.counters["rooms"].capacity, 60);
    assert_eq!(candidates.totals.replicas, 3);
    assert_eq!(candidates.totals.counters["rooms"].capacity, 30);
    assert_eq!(candidates.servers.len(), 3);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, ..build_seeded_config() })]

    #[test]
    fn failing_set_keeps_exact_replica_count(
        phases in prop::collection::vec((0..20i32, 1..60i64, any::<bool>()), 10),
    ) {
        let mut simulation = Simulation::new(build_fleet_spec(0));
        for (replicas, seconds, has_failover) in phases {
            if has_failover {
                simulation.restart_controller();
            }
            simulation.set_replicas(replicas);
            crash_starting_servers(&mut simulation, seconds, format_current_time);
            prop_assert_eq!(simulation.count_servers().replica_count(), i64::from(replicas));
        }
    }
}
