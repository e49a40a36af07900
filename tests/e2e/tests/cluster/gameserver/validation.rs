//! GameServer defaults and validation by the CRD schema and the admission webhooks.

use dromos_e2e::{
    GameClient, Namespace, RequestError, build_game_server, get_state, get_string, merge_json,
};
use serde_json::{Value, json};

use super::{build_container, build_pod_patch, build_ready_server, wait_for_warning};

async fn dry_run_create(ns: &Namespace, server: &Value) -> Result<Value, RequestError> {
    ns.cluster
        .request(
            "POST",
            &format!("{}?dryRun=All", ns.game_servers().path()),
            server,
        )
        .await
}

/// Asserts that `result` is a 422 error whose message contains all of `expected_texts`.
#[track_caller]
fn assert_invalid(result: Result<Value, RequestError>, expected_texts: &[&str]) {
    let Err(error) = result else {
        panic!("the request succeeded, but expected an error with {expected_texts:?}")
    };
    assert_eq!(error.code, 422, "{error}");
    for expected_text in expected_texts {
        assert!(
            error.message.contains(expected_text),
            "{expected_text:?} is not in: {error}"
        );
    }
}

fn build_port_patch(port: Value) -> Value {
    json!({"ports": [port]})
}

fn build_container_patch(fields: Value) -> Value {
    build_pod_patch(json!({"containers": [merge_json(build_container("game", &[]), fields)]}))
}

#[tokio::test]
async fn minimal_server_gets_all_defaults() {
    let ns = Namespace::new_idle("defaults").await;
    let manifest = build_ready_server(
        "a",
        json!({"counters": {"rooms": {}}, "lists": {"players": {}}}),
    );
    let server = dry_run_create(&ns, &manifest).await.unwrap();
    let spec = &server["spec"];
    assert_eq!(spec["container"], "game");
    assert_eq!(
        spec["ports"],
        json!([{
            "name": "default", "portPolicy": "Dynamic", "range": "default", "protocol": "UDP",
            "container": "game", "containerPort": 7654,
        }])
    );
    assert_eq!(
        spec["health"],
        json!({"initialDelaySeconds": 5, "periodSeconds": 5, "failureThreshold": 3})
    );
    assert_eq!(
        spec["sdkServer"],
        json!({"logLevel": "Info", "grpcPort": 9357, "httpPort": 9358})
    );
    assert_eq!(spec["scheduling"], "Packed");
    assert_eq!(spec["eviction"]["safe"], "Never");
    assert_eq!(spec["template"], manifest["spec"]["template"]);
    assert_eq!(
        server["metadata"]["finalizers"],
        json!(["agones.dev/controller"])
    );
    assert_eq!(get_state(&server), "PortAllocation");
    assert_eq!(
        server["status"]["counters"],
        json!({"rooms": {"count": 0, "capacity": 1000}})
    );
    assert_eq!(
        server["status"]["lists"],
        json!({"players": {"capacity": 1000, "values": []}})
    );
}

#[tokio::test]
async fn zero_health_values_get_defaults_and_maximum_is_kept() {
    let ns = Namespace::new_idle("health-numbers").await;
    let health =
        json!({"initialDelaySeconds": 0, "periodSeconds": 0, "failureThreshold": i32::MAX});
    let server = dry_run_create(&ns, &build_ready_server("a", json!({"health": health})))
        .await
        .unwrap();
    assert_eq!(
        server["spec"]["health"],
        json!({"initialDelaySeconds": 5, "periodSeconds": 5, "failureThreshold": i32::MAX})
    );
}

