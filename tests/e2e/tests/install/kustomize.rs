//! The chart's kustomize component.

use std::fs;

use dromos_e2e::{
    CommandOutput, build_autoscaler, get_name, get_project_path, get_string, merge_json,
};
use serde_json::{Value, json};
use tokio::process::Command;

use crate::common::CHART_PATH;

/// Runs kustomize in a directory that has `files`, as pairs of path and content, and the chart's
/// component as `dromos`.
async fn run_kustomize_on_files(files: &[(&str, String)]) -> CommandOutput {
    let directory = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink(
        get_project_path(CHART_PATH).join("gitops/kustomize"),
        directory.path().join("dromos"),
    )
    .unwrap();
    for (relative_path, content) in files {
        let path = directory.path().join(relative_path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
    CommandOutput::capture(
        Command::new("kubectl")
            .arg("kustomize")
            .arg(directory.path()),
        "",
    )
    .await
}

fn format_documents(objects: &[Value]) -> String {
    objects
        .iter()
        .map(|object| serde_saphyr::to_string(object).unwrap())
        .collect::<Vec<_>>()
        .join("---\n")
}

/// Runs kustomize on `resources`, with the chart's component and the other fields of
/// `kustomization`.
async fn run_kustomize(resources: &[Value], kustomization: Value) -> Vec<Value> {
    let kustomization = merge_json(
        json!({"components": ["dromos"], "resources": ["resources.yaml"]}),
        kustomization,
    );
    let files = [
        ("resources.yaml", format_documents(resources)),
        ("kustomization.yaml", kustomization.to_string()),
    ];
    serde_saphyr::from_multiple(&run_kustomize_on_files(&files).await.assert_success()).unwrap()
}

fn find_kind<'a>(objects: &'a [Value], kind: &str) -> &'a Value {
    objects
        .iter()
        .find(|object| object["kind"] == kind)
        .unwrap_or_else(|| panic!("no {kind}"))
}

/// The API version, kind and number of nested templates of each workload. Built-in kinds must keep
/// their merge keys.
const WORKLOADS: [(&str, &str, usize); 4] = [
    ("agones.dev/v1", "GameServer", 1),
    ("agones.dev/v1", "GameServerSet", 2),
    ("agones.dev/v1", "Fleet", 2),
    ("apps/v1", "Deployment", 1),
];

fn build_workloads(pod_spec: &Value) -> [Value; 4] {
    WORKLOADS.map(|(api_version, kind, template_depth)| {
        let mut spec = pod_spec.clone();
        for _ in 0..template_depth {
            spec = json!({"template": {"spec": spec}});
        }
        json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "duel"}, "spec": spec})
    })
}

fn list_pod_specs(objects: &[Value]) -> [&Value; 4] {
    WORKLOADS.map(|(_, kind, template_depth)| {
        find_kind(objects, kind)["spec"]
            .pointer(&"/template/spec".repeat(template_depth))
            .unwrap()
    })
}

#[tokio::test]
async fn kustomize_merges_containers_by_name() {
    let base_variable = json!({"name": "MODE", "value": "duel"});
    let added_variable = json!({"name": "REGION", "value": "eu"});
    let logger = json!({"name": "logger", "image": "logger"});
    let base =
        json!({"containers": [{"name": "game", "image": "game", "env": [base_variable]}, logger]});
    let patch = json!({"containers": [{"name": "game", "env": [added_variable]}]});
    let patches = build_workloads(&patch)
        .map(|patch| json!({"patch": serde_saphyr::to_string(&patch).unwrap()}));

    let objects = run_kustomize(&build_workloads(&base), json!({"patches": patches})).await;
    let expected =
        json!([{"name": "game", "image": "game", "env": [added_variable, base_variable]}, logger]);
    for pod_spec in list_pod_specs(&objects) {
        assert_eq!(pod_spec["containers"], expected);
    }
}

#[tokio::test]
async fn kustomize_updates_references_and_replicas() {
    let pod_spec = json!({
        "containers": [
            {"name": "game", "image": "game", "envFrom": [{"configMapRef": {"name": "rules"}}]},
        ],
        "volumes": [{"name": "keys", "secret": {"secretName": "keys"}}],
    });
    let mut resources = build_workloads(&pod_spec).to_vec();
    let policy = json!({"type": "Webhook", "webhook": {"service": {"name": "scaler"}}});
    resources.push(build_autoscaler("duel", policy, 30));
    resources.push(json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "scaler"}}));
    let kustomization = json!({
        "namePrefix": "eu-",
        "configMapGenerator": [{"name": "rules", "literals": ["MODE=duel"]}],
        "secretGenerator": [{"name": "keys", "literals": ["KEY=example"]}],
        "replicas": [{"name": "duel", "count": 7}],
    });

    let objects = run_kustomize(&resources, kustomization).await;
    for pod_spec in list_pod_specs(&objects) {
        let config_map_name = get_string(pod_spec, "/containers/0/envFrom/0/configMapRef/name");
        assert_eq!(config_map_name, get_name(find_kind(&objects, "ConfigMap")));
        assert_eq!(
            get_string(pod_spec, "/volumes/0/secret/secretName"),
            get_name(find_kind(&objects, "Secret"))
        );
    }
    let autoscaler_spec = &find_kind(&objects, "FleetAutoscaler")["spec"];
    assert_eq!(autoscaler_spec["fleetName"], "eu-duel");
    assert_eq!(
        autoscaler_spec["policy"]["webhook"]["service"]["name"],
        "eu-scaler"
    );
    assert_eq!(find_kind(&objects, "Fleet")["spec"]["replicas"], 7);
}

