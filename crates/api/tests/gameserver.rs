//! Defaults and validation of a GameServer, from manifests as users write them.

use dromos_api::{Admit, GameServer, PortRange, Settings, State};
use serde_json::{Value, json};

fn build_manifest(spec: Value) -> Value {
    let mut object = json!({
        "metadata": {"name": "a", "namespace": "games"},
        "spec": {"template": {"spec": {"containers": [{"name": "game", "image": "game:1"}]}}},
    });
    json_patch::merge(&mut object["spec"], &spec);
    object
}

fn build_settings() -> Settings {
    let mut settings = Settings::default();
    settings.port_ranges.insert(
        "pair".into(),
        PortRange {
            min: 9000,
            max: 9001,
        },
    );
    settings
}

fn admit_server(mut object: Value, old: Option<&GameServer>) -> (GameServer, Vec<String>) {
    let submitted: GameServer = serde_json::from_value(object.clone()).unwrap();
    json_patch::merge(&mut object, &submitted.defaults(old, &build_settings()));
    let server: GameServer = serde_json::from_value(object).unwrap();
    let fields = server
        .validate(old, &build_settings())
        .as_slice()
        .iter()
        .map(|error| error.field.clone())
        .collect();
    (server, fields)
}

fn collect_errors(spec: Value) -> Vec<String> {
    admit_server(build_manifest(spec), None).1
}

#[test]
fn minimal_manifest_gets_every_default() {
    let spec = json!({
        "ports": [{"containerPort": 7654}],
        "counters": {"rooms": {}},
        "players": {"initialCapacity": 4},
    });
    let (server, errors) = admit_server(build_manifest(spec), None);
    assert_eq!(errors, [""; 0]);
    let stored = json!(server);
    assert_eq!(
        stored["metadata"]["finalizers"],
        json!(["agones.dev/controller"])
    );
    assert_eq!(
        stored["spec"]["ports"],
        json!([{
            "range": "default", "portPolicy": "Dynamic", "container": "game",
            "containerPort": 7654, "protocol": "UDP",
        }])
    );
    assert_eq!(
        stored["spec"]["health"],
        json!({"initialDelaySeconds": 5, "periodSeconds": 5, "failureThreshold": 3})
    );
    assert_eq!(
        stored["spec"]["sdkServer"],
        json!({"logLevel": "Info", "grpcPort": 9357, "httpPort": 9358})
    );
    assert_eq!(
        stored["status"],
        json!({
            "state": "PortAllocation", "ports": [], "address": "", "addresses": [],
            "nodeName": "", "reservedUntil": null,
            "players": {"count": 0, "capacity": 4, "ids": []}, "eviction": {"safe": "Never"},
            "counters": {"rooms": {"count": 0, "capacity": 1000}},
        })
    );
}

#[test]
fn empty_values_of_a_go_client_are_read() {
    let mut object = build_manifest(json!({"health": {}, "sdkServer": {}}));
    object["spec"]["ports"] = Value::Null;
    object["spec"]["template"]["metadata"] = json!({"creationTimestamp": null});
    object["status"] = json!({
        "state": "", "ports": null, "addresses": null, "reservedUntil": null, "players": null,
    });
    let (server, errors) = admit_server(object, None);
    assert_eq!((server.status.state, errors), (State::Creating, vec![]));
}

#[test]
fn every_error_is_listed_with_its_field() {
    let spec = json!({
        "ports": [
            {"hostPort": 7000},
            {"portPolicy": "Static", "containerPort": 1},
            {"portPolicy": "Passthrough", "containerPort": 1, "range": "missing"},
            {"portPolicy": "None", "hostPort": 7000, "container": "other"},
        ],
        "sdkServer": {"grpcPort": 9358},
        "lists": {"players": {"capacity": 1001, "values": ["a", "a"]}},
        "template": {
            "metadata": {"labels": {"a b": "c"}},
            "spec": {"containers": [{
                "name": "game", "imagePulPolicy": "Never",
                "resources": {"limits": {"cpu": "100m", "memory": "lots"}, "requests": {"cpu": 1}},
            }]},
        },
    });
    assert_eq!(
        collect_errors(spec),
        [
            "spec.ports[0].containerPort",
            "spec.ports[0].hostPort",
            "spec.ports[1].hostPort",
            "spec.ports[2].containerPort",
            "spec.ports[2].range",
            "spec.ports[3].hostPort",
            "spec.ports[3].container",
            "spec.sdkServer.httpPort",
            "spec.lists[players].capacity",
            "spec.lists[players].values[1]",
            "spec.template.spec.containers[0].imagePulPolicy",
            "spec.template.metadata.labels",
            "spec.template.spec.containers[0].resources.limits[memory]",
            "spec.template.spec.containers[0].resources.requests",
        ]
    );
}

