//! The actions from a server's creation to its deletion.

use std::assert_matches;
use std::time::Duration;

use dromos_api::{State, names};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::fixtures::{
    NOW, build_node, build_pod, build_pod_with, build_running_pod, build_server, build_server_with,
    expect_status_update, get_final_state, run_planner, run_planner_on_node,
};
use crate::lifecycle::Action;
use crate::lifecycle::status::ADDRESS_GRACE_PERIOD;
use crate::model::Pod;

#[test]
fn binding_sets_node_address_ports_and_pod_ips_in_one_update() {
    let server = build_server(State::Creating);
    assert_eq!(run_planner(&server, None), Action::CreatePod);
    let unbound_pod = build_pod_with(json!({"spec": {"nodeName": null}}));
    assert_matches!(
        run_planner(&server, Some(&unbound_pod)),
        Action::Wait(Some(_))
    );

    let bound_pod = build_pod_with(json!({"status": {"podIPs": [{"ip": "10.1.0.5"}]}}));
    let node = build_node(&[
        ("InternalIP", "10.0.0.1"),
        ("ExternalIP", "2001:db8::1"),
        ("ExternalIP", "192.0.2.1"),
    ]);
    let action = run_planner_on_node(&server, Some(&bound_pod), &node, Duration::ZERO);
    let update = expect_status_update(action);
    let placement = update.placement.unwrap();
    assert_eq!(update.state, Some(State::Scheduled));
    assert_eq!(placement.node_name, "n");
    assert_eq!(placement.address, "2001:db8::1");
    assert_eq!(placement.ports[0].port, 7001);
    assert_eq!(
        json!(update.addresses.unwrap()[3]),
        json!({"type": "PodIP", "address": "10.1.0.5"})
    );
}

#[test]
fn pod_ips_are_not_written_before_ready() {
    let pod = build_pod_with(json!({"status": {"podIPs": [{"ip": "10.1.0.5"}]}}));
    let scheduled_action = run_planner(&build_server(State::Scheduled), Some(&pod));
    assert_eq!(scheduled_action, Action::Wait(None));
    let ready_action = run_planner(&build_server(State::Ready), Some(&pod));
    assert!(expect_status_update(ready_action).addresses.is_some());
}

#[test]
fn game_exit_terminates_server_while_pod_is_running() {
    for state in [
        State::Creating,
        State::Scheduled,
        State::Ready,
        State::Allocated,
    ] {
        for (exit_code, expected_state) in [(0, State::Shutdown), (1, State::Unhealthy)] {
            let game_status = json!({"state": {"terminated": {"exitCode": exit_code}}});
            let pod = build_running_pod("Never", game_status);
            let action = run_planner(&build_server(state), Some(&pod));
            assert_eq!(get_final_state(action), Some(expected_state));
        }
    }
}

#[test]
fn game_restart_terminates_server_only_after_ready() {
    let exit = json!({"exitCode": 1, "containerID": "1"});
    let crashed_pod = build_running_pod(
        "Always",
        json!({"containerID": "1", "state": {"terminated": exit}}),
    );
    let action = run_planner(&build_server(State::Scheduled), Some(&crashed_pod));
    assert_eq!(action, Action::Wait(None));

    let [ready_pod, restarted_pod] = ["2", "3"].map(|container_id| {
        let game_status = json!({"containerID": container_id, "state": {"running": {}}});
        build_running_pod("Always", game_status)
    });
    let action = run_planner(&build_server(State::RequestReady), Some(&ready_pod));
    let update = expect_status_update(action);
    assert_eq!(update.state, Some(State::Ready));
    assert_eq!(update.ready_container_id.as_deref(), Some("2"));

    let allocated = build_server_with(
        State::Allocated,
        json!({"metadata": {"annotations": {"agones.dev/ready-container-id": "2"}}}),
    );
    assert_eq!(
        run_planner(&allocated, Some(&ready_pod)),
        Action::Wait(None)
    );
    let action = run_planner(&allocated, Some(&restarted_pod));
    assert_eq!(get_final_state(action), Some(State::Unhealthy));
}

#[test]
fn pod_grace_period_applies_only_to_server_in_use() {
    let terminating_pod =
        build_pod_with(json!({"metadata": {"deletionTimestamp": "2027-01-01T00:00:30Z"}}));
    let grace_period = Duration::from_secs(30);
    let allocated = build_server(State::Allocated);
    let action = run_planner(&allocated, Some(&terminating_pod));
    assert_eq!(action, Action::Wait(Some(grace_period)));
    let action = run_planner(&build_server(State::Ready), Some(&terminating_pod));
    assert_eq!(get_final_state(action), Some(State::Unhealthy));
    assert_eq!(run_planner(&allocated, None), Action::ConfirmPodDeleted);
}

