//! The chart's rendered output and value validation, without a cluster.

use dromos_e2e::{get_name, get_string};
use futures::future::join_all;
use serde_json::{Value, json};

use crate::common::build_test_values;
use crate::rendering::{RenderedChart, render_chart};

#[tokio::test]
async fn output_is_deterministic_and_contains_no_private_key() {
    let values = json!({"agones": {"image": {"registry": "local"}}});
    let (first, second) = tokio::join!(render_chart(&[], &values), render_chart(&[], &values));
    let first = first.assert_success();
    assert_eq!(first, second.assert_success());
    assert!(!first.contains("kind: Secret") && !first.contains("PRIVATE KEY"));
    // This is the base64 prefix of every PEM document.
    assert!(!first.contains("LS0tLS1CRUdJTi"));
}

#[tokio::test]
async fn default_roles_are_replicated_and_tolerate_system_pool() {
    let chart = RenderedChart::with_values(json!({"agones": {"allocator": {"replicas": 3}}})).await;
    for role in ["controller", "extensions", "allocator"] {
        assert!(
            chart.get("Deployment", &format!("agones-{role}"))["spec"]["replicas"].as_u64()
                >= Some(2)
        );
        let budget = chart.get("PodDisruptionBudget", &format!("agones-{role}-pdb"));
        assert_eq!(budget["spec"]["maxUnavailable"], 1);
        assert_eq!(
            chart.get_pod_template(role)["spec"]["tolerations"][0]["key"],
            "agones.dev/agones-system"
        );
        assert_eq!(
            chart.get_pod_template(role)["metadata"]["annotations"]["prometheus.io/scrape"],
            "true"
        );
    }
}

