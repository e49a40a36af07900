//! Accepted writes are stored exactly once, despite timeouts, outages, conflicts and lost
//! responses.

use dromos_test_support::{Sidecar, get_state, get_string};
use serde_json::json;

use crate::support::*;

const TRANSIENT_FAULTS: [Fault; 8] = [
    Fault::Conflict,
    Fault::LoseRequest,
    Fault::LoseResponse,
    Fault::Hang,
    Fault::Reject(429, "too many requests"),
    Fault::Reject(500, "failed calling webhook"),
    Fault::Reject(401, "Unauthorized"),
    Fault::Reject(403, "cannot patch resource"),
];

#[tokio::test]
async fn increments_are_stored_exactly_once_despite_injected_faults() {
    let run_seed = async |seed| {
        let mut rng = fastrand::Rng::with_seed(seed);
        let api = ApiServer::start(
            json!({"status": {"counters": {"rooms": {"count": 0, "capacity": 1000}}}}),
        )
        .await;
        let sidecar = Sidecar::start(&mut api.build_sidecar_command()).await;
        let mut expected_count = 0;
        for round in 0..8 {
            let fault = TRANSIENT_FAULTS[(seed as usize + round) % TRANSIENT_FAULTS.len()];
            // Without a watch, a patch that hangs would take the whole request timeout.
            api.update(|state| state.blocks_watches = rng.bool() && !matches!(fault, Fault::Hang));
            api.update(|state| state.faults.push_back(fault));
            for _ in 0..5 {
                run_command(&sidecar, &format_add_rooms(1)).await;
            }
            run_commands(&sidecar, &[&format_add_player(&round.to_string()), FLUSH]).await;
            expected_count += 5 + i64::from(matches!(fault, Fault::Conflict));
            assert_eq!(
                api.state().room_count(),
                expected_count,
                "seed {seed}: {fault:?}"
            );
            assert_eq!(
                api.stored()["status"]["lists"]["players"]["values"][3 + round],
                round.to_string()
            );
        }
    };
    futures::future::join_all((0..8).map(run_seed)).await;
}

#[tokio::test]
async fn calls_succeed_during_outage_and_are_stored_after_it() {
    let (api, sidecar) = start_in_cluster().await;
    let mut watcher = Watcher::open(&sidecar, Protocol::Grpc).await;
    api.update(|state| state.is_unreachable = true);
    run_commands(
        &sidecar,
        &[
            &format_set_label("map", "harbor"),
            &format_add_rooms(2),
            "POST /allocate",
            "POST /health {}",
        ],
    )
    .await;
    let response = sidecar.send_command("GET /v1beta1/counters/rooms").await;
    assert_eq!(response.assert_success()["count"], "3");
    assert_eq!(get_state(&sidecar.get_game_server().await), "Ready");

    // Meanwhile the object changed, and the watch's resourceVersion was compacted.
    api.update(|state| {
        state.store_change(json!({"status": {"counters": {"rooms": {"count": 5}}}}));
        state.oldest_version = 2;
        state.is_unreachable = false;
    });
    let server = watcher
        .wait_until(|server| get_state(server) == "Allocated")
        .await;
    assert_eq!(
        server["object_meta"]["labels"]["agones.dev/sdk-map"],
        "harbor"
    );
    assert_eq!(server["status"]["counters"]["rooms"]["count"], "7");
    api.update(|state| state.store_change(json!({"metadata": {"labels": {"later": "1"}}})));
    watcher
        .wait_until(|server| server["object_meta"]["labels"]["later"] == "1")
        .await;
}

#[tokio::test]
async fn permanently_rejected_write_is_dropped_alone_and_reported() {
    let (api, sidecar) = start_in_cluster().await;
    api.update(|state| {
        state.blocks_writes = true;
        state.denied_text = Some("sdk-k13");
    });
    for index in 0..30 {
        run_command(&sidecar, &format_set_label(&format!("k{index}"), index)).await;
    }
    api.update(|state| state.blocks_writes = false);
    let report = assert_flush_fails(&sidecar).await;
    assert!(
        report.starts_with("label agones.dev/sdk-k13 was dropped") && report.ends_with("not that"),
        "{report}"
    );
    assert_eq!(api.count_labels(), 1 + 29);
    api.wait_until("an Event", |state| !state.events.is_empty())
        .await;
    let event = api.state().events[0].clone();
    assert_eq!(
        [
            get_string(&event, "/type"),
            get_string(&event, "/message"),
            get_string(&event, "/involvedObject/uid")
        ],
        ["Warning", &report, "1234"]
    );
    run_command(&sidecar, FLUSH).await;
}

#[tokio::test]
async fn pending_list_changes_keep_what_an_allocation_added() {
    let (api, sidecar) = start_in_cluster().await;
    api.update(|state| state.blocks_writes = true);
    run_commands(
        &sidecar,
        &[
            r#"PATCH /v1beta1/lists/players {"values":["test1","a"],"capacity":3}"#,
            &format_add_player("b"),
        ],
    )
    .await;
    api.update(|state| {
        let values = ["test0", "test1", "test2", "allocated"];
        state.store_change(json!({"status": {"lists": {"players": {"values": values}}}}));
        state.blocks_writes = false;
    });
    let report = assert_flush_fails(&sidecar).await;
    assert!(
        report.starts_with(r#"adding "b" to list "players" was dropped: it filled up"#),
        "{report}"
    );
    assert_eq!(
        api.stored()["status"]["lists"]["players"],
        json!({"capacity": 3, "values": ["test1", "allocated", "a"]})
    );
}

#[tokio::test]
async fn recreated_server_with_same_name_is_not_patched() {
    let (api, sidecar) = start_in_cluster().await;
    api.update(|state| {
        state.blocks_watches = true;
        state.store_change(json!({"metadata": {"uid": "other"}}));
    });
    run_commands(&sidecar, &[&format_set_label("a", 1), "POST /shutdown"]).await;
    assert_eq!(
        assert_flush_fails(&sidecar).await,
        "label agones.dev/sdk-a was dropped: the server is deleted"
    );
    assert_eq!(api.state().history.len(), 2);
}

#[tokio::test]
async fn deletion_ends_waiting_calls_and_reads_still_succeed() {
    let (api, sidecar) = start_in_cluster().await;
    api.update(|state| {
        state.is_deleted = true;
        state.store_change(json!({}));
    });
    let response = sidecar
        .send_command("POST /dromos/v1/wait-for-allocation")
        .await;
    assert_eq!(response.assert_failure(400, 9), "the server is deleted");
    run_commands(&sidecar, &["GET /gameserver", "POST /shutdown", FLUSH]).await;
}
