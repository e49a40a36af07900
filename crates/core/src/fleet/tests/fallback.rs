//! Tests that the last version that worked keeps or regains the Fleet's capacity.

use dromos_api::fleet::{FALLBACK_ANNOTATION, IntOrPercent, RollingUpdate};
use dromos_api::{State, names};
use jiff::SignedDuration;

use super::behaviours::Behaviour;
use super::cluster::{Simulation, to_added_change};
use super::helpers::{
    build_fleet_spec, build_rolling_spec, count_ready_initial_servers, format_conditions,
    list_ready_versions, start_ready_fleet,
};
use crate::model::{Pod, Server};

fn play_sequential_matches(simulation: &mut Simulation, count: usize, min_ready: i64) {
    for _ in 0..count {
        assert!(simulation.transition_server(0, State::Ready, State::Allocated));
        simulation.run_seconds(2);
        simulation.transition_server(0, State::Allocated, State::Shutdown);
        simulation.run_seconds(3);
        assert!(
            simulation.count_servers().ready >= min_ready,
            "{:?}",
            simulation.count_servers()
        );
    }
}

#[test]
fn version_that_matches_no_node_takes_no_capacity() {
    let mut simulation = start_ready_fleet(build_fleet_spec(8));
    simulation.deploy_version(&Behaviour::MatchesNoNode.format_version(1));
    play_sequential_matches(&mut simulation, 14, 8);
    assert_eq!(
        format_conditions(&simulation),
        "Available Stalled: Unschedulable"
    );
}

#[test]
fn hanging_version_takes_no_more_of_a_full_quota_than_max_unavailable() {
    let limits = RollingUpdate {
        max_surge: IntOrPercent::Number(6),
        max_unavailable: IntOrPercent::Number(2),
    };
    let mut simulation = Simulation::new(build_rolling_spec(8, limits));
    simulation.pod_quota = Some(8);
    simulation.run_seconds(15);
    simulation.deploy_version(&Behaviour::Hangs.format_version(1));
    simulation.run_seconds(5);
    for _ in 0..15 {
        play_sequential_matches(&mut simulation, 1, 5);
        simulation.run_seconds(35);
        assert!(
            simulation.count_servers().ready >= 6,
            "{:?}",
            simulation.count_servers()
        );
    }
}

#[test]
fn failed_version_releases_full_quota_permanently() {
    for behaviour in [
        Behaviour::Crashes,
        Behaviour::Hangs,
        Behaviour::CrashesLate(8),
    ] {
        for replicas in [1, 2, 8] {
            let mut simulation = Simulation::new(build_fleet_spec(replicas));
            simulation.pod_quota = Some(replicas as usize);
            simulation.run_seconds(15);
            simulation.deploy_version(&behaviour.format_version(1));
            simulation.run_seconds(480);
            for second in 0..700 {
                simulation.run_seconds(1);
                assert_eq!(
                    list_ready_versions(&simulation),
                    vec![""; replicas as usize],
                    "{behaviour:?}, second {second}"
                );
                assert!(format_conditions(&simulation).contains("Stalled"));
            }
        }
    }
}

#[test]
fn version_that_fails_in_matches_recovers_only_by_a_match() {
    let mut simulation = start_ready_fleet(build_fleet_spec(3));
    simulation.deploy_version("2");
    simulation.run_seconds(20);
    for _ in 0..3 {
        assert!(simulation.transition_server(0, State::Ready, State::Allocated));
    }
    simulation.run_seconds(10);
    for _ in 0..3 {
        assert!(simulation.transition_server(0, State::Allocated, State::Unhealthy));
    }
    simulation.run_seconds(300);
    assert_eq!(count_ready_initial_servers(&simulation), 3);
    assert_eq!(
        format_conditions(&simulation),
        "Available Stalled: ServersFailing"
    );

    simulation.complete_trial_match();
    assert_eq!(list_ready_versions(&simulation), ["2"; 3]);
}

#[test]
fn healthy_version_rolls_out_within_a_full_quota() {
    let mut simulation = Simulation::new(build_fleet_spec(8));
    simulation.pod_quota = Some(8);
    simulation.run_seconds(15);
    simulation.deploy_version("2");
    for _ in 0..300 {
        simulation.run_seconds(1);
        assert!(
            simulation.count_servers().ready >= 6,
            "{:?}",
            simulation.count_servers()
        );
    }
    assert_eq!(list_ready_versions(&simulation), ["2"; 8]);
}

#[test]
fn healthy_rollout_starts_no_old_server_even_if_the_fleet_grows() {
    let mut simulation = start_ready_fleet(build_fleet_spec(20));
    simulation.startup_duration = SignedDuration::from_secs(5);
    simulation.deploy_version("2");
    simulation.set_replicas(60);
    simulation.run_seconds(25);
    assert_eq!(list_ready_versions(&simulation), vec!["2".to_owned(); 60]);
    assert_eq!(simulation.create_count, 20 + 60);
}

