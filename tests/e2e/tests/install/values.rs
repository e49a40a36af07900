//! Values files that were written for Agones's chart.

use dromos_e2e::{get_agones_source_path, merge_json};
use serde_json::json;

use crate::common::build_test_values;
use crate::rendering::{
    RenderedChart, UNKNOWN_VALUES_HEADING, WARNING_PREFIX, render_chart, render_notes,
};

const ROLES: [&str; 4] = ["controller", "extensions", "allocator", "ping"];
const VERSION: &str = env!("CARGO_PKG_VERSION");

#[tokio::test]
async fn plugin_values_are_in_settings() {
    let default_chart = RenderedChart::with_values(json!({})).await;
    assert_eq!(
        default_chart.parse_settings()["plugins"],
        json!({"cacheSize": 10, "allowedUrls": []})
    );

    let urls = json!([
        "https://plugins.example.com/games/",
        "http://plugins.tools.svc:8000"
    ]);
    let chart = RenderedChart::with_values(
        json!({"agones": {"allocator": {"wasmCacheSize": 3, "wasmAllowedUrls": urls}}}),
    )
    .await;
    assert_eq!(
        chart.parse_settings()["plugins"],
        json!({"cacheSize": 3, "allowedUrls": urls})
    );
}

#[tokio::test]
async fn sidecar_security_context_is_merged_over_defaults() {
    let overrides = json!({"runAsGroup": 2000, "procMount": "Default"});
    let values =
        build_test_values(json!({"agones": {"image": {"sdk": {"securityContext": overrides}}}}));
    let chart = RenderedChart::with_flags(
        &["--set=agones.image.sdk.securityContext.seccompProfile=null"],
        &values,
    )
    .await;
    let expected = json!({
        "runAsUser": 1000,
        "runAsGroup": 2000,
        "runAsNonRoot": true,
        "procMount": "Default",
        "allowPrivilegeEscalation": false,
        "readOnlyRootFilesystem": true,
        "capabilities": {"drop": ["ALL"]},
    });
    assert_eq!(
        chart.parse_settings()["sidecar"]["securityContext"],
        expected
    );
}

#[tokio::test]
async fn extra_objects_are_rendered_as_templates() {
    let metadata = json!({"name": "{{ include \"agones.fullname\" . }}-object"});
    let data = json!({"region": "{{ .Values.studio.region }}"});
    let object =
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data});
    let string =
        "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Release.Namespace }}-string";
    let chart = RenderedChart::with_values(
        json!({"studio": {"region": "eu"}, "agones": {"extraObjects": [object, string]}}),
    )
    .await;
    assert_eq!(
        chart.get("ConfigMap", "dromos-agones-object")["data"]["region"],
        "eu"
    );
    chart.get("ConfigMap", "agones-system-string");
}

#[tokio::test]
async fn patch_keys_are_included_only_without_cluster() {
    let values =
        build_test_values(json!({"agones": {"crds": {"includeKubernetesPatchKeys": true}}}));
    let chart = RenderedChart::with_flags(&[], &values).await;
    let template = "/properties/spec/properties/template";
    for (name, template_depth) in [("gameservers", 1), ("gameserversets", 2), ("fleets", 2)] {
        let definition = chart.get("CustomResourceDefinition", &format!("{name}.agones.dev"));
        let schema = &definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
        let pod_template = schema.pointer(&template.repeat(template_depth)).unwrap();
        let containers = &pod_template["properties"]["spec"]["properties"]["containers"];
        assert_eq!(containers["x-kubernetes-patch-merge-key"], "name", "{name}");
        assert_eq!(
            containers["items"]["x-kubernetes-preserve-unknown-fields"], true,
            "{name}"
        );
    }

    let with_cluster = render_chart(&["--api-versions=apps/v1/Deployment"], &values)
        .await
        .assert_success();
    assert!(!with_cluster.contains("x-kubernetes-patch"));
    assert!(
        !render_chart(&[], &build_test_values(json!({})))
            .await
            .assert_success()
            .contains("x-kubernetes-patch")
    );
}

#[tokio::test]
async fn agones_image_names_map_to_dromos_images() {
    for (tag, expected_tag) in [("1.63.0", VERSION), ("nightly", "nightly")] {
        let mut images = json!({
            "registry": "local",
            "tag": tag,
            "sdk": {"name": "agones-sdk", "tag": "1.60.0"},
        });
        for role in ROLES {
            images[role] = json!({"name": format!("agones-{role}")});
        }
        let chart = RenderedChart::with_flags(&[], &json!({"agones": {"image": images}})).await;
        for role in ROLES {
            assert_eq!(
                chart.get_container(role)["image"],
                format!("local/dromos:{expected_tag}")
            );
        }
        assert_eq!(
            chart.parse_settings()["sidecar"]["image"],
            format!("local/dromos-sdk:{expected_tag}")
        );
    }

    let custom_image = json!({"controller": {"name": "studio-controller", "tag": "1.63.0"}});
    let chart = RenderedChart::with_values(json!({"agones": {"image": custom_image}})).await;
    assert_eq!(
        chart.get_container("controller")["image"],
        "local/studio-controller:1.63.0"
    );
}

#[tokio::test]
async fn agones_release_tag_is_ignored_without_image_name() {
    let cases = [
        (json!({"tag": "1.63.0"}), VERSION),
        (
            json!({"tag": "nightly", "sdk": {"tag": "1.63.0"}, "controller": {"tag": "1.63.0"}}),
            "nightly",
        ),
    ];
    for (images, expected_tag) in cases {
        let values = json!({"agones": {"image": merge_json(images, json!({"registry": "local"}))}});
        let chart = RenderedChart::with_flags(&[], &values).await;
        for role in ROLES {
            assert_eq!(
                chart.get_container(role)["image"],
                format!("local/dromos:{expected_tag}")
            );
        }
        assert_eq!(
            chart.parse_settings()["sidecar"]["image"],
            format!("local/dromos-sdk:{expected_tag}")
        );
        let notes = render_notes(&[], &values).await;
        assert!(
            notes.contains("tag (1.63.0) is the tag of an Agones release"),
            "{notes}"
        );
    }
}