#[tokio::test]
async fn kustomize_merges_built_in_kinds_without_fleet() {
    let build_service = |ports: Value| {
        json!({
            "apiVersion": "v1",
            "kind": "Service",
            "metadata": {"name": "duel"},
            "spec": {"ports": ports},
        })
    };
    let ports = [81, 80].map(|port| json!({"port": port, "protocol": "TCP"}));
    let patch = format_documents(&[build_service(json!([ports[0]]))]);
    let objects = run_kustomize(
        &[build_service(json!([ports[1]]))],
        json!({"patches": [{"patch": patch}]}),
    )
    .await;
    assert_eq!(objects, [build_service(json!(ports))]);
}

#[tokio::test]
async fn kustomize_merges_containers_in_any_base_order() {
    let containers = ["added", "game"].map(|name| json!({"name": name, "image": name}));
    let [patches, workloads] = containers
        .each_ref()
        .map(|container| build_workloads(&json!({"containers": [container]})));
    // `built-in` has only the Deployment, and `custom` has the other workloads. Both list the
    // component.
    let build_kustomization = |patches: &[Value]| {
        let patches: Vec<_> = patches
            .chunks(1)
            .map(|patch| json!({"patch": format_documents(patch)}))
            .collect();
        json!({"components": ["../dromos"], "resources": ["resources.yaml"], "patches": patches})
            .to_string()
    };
    for bases in [["built-in", "custom"], ["custom", "built-in"]] {
        let files = [
            ("custom/resources.yaml", format_documents(&workloads[..3])),
            (
                "custom/kustomization.yaml",
                build_kustomization(&patches[..3]),
            ),
            ("built-in/resources.yaml", format_documents(&workloads[3..])),
            (
                "built-in/kustomization.yaml",
                build_kustomization(&patches[3..]),
            ),
            (
                "kustomization.yaml",
                json!({"resources": bases}).to_string(),
            ),
        ];
        let objects: Vec<Value> =
            serde_saphyr::from_multiple(&run_kustomize_on_files(&files).await.assert_success())
                .unwrap();
        assert_eq!(objects.len(), WORKLOADS.len(), "{bases:?}");
        for pod_spec in list_pod_specs(&objects) {
            assert_eq!(pod_spec["containers"], json!(containers), "{bases:?}");
        }
    }
}

#[tokio::test]
async fn kustomize_fails_if_another_schema_lacks_merge_keys() {
    let kustomization = json!({"components": ["dromos"], "openapi": {"path": "schema.yaml"}});
    let component_schema = fs::read_to_string(
        get_project_path(CHART_PATH).join("gitops/kustomize/schema/schema.yaml"),
    )
    .unwrap();
    // The first schema lacks the merge keys of a Fleet, and the second those of a Pod.
    for (schema, expected_path) in [
        (
            "definitions: {}".to_owned(),
            "/spec/template/spec/template/spec/containers/1/name",
        ),
        (component_schema, " /spec/containers/1/name"),
    ] {
        let files = [
            ("kustomization.yaml", kustomization.to_string()),
            ("schema.yaml", schema),
        ];
        let error = run_kustomize_on_files(&files).await.assert_failure();
        assert!(
            error.contains("loader") && error.contains(expected_path),
            "{error}"
        );
    }
}

/// Returns a value that has only the `service` fields of `schema`, each naming `service_name`, or
/// `None` if it has none.
fn build_service_references(schema: &Value, service_name: &str) -> Option<Value> {
    if let Some(item_schema) = schema.get("items") {
        return build_service_references(item_schema, service_name).map(|item| json!([item]));
    }
    let mut fields = serde_json::Map::new();
    for (key, field_schema) in schema["properties"].as_object()? {
        if key == "service" {
            fields.insert(key.clone(), json!({"name": service_name}));
        } else if let Some(references) = build_service_references(field_schema, service_name) {
            fields.insert(key.clone(), references);
        }
    }
    if fields.is_empty() {
        None
    } else {
        Some(Value::Object(fields))
    }
}

#[tokio::test]
async fn kustomize_renames_every_service_in_autoscaler() {
    let definition_path = get_project_path(CHART_PATH)
        .join("definitions/fleetautoscalers.autoscaling.agones.dev.yaml");
    let definition: Value =
        serde_saphyr::from_str(&fs::read_to_string(definition_path).unwrap()).unwrap();
    let spec_schema =
        &definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"];
    let build_policy =
        |name| build_service_references(&spec_schema["properties"]["policy"], name).unwrap();
    let service = json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "scaler"}});
    let resources = [
        build_autoscaler("duel", build_policy("scaler"), 30),
        service,
    ];

    let objects = run_kustomize(&resources, json!({"namePrefix": "eu-"})).await;
    assert_eq!(
        find_kind(&objects, "FleetAutoscaler")["spec"]["policy"],
        build_policy("eu-scaler")
    );
}
