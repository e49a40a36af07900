//! The template fields, service account and sidecar ports of the Pods that are built.

use std::collections::HashMap;
use std::sync::Arc;

use dromos_api::{GameServer, GameServerSpec, Map, PortRange, Settings, State};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::fixtures::{build_entry, build_server};
use crate::host_ports::HostPorts;
use crate::lifecycle::{build_pod, can_improve_sidecar_ports, select_sidecar_ports};
use crate::model::{Change, Pod};

const RANGE: PortRange = PortRange {
    min: 21000,
    max: 21011,
};

fn build_spec(mut game: Value, pod_patch: Value) -> GameServerSpec {
    game["name"] = "game".into();
    let mut pod_spec = json!({"containers": [game]});
    json_patch::merge(&mut pod_spec, &pod_patch);
    let mut spec = GameServerSpec {
        template: json!({"spec": pod_spec}),
        ..GameServerSpec::default()
    };
    spec.apply_defaults();
    spec
}

fn build_pod_json(spec: GameServerSpec, host_ports: &HostPorts) -> Value {
    let (ports, _reservation) = select_sidecar_ports(&spec, RANGE, host_ports).unwrap();
    let server = build_server(State::Creating);
    json!(build_pod(&server, spec, ports, &Settings::default()).unwrap())
}

fn build_cached_pod(spec: GameServerSpec, host_ports: &HostPorts) -> Pod {
    let pod = build_pod_json(spec, host_ports);
    build_entry(json!({"spec": pod["spec"]}), json!({}))
}

#[test]
fn pod_keeps_unknown_fields_and_template_values() {
    let mut server: GameServer = serde_json::from_value(json!({"spec": {
        "ports": [{"portPolicy": "None", "containerPort": 7654}],
        "template": {
            "metadata": {"labels": {"agones.dev/safe-to-evict": "true"}},
            "spec": {
                "future": {"a": 1},
                "serviceAccountName": "own",
                "affinity": {"nodeAffinity": {"b": 2}},
                "containers": [{
                    "name": "game",
                    "future": 3,
                    "env": [{"name": "AGONES_SDK_GRPC_PORT", "value": "1"}],
                }],
            },
        },
    }}))
    .unwrap();
    server.apply_defaults();
    let pod = build_pod_json(server.spec, &HostPorts::new(Map::new()));
    let spec = &pod["spec"];
    let game = &spec["containers"][0];
    assert_eq!(spec["future"]["a"], 1);
    assert_eq!(spec["affinity"]["nodeAffinity"]["b"], 2);
    assert_eq!(game["future"], 3);
    assert_eq!(
        pod["metadata"]["labels"]["agones.dev/safe-to-evict"],
        "true"
    );
    assert_eq!(spec["serviceAccountName"], "own");
    assert_eq!(game["volumeMounts"], Value::Null);
    assert_eq!(
        game["ports"],
        json!([{"containerPort": 7654, "hostPort": null, "protocol": "UDP"}])
    );
    assert_eq!(
        game["env"],
        json!([
            {"name": "AGONES_SDK_GRPC_PORT", "value": "9357"},
            {"name": "AGONES_SDK_HTTP_PORT", "value": "9358"},
        ])
    );
}

#[test]
fn automount_is_disabled_only_with_sdk_account() {
    let cases = [
        (json!({}), json!(false)),
        (json!({"automountServiceAccountToken": true}), json!(false)),
        (json!({"serviceAccountName": "agones-sdk"}), json!(false)),
        (json!({"serviceAccount": "studio"}), Value::Null),
        (
            json!({"serviceAccountName": "studio", "automountServiceAccountToken": true}),
            json!(true),
        ),
    ];
    for (pod_patch, expected) in cases {
        let pod = build_pod_json(
            build_spec(json!({}), pod_patch.clone()),
            &HostPorts::new(Map::new()),
        );
        assert_eq!(
            pod["spec"]["automountServiceAccountToken"], expected,
            "{pod_patch}"
        );
    }
}

#[test]
fn health_port_avoids_game_ports_and_probes_are_redirected() {
    let build_game = |path: &str, port: Value, declared_port: u16| {
        let ports = json!([{"name": "web", "containerPort": declared_port}]);
        json!({"ports": ports, "livenessProbe": {"httpGet": {"path": path, "port": port}}})
    };
    let cases = [
        (json!({"ports": [{"containerPort": 9359}]}), 9360, 9360),
        (build_game("/gshealthz", json!(8080), 1), 9359, 9359),
        (build_game("/gshealthz", json!("web"), 8080), 9359, 9359),
        (build_game("/healthz", json!(8080), 1), 8080, 8080),
        (build_game("/healthz", json!(8080), 8080), 9359, 8080),
        (build_game("/status", json!(8080), 1), 9359, 8080),
    ];
    for (game, sidecar_port, game_probe_port) in cases {
        let pod = build_pod_json(
            build_spec(game.clone(), json!({})),
            &HostPorts::new(Map::new()),
        );
        let get_probe_port =
            |field: &str| pod["spec"][field][0]["livenessProbe"]["httpGet"]["port"].clone();
        assert_eq!(get_probe_port("initContainers"), sidecar_port, "{game}");
        assert_eq!(get_probe_port("containers"), game_probe_port, "{game}");
    }
}

#[test]
fn explicit_sdk_port_is_kept_and_declared_on_host_network() {
    let mut spec = build_spec(json!({}), json!({"hostNetwork": true}));
    spec.sdk_server.grpc_port = 9001;
    let pod = build_cached_pod(spec, &HostPorts::new(Map::new()));
    std::assert_matches!(pod.sidecar_ports[..], [9001, 21000..=21011, 21000..=21011]);
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    })]

    /// Each iteration creates a Pod, and then deletes the Pod at `deleted_index`, if there is one.
    #[test]
    fn host_network_sidecars_get_least_used_ports(
        deleted_indexes in prop::collection::vec(0usize..12, 1..16),
    ) {
        let host_ports = HostPorts::new(Map::new());
        let spec = build_spec(json!({}), json!({"hostNetwork": true}));
        let mut pods = Vec::<Arc<Pod>>::new();
        for deleted_index in deleted_indexes {
            let mut use_counts: HashMap<u16, usize> =
                (RANGE.min..=RANGE.max).map(|port| (port, 0)).collect();
            for port in pods.iter().flat_map(|pod| &pod.sidecar_ports) {
                *use_counts.get_mut(port).unwrap() += 1;
            }
            let pod = Arc::new(build_cached_pod(spec.clone(), &host_ports));
            prop_assert_eq!(pod.sidecar_ports.len(), 3);
            let mut max_assigned_count = 0;
            for port in &pod.sidecar_ports {
                max_assigned_count = max_assigned_count.max(use_counts.remove(port).unwrap());
            }
            let min_unassigned_count = use_counts.into_values().min().unwrap();
            prop_assert!(max_assigned_count <= min_unassigned_count);

            host_ports.record_pod_change(&Change { old: None, new: Some(pod.clone()) });
            prop_assert!(!can_improve_sidecar_ports(&spec, &pod, RANGE, &host_ports));
            pods.push(pod);
            if deleted_index < pods.len() {
                let deleted_pod = pods.swap_remove(deleted_index);
                host_ports.record_pod_change(&Change { old: Some(deleted_pod), new: None });
            }
        }
    }
}
