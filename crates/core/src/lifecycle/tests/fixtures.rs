//! Builds servers, Pods and nodes from JSON, and runs the planner on them.

use std::time::Duration;

use dromos_api::State;
use serde_json::{Value, json};

use crate::lifecycle::{Action, Observation, StatusUpdate, plan_action};
use crate::model::{CacheEntry, Node, Pod, Server};

pub const NOW: &str = "2027-01-01T00:00:00Z";

pub fn parse_entry<T: CacheEntry>(text: &str) -> T {
    T::from_raw(serde_json::from_str(text).unwrap()).unwrap()
}

/// Adds the required metadata to `object`, and then applies the merge patch `patch`.
pub fn build_entry<T: CacheEntry>(mut object: Value, patch: Value) -> T {
    let metadata = json!({"name": "a", "resourceVersion": "1", "creationTimestamp": NOW});
    json_patch::merge(&mut object, &json!({"metadata": metadata}));
    json_patch::merge(&mut object, &patch);
    parse_entry(&object.to_string())
}

pub fn build_server(state: State) -> Server {
    build_server_with(state, json!({}))
}

pub fn build_server_with(state: State, patch: Value) -> Server {
    let status = if state >= State::Scheduled {
        json!({"state": state, "nodeName": "n", "address": "10.0.0.1"})
    } else {
        json!({"state": state})
    };
    let server = json!({
        "metadata": {"uid": "server", "finalizers": ["agones.dev/controller"]},
        "spec": {"ports": [{"hostPort": 7001}]},
        "status": status,
    });
    build_entry(server, patch)
}

/// Returns a bound Pod that the server from [`build_server`] owns.
pub fn build_pod() -> Pod {
    build_pod_with(json!({}))
}

pub fn build_pod_with(patch: Value) -> Pod {
    let pod = json!({
        "metadata": {
            "uid": "pod",
            "ownerReferences": [{"uid": "server", "controller": true}],
            "annotations": {"agones.dev/container": "game"},
        },
        "spec": {"nodeName": "n", "restartPolicy": "Never"},
    });
    build_entry(pod, patch)
}

/// Returns a Pod in the phase Running whose game container has `game_status`.
pub fn build_running_pod(restart_policy: &str, mut game_status: Value) -> Pod {
    game_status["name"] = "game".into();
    build_pod_with(json!({
        "spec": {"restartPolicy": restart_policy},
        "status": {"phase": "Running", "containerStatuses": [game_status]},
    }))
}

/// Each of `addresses` is a type and an address.
pub fn build_node(addresses: &[(&str, &str)]) -> Node {
    let addresses: Vec<_> = addresses
        .iter()
        .map(|(kind, address)| json!({"type": kind, "address": address}))
        .collect();
    build_entry(json!({"status": {"addresses": addresses}}), json!({}))
}

pub fn run_planner_on_node(
    server: &Server,
    pod: Option<&Pod>,
    node: &Node,
    node_addresses_age: Duration,
) -> Action {
    plan_action(&Observation {
        server,
        pod,
        node: Some(node),
        node_addresses_age,
        is_token_revoked: false,
        now: NOW.parse().unwrap(),
    })
}

/// Runs the planner with a node that has the address of the server from [`build_server`].
pub fn run_planner(server: &Server, pod: Option<&Pod>) -> Action {
    let node = build_node(&[("InternalIP", "10.0.0.1")]);
    run_planner_on_node(server, pod, &node, Duration::ZERO)
}

pub fn expect_status_update(action: Action) -> StatusUpdate {
    let Action::UpdateStatus(update) = action else {
        panic!("expected UpdateStatus, got {action:?}")
    };
    update
}

/// Returns the state that `action` terminates the server with, if it is a termination.
pub fn get_final_state(action: Action) -> Option<State> {
    match action {
        Action::Terminate(termination) => Some(termination.state),
        _ => None,
    }
}
