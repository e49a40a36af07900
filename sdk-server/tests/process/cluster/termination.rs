//! What the sidecar does on SIGTERM.

use dromos_test_support::Sidecar;
use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn pending_writes_are_stored_before_exit() {
    let (api, mut sidecar) = start_in_cluster().await;
    api.update(|state| state.is_unreachable = true);
    run_command(&sidecar, &format_set_label("result", "won")).await;
    sidecar.send_signal("TERM").await;
    run_command(&sidecar, &format_add_rooms(1)).await;
    api.update(|state| state.is_unreachable = false);
    assert!(sidecar.wait_for_exit().await.success());
    assert_eq!(
        api.stored()["metadata"]["labels"]["agones.dev/sdk-result"],
        json!("won")
    );
    assert_eq!(api.state().room_count(), 2);
}

#[tokio::test]
async fn second_signal_aborts_drain_and_reports_loss() {
    let (api, mut sidecar) = start_in_cluster().await;
    api.update(|state| state.is_unreachable = true);
    run_command(&sidecar, &format_set_label("result", "won")).await;
    sidecar.send_signal("TERM").await;
    sidecar.send_signal("INT").await;
    assert_eq!(sidecar.wait_for_exit().await.code(), Some(1));
    sidecar
        .wait_for_output("stopped before the API server had stored every write")
        .await;
}

#[tokio::test]
async fn plain_container_outlives_game_that_made_state_call() {
    for (graceful_termination, call, outlives_game) in [
        ("true", "POST /allocate", true),
        ("false", "POST /allocate", false),
        ("true", FLUSH, false),
    ] {
        let api = ApiServer::start(json!({"status": {"state": "Scheduled"}})).await;
        let mut command = api.build_sidecar_command();
        command
            .env("FEATURE_GATES", "Other=true&SidecarContainers=false")
            .arg(format!("--graceful-termination={graceful_termination}"));
        let mut sidecar = Sidecar::start(&mut command).await;
        run_command(&sidecar, call).await;
        api.update(|state| {
            state.store_change(json!({"metadata": {"deletionTimestamp": "2026-01-02T03:04:06Z"}}))
        });
        sidecar.send_signal("TERM").await;
        if outlives_game {
            sidecar
                .wait_for_output("serving until the game shuts down")
                .await;
            run_commands(
                &sidecar,
                &[&format_set_label("result", "won"), "POST /shutdown"],
            )
            .await;
        }
        assert!(sidecar.wait_for_exit().await.success());
        assert_eq!(
            api.stored()["metadata"]["labels"]["agones.dev/sdk-result"] == "won",
            outlives_game
        );
    }
}