#[tokio::test]
async fn each_invalid_field_is_rejected_with_its_path() {
    let ns = Namespace::new_idle("field-errors").await;
    let two_containers = build_pod_patch(
        json!({"containers": [build_container("game", &[]), build_container("helper", &[])]}),
    );
    let build_resources = |cpu_request: &str| {
        json!({
            "resources": {"requests": {"cpu": cpu_request}, "limits": {"cpu": "1"}},
        })
    };
    let cases: [(Value, &[&str]); 25] = [
        (
            two_containers.clone(),
            &["spec.container", "required when using multiple containers"],
        ),
        (
            merge_json(two_containers, json!({"container": "absent"})),
            &["spec.container", "spec.ports[0].container", "absent"],
        ),
        (
            build_port_patch(json!({"name": "a"})),
            &["spec.ports[0].containerPort"],
        ),
        (
            build_port_patch(json!({"portPolicy": "Static", "hostPort": 9000})),
            &["spec.ports[0].containerPort"],
        ),
        (
            build_port_patch(json!({"portPolicy": "Passthrough", "containerPort": 1})),
            &["spec.ports[0].containerPort"],
        ),
        (
            build_port_patch(json!({"containerPort": 65536})),
            &["spec.ports[0].containerPort"],
        ),
        (
            build_port_patch(json!({"containerPort": -1})),
            &["spec.ports[0].containerPort"],
        ),
        (
            build_port_patch(json!({"portPolicy": "Static", "containerPort": 1})),
            &["spec.ports[0].hostPort"],
        ),
        (
            build_port_patch(json!({"containerPort": 1, "hostPort": 9000})),
            &["spec.ports[0].hostPort"],
        ),
        (
            build_port_patch(json!({"portPolicy": "None", "hostPort": 9000})),
            &["spec.ports[0].hostPort"],
        ),
        (
            build_port_patch(json!({"portPolicy": "Random", "containerPort": 1})),
            &["spec.ports[0].portPolicy", "Random"],
        ),
        (
            build_port_patch(json!({"protocol": "QUIC", "containerPort": 1})),
            &["spec.ports[0].protocol", "QUIC"],
        ),
        (
            build_port_patch(json!({"range": "absent", "containerPort": 1})),
            &["spec.ports[0].range", "absent"],
        ),
        (
            build_port_patch(json!({"container": "absent", "containerPort": 1})),
            &["spec.ports[0].container", "absent"],
        ),
        (
            json!({"health": {"periodSeconds": -1}}),
            &["spec.health.periodSeconds"],
        ),
        (
            json!({"health": {"failureThreshold": 1_i64 << 31}}),
            &["spec.health.failureThreshold"],
        ),
        (
            json!({"health": {"initialDelaySeconds": "soon"}}),
            &["spec.health.initialDelaySeconds"],
        ),
        (json!({"scheduling": "Tight"}), &["spec.scheduling"]),
        (
            json!({"lists": {"players": {"capacity": 1001}}}),
            &["players", "capacity"],
        ),
        (json!({"template": null}), &["spec.template"]),
        (
            build_pod_patch(json!({"containers": []})),
            &["spec.template.spec.containers"],
        ),
        (
            build_container_patch(json!({"imagePulPolicy": "Never"})),
            &["spec.template.spec.containers[0].imagePulPolicy"],
        ),
        (
            build_container_patch(json!({"args": "READY"})),
            &["spec.template.spec.containers[0].args"],
        ),
        (
            build_container_patch(build_resources("2")),
            &["spec.template.spec.containers[0].resources.requests"],
        ),
        (
            json!({"template": {"metadata": {"labels": {"a b": "c"}}}}),
            &["spec.template.metadata.labels"],
        ),
    ];
    for (spec, expected_texts) in cases {
        assert_invalid(
            dry_run_create(&ns, &build_ready_server("a", spec)).await,
            expected_texts,
        );
    }
    assert_invalid(
        dry_run_create(&ns, &build_game_server(&"a".repeat(64), &[])).await,
        &["metadata.name", "63"],
    );
    dry_run_create(
        &ns,
        &build_ready_server(
            &"a".repeat(63),
            build_container_patch(build_resources("1000m")),
        ),
    )
    .await
    .unwrap();
}

#[tokio::test]
async fn one_rejection_lists_all_field_errors() {
    let ns = Namespace::new_idle("all-errors").await;
    let ports = json!([
        {"hostPort": 9000},
        {"portPolicy": "Static", "containerPort": 1},
        {"range": "absent", "containerPort": 2},
    ]);
    let server = build_ready_server(
        "a",
        merge_json(
            build_pod_patch(json!({"nodeSelecter": {"a": "b"}})),
            json!({"ports": ports}),
        ),
    );
    let error_output = ns
        .kubectl_with_input(&["apply", "-f", "-"], &server.to_string())
        .await
        .assert_failure();
    let fields = [
        "ports[0].containerPort",
        "ports[0].hostPort",
        "ports[1].hostPort",
        "ports[2].range",
        "template.spec.nodeSelecter",
    ];
    for field in fields {
        assert!(
            error_output.contains(&format!("spec.{field}")),
            "spec.{field} is not in: {error_output}"
        );
    }
}

