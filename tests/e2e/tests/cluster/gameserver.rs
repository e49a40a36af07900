//! The GameServer lifecycle under the controller and the admission webhooks.

mod agones_compatibility;
mod creation_failures;
mod development;
mod extreme_values;
mod failover;
mod health;
mod large_templates;
mod namespaces;
mod node_removal;
mod nodes;
mod pods;
mod ports;
mod sidecar_ports;
mod stored_format;
mod termination;
mod tokens;
mod validation;

use dromos_e2e::{
    GAME_IMAGE, Namespace, build_game_server, get_name, get_string, merge_json, wait_until,
};
use serde_json::{Value, json};

/// Builds a GameServer whose game calls Ready, with `spec_patch` merged into its spec.
fn build_ready_server(name: &str, spec_patch: Value) -> Value {
    merge_json(
        build_game_server(name, &["READY"]),
        json!({"spec": spec_patch}),
    )
}

/// Builds a patch of a GameServer's spec that merges `pod_spec` into its Pod template.
fn build_pod_patch(pod_spec: Value) -> Value {
    json!({"template": {"spec": pod_spec}})
}

/// Builds a container in which the test game runs the commands in `script`.
fn build_container(name: &str, script: &[&str]) -> Value {
    json!({"name": name, "image": GAME_IMAGE, "args": script})
}

/// Returns the number of the port `port_name` in the server's status.
fn get_port(server: &Value, port_name: &str) -> u16 {
    let status = &server["status"];
    let mut ports = status["ports"].as_array().into_iter().flatten();
    let Some(port) = ports.find(|port| port["name"] == port_name) else {
        panic!("{} has no port {port_name}: {status}", get_name(server))
    };
    serde_json::from_value(port["port"].clone()).unwrap()
}

/// Waits for a Warning Event on the server whose message contains `expected_text`, and returns the
/// Event's reason.
async fn wait_for_warning(ns: &Namespace, name: &str, expected_text: &str) -> String {
    let event = ns.wait_for_event("GameServer", name, expected_text).await;
    assert_eq!(event["type"], "Warning", "{event}");
    get_string(&event, "/reason").into()
}

/// Waits until the Pod's Ready condition is true, and returns the Pod.
async fn wait_for_running_pod(ns: &Namespace, name: &str) -> Value {
    let is_ready =
        |condition: &Value| condition["type"] == "Ready" && condition["status"] == "True";
    let is_running = |pod: &Value| {
        let mut conditions = pod["status"]["conditions"].as_array().into_iter().flatten();
        conditions.any(is_ready)
    };
    ns.pods().wait_until(name, "running", is_running).await
}

/// Waits until the server is Unhealthy, and returns its `dromos/reason-code`.
async fn wait_for_termination_code(ns: &Namespace, name: &str) -> String {
    let server = ns.wait_for_state(name, "Unhealthy").await;
    get_string(&server, "/metadata/annotations/dromos~1reason-code").into()
}

/// Waits until the server is deleted, and asserts that its Pod was deleted first.
async fn wait_for_server_and_pod_deletion(ns: &Namespace, name: &str) {
    wait_until("the server to be deleted", async || {
        ns.game_servers().find(name).await.is_none()
    })
    .await;
    assert_eq!(
        ns.pods().find(name).await,
        None,
        "Pod {name} still exists after its GameServer was deleted"
    );
}
