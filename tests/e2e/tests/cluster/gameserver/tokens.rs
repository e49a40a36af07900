//! Isolation of the sidecar's service account token, and the effect of its revocation.

use std::time::Duration;

use dromos_e2e::{GameClient, Namespace, build_game_server, get_state, merge_json};
use serde_json::json;

use super::{
    build_container, build_pod_patch, build_ready_server, get_port, wait_for_termination_code,
};

const TOKEN_PATH: &str = "/var/run/secrets/kubernetes.io/serviceaccount/token";

#[tokio::test]
async fn second_container_has_no_token() {
    let ns = Namespace::new("token-helper").await;
    let helper = merge_json(
        build_container("helper", &[]),
        json!({"env": [{"name": "GAME_PORT", "value": "7655"}]}),
    );
    let ports = json!([{"name": "helper", "container": "helper", "containerPort": 7655}]);
    let pod = build_pod_patch(json!({"containers": [build_container("game", &["READY"]), helper]}));
    ns.create(&build_ready_server(
        "a",
        merge_json(pod, json!({"container": "game", "ports": ports})),
    ))
    .await;
    let server = ns.wait_for_state("a", "Ready").await;
    let helper = GameClient::from_status(&server);
    assert_eq!(helper.0.port(), get_port(&server, "helper"));
    let error = helper
        .try_send_command(&format!("FILE {TOKEN_PATH}"))
        .await
        .map(drop)
        .unwrap_err();
    assert!(error.contains("No such file"), "{error}");
}

#[tokio::test]
async fn shared_process_namespace_does_not_expose_the_token() {
    let ns = Namespace::new("token-processes").await;
    let game = ns
        .start_game(&build_ready_server(
            "a",
            build_pod_patch(json!({"shareProcessNamespace": true})),
        ))
        .await;
    for pid in 1..200 {
        let command_line = game
            .try_send_command(&format!("FILE /proc/{pid}/cmdline"))
            .await
            .unwrap_or_default();
        if command_line.contains("--grpc-port") {
            let error = game
                .try_send_command(&format!("FILE /proc/{pid}/root{TOKEN_PATH}"))
                .await
                .map(drop)
                .unwrap_err();
            assert!(error.contains("Permission denied"), "{error}");
            return;
        }
    }
    panic!("the game does not see the sidecar's process");
}

#[tokio::test]
async fn sidecar_starts_when_the_template_disables_automount() {
    let ns = Namespace::new("token-automount").await;
    let game = ns
        .start_game(&build_ready_server(
            "a",
            build_pod_patch(json!({"automountServiceAccountToken": false})),
        ))
        .await;
    game.send_command("ALLOCATE").await;
    ns.wait_for_state("a", "Allocated").await;
}

#[tokio::test]
async fn recreated_service_account_terminates_idle_servers_and_keeps_allocated_ones() {
    let ns = Namespace::new("token-revoked").await;
    let manifests = ["idle", "match"].map(|name| build_game_server(name, &["READY"]));
    let (_, game) = tokio::join!(ns.start_game(&manifests[0]), ns.start_game(&manifests[1]));
    game.send_command("ALLOCATE").await;
    ns.wait_for_state("match", "Allocated").await;
    // `creationTimestamp` has a resolution of 1 s, and the new account's must be later than the
    // Pods'.
    tokio::time::sleep(Duration::from_secs(1)).await;
    ns.objects("v1", "ServiceAccount")
        .delete("agones-sdk")
        .await;

    assert_eq!(wait_for_termination_code(&ns, "idle").await, "TokenRevoked");
    ns.start_game(&build_game_server("new", &["READY"])).await;
    assert_eq!(
        get_state(&ns.game_servers().get("match").await),
        "Allocated"
    );
    assert_eq!(game.send_command("ECHO playing").await, "playing");
}