#[tokio::test]
async fn numeric_tag_in_values_file_is_rejected() {
    let mut cases = vec![("agones.image.tag".to_owned(), json!({"tag": 20_270_108}))];
    for role in ROLES.into_iter().chain(["sdk"]) {
        cases.push((
            format!("agones.image.{role}.tag"),
            json!({role: {"tag": 1.1}}),
        ));
    }
    for (path, images) in cases {
        let error = render_chart(
            &[],
            &build_test_values(json!({"agones": {"image": images}})),
        )
        .await
        .assert_failure();
        assert!(
            error.contains(&format!("{path} must be a string")),
            "{error}"
        );
    }
}

#[tokio::test]
async fn integer_tag_in_set_flag_is_rendered_exactly() {
    let flags = ["--set=agones.image.tag=1234567,agones.image.sdk.tag=0"];
    let chart = RenderedChart::with_flags(&flags, &build_test_values(json!({}))).await;
    assert_eq!(
        chart.get_container("controller")["image"],
        "local/dromos:1234567"
    );
    assert_eq!(
        chart.parse_settings()["sidecar"]["image"],
        "local/dromos-sdk:0"
    );
}

#[tokio::test]
async fn agones_registry_renders_with_warning_but_fails_upgrade() {
    let build_values = |registry: &str| json!({"agones": {"image": {"registry": registry}}});
    for registry in [
        "registry.example.com/agones-images/release",
        "mirror.example.com/cache/agones-images/release/",
    ] {
        let manifests = render_chart(&[], &build_values(registry))
            .await
            .assert_success();
        assert!(
            manifests.contains(&format!(
                "{WARNING_PREFIX}agones.image.registry is Agones's"
            )),
            "{registry}"
        );
        let error = render_chart(&["--is-upgrade"], &build_values(registry))
            .await
            .assert_failure();
        assert!(
            error.contains("agones.image.registry is Agones's"),
            "{error}"
        );
    }
    render_chart(
        &["--is-upgrade"],
        &build_values("registry.example.com/agones-images"),
    )
    .await
    .assert_success();
}

#[tokio::test]
async fn sidecar_may_run_as_root_without_run_as_non_root() {
    let sdk = json!({"securityContext": {"runAsUser": 0, "runAsNonRoot": false}});
    let chart = RenderedChart::with_values(json!({"agones": {"image": {"sdk": sdk}}})).await;
    assert_eq!(
        chart.parse_settings()["sidecar"]["securityContext"]["runAsUser"],
        0
    );
}

#[tokio::test]
async fn limit_below_default_request_lowers_request() {
    // Each pair is the limits of one role, and its expected requests.
    let cases = [
        (
            json!({"cpu": "50m", "memory": "64Mi"}),
            json!({"cpu": "50m", "memory": "32Mi"}),
        ),
        (
            json!({"cpu": 0.05, "memory": "32M"}),
            json!({"cpu": 0.05, "memory": "32M"}),
        ),
        (
            json!({"cpu": 1, "memory": 30_000_000}),
            json!({"cpu": "100m", "memory": 30_000_000}),
        ),
        (
            json!({"cpu": "0.1", "memory": "1e9", "hugepages-2Mi": "2Mi"}),
            json!({"cpu": "100m", "memory": "32Mi"}),
        ),
    ];
    let mut values = json!({"agones": {"image": {"registry": "local"}}});
    for (role, (limits, _)) in ROLES.iter().zip(&cases) {
        values["agones"][role] = json!({"resources": {"limits": limits}});
    }
    let chart = RenderedChart::with_flags(&[], &values).await;
    for (role, (limits, requests)) in ROLES.iter().zip(&cases) {
        assert_eq!(
            chart.get_container(role)["resources"],
            json!({"limits": limits, "requests": requests}),
            "{role}"
        );
    }
    let hook_container =
        &chart.get("Job", "dromos-uninstall")["spec"]["template"]["spec"]["containers"][0];
    assert_eq!(
        hook_container["resources"],
        chart.get_container("controller")["resources"]
    );
}

#[tokio::test]
async fn sidecar_limit_may_equal_request_or_be_zero() {
    let sdk = json!({"cpuLimit": 0.03, "memoryRequest": "16Mi", "memoryLimit": "0Mi"});
    let chart = RenderedChart::with_values(json!({"agones": {"image": {"sdk": sdk}}})).await;
    let expected = json!({"requests": {"cpu": "30m", "memory": "16Mi"}, "limits": {"cpu": "0.03"}});
    assert_eq!(chart.parse_settings()["sidecar"]["resources"], expected);
}

#[tokio::test]
#[ignore = "needs AGONES_SOURCE"]
async fn agones_default_values_are_accepted() {
    let agones_values = format!(
        "--values={}",
        get_agones_source_path("install/helm/agones/values.yaml").display()
    );
    let notes = render_notes(&[&agones_values], &json!({})).await;
    assert!(!notes.contains(UNKNOWN_VALUES_HEADING), "{notes}");
    assert!(
        notes.contains("agones.image.registry is Agones's"),
        "{notes}"
    );

    let chart = RenderedChart::with_flags(
        &[&agones_values, "--set=agones.image.registry=local"],
        &json!({}),
    )
    .await;
    for role in ROLES {
        assert_eq!(
            chart.get_container(role)["image"],
            format!("local/dromos:{VERSION}")
        );
    }
}
