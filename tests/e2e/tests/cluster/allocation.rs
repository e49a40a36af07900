//! Allocation through the Kubernetes API and through the allocator service.

mod failover;
mod fairness;
mod kubernetes_api;
mod limits;
mod multi_cluster;
pub mod plugins;
mod rejections;
mod retry_keys;
mod selection;
mod service;
mod shared_servers;
mod undelivered;

use dromos_e2e::{Namespace, build_podless_fleet, get_state, merge_json, wait_until};
use serde_json::{Value, json};

const RETRY_KEY_HEADER: &str = "dromos-retry-key";
const WAIT_HEADER: &str = "dromos-wait";
const REST_PATH: &str = "/gameserverallocation";

/// Creates a Fleet of development servers with `spec` merged into their spec, and waits until all
/// are Ready.
async fn create_ready_fleet(ns: &Namespace, name: &str, replicas: usize, spec: Value) {
    let fleet = merge_json(
        build_podless_fleet(name, replicas, "192.0.2.1"),
        json!({"spec": {"template": {"spec": spec}}}),
    );
    ns.create(&fleet).await;
    ns.fleets()
        .wait_until(name, "Ready", |fleet| {
            fleet["status"]["readyReplicas"] == replicas
        })
        .await;
}

/// Builds a server spec with a counter `rooms` and a list `players`, each with `capacity`.
fn build_capacity_spec(capacity: usize) -> Value {
    json!({
        "counters": {"rooms": {"capacity": capacity}},
        "lists": {"players": {"capacity": capacity}},
    })
}

/// Builds an allocator service request for a Ready server of `fleet`.
fn build_server_request(ns: &Namespace, fleet: &str) -> Value {
    json!({
        "namespace": ns.name,
        "gameServerSelectors": [{"matchLabels": {"agones.dev/fleet": fleet}}],
    })
}

/// Builds an allocator service request that increments the counter `rooms` on a server of `fleet`.
/// It prefers an Allocated server with available capacity to a Ready one.
fn build_counter_request(ns: &Namespace, fleet: &str) -> Value {
    let selectors = ["ALLOCATED", "READY"].map(|state| {
        let labels = json!({"agones.dev/fleet": fleet});
        json!({
            "matchLabels": labels,
            "gameServerState": state,
            "counters": {"rooms": {"minAvailable": 1}},
        })
    });
    let counters = json!({"rooms": {"action": "Increment", "amount": 1}});
    json!({"namespace": ns.name, "gameServerSelectors": selectors, "counters": counters})
}

fn build_allocation_from_spec(spec: Value) -> Value {
    json!({"apiVersion": "allocation.agones.dev/v1", "kind": "GameServerAllocation", "spec": spec})
}

async fn list_allocated_servers(ns: &Namespace, fleet: &str) -> Vec<Value> {
    let mut servers = ns
        .game_servers()
        .list_by_label(&format!("agones.dev/fleet={fleet}"))
        .await;
    servers.retain(|server| get_state(server) == "Allocated");
    servers
}

/// Repeats `request` until it allocates a server, since the controller's cache may lag.
async fn wait_for_allocation(ns: &Namespace, request: &Value) -> Value {
    wait_until("an allocation", async || {
        match ns.allocations().try_create(request).await {
            Ok(response) if get_state(&response) == "Allocated" => Ok(response),
            other => Err(format!("{other:?}")),
        }
    })
    .await
}
