//! Installs with kubectl, and with Helm's client-side apply confined to listed namespaces and with
//! custom certificates.

use base64::prelude::{BASE64_STANDARD, Engine};
use dromos_e2e::{
    Cluster, Namespace, SYSTEM_NAMESPACE, build_allocation, build_game_server, decode_secret_entry,
    get_name, get_state, get_string, wait_until,
};
use serde_json::{Value, json};

use crate::certificates::{CustomCertificate, WEBHOOK_SECRET, wait_for_webhook_certificate};
use crate::common::{
    CHART_PATH, build_test_values, create_system_namespace, deploy_chart, get_system_resources,
    list_system_objects, run_helm, start_cluster,
};
use crate::manifests::Manifests;
use crate::matchmaker::{ALLOCATOR_IP, Matchmaker};
use crate::workload::{assert_echo, create_and_allocate, start_podless_server};

const CLIENT_SIDE_FLAG: &str = "--server-side=false";
const ADMISSION_API_VERSION: &str = "admissionregistration.k8s.io/v1";

#[tokio::test]
async fn kubectl_install_and_confined_helm_install_with_custom_certificates_work() {
    let cluster = start_cluster().await;
    let first_key = install_and_remove_with_kubectl(&cluster).await;
    create_system_namespace(&cluster).await;

    let ns = cluster.create_namespace("listed").await;
    let unlisted_ns = cluster.create_namespace("unlisted").await;
    let deleted_ns = cluster.create_namespace("deleted").await;
    let matchmaker = install_confined_with_custom_certificates(&ns, &deleted_ns).await;
    assert_ne!(
        get_channel_key(&cluster).await,
        first_key,
        "two installs have the same key"
    );
    let game = ns.start_game(&build_game_server("match", &["READY"])).await;
    game.send_command("ALLOCATE").await;
    create_and_allocate(&ns, &matchmaker, "own").await;
    check_unallocated_request_lists_servers(&ns).await;
    check_unlisted_namespace_is_inaccessible(&unlisted_ns).await;
    check_renewed_certificates_are_served(&ns).await;
    check_guard_allows_upgrade_that_removes_allocator(&ns).await;
    check_upgrade_cannot_unlist_namespace_with_servers(&ns, &deleted_ns).await;
    check_deleted_namespace_does_not_block_others(&ns, &deleted_ns).await;

    // With `cleanupOnDelete` off, the match continues, and no webhook or finalizer would block the
    // deletion of its namespace.
    run_helm(&cluster, "uninstall agones")
        .await
        .assert_success();
    assert_echo(game, "ECHO still here").await;
    let webhook_kinds = "mutatingwebhookconfigurations,validatingwebhookconfigurations";
    assert_eq!(list_system_objects(&cluster, webhook_kinds).await, [""; 0]);
    let server = ns.game_servers().get("match").await;
    assert_eq!(
        (
            get_string(&server, "/status/state"),
            &server["metadata"]["finalizers"]
        ),
        ("Allocated", &Value::Null)
    );
}

async fn get_channel_key(cluster: &Cluster) -> String {
    decode_secret_entry(
        &get_system_resources(cluster, "v1", "Secret")
            .get("dromos-allocation-channel")
            .await,
        "tls.key",
    )
}

/// Follows docs/install.md. Returns the private key of that install's allocation channel.
async fn install_and_remove_with_kubectl(cluster: &Cluster) -> String {
    let manifests = Manifests::render(cluster).await;
    manifests.apply().await;
    // A second apply preserves the controller's caBundles.
    manifests.apply().await;
    let ns = cluster.default_namespace();
    let key = get_channel_key(cluster).await;
    manifests.check_delete_during_match(&ns).await;
    manifests.check_delete_while_idle(&ns).await;

    manifests.apply().await;
    manifests.check_uninstall_command(&ns).await;
    key
}

