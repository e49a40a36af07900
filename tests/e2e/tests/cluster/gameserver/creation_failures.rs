//! Pod creation that is blocked by a third-party admission webhook.

use dromos_e2e::{Cluster, Namespace, build_fleet, build_game_server, get_string, wait_until};
use serde_json::{Value, json};
use tokio::net::TcpListener;

/// Exceeds the GameServer reconciler's concurrency limit.
const BLOCKED_SERVER_COUNT: usize = 70;

#[tokio::test]
async fn hanging_pod_webhook_is_reported_and_affects_only_its_namespace() {
    let ns = Namespace::new_idle("pod-webhook").await;
    // The listener never accepts a connection, so each webhook call times out.
    let listener = TcpListener::bind((Cluster::NODE_IP, 0)).await.unwrap();
    let webhook = json!({
        "name": "hanging.example.com",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "timeoutSeconds": 10,
        "clientConfig": {"url": format!("https://{}/", listener.local_addr().unwrap())},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": ns.name}},
        "rules": [
            {
                "apiGroups": [""],
                "apiVersions": ["v1"],
                "resources": ["pods"],
                "operations": ["CREATE"],
            },
        ],
    });
    let configurations = ns.cluster.objects(
        "admissionregistration.k8s.io/v1",
        "ValidatingWebhookConfiguration",
    );
    configurations
        .create(&json!({"metadata": {"name": ns.name}, "webhooks": [webhook]}))
        .await;
    let probe_pod = json!({
        "metadata": {"name": "probe"},
        "spec": {"containers": [{"name": "a", "image": "a"}]},
    });
    wait_until("the API server to call the webhook", async || {
        let path = format!("{}?dryRun=All&timeout=2s", ns.pods().path());
        let result = ns.cluster.request("POST", &path, &probe_pod).await;
        result.is_err_and(|error| error.code >= 500)
    })
    .await;

    ns.create(&build_fleet("blocked", BLOCKED_SERVER_COUNT, &["READY"]))
        .await;
    wait_until("the blocked servers", async || {
        ns.game_servers().list().await.len() == BLOCKED_SERVER_COUNT
    })
    .await;
    let other_namespace = ns.cluster.create_namespace("pod-webhook-other").await;
    other_namespace
        .start_game(&build_game_server("a", &["READY"]))
        .await;

    let is_stalled = |condition: &Value| {
        condition["type"] == "Stalled"
            && condition["reason"] == "CreateFailed"
            && get_string(condition, "/message").contains("hanging.example.com")
    };
    let has_condition = |fleet: &Value| {
        let mut conditions = fleet["status"]["conditions"]
            .as_array()
            .into_iter()
            .flatten();
        conditions.any(is_stalled)
    };
    ns.fleets()
        .wait_until("blocked", "Stalled by the webhook", has_condition)
        .await;
    wait_until("a Warning Event that names the webhook", async || {
        ns.objects("v1", "Event").list().await.iter().any(|event| {
            event["type"] == "Warning"
                && event["involvedObject"]["kind"] == "GameServer"
                && get_string(event, "/message").contains("hanging.example.com")
        })
    })
    .await;

    ns.fleets()
        .patch("blocked", json!({"spec": {"replicas": 0}}))
        .await;
    wait_until("the blocked servers to be deleted", async || {
        ns.game_servers().list().await.is_empty()
    })
    .await;
    configurations.delete(&ns.name).await;
}
