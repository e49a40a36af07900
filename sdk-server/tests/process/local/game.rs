//! The game's process under `--local -- ./my-game`.

use dromos_test_support::Sidecar;

use crate::support::*;

async fn start_with_game(script: &str) -> Sidecar {
    Sidecar::start(build_command().args(["--local", "--", "/bin/sh", "-c", script])).await
}

const LONG_RUNNING_GAME: &str =
    "trap 'echo saved; exit 0' TERM; echo playing; for i in $(seq 1200); do sleep 0.1; done";

#[tokio::test]
async fn game_receives_ports_and_sets_exit_code() {
    let mut sidecar =
        start_with_game("echo ports $AGONES_SDK_GRPC_PORT $AGONES_SDK_HTTP_PORT; exit 7").await;
    sidecar
        .wait_for_output(&format!(
            "ports {} {}",
            sidecar.grpc_port, sidecar.http_port
        ))
        .await;
    sidecar
        .wait_for_output("The game exited with code 7.")
        .await;
    assert_eq!(sidecar.wait_for_exit().await.code(), Some(7));
}

#[tokio::test]
async fn game_receives_sigterm_after_shutdown() {
    let mut sidecar = start_with_game(LONG_RUNNING_GAME).await;
    sidecar.wait_for_output("playing").await;
    run_commands(&sidecar, &["POST /shutdown", "POST /ready"]).await;
    sidecar
        .wait_for_output("Ready was dropped: the server is Shutdown.")
        .await;
    sidecar.wait_for_output("saved").await;
    assert!(sidecar.wait_for_exit().await.success());
}

#[tokio::test]
async fn sidecar_sigterm_stops_game() {
    let mut sidecar = start_with_game(LONG_RUNNING_GAME).await;
    sidecar.wait_for_output("playing").await;
    sidecar.send_signal("TERM").await;
    sidecar.wait_for_output("saved").await;
    assert!(sidecar.wait_for_exit().await.success());
}