#[test]
fn range_must_fit_all_requested_ports() {
    let port = json!({"range": "pair", "containerPort": 1, "protocol": "TCPUDP"});
    assert_eq!(collect_errors(json!({"ports": [port, port]})), [""; 0]);
    assert_eq!(
        collect_errors(json!({"ports": [port, port, port, port]})),
        ["spec.ports[2].range"]
    );
}

#[test]
fn template_field_of_the_wrong_type_is_named() {
    let spec = json!({"template": {"spec": {"containers": [{"name": "game", "args": "one"}]}}});
    assert_eq!(
        collect_errors(spec),
        ["spec.template.spec.containers[0].args"]
    );
}

#[test]
fn reapplied_manifest_keeps_assigned_ports_and_status() {
    let ports = json!([
        {"name": "p", "portPolicy": "Passthrough", "protocol": "TCPUDP"},
        {"containerPort": 1},
    ]);
    let manifest = build_manifest(json!({"ports": ports}));
    let (mut running, _) = admit_server(manifest.clone(), None);
    running.spec.ports[0].set_host_port(7100);
    running.spec.ports[1].set_host_port(7200);
    dromos_api::Port::split_tcp_udp(&mut running.spec.ports);
    running.status.state = State::Allocated;

    assert_eq!(
        admit_server(manifest, Some(&running)),
        (running.clone(), vec![])
    );
    assert_eq!(
        admit_server(
            build_manifest(json!({"ports": [{"containerPort": 2}]})),
            Some(&running)
        )
        .1,
        ["spec.ports"]
    );
}

#[test]
fn servers_stay_out_of_system_and_unlisted_namespaces() {
    let confined = Settings {
        namespaces: vec!["games".into()],
        ..Settings::default()
    };
    let check_namespaces = |settings: &Settings| {
        ["games", "other", "agones-system", "kube-system"]
            .map(|name| settings.check_namespace(name).is_ok())
    };
    assert_eq!(
        check_namespaces(&Settings::default()),
        [true, true, false, false]
    );
    assert_eq!(check_namespaces(&confined), [true, false, false, false]);
}

#[test]
fn sidecar_volumes_cannot_be_declared_or_mounted() {
    let game =
        json!({"name": "game", "volumeMounts": [{"name": "dromos-token", "mountPath": "/token"}]});
    let pod_spec =
        json!({"containers": [game], "volumes": [{"name": "maps"}, {"name": "dromos-journal"}]});
    assert_eq!(
        collect_errors(json!({"template": {"spec": pod_spec}})),
        [
            "spec.template.spec.volumes[1].name",
            "spec.template.spec.containers[0].volumeMounts[0].name"
        ]
    );
}

#[test]
fn capacities_are_checked_on_update_only_where_they_changed() {
    let spec = json!({
        "counters": {"rooms": {"count": 50, "capacity": 10}, "full": {"count": 10, "capacity": 10}},
        "lists": {"players": {"capacity": 1, "values": ["a", "b"]}},
    });
    let (stored, fields) = admit_server(build_manifest(spec), None);
    assert_eq!(
        fields,
        ["spec.counters[rooms].count", "spec.lists[players].values"]
    );

    let mut edited = json!(stored);
    edited["spec"]["health"]["periodSeconds"] = 9.into();
    assert_eq!(admit_server(edited.clone(), Some(&stored)).1, [""; 0]);
    edited["status"]["counters"]["full"]["count"] = 11.into();
    assert_eq!(
        admit_server(edited, Some(&stored)).1,
        ["status.counters[full].count"]
    );
}

#[test]
fn size_limit_counts_the_status_and_lets_an_oversized_server_shrink() {
    let build_manifest = |value_bytes: usize| {
        build_manifest(json!({"lists": {"a": {"values": ["x".repeat(value_bytes)]}}}))
    };
    let half_limit = dromos_api::size::MAX_SERVER_BYTES / 2;
    assert_eq!(
        admit_server(build_manifest(half_limit - 1000), None).1,
        [""; 0]
    );
    let (oversized, fields) = admit_server(build_manifest(half_limit + 10), None);
    assert_eq!(fields, ["spec"]);
    assert_eq!(
        admit_server(build_manifest(half_limit), Some(&oversized)).1,
        [""; 0]
    );
    assert_eq!(
        admit_server(build_manifest(half_limit + 20), Some(&oversized)).1,
        ["spec"]
    );
}