#[test]
fn node_address_change_takes_effect_after_grace_period() {
    let pod = build_pod();
    let plan = |state, node, addresses_age| {
        run_planner_on_node(&build_server(state), Some(&pod), node, addresses_age)
    };
    let node_without_address = build_node(&[]);
    let changed_node = build_node(&[("InternalIP", "10.0.0.2")]);

    let action = plan(
        State::Allocated,
        &node_without_address,
        ADDRESS_GRACE_PERIOD,
    );
    assert_eq!(action, Action::Wait(None));
    let action = plan(State::Allocated, &changed_node, Duration::ZERO);
    assert_eq!(action, Action::Wait(Some(ADDRESS_GRACE_PERIOD)));
    let action = plan(State::Allocated, &changed_node, ADDRESS_GRACE_PERIOD);
    assert_eq!(get_final_state(action), Some(State::Unhealthy));
    let action = plan(State::Scheduled, &changed_node, ADDRESS_GRACE_PERIOD);
    let placement = expect_status_update(action).placement.unwrap();
    assert_eq!(placement.address, "10.0.0.2");
}

#[test]
fn finalizer_is_removed_after_owned_pod_is_deleted() {
    let action = run_planner(&build_server(State::Shutdown), None);
    assert_eq!(action, Action::DeleteServer);

    let deletion = json!({"metadata": {"deletionTimestamp": NOW}});
    let server = build_server_with(State::Shutdown, deletion.clone());
    let terminating_pod = build_pod_with(deletion);
    let foreign_pod = build_pod_with(json!({"metadata": {"ownerReferences": []}}));
    assert_eq!(run_planner(&server, Some(&build_pod())), Action::DeletePod);
    assert_eq!(
        run_planner(&server, Some(&terminating_pod)),
        Action::Wait(None)
    );
    assert_eq!(
        run_planner(&server, Some(&foreign_pod)),
        Action::RemoveFinalizer
    );
}

#[test]
fn shutdown_server_without_finalizer_is_deleted_after_its_pod() {
    let server = build_server_with(
        State::Shutdown,
        json!({"metadata": {"finalizers": ["example.com/keep"]}}),
    );
    let terminating_pod = build_pod_with(json!({"metadata": {"deletionTimestamp": NOW}}));
    assert_eq!(run_planner(&server, Some(&build_pod())), Action::DeletePod);
    assert_eq!(
        run_planner(&server, Some(&terminating_pod)),
        Action::Wait(None)
    );
    assert_eq!(run_planner(&server, None), Action::DeleteServer);
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    })]

    /// Also checks that a server in use keeps its state while its Pod is running.
    #[test]
    fn status_converges_in_one_update(
        state in prop::sample::select(vec![
            State::Creating,
            State::Starting,
            State::Scheduled,
            State::RequestReady,
            State::Ready,
            State::Reserved,
            State::Allocated,
        ]),
        ips in prop::collection::vec("10\\.1\\.0\\.[1-3]", 0..3),
        restart_policy in "Never|Always|OnFailure",
        node_ip in "10\\.0\\.0\\.[12]",
    ) {
        let mut server = build_server(state);
        let game_status = json!({"containerID": "1", "state": {"running": {}}});
        let pod = Pod { ips, ..build_running_pod(&restart_policy, game_status) };
        let node = build_node(&[("InternalIP", &node_ip)]);

        let first_action = run_planner_on_node(&server, Some(&pod), &node, Duration::ZERO);
        if let Action::UpdateStatus(update) = first_action {
            server.status.state = update.state.unwrap_or(state);
            server.status.addresses = update.addresses.unwrap_or_default();
            if let Some(container_id) = update.ready_container_id {
                let key = names::READY_CONTAINER_ANNOTATION.into();
                server.meta.annotations.insert(key, container_id);
            }
            if let Some(placement) = update.placement {
                server.status.node_name = placement.node_name;
                server.status.address = placement.address;
            }
        }

        let second_action = run_planner_on_node(&server, Some(&pod), &node, Duration::ZERO);
        prop_assert!(matches!(second_action, Action::Wait(_)));
        prop_assert!(!state.is_in_use() || server.status.state == state);
    }
}
