//! GameServer termination after a game exits or its Pod fails. Health checks are disabled, so they
//! cannot cause the state changes under test.

use dromos_e2e::{
    GameClient, Namespace, Watch, build_game_server, get_name, get_state, merge_json,
};
use serde_json::{Value, json};

use super::{
    build_container, build_pod_patch, build_ready_server, wait_for_running_pod,
    wait_for_server_and_pod_deletion, wait_for_warning,
};

fn build_server_without_health_checks(name: &str, pod_spec: Value) -> Value {
    build_ready_server(
        name,
        merge_json(
            build_pod_patch(pod_spec),
            json!({"container": "game", "health": {"disabled": true}}),
        ),
    )
}

async fn wait_for_terminal_state(watch: &mut Watch, name: &str) -> String {
    let is_terminal =
        |server: &Value| ["Shutdown", "Unhealthy", "Error"].contains(&get_state(server));
    let server = watch
        .wait_until("a terminal state", |server| {
            get_name(server) == name && is_terminal(server)
        })
        .await;
    get_state(&server).into()
}

/// Runs `script` in two servers whose Pods have a second container. Once they are in `state`, one
/// game exits with code 0 and the other with code 1.
async fn assert_exit_terminates_server(script: &[&str], state: &str) {
    let ns = Namespace::new("exit").await;
    let pod_spec = json!({
        "containers": [build_container("game", script), build_container("helper", &["IDLE"])],
    });
    let mut clean_watch = ns.game_servers().watch().await;
    let mut crashed_watch = ns.game_servers().watch().await;
    for name in ["clean", "crashed"] {
        ns.create(&build_server_without_health_checks(name, pod_spec.clone()))
            .await;
    }
    GameClient::from_status(&ns.wait_for_state("clean", state).await)
        .send_command("EXIT 0")
        .await;
    GameClient::from_status(&ns.wait_for_state("crashed", state).await)
        .send_command("EXIT 1")
        .await;

    assert_eq!(
        wait_for_terminal_state(&mut clean_watch, "clean").await,
        "Shutdown"
    );
    wait_for_server_and_pod_deletion(&ns, "clean").await;
    assert_eq!(
        wait_for_terminal_state(&mut crashed_watch, "crashed").await,
        "Unhealthy"
    );
    assert_eq!(
        wait_for_warning(&ns, "crashed", "code 1").await,
        "Unhealthy"
    );
    assert_eq!(
        get_state(&ns.game_servers().get("crashed").await),
        "Unhealthy",
        "an Unhealthy server without a set must be retained for inspection"
    );
}

#[tokio::test]
async fn game_exit_before_ready_terminates_server_with_second_container() {
    assert_exit_terminates_server(&[], "Scheduled").await;
}

#[tokio::test]
async fn game_exit_while_allocated_terminates_server_with_second_container() {
    assert_exit_terminates_server(&["READY", "ALLOCATE"], "Allocated").await;
}

#[tokio::test]
async fn immediate_game_exit_terminates_server() {
    let ns = Namespace::new("exit-at-once").await;
    for (name, script, expected_state) in [
        ("clean", "EXIT 0", "Shutdown"),
        ("crashed", "EXIT 3", "Unhealthy"),
    ] {
        let mut watch = ns.game_servers().watch().await;
        ns.create(&build_server_without_health_checks(
            name,
            json!({"containers": [build_container("game", &[script])]}),
        ))
        .await;
        assert_eq!(
            wait_for_terminal_state(&mut watch, name).await,
            expected_state
        );
    }
}

#[tokio::test]
async fn failed_init_container_makes_server_unhealthy() {
    let ns = Namespace::new("init").await;
    ns.create(&build_server_without_health_checks(
        "a",
        json!({"initContainers": [build_container("download", &["EXIT 1"])]}),
    ))
    .await;
    ns.wait_for_state("a", "Unhealthy").await;
}

#[tokio::test]
async fn restart_policy_always_terminates_server_only_after_ready() {
    let ns = Namespace::new("restart").await;
    ns.create(&build_server_without_health_checks(
        "a",
        json!({"restartPolicy": "Always", "containers": [build_container("game", &[])]}),
    ))
    .await;
    let game = GameClient::from_status(&ns.wait_for_state("a", "Scheduled").await);
    game.send_command("EXIT 1").await;
    let has_restarted =
        |status: &Value| status["restartCount"] == 1 && status["state"]["running"].is_object();
    ns.pods()
        .wait_until("a", "restarted", |pod| {
            has_restarted(&pod["status"]["containerStatuses"][0])
        })
        .await;
    game.send_command("READY\nALLOCATE").await;
    ns.wait_for_state("a", "Allocated").await;

    game.send_command("EXIT 1").await;
    ns.wait_for_state("a", "Unhealthy").await;
}

#[tokio::test]
async fn deleted_pod_makes_server_unhealthy_and_is_not_recreated() {
    let ns = Namespace::new("pod-deleted").await;
    let ready = build_server_without_health_checks("ready", json!({}));
    let allocated = build_server_without_health_checks("allocated", json!({}));
    let (_, game) = tokio::join!(ns.start_game(&ready), ns.start_game(&allocated));
    game.send_command("ALLOCATE").await;
    ns.wait_for_state("allocated", "Allocated").await;
    ns.pods().delete_immediately("ready").await;
    ns.pods().delete("allocated").await;
    for name in ["ready", "allocated"] {
        ns.wait_for_state(name, "Unhealthy").await;
        ns.pods().wait_for_deletion(name).await;
    }
}

#[tokio::test]
async fn failed_pod_makes_server_unhealthy() {
    let ns = Namespace::new("pod-failed").await;
    ns.start_game(&build_server_without_health_checks("a", json!({})))
        .await;
    wait_for_running_pod(&ns, "a").await;
    let mut watch = ns.game_servers().watch().await;
    ns.pods()
        .patch("a", json!({"spec": {"activeDeadlineSeconds": 1}}))
        .await;
    assert_eq!(wait_for_terminal_state(&mut watch, "a").await, "Unhealthy");
}

#[tokio::test]
async fn shutdown_and_deletion_delete_pod() {
    let ns = Namespace::new("deletion").await;
    let shut_down = build_game_server("shut-down", &["READY"]);
    let deleted = build_game_server("deleted", &["READY"]);
    let (game, _) = tokio::join!(ns.start_game(&shut_down), ns.start_game(&deleted));
    game.send_command("SHUTDOWN").await;
    ns.game_servers().delete("deleted").await;
    wait_for_server_and_pod_deletion(&ns, "shut-down").await;
    wait_for_server_and_pod_deletion(&ns, "deleted").await;

    let recreated_game = ns.start_game(&deleted).await;
    assert_eq!(
        recreated_game.send_command("ECHO the name is free").await,
        "the name is free"
    );
}

#[tokio::test]
async fn foreign_finalizers_are_preserved() {
    let ns = Namespace::new("finalizers").await;
    let finalizers = json!({"metadata": {"finalizers": ["agones.dev", "example.com/keep"]}});
    ns.start_game(&merge_json(build_game_server("a", &["READY"]), finalizers))
        .await;
    ns.game_servers().delete("a").await;
    let servers = ns.game_servers();
    servers
        .wait_until("a", "left with only the foreign finalizer", |server| {
            server["metadata"]["finalizers"] == json!(["example.com/keep"])
        })
        .await;
    assert_eq!(ns.pods().find("a").await, None);
    servers
        .patch("a", json!({"metadata": {"finalizers": null}}))
        .await;
}