#[test]
fn scale_up_from_zero_uses_current_version_and_falls_back_only_on_failure() {
    for (behaviour, expects_current_version) in
        [(Behaviour::Works, true), (Behaviour::Hangs, false)]
    {
        let mut simulation = start_ready_fleet(build_fleet_spec(2));
        simulation.autoscale_to(0);
        let version = behaviour.format_version(1);
        simulation.deploy_version(&version);
        simulation.run_seconds(3600);
        simulation.autoscale_to(2);
        simulation.run_seconds(5);
        assert!(
            simulation
                .servers
                .values()
                .all(|server| server.container == version)
        );
        simulation.run_seconds(40);
        let expected_version = if expects_current_version {
            version.as_str()
        } else {
            ""
        };
        assert_eq!(list_ready_versions(&simulation), [expected_version; 2]);
    }
}

fn crash_ready_servers(simulation: &mut Simulation, version: &str, seconds: usize) {
    for _ in 0..seconds {
        let servers: Vec<_> = simulation.servers.values().cloned().collect();
        for mut server in servers {
            if server.container == version && server.status.state == State::Ready {
                server.status.state = State::Unhealthy;
                simulation.store_server(server);
            }
        }
        simulation.run_seconds(1);
    }
}

#[test]
fn failure_after_ten_minutes_or_without_fallback_only_stalls() {
    for (healthy_seconds, fallback_annotation, expected_version) in
        [(500, "true", ""), (620, "true", "2"), (500, "false", "2")]
    {
        let mut simulation = start_ready_fleet(build_fleet_spec(4));
        simulation.annotate_fleet(FALLBACK_ANNOTATION, fallback_annotation);
        simulation.deploy_version("2");
        simulation.run_seconds(healthy_seconds);
        assert_eq!(simulation.sets.len(), 1);
        simulation.restart_controller();
        crash_ready_servers(&mut simulation, "2", 60);
        let largest_set = simulation
            .sets
            .values()
            .max_by_key(|set| set.spec.replicas)
            .unwrap();
        assert_eq!(largest_set.spec.template.spec.container, expected_version);
        assert!(format_conditions(&simulation).ends_with("Stalled: ServersFailing"));
    }
}

#[test]
fn rollout_resumes_once_trial_server_outlives_recovery_duration() {
    let mut simulation = start_ready_fleet(build_fleet_spec(4));
    simulation.deploy_version("2");
    simulation.run_seconds(20);
    crash_ready_servers(&mut simulation, "2", 10);
    simulation.run_seconds(10);
    let is_trial = |server: &&Server| server.meta.annotation(names::TRIAL_ANNOTATION).is_some();
    assert_eq!(simulation.servers.values().filter(is_trial).count(), 1);
    assert_eq!(simulation.count_servers().ready, 5);
    simulation.run_seconds(120);
    assert_eq!(list_ready_versions(&simulation), vec!["2".to_owned(); 4]);
    assert_eq!(
        format_conditions(&simulation),
        "Ready Available: ServersReady"
    );
}

#[test]
fn rare_crashes_in_new_version_cause_no_fallback() {
    let mut simulation = start_ready_fleet(build_fleet_spec(40));
    simulation.deploy_version("2");
    simulation.run_seconds(10);
    for index in 0..25 {
        simulation.transition_server(index * 7, State::Ready, State::Unhealthy);
        simulation.run_seconds(20);
        assert_eq!(simulation.sets.len(), 1);
        assert_eq!(
            format_conditions(&simulation),
            "Ready Available: ServersReady"
        );
    }
}

#[test]
fn history_keeps_ten_revisions_and_the_last_that_worked() {
    let mut simulation = start_ready_fleet(build_fleet_spec(2));
    for serial in 0..15 {
        simulation.deploy_version(&Behaviour::CrashesLate(8).format_version(serial));
        simulation.run_seconds(40);
    }
    assert_eq!(simulation.revisions.len(), 11);
    assert_eq!(count_ready_initial_servers(&simulation), 2);
}

#[test]
fn ready_servers_are_removed_for_unproven_version_only_if_it_lacks_capacity() {
    for (node, expected_ready, expected_conditions) in [
        ("", 6, "Available Reconciling: Unschedulable"),
        ("a", 8, "Available Stalled: CannotStart"),
    ] {
        let mut simulation = start_ready_fleet(build_fleet_spec(8));
        simulation.deploy_version("2");
        simulation.reconcile_all();
        simulation.reconcile_all();
        assert_eq!(simulation.count_servers().ready, 8);
        assert_eq!(simulation.count_servers().starting, 2);
        let meta = simulation
            .servers
            .values()
            .next_back()
            .unwrap()
            .meta
            .clone();
        let pod = Pod {
            meta,
            node: node.into(),
            failure_message: Some("stuck".into()),
            ..Pod::default()
        };
        simulation
            .index
            .apply_pod_change(&to_added_change(pod.into()));
        for _ in 0..5 {
            simulation.reconcile_all();
        }
        assert_eq!(simulation.count_servers().ready, expected_ready);
        assert_eq!(format_conditions(&simulation), expected_conditions);
    }
}
