//! Ready, Allocate, Reserve and Shutdown, and their races with an allocator.

use std::time::Duration;

use dromos_test_support::{Sidecar, get_state, get_string};
use futures::StreamExt;
use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn ready_is_written_directly_only_under_dromos_controller_and_with_address() {
    for (write_ready, address, expected_state) in [
        ("true", "10.0.0.1", "Ready"),
        ("true", "", "RequestReady"),
        ("", "10.0.0.1", "RequestReady"),
    ] {
        let api =
            ApiServer::start(json!({"status": {"state": "Scheduled", "address": address}})).await;
        let pod_ips = if write_ready.is_empty() {
            ""
        } else {
            "10.1.0.2"
        };
        let sidecar = Sidecar::start(
            api.build_sidecar_command()
                .env("DROMOS_WRITE_READY", write_ready)
                .env("DROMOS_POD_IPS", pod_ips),
        )
        .await;
        run_commands(&sidecar, &["POST /ready", FLUSH]).await;
        assert_eq!(api.state().list_states(), vec!["Scheduled", expected_state]);
        assert_eq!(api.state().patch_count, 1);
        let addresses =
            (expected_state == "Ready").then(|| json!([{"type": "PodIP", "address": "10.1.0.2"}]));
        assert_eq!(api.stored()["status"]["addresses"], json!(addresses));
    }
}

#[tokio::test]
async fn label_before_shutdown_is_stored_despite_slow_writes_and_immediate_sigterm() {
    let run_round = async |_| {
        let (api, mut sidecar) = start_in_cluster().await;
        api.update(|state| state.write_latency = Duration::from_millis(500));
        run_commands(
            &sidecar,
            &[
                "POST /allocate",
                &format_set_label("result", "won"),
                "POST /shutdown",
            ],
        )
        .await;
        sidecar.send_signal("TERM").await;
        assert!(sidecar.wait_for_exit().await.success());
        let state = api.state();
        let shutdown_version = state
            .history
            .iter()
            .find(|server| get_state(server) == "Shutdown")
            .expect("a version is Shutdown");
        assert_eq!(
            shutdown_version["metadata"]["labels"]["agones.dev/sdk-result"],
            "won"
        );
        assert!(
            get_string(
                shutdown_version,
                "/metadata/annotations/agones.dev~1last-allocated"
            )
            .parse::<jiff::Timestamp>()
            .is_ok()
        );
    };
    let rounds = futures::stream::iter(0..100).map(run_round);
    assert_eq!(rounds.buffer_unordered(34).count().await, 100);
}

#[tokio::test]
async fn ready_does_not_override_pending_shutdown() {
    let (api, sidecar) = start_in_cluster().await;
    api.update(|state| state.blocks_writes = true);
    let ready = async {
        api.wait_until("the patch", |state| state.patch_count == 1)
            .await;
        run_command(&sidecar, "POST /ready").await;
        api.update(|state| state.blocks_writes = false);
    };
    tokio::join!(run_command(&sidecar, "POST /shutdown"), ready);
    run_commands(&sidecar, &["POST /reserve", "POST /allocate"]).await;
    let report = assert_flush_fails(&sidecar).await;
    assert!(
        report.starts_with("Ready was dropped: the server is Shutdown; Reserve was dropped"),
        "{report}"
    );
    assert_eq!(api.state().list_states(), ["Ready", "Shutdown"]);
}

#[tokio::test]
async fn pending_state_call_does_not_override_later_allocation() {
    for (call, name) in [("POST /ready", "Ready"), ("POST /reserve", "Reserve")] {
        let (api, sidecar) = start_in_cluster().await;
        run_commands(&sidecar, &[&format_set_label("a", 1), FLUSH]).await;
        api.update(|state| state.blocks_writes = true);
        // After the initial LIST, Ready sends another to find the allocations that precede it.
        let list_count = if name == "Ready" { 2 } else { 1 };
        let allocate = async {
            api.wait_until("the second patch", |state| {
                state.patch_count == 2 && state.list_count == list_count
            })
            .await;
            api.update(|state| {
                state.allocate();
                state.blocks_writes = false;
            });
        };
        tokio::join!(run_command(&sidecar, call), allocate);
        let report = assert_flush_fails(&sidecar).await;
        assert_eq!(
            report,
            format!("{name} was dropped: the server was allocated after the call")
        );
        assert_eq!(api.state().list_states(), ["Ready", "Allocated"]);
    }
}