/// Installs with the values for cert-manager, which the test simulates.
async fn install_confined_with_custom_certificates(
    ns: &Namespace,
    second_ns: &Namespace,
) -> Matchmaker {
    let cluster = &ns.cluster;
    let webhook = CustomCertificate::for_webhooks();
    let server = CustomCertificate::new(ALLOCATOR_IP);
    let client = CustomCertificate::new("matchmaker");
    let secrets = get_system_resources(cluster, "v1", "Secret");
    secrets.apply(&webhook.build_secret("agones-cert")).await;
    secrets.apply(&server.build_secret("allocator-tls")).await;
    let injection_values = json!({
        "annotations": {
            "cert-manager.io/inject-ca-from": format!("{SYSTEM_NAMESPACE}/agones-cert"),
        },
        "disableCaBundle": true,
    });
    let values = json!({
        "gameservers": {"namespaces": [ns.name, second_ns.name], "selectableFields": []},
        "agones": {
            "crds": {"cleanupOnDelete": false},
            "controller": {"replicas": 1},
            "extensions": {
                "replicas": 1,
                "webhooks": {"port": 9443},
                "http": {"port": 9090},
                "certSecretName": "agones-cert",
                "mutatingWebhook": injection_values,
                "validatingWebhook": injection_values,
                "allocationApiService": injection_values,
            },
            "allocator": {
                "generateTLS": false,
                "generateClientTLS": false,
                "clientCAs": {"studio.crt": client.ca_certificate},
                "service": {"clusterIP": ALLOCATOR_IP},
            },
        },
    });
    let values = build_test_values(values);
    tokio::join!(
        deploy_chart(cluster, "agones", CLIENT_SIDE_FLAG, &values),
        inject_ca_bundle(cluster, &webhook.ca_certificate)
    );
    // An upgrade preserves the injected caBundles.
    deploy_chart(cluster, "agones", CLIENT_SIDE_FLAG, &values).await;
    cluster.wait_for_system_ready().await;
    assert_eq!(ns.objects("v1", "Secret").list().await, [Value::Null; 0]);
    let matchmaker = Matchmaker::with_custom_certificates(&server, &client);
    cluster.wait_until_reachable(matchmaker.0.address).await;
    matchmaker
}

async fn inject_ca_bundle(cluster: &Cluster, ca_certificate: &str) {
    let bundle = Value::from(BASE64_STANDARD.encode(ca_certificate));
    let has_injection_annotation = |object: &Value| {
        object["metadata"]["annotations"]["cert-manager.io/inject-ca-from"].is_string()
    };
    for (kind, name) in [
        ("MutatingWebhookConfiguration", "agones-mutation-webhook"),
        (
            "ValidatingWebhookConfiguration",
            "agones-validation-webhook",
        ),
    ] {
        let objects = cluster.objects(ADMISSION_API_VERSION, kind);
        let mut configuration = objects
            .wait_until(name, "annotated for injection", has_injection_annotation)
            .await;
        let mut webhooks = configuration["webhooks"].take();
        for webhook in webhooks.as_array_mut().unwrap() {
            webhook["clientConfig"]["caBundle"] = bundle.clone();
        }
        objects.patch(name, json!({"webhooks": webhooks})).await;
    }
    let services = cluster.objects("apiregistration.k8s.io/v1", "APIService");
    services
        .wait_until(
            "v1.allocation.agones.dev",
            "annotated for injection",
            has_injection_annotation,
        )
        .await;
    services
        .patch(
            "v1.allocation.agones.dev",
            json!({"spec": {"caBundle": bundle}}),
        )
        .await;
}

async fn check_unallocated_request_lists_servers(ns: &Namespace) {
    let count_successful_lists = async || {
        let labels = [
            r#"resource="gameservers""#,
            r#"verb="LIST""#,
            r#"scope="namespace""#,
            r#"code="200""#,
        ];
        ns.cluster
            .read_api_server_metric("apiserver_request_total", &labels)
            .await
    };
    let initial_count = count_successful_lists().await;
    assert_eq!(
        get_state(&ns.create(&build_allocation("absent")).await),
        "UnAllocated"
    );
    wait_until("a list of Ready servers", async || {
        count_successful_lists().await > initial_count
    })
    .await;
}

