//! Health checks, from the game's pings through the kubelet's probe to the stored state.

use std::time::Duration;

use dromos_e2e::{
    GameClient, Namespace, TEST_TIMEOUT, assert_holds_for, get_state, merge_json,
    wait_until_with_timeout,
};
use serde_json::json;

use super::{build_container, build_pod_patch, build_ready_server};

async fn assert_state_holds(ns: &Namespace, name: &str, expected_state: &str, seconds: u64) {
    assert_holds_for(
        Duration::from_secs(seconds),
        &format!("{name} to stay {expected_state}"),
        async || {
            let actual_state = get_state(&ns.game_servers().get(name).await).to_owned();
            if actual_state == expected_state {
                Ok(())
            } else {
                Err(format!("the state was {actual_state}"))
            }
        },
    )
    .await;
}

#[tokio::test]
async fn game_that_stops_pinging_becomes_unhealthy() {
    let ns = Namespace::new_idle("pings").await;
    let game = ns.start_game(&build_ready_server("a", json!({}))).await;
    // Exceeds the default `initialDelaySeconds` plus three periods, so only pings keep it Ready.
    assert_state_holds(&ns, "a", "Ready", 25).await;
    game.send_command("PINGS off").await;
    ns.wait_for_state("a", "Unhealthy").await;
}

#[tokio::test]
async fn game_without_pings_stays_ready_only_with_health_checks_disabled() {
    let ns = Namespace::new_idle("silent").await;
    let spec_without_pings =
        build_pod_patch(json!({"containers": [build_container("game", &["PINGS off", "READY"])]}));
    ns.start_game(&build_ready_server(
        "unchecked",
        merge_json(
            spec_without_pings.clone(),
            json!({"health": {"disabled": true}}),
        ),
    ))
    .await;
    ns.create(&build_ready_server("checked", spec_without_pings))
        .await;
    ns.wait_for_state("checked", "Unhealthy").await;
    assert_state_holds(&ns, "unchecked", "Ready", 5).await;
}

#[tokio::test]
async fn game_that_starts_90_seconds_after_sidecar_becomes_ready() {
    let ns = Namespace::new_idle("late-game").await;
    ns.create(&build_ready_server(
        "a",
        build_pod_patch(json!({"initContainers": [build_container("download", &["IDLE 90"])]})),
    ))
    .await;
    let server = wait_until_with_timeout(
        TEST_TIMEOUT + Duration::from_secs(90),
        "the server to be Ready",
        async || {
            let server = ns.game_servers().get("a").await;
            assert_ne!(get_state(&server), "Unhealthy");
            (get_state(&server) == "Ready").then_some(server)
        },
    )
    .await;
    // Covers the first health checks, which would fail if the 90 s counted as missed pings.
    assert_state_holds(&ns, "a", "Ready", 12).await;
    assert_eq!(
        GameClient::from_status(&server)
            .send_command("ECHO hello")
            .await,
        "hello"
    );
}