#[tokio::test]
async fn reserve_does_not_override_unobserved_allocation() {
    let (api, sidecar) = start_in_cluster().await;
    api.update(|state| {
        state.blocks_watches = true;
        state.allocate();
    });
    run_command(&sidecar, "POST /reserve").await;
    assert_flush_fails(&sidecar).await;
    assert_eq!(api.state().list_states(), ["Ready", "Allocated"]);
    assert_eq!(get_state(&sidecar.get_game_server().await), "Allocated");
}

#[tokio::test]
async fn ready_if_seen_never_leaves_allocated_counter_on_ready_server() {
    let run_rounds = async |seed| {
        let (api, sidecar) = start_in_cluster().await;
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut rejected_count = 0;
        for _ in 0..100 {
            run_commands(
                &sidecar,
                &[r#"PATCH /v1beta1/counters/rooms {"count":0}"#, FLUSH],
            )
            .await;
            let seen_id = api.update(|state| state.allocate());
            loop {
                let response = sidecar
                    .send_command("POST /dromos/v1/wait-for-allocation")
                    .await;
                if response.assert_success()["id"] == seen_id {
                    break;
                }
            }
            run_command(&sidecar, &format_add_rooms(-1)).await;
            let first_index = api.state().history.len();
            let ready = format!(r#"POST /dromos/v1/ready {{"id":"{seen_id}"}}"#);
            let min_patch_count = api.state().patch_count + rng.usize(..2);
            let (response, ()) = tokio::join!(sidecar.send_command(&ready), async {
                // Allocates before the Ready is sent, while it is in flight, or after it is stored.
                let waits_for_ready = rng.bool();
                api.wait_until("the time to allocate", |state| {
                    state.patch_count >= min_patch_count
                        && (!waits_for_ready || get_state(state.stored()) == "Ready")
                })
                .await;
                api.update(|state| state.allocate());
            });
            run_command(&sidecar, FLUSH).await;
            let state = api.state();
            assert_eq!(get_state(state.stored()), "Allocated");
            assert_eq!(state.room_count(), 1);
            let ready_versions = state.history[first_index..]
                .iter()
                .filter(|server| get_state(server) == "Ready")
                .collect::<Vec<_>>();
            assert!(
                ready_versions
                    .iter()
                    .all(|server| server["status"]["counters"]["rooms"]["count"] == 0)
            );
            assert_eq!(
                response.status,
                if ready_versions.is_empty() { 409 } else { 200 },
                "{}",
                response.body
            );
            rejected_count += usize::from(ready_versions.is_empty());
        }
        assert!(
            (1..100).contains(&rejected_count),
            "ReadyIfSeen was rejected in {rejected_count} of 100 rounds"
        );
    };
    futures::future::join_all((0..5).map(run_rounds)).await;
}

#[tokio::test]
async fn wait_for_allocation_skips_seen_id_and_fails_on_deletion() {
    let (api, sidecar) = start_in_cluster().await;
    let wait_for_allocation = async |seen_id: &str| {
        sidecar
            .send_command(&format!(
                r#"POST /dromos/v1/wait-for-allocation {{"id":"{seen_id}"}}"#
            ))
            .await
    };
    let first_id = api.update(|state| state.allocate());
    assert_eq!(
        wait_for_allocation("").await.assert_success()["id"],
        first_id
    );
    let (response, second_id) = tokio::join!(wait_for_allocation(&first_id), async {
        sidecar.get_game_server().await;
        api.update(|state| state.allocate())
    });
    assert_eq!(response.assert_success()["id"], second_id);
    api.update(|state| {
        state.store_change(json!({"metadata": {"deletionTimestamp": "2026-01-02T03:04:06Z"}}))
    });
    assert_eq!(
        wait_for_allocation(&second_id).await.assert_failure(400, 9),
        "the server is being deleted"
    );
}

#[tokio::test]
async fn reservation_expires_after_restart() {
    let (api, mut sidecar) = start_in_cluster().await;
    run_commands(&sidecar, &["POST /reserve {\"seconds\":2}", FLUSH]).await;
    sidecar.send_signal("KILL").await;
    sidecar.wait_for_exit().await;
    let reserved_until: jiff::Timestamp =
        get_string(&api.state().history[1], "/status/reservedUntil")
            .parse()
            .unwrap();
    let _sidecar = Sidecar::start(&mut api.build_sidecar_command()).await;
    api.wait_for_state("Ready").await;
    assert!(jiff::Timestamp::now() >= reserved_until);
    assert_eq!(api.stored()["status"].get("reservedUntil"), None);
}

#[tokio::test]
async fn reservation_expiry_does_not_override_later_allocation() {
    let (api, sidecar) = start_in_cluster().await;
    api.update(|state| state.blocks_watches = true);
    run_commands(&sidecar, &["POST /reserve {\"seconds\":1}", FLUSH]).await;
    api.update(|state| state.allocate());
    Watcher::open(&sidecar, Protocol::Grpc)
        .await
        .wait_until(|server| get_state(server) == "Allocated")
        .await;
    run_command(&sidecar, FLUSH).await;
    assert_eq!(get_state(&api.stored()), "Allocated");
}

#[tokio::test]
async fn wait_for_allocation_returns_once_for_allocated_state_without_id() {
    let api = ApiServer::start(json!({"status": {"state": "Allocated"}})).await;
    let sidecar = Sidecar::start(&mut api.build_sidecar_command()).await;
    let allocation = sidecar
        .send_command("POST /dromos/v1/wait-for-allocation")
        .await
        .assert_success();
    let id = get_string(&allocation, "/id");
    assert!(!id.is_empty());
    // The SDKs take the id from the annotation.
    assert_eq!(
        sidecar.get_game_server().await["object_meta"]["annotations"]["agones.dev/last-allocated"],
        id
    );
    sidecar
        .send_command("POST /dromos/v1/ready")
        .await
        .assert_failure(409, 10);

    let wait_for_next = format!(r#"POST /dromos/v1/wait-for-allocation {{"id":"{id}"}}"#);
    let (next_allocation, ()) = tokio::join!(sidecar.send_command(&wait_for_next), async {
        run_command(
            &sidecar,
            &format!(r#"POST /dromos/v1/ready {{"id":"{id}"}}"#),
        )
        .await;
        api.update(|state| state.store_change(json!({"status": {"state": "Allocated"}})));
    });
    assert_ne!(next_allocation.assert_success()["id"], id);
}

#[tokio::test]
async fn reserve_rejects_negative_seconds() {
    let (api, sidecar) = start_in_cluster().await;
    let message = sidecar
        .send_command(r#"POST /reserve {"seconds":-1}"#)
        .await
        .assert_failure(400, 3);
    assert!(
        message.starts_with("seconds may not be negative: -1"),
        "{message}"
    );
    run_command(&sidecar, FLUSH).await;
    assert_eq!(api.state().patch_count, 0);
}

#[tokio::test]
async fn reservation_until_year_9999_does_not_stop_sidecar() {
    let reservation =
        json!({"status": {"state": "Reserved", "reservedUntil": "9999-12-31T23:59:59Z"}});
    let api = ApiServer::start(reservation).await;
    let sidecar = Sidecar::start(&mut api.build_sidecar_command()).await;
    run_commands(&sidecar, &[&format_set_label("a", 1), FLUSH]).await;
    assert_eq!(
        api.stored()["status"]["reservedUntil"],
        "9999-12-31T23:59:59Z"
    );
    run_commands(&sidecar, &["POST /allocate", FLUSH]).await;
    assert_eq!(api.state().list_states(), ["Reserved", "Allocated"]);
    assert_eq!(api.stored()["status"].get("reservedUntil"), None);
}
