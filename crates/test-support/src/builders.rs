//! Manifests of GameServers, Fleets, autoscalers and allocations.

use serde_json::{Value, json};

use crate::merge_json;

pub const GAME_IMAGE: &str = "local/dromos-test-game:dev";

/// The spec of a server with one Dynamic port, whose game runs the commands when it starts.
pub fn build_game_server_spec(script: &[&str]) -> Value {
    json!({
        "ports": [{"name": "default", "containerPort": 7654}],
        "template": {"spec": {"containers": [
            {"name": "game", "image": GAME_IMAGE, "args": script},
        ]}},
    })
}

/// For example `build_game_server("a", &["READY"])`.
pub fn build_game_server(name: &str, script: &[&str]) -> Value {
    json!({
        "apiVersion": "agones.dev/v1", "kind": "GameServer", "metadata": {"name": name},
        "spec": build_game_server_spec(script),
    })
}

/// A development server, which has no Pod and is Ready at once. A name that ends in `-` is the
/// `generateName`.
pub fn build_podless_server(name: &str) -> Value {
    let mut metadata =
        json!({"name": null, "annotations": {"agones.dev/dev-address": "192.0.2.1"}});
    let name_field = if name.ends_with('-') {
        "generateName"
    } else {
        "name"
    };
    metadata[name_field] = name.into();
    merge_json(
        build_game_server(name, &[]),
        json!({"metadata": metadata, "spec": {"ports": null}}),
    )
}

/// A Fleet of the test game, which runs the commands when it starts.
pub fn build_fleet(name: &str, replicas: usize, script: &[&str]) -> Value {
    json!({
        "apiVersion": "agones.dev/v1", "kind": "Fleet", "metadata": {"name": name},
        "spec": {"replicas": replicas, "template": {"spec": build_game_server_spec(script)}},
    })
}

/// A Fleet of development servers at the address. They have no Pods, so they are Ready at once and
/// cost little.
pub fn build_podless_fleet(name: &str, replicas: usize, address: &str) -> Value {
    let template = json!({
        "metadata": {"annotations": {"agones.dev/dev-address": address}},
        "spec": {"ports": null},
    });
    merge_json(
        build_fleet(name, replicas, &["READY"]),
        json!({"spec": {"template": template}}),
    )
}

/// An autoscaler with its Fleet's name, which runs its policy at an interval of `seconds`.
pub fn build_autoscaler(fleet: &str, policy: Value, seconds: u32) -> Value {
    json!({
        "apiVersion": "autoscaling.agones.dev/v1", "kind": "FleetAutoscaler",
        "metadata": {"name": fleet},
        "spec": {
            "fleetName": fleet,
            "policy": policy,
            "sync": {"type": "FixedInterval", "fixedInterval": {"seconds": seconds}},
        },
    })
}

pub fn build_buffer_policy(size: usize, max_replicas: usize) -> Value {
    json!({"type": "Buffer", "buffer": {"bufferSize": size, "maxReplicas": max_replicas}})
}

/// Requests a Ready server of the Fleet.
pub fn build_allocation(fleet: &str) -> Value {
    json!({
        "apiVersion": "allocation.agones.dev/v1", "kind": "GameServerAllocation",
        "spec": {"selectors": [{"matchLabels": {"agones.dev/fleet": fleet}}]},
    })
}