#[tokio::test]
async fn rejected_pod_template_sets_error_state_with_reason() {
    let ns = Namespace::new("rejected-pod").await;
    ns.create(&build_ready_server(
        "a",
        build_container_patch(json!({"volumeMounts": [{"name": "absent", "mountPath": "/data"}]})),
    ))
    .await;
    let server = ns.wait_for_state("a", "Error").await;
    assert_eq!(wait_for_warning(&ns, "a", "volumeMounts").await, "Error");
    get_string(&server, "/metadata/annotations/agones.dev~1errored-at")
        .parse::<jiff::Timestamp>()
        .unwrap();
    assert_eq!(ns.pods().find("a").await, None);
}

#[tokio::test]
async fn invalid_update_is_rejected_and_server_keeps_running() {
    let ns = Namespace::new("edits").await;
    let game = ns.start_game(&build_game_server("a", &["READY"])).await;
    let patches = [
        (
            json!({"spec": build_port_patch(json!({"range": "absent", "containerPort": 1}))}),
            "spec.ports",
        ),
        (
            json!({"spec": {"health": {"periodSeconds": -1}}}),
            "spec.health.periodSeconds",
        ),
        (
            json!({"spec": build_pod_patch(json!({"containers": "none"}))}),
            "spec.template.spec.containers",
        ),
        (json!({"spec": {"template": null}}), "spec.template"),
        (json!({"status": {"state": "Sleeping"}}), "status.state"),
        (
            json!({"metadata": {"annotations": {"agones.dev/dev-address": "nowhere"}}}),
            "dev-address",
        ),
    ];
    for (patch, field) in patches {
        assert_invalid(ns.game_servers().try_patch("a", patch).await, &[field]);
    }
    ns.game_servers()
        .patch("a", json!({"metadata": {"labels": {"edited": "yes"}}}))
        .await;
    game.send_command("SHUTDOWN").await;
    ns.game_servers().wait_for_deletion("a").await;
}

#[tokio::test]
async fn reapplied_manifest_leaves_allocated_server_unchanged() {
    let ns = Namespace::new("reapply").await;
    // The controller has written the host port, so a server-side apply needs
    // `--force-conflicts`, which GitOps tools also pass.
    let apply_modes: [(_, &[_]); 2] = [
        ("client", &[]),
        ("server", &["--server-side", "--force-conflicts"]),
    ];
    for (name, flags) in apply_modes {
        let apply_args = [&["apply", "-f", "-"], flags].concat();
        let manifest = build_game_server(name, &["READY", "ALLOCATE"]).to_string();
        ns.kubectl_with_input(&apply_args, &manifest)
            .await
            .assert_success();
        let before = ns.wait_for_state(name, "Allocated").await;
        ns.kubectl_with_input(&apply_args, &manifest)
            .await
            .assert_success();
        let after = ns.game_servers().get(name).await;
        assert_eq!(after["spec"], before["spec"]);
        assert_eq!(
            (get_state(&after), &after["status"]["ports"]),
            ("Allocated", &before["status"]["ports"])
        );
        assert_eq!(
            GameClient::from_status(&after)
                .send_command("ECHO still here")
                .await,
            "still here"
        );
    }
}

#[tokio::test]
async fn kubectl_prints_columns_and_supports_field_selectors() {
    let ns = Namespace::new("columns").await;
    ns.create(&build_ready_server(
        "waiting",
        build_pod_patch(json!({"nodeSelector": {"no-such": "node"}})),
    ))
    .await;
    let game = ns.start_game(&build_game_server("ready", &["READY"])).await;
    let node = get_string(&ns.game_servers().get("ready").await, "/status/nodeName").to_owned();
    let table = ns
        .kubectl(&["get", "gs", "--field-selector", "status.state=Ready"])
        .await
        .assert_success();
    let rows: Vec<Vec<_>> = table
        .lines()
        .map(|row| row.split_whitespace().take(5).collect())
        .collect();
    let address = game.0.ip().to_string();
    let port = game.0.port().to_string();
    assert_eq!(
        rows,
        [
            ["NAME", "STATE", "ADDRESS", "PORT", "NODE"],
            ["ready", "Ready", &address, &port, &node]
        ]
    );
}