async fn check_unlisted_namespace_is_inaccessible(unlisted_ns: &Namespace) {
    let rejection = unlisted_ns
        .game_servers()
        .try_create(&build_game_server("a", &[]))
        .await
        .unwrap_err();
    assert!(
        rejection
            .message
            .contains("is not in the install's gameservers.namespaces"),
        "{rejection}"
    );
    let impersonation_flag =
        format!("--as=system:serviceaccount:{SYSTEM_NAMESPACE}:agones-controller");
    for [verb, resource] in [
        ["create", "pods"],
        ["get", "secrets"],
        ["list", "gameservers"],
    ] {
        let output = unlisted_ns
            .kubectl(&["auth", "can-i", verb, resource, &impersonation_flag])
            .await;
        assert_eq!(output.stdout.trim(), "no");
    }
}

async fn check_renewed_certificates_are_served(ns: &Namespace) {
    let cluster = &ns.cluster;
    let webhook = CustomCertificate::for_webhooks();
    let server = CustomCertificate::new(ALLOCATOR_IP);
    let client = CustomCertificate::new("another");
    let secrets = get_system_resources(cluster, "v1", "Secret");
    secrets.apply(&webhook.build_secret("agones-cert")).await;
    secrets.apply(&server.build_secret("allocator-tls")).await;
    secrets
        .patch(
            "allocator-client-ca",
            json!({"stringData": {"by-hand.crt": client.ca_certificate}}),
        )
        .await;
    inject_ca_bundle(cluster, &webhook.ca_certificate).await;
    wait_for_webhook_certificate(cluster, &webhook).await;
    assert_eq!(
        decode_secret_entry(&secrets.get(WEBHOOK_SECRET).await, "tls.key"),
        webhook.key
    );
    cluster.wait_for_system_ready().await;

    let labels = start_podless_server(ns, "renewed").await;
    let matchmaker = Matchmaker::with_custom_certificates(&server, &client);
    wait_until("the new certificates", async || {
        matchmaker.allocate(&ns.name, labels.clone()).await
    })
    .await;
}

async fn check_guard_allows_upgrade_that_removes_allocator(ns: &Namespace) {
    let cluster = &ns.cluster;
    let deployments = get_system_resources(cluster, "apps/v1", "Deployment");
    let path = format!("{}/agones-allocator?dryRun=All", deployments.path());
    let rejection = cluster
        .request("DELETE", &path, &Value::Null)
        .await
        .unwrap_err();
    assert!(
        rejection.message.contains(&format!("{}/match", ns.name)),
        "{rejection}"
    );

    let flags = "--reuse-values --set=agones.allocator.install=false --wait";
    run_helm(
        cluster,
        &format!("upgrade agones {CHART_PATH} {CLIENT_SIDE_FLAG} {flags}"),
    )
    .await
    .assert_success();
    deployments.wait_for_deletion("agones-allocator").await;
    assert_eq!(
        list_system_objects(cluster, "roles,services")
            .await
            .iter()
            .find(|name| name.contains("allocator")),
        None
    );
}

async fn check_upgrade_cannot_unlist_namespace_with_servers(ns: &Namespace, empty_ns: &Namespace) {
    let flags = format!(
        "--reuse-values --set=gameservers.namespaces={{{}}}",
        empty_ns.name
    );
    let rejection = run_helm(
        &ns.cluster,
        &format!("upgrade agones {CHART_PATH} {CLIENT_SIDE_FLAG} {flags}"),
    )
    .await
    .assert_failure();
    assert!(
        rejection.contains(&format!("namespace {} is not listed", ns.name)),
        "{rejection}"
    );
}

async fn check_deleted_namespace_does_not_block_others(ns: &Namespace, deleted_ns: &Namespace) {
    let cluster = &ns.cluster;
    cluster
        .kubectl(&["delete", "namespace", &deleted_ns.name, "--timeout=120s"])
        .await
        .assert_success();
    let pods = get_system_resources(cluster, "v1", "Pod");
    let old_leader = cluster.wait_for_leader().await;
    pods.delete(get_name(&old_leader)).await;
    pods.wait_for_deletion(get_name(&old_leader)).await;
    cluster.wait_for_system_ready().await;
    start_podless_server(ns, "after-deletion").await;
}
