//! Tests that `maxSurge` covers the old servers that are in use.

use dromos_api::State;

use super::behaviours::Behaviour;
use super::cluster::Simulation;
use super::helpers::{
    allocate_servers, build_fleet_spec, count_ready_initial_servers, format_conditions,
    list_ready_versions, start_ready_fleet,
};
use crate::model::GameServerSet;

fn resize_fleet(simulation: &mut Simulation, replicas: i32) {
    simulation.set_replicas(replicas);
    simulation.run_seconds(10);
}

#[test]
fn new_set_surges_beside_old_matches() {
    for (replicas, match_count, expected_ready) in
        [(1, 1, 1), (3, 1, 3), (5, 1, 5), (8, 4, 6), (100, 100, 25)]
    {
        let mut simulation = start_ready_fleet(build_fleet_spec(replicas));
        allocate_servers(&mut simulation, match_count);
        simulation.deploy_version("2");
        simulation.run_seconds(20);
        assert_eq!(
            list_ready_versions(&simulation),
            vec!["2"; expected_ready],
            "{replicas} replicas, {match_count} matches"
        );
        assert_eq!(
            format_conditions(&simulation),
            "Ready Available: ServersReady"
        );
    }
}

#[test]
fn surge_follows_replicas_down_and_up() {
    let mut simulation = start_ready_fleet(build_fleet_spec(5));
    allocate_servers(&mut simulation, 1);
    simulation.deploy_version("2");
    simulation.run_seconds(20);
    for (new_match_count, replicas, expected_ready) in
        [(0, 1, 1), (0, 0, 0), (0, 5, 5), (2, 2, 0), (0, 5, 3)]
    {
        allocate_servers(&mut simulation, new_match_count);
        resize_fleet(&mut simulation, replicas);
        assert_eq!(
            list_ready_versions(&simulation),
            vec!["2"; expected_ready],
            "{replicas} replicas"
        );
    }
}

#[test]
fn third_version_replaces_second_while_first_has_matches() {
    let mut simulation = start_ready_fleet(build_fleet_spec(8));
    allocate_servers(&mut simulation, 4);
    simulation.deploy_version("2");
    simulation.run_seconds(20);
    let mut first_set = GameServerSet::clone(simulation.sets.values().next().unwrap());
    first_set.spec.replicas = 1;
    simulation.write_set(first_set.meta.uid.clone(), Some(first_set));
    simulation.deploy_version("3");
    for _ in 0..20 {
        simulation.run_seconds(1);
        let counts = simulation.count_servers();
        assert!(
            counts.ready >= 3 && counts.active_count() <= 10,
            "{counts:?}"
        );
    }
    assert_eq!(list_ready_versions(&simulation), ["3"; 6]);
    assert_eq!(simulation.sets.len(), 2);
}

#[test]
fn quota_that_excludes_only_the_surge_leaves_the_fleet_ready() {
    let mut simulation = Simulation::new(build_fleet_spec(8));
    simulation.pod_quota = Some(8);
    simulation.run_seconds(15);
    allocate_servers(&mut simulation, 2);
    simulation.deploy_version("2");
    simulation.run_seconds(300);
    for second in 0..700 {
        simulation.run_seconds(1);
        assert_eq!(
            list_ready_versions(&simulation),
            ["2"; 6],
            "second {second}"
        );
        assert_eq!(
            format_conditions(&simulation),
            "Ready Available: ServersReady",
            "second {second}"
        );
    }
}

#[test]
fn fallback_regains_capacity_from_surged_version() {
    let mut simulation = start_ready_fleet(build_fleet_spec(8));
    allocate_servers(&mut simulation, 2);
    simulation.deploy_version(&Behaviour::CrashesLate(90).format_version(1));
    simulation.run_seconds(20);
    assert_eq!(simulation.count_servers().ready, 8);
    simulation.run_seconds(120);
    assert_eq!(count_ready_initial_servers(&simulation), 6);
    assert!(
        simulation.count_servers().active_count() <= 10,
        "{:?}",
        simulation.count_servers()
    );
}

#[test]
fn surge_that_waits_for_a_node_does_not_fail_its_version() {
    let mut simulation = start_ready_fleet(build_fleet_spec(4));
    allocate_servers(&mut simulation, 4);
    simulation.deploy_version(&Behaviour::NeedsLargerNode.format_version(1));
    simulation.run_seconds(600);
    assert_eq!(
        format_conditions(&simulation),
        "Available Reconciling: Unschedulable"
    );

    // The new version has a whole progress deadline in which to use the capacity of this match.
    assert!(simulation.transition_server(0, State::Allocated, State::Shutdown));
    simulation.run_seconds(290);
    assert_eq!(simulation.count_servers().ready, 0);
    assert_eq!(format_conditions(&simulation), "Reconciling: Unschedulable");
    simulation.run_seconds(20);
    assert_eq!(list_ready_versions(&simulation), vec![String::new()]);
    assert_eq!(
        format_conditions(&simulation),
        "Available Stalled: Unschedulable"
    );
}

#[test]
fn full_fleet_replaces_an_ended_match_while_the_surge_hangs() {
    let mut simulation = start_ready_fleet(build_fleet_spec(4));
    allocate_servers(&mut simulation, 4);
    simulation.deploy_version(&Behaviour::Hangs.format_version(1));
    simulation.run_seconds(5);
    assert!(simulation.transition_server(0, State::Allocated, State::Shutdown));
    simulation.run_seconds(3);
    assert_eq!(list_ready_versions(&simulation), [""]);
}