#[tokio::test]
async fn common_values_are_rendered() {
    let chart = RenderedChart::with_values(json!({
        "gameservers": {
            "minPort": 9000,
            "maxPort": 9100,
            "additionalPortRanges": {"voice": [9200, 9300]},
            "selectableFields": [".status.address"],
            "lists": {"maxItems": 2_000_000},
        },
        "agones": {
            "requireDedicatedNodes": true,
            "featureGates": "SidecarContainers=false&Example=false",
            "metrics": {"prometheusServiceDiscovery": false},
            "image": {
                "tag": "7",
                "controller": {"pullSecret": "pull"},
                "sdk": {"cpuRequest": 0, "cpuLimit": 0.5, "memoryLimit": "32Mi"},
            },
            "serviceaccount": {"sdk": {"name": "games"}},
            "controller": {
                "logLevel": "warning",
                "pdb": {"minAvailable": "50%"},
                "env": [{"name": "A", "value": "b"}],
                "numWorkers": 5,
            },
            "extensions": {"hostNetwork": true, "http": {"port": 9090}},
            "allocator": {
                "service": {
                    "serviceType": "LoadBalancer",
                    "loadBalancerIP": "203.0.113.9",
                    "annotations": {"a": "$(B): \"c\"\n"},
                    "grpc": {"port": 9000, "targetPort": 9000},
                    "http": {"unallocatedStatusCode": 503},
                },
            },
        },
    }))
    .await;
    let settings: Value =
        serde_json::from_str(chart.get_variable("controller", "DROMOS_SETTINGS")).unwrap();
    assert_eq!(
        settings["portRanges"],
        json!({"default": [9000, 9100], "voice": [9200, 9300]})
    );
    assert_eq!(
        settings["featureGates"],
        "SidecarContainers=true&Example=false"
    );
    assert_eq!(settings["listMaxItems"], 2_000_000);
    assert_eq!(settings["sidecar"]["image"], "local/dromos-sdk:7");
    assert_eq!(
        settings["sidecar"]["resources"],
        json!({"limits": {"cpu": "0.5", "memory": "32Mi"}})
    );
    assert!(chart.find("ClusterRole", "games").is_some());
    let version =
        &chart.get("CustomResourceDefinition", "gameservers.agones.dev")["spec"]["versions"][0];
    assert_eq!(
        version["selectableFields"],
        json!([{"jsonPath": ".status.state"}, {"jsonPath": ".status.address"}])
    );

    assert_eq!(
        [
            chart.get_variable("controller", "LOG_LEVEL"),
            chart.get_variable("controller", "A")
        ],
        ["warn", "b"]
    );
    assert_eq!(
        chart.get("PodDisruptionBudget", "agones-controller-pdb")["spec"]["minAvailable"],
        "50%"
    );
    let pod = chart.get_pod_template("extensions");
    assert_eq!(pod["metadata"]["annotations"], Value::Null);
    assert_eq!(pod["spec"]["imagePullSecrets"], json!([{"name": "pull"}]));
    assert!(
        pod["spec"]["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
            .is_object()
    );
    assert_eq!(pod["spec"]["hostNetwork"], true);
    assert_eq!(
        pod["spec"]["containers"][0]["readinessProbe"]["httpGet"]["port"],
        9090
    );

    let service = chart.get("Service", "agones-allocator");
    assert_eq!(service["metadata"]["annotations"]["a"], "$(B): \"c\"\n");
    assert_eq!(service["spec"]["loadBalancerIP"], "203.0.113.9");
    assert_eq!(
        [0, 1].map(|index| &service["spec"]["ports"][index]["port"]),
        [443, 9000]
    );
    assert_eq!(
        chart.get_variable("allocator", "HTTP_UNALLOCATED_STATUS_CODE"),
        "503"
    );
}

#[tokio::test]
async fn optional_components_can_be_disabled() {
    let disabled = json!({"install": false});
    let agones = json!({
        "rbacEnabled": false,
        "createFlowSchemas": false,
        "crds": disabled,
        "allocator": disabled,
    });
    let chart = RenderedChart::with_values(json!({"agones": agones})).await;
    for object in &chart.0 {
        let kind = get_string(object, "/kind");
        assert!(
            !["Role", "Flow", "Custom"]
                .iter()
                .any(|substring| kind.contains(substring)),
            "{kind}"
        );
        assert!(
            !get_name(object).contains("allocator"),
            "{kind} {}",
            get_name(object)
        );
    }
    assert!(chart.find("Deployment", "agones-controller").is_some());
}

#[tokio::test]
async fn deletion_guard_lists_rendered_objects_and_can_be_disabled() {
    let render_webhooks = async |agones: Value| {
        let chart = RenderedChart::with_values(json!({"agones": agones})).await;
        chart.get(
            "ValidatingWebhookConfiguration",
            "agones-validation-webhook",
        )["webhooks"]
            .to_string()
    };
    let allocator = "deployments/agones-system/agones-allocator";
    assert!(render_webhooks(json!({})).await.contains(allocator));
    let without_allocator = render_webhooks(json!({"allocator": {"install": false}})).await;
    assert!(without_allocator.contains("deployments/agones-system/agones-controller"));
    assert!(!without_allocator.contains(allocator));
    assert!(
        !render_webhooks(json!({"deletionGuard": false}))
            .await
            .contains("DELETE")
    );
}

#[tokio::test]
async fn invalid_values_are_rejected_with_their_path() {
    let cases = [
        (
            "agones.image.registry=",
            "agones.image.registry is required",
        ),
        (
            "agones.controller.replicas=two",
            "/agones/controller/replicas",
        ),
        (
            "agones.extensions.logLevel=loud",
            "/agones/extensions/logLevel",
        ),
        (
            "agones.allocator.service.serviceType=Public",
            "/agones/allocator/service/serviceType",
        ),
        (
            "agones.sdkServer.requestsRateLimit=fast",
            "/agones/sdkServer/requestsRateLimit",
        ),
        (
            "agones.controller.pdb.minAvailable=1,agones.controller.pdb.maxUnavailable=1",
            "controller.pdb: set",
        ),
        (
            "agones.extensions.tlsKey=k",
            "agones.extensions: tlsCert and tlsKey go together",
        ),
        (
            "agones.extensions.generateTLS=false",
            "agones.extensions: without generateTLS",
        ),
        (
            "agones.allocator.wasmCacheSize=0",
            "/agones/allocator/wasmCacheSize",
        ),
        (
            "agones.allocator.wasmAllowedUrls={ftp://example.com/}",
            "/agones/allocator/wasmAllowedUrls",
        ),
        (
            "agones.allocator.wasmAllowedUrls={https://}",
            "/agones/allocator/wasmAllowedUrls",
        ),
        ("agones.ping.udp.workers=0", "/agones/ping/udp/workers"),
        ("agones.extraObjects={1}", "/agones/extraObjects"),
        (
            "agones.crds.includeKubernetesPatchKeys=yes",
            "/agones/crds/includeKubernetesPatchKeys",
        ),
        (
            "agones.image.sdk.securityContext.runAsUser=games",
            "/agones/image/sdk/securityContext/runAsUser",
        ),
        (
            "agones.image.sdk.securityContext.runAsUser=0",
            "runAsUser 0 requires runAsNonRoot: false",
        ),
        (
            "agones.image.sdk.securityContext.privileged=true",
            "privileged requires allowPrivilegeEscalation",
        ),
        (
            "agones.image.sdk.securityContext.capabilities.add={CAP_SYS_ADMIN}",
            "CAP_SYS_ADMIN in capabilities.add",
        ),
        (
            "agones.image.sdk.securityContext.seccompProfile.type=Default",
            "seccompProfile: type must be",
        ),
        (
            "agones.image.sdk.securityContext.seccompProfile.localhostProfile=a",
            "seccompProfile: localhostProfile",
        ),
        (
            "agones.image.sdk.securityContext.appArmorProfile.type=Localhost",
            "appArmorProfile: localhostProfile",
        ),
        (
            "agones.ping.resources.limits.memory=64MB",
            "/agones/ping/resources/limits/memory",
        ),
        (
            "agones.controller.resources.requests.cpu=-1",
            "/agones/controller/resources/requests/cpu",
        ),
        (
            "agones.extensions.resources.limits=1Gi",
            "/agones/extensions/resources/limits",
        ),
        (
            "agones.allocator.resources.requests.ephemeral-storage=1K",
            "/agones/allocator/resources/requests/ephemeral",
        ),
        (
            "agones.image.sdk.cpuLimit=20m",
            "cpuLimit (20m) is below cpuRequest (30m)",
        ),
        (
            "agones.image.sdk.memoryRequest=16Mi,agones.image.sdk.memoryLimit=16M",
            "memoryLimit (16M) is below memoryRequest (16Mi)",
        ),
        (
            "agones.controller.resources.requests.cpu=2,\
             agones.controller.resources.limits.cpu=1500m",
            "agones.controller.resources: limits.cpu (1500m) is below requests.cpu (2)",
        ),
        ("gameservers.maxPort=70000", "/gameservers/maxPort"),
        (
            "gameservers.minPort=9000",
            "gameservers.minPort: the range starts at 9000",
        ),
        (
            "gameservers.selectableFields={.spec.a,.spec.b,.spec.c,.spec.d,\
             .spec.e,.spec.f,.spec.g,.spec.h}",
            "gameservers.selectableFields: Kubernetes allows 8",
        ),
        (
            "gameservers.namespaces={kube-system}",
            "kube-system is a system namespace",
        ),
    ];
    let values = build_test_values(json!({}));
    let verify_rejection = async |(setting, expected_message): (&str, &str)| {
        let rejection = render_chart(&["--set", setting], &values)
            .await
            .assert_failure();
        assert!(
            rejection.contains(expected_message),
            "{setting}: {rejection}"
        );
    };
    join_all(cases.map(verify_rejection)).await;
}
