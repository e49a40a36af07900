//! A restore of etcd to an earlier revision.

use dromos_test_support::get_state;
use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn live_match_is_allocated_again_after_restore() {
    let (api, sidecar) = start_in_cluster().await;
    run_commands(&sidecar, &["POST /allocate", "POST /ready", FLUSH]).await;
    let mut watcher = Watcher::open(&sidecar, Protocol::Grpc).await;
    let id = api.update(|state| state.allocate());
    watcher
        .wait_until(|server| get_state(server) == "Allocated")
        .await;

    api.update(|state| {
        state.history.truncate(1);
        state.watch_generation += 1;
    });
    api.wait_for_state("Allocated").await;
    let annotations = &api.stored()["metadata"]["annotations"];
    assert_eq!(annotations["agones.dev/last-allocated"], id);
    assert_eq!(annotations["dromos/sdk-epoch"], "1");
    let report = assert_flush_fails(&sidecar).await;
    assert!(
        report.contains("went back to an earlier version"),
        "{report}"
    );
}

#[tokio::test]
async fn watch_delivers_allocation_after_restore() {
    let (api, sidecar) = start_in_cluster().await;
    let mut watcher = Watcher::open(&sidecar, Protocol::Grpc).await;
    for round in 0..5 {
        api.update(|state| {
            state.store_change(json!({"metadata": {"labels": {"round": round.to_string()}}}))
        });
    }
    watcher
        .wait_until(|server| server["object_meta"]["labels"]["round"] == "4")
        .await;
    api.update(|state| {
        state.history.truncate(1);
        state.watch_generation += 1;
    });
    watcher
        .wait_until(|server| server["object_meta"]["labels"]["round"].is_null())
        .await;
    api.update(|state| state.allocate());
    watcher
        .wait_until(|server| get_state(server) == "Allocated")
        .await;
    assert_eq!(api.state().patch_count, 0);
}
