//! The chart's rendered output for each platform in docs/platforms.md.

use dromos_e2e::{get_name, get_string};
use serde_json::{Value, json};

use crate::common::CHART_PATH;
use crate::rendering::{RenderedChart, render_chart};

const OPENSHIFT_FLAG: &str = "--api-versions=security.openshift.io/v1";
/// The maximum wait that the allocator service accepts.
const MAX_WAIT_SECONDS: u32 = 300;

fn build_minimal_values() -> Value {
    json!({"agones": {"image": {"registry": "local"}}})
}

async fn render_platform(platform: &str) -> RenderedChart {
    RenderedChart::with_flags(
        &[&format!("--values={CHART_PATH}/platforms/{platform}.yaml")],
        &build_minimal_values(),
    )
    .await
}

fn list_load_balancers(chart: &RenderedChart) -> Vec<&Value> {
    let services: Vec<_> = chart
        .0
        .iter()
        .filter(|object| object["spec"]["type"] == "LoadBalancer")
        .collect();
    assert_eq!(services.len(), 3);
    services
}

#[tokio::test]
async fn eks_load_balancers_support_udp_and_max_wait() {
    let chart = render_platform("eks").await;
    let get_annotation = |service: &Value, suffix: &str| {
        let pointer =
            format!("/metadata/annotations/service.beta.kubernetes.io~1aws-load-balancer-{suffix}");
        get_string(service, &pointer).to_owned()
    };
    for service in list_load_balancers(&chart) {
        if service["spec"]["ports"][0]["protocol"] == "UDP" {
            assert_eq!(
                get_annotation(service, "type"),
                "nlb",
                "{}",
                get_name(service)
            );
            assert_eq!(
                service["spec"]["externalTrafficPolicy"],
                "Local",
                "{}",
                get_name(service)
            );
        }
    }
    let idle_timeout = get_annotation(
        chart.get("Service", "agones-allocator"),
        "connection-idle-timeout",
    );
    assert!(idle_timeout.parse::<u32>().unwrap() > MAX_WAIT_SECONDS);
}

#[tokio::test]
async fn k3s_load_balancers_use_free_host_ports() {
    let chart = render_platform("k3s").await;
    // Traefik, the API server, the kubelet and a hostNetwork server's default SDK ports.
    let mut used_ports = vec![80, 443, 6443, 10250, 9357, 9358];
    used_ports.extend(7000..=8000);
    for service in list_load_balancers(&chart) {
        for port in service["spec"]["ports"].as_array().unwrap() {
            let port_number = port["port"].as_u64().unwrap();
            assert!(
                !used_ports.contains(&port_number),
                "{} uses port {port_number}",
                get_name(service)
            );
            used_ports.push(port_number);
        }
    }
}

#[tokio::test]
async fn openshift_manifests_have_no_fixed_user() {
    let manifests = render_chart(&[OPENSHIFT_FLAG], &build_minimal_values())
        .await
        .assert_success();
    assert!(manifests.contains("kind: Job") && manifests.contains("runAsNonRoot"));
    for field in ["runAsUser", "runAsGroup", "fsGroup"] {
        assert!(!manifests.contains(field), "{field}");
    }
    // Without this key, the controller would apply its own default, which has a user.
    let chart = RenderedChart::with_flags(&[OPENSHIFT_FLAG], &build_minimal_values()).await;
    assert_eq!(
        chart.parse_settings()["sidecar"]["securityContext"]["runAsNonRoot"],
        true
    );

    let flags = [
        OPENSHIFT_FLAG,
        "--set=agones.image.sdk.securityContext.runAsUser=1000660000",
    ];
    let chart = RenderedChart::with_flags(&flags, &build_minimal_values()).await;
    assert_eq!(
        chart.parse_settings()["sidecar"]["securityContext"]["runAsUser"],
        1_000_660_000
    );
}

#[tokio::test]
async fn kubernetes_version_is_checked_only_with_cluster() {
    let values = build_minimal_values();
    // The version that `helm template` assumes in Helm 3.17.
    render_chart(&["--kube-version=1.32.0"], &values)
        .await
        .assert_success();

    let cluster_flag = "--api-versions=apps/v1/Deployment";
    let error = render_chart(&[cluster_flag, "--kube-version=1.32.0"], &values)
        .await
        .assert_failure();
    assert!(
        error.contains("requires Kubernetes 1.33 or later"),
        "{error}"
    );
    for version in ["v1.33.0-eks-113cf36", "v1.35.1+k3s1", "v1.36.2-gke.1200"] {
        render_chart(&[cluster_flag, "--kube-version", version], &values)
            .await
            .assert_success();
    }
}
