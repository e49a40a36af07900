//! Ready against allocations that the watch has not delivered.

use dromos_test_support::{Sidecar, get_state};
use serde_json::json;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;

use crate::support::*;

#[tokio::test]
async fn ready_ends_allocation_stored_before_call() {
    for first_call in ["POST /ready", "POST /allocate"] {
        let (api, sidecar) = start_in_cluster().await;
        run_commands(&sidecar, &[first_call, FLUSH]).await;
        api.update(|state| {
            state.blocks_watches = true;
            state.allocate();
        });
        run_commands(&sidecar, &["POST /ready", FLUSH]).await;
        assert_eq!(
            api.state().list_states(),
            ["Ready", "Allocated", "Ready"],
            "after {first_call}"
        );
    }
}

#[tokio::test]
async fn ready_is_decided_after_caller_disconnects() {
    let (api, sidecar) = start_in_cluster().await;
    api.update(|state| {
        state.blocks_watches = true;
        state.blocks_second_list = true;
        state.allocate();
    });
    let mut socket = TcpStream::connect(("127.0.0.1", sidecar.http_port))
        .await
        .unwrap();
    socket
        .write_all(b"POST /ready HTTP/1.1\r\nContent-Length: 0\r\n\r\n")
        .await
        .unwrap();
    api.wait_until("the patch", |state| state.patch_count > 0)
        .await;
    drop(socket);
    api.update(|state| {
        state.blocks_watches = false;
        state.blocks_second_list = false;
    });
    run_command(&sidecar, FLUSH).await;
    assert_eq!(api.state().list_states(), ["Ready", "Allocated", "Ready"]);
}

#[tokio::test]
async fn ready_is_dropped_for_allocation_stored_after_its_read() {
    let (api, sidecar) = start_in_cluster().await;
    let mut watcher = Watcher::open(&sidecar, Protocol::Grpc).await;
    api.update(|state| {
        state.blocks_watches = true;
        state.blocks_second_list = true;
        state.allocate();
    });
    tokio::join!(run_command(&sidecar, "POST /ready"), async {
        api.wait_until("the read", |state| state.list_count >= 2)
            .await;
        let id = api.update(|state| {
            state.blocks_watches = false;
            state.allocate()
        });
        watcher
            .wait_until(|server| {
                server["object_meta"]["annotations"]["agones.dev/last-allocated"] == id
            })
            .await;
        api.update(|state| state.blocks_second_list = false);
    });
    let report = assert_flush_fails(&sidecar).await;
    assert!(
        report.starts_with("Ready was dropped: the server was allocated"),
        "{report}"
    );
    assert_eq!(api.state().list_states(), ["Ready", "Allocated"]);
}

#[tokio::test]
async fn ready_is_dropped_and_reported_when_its_read_times_out() {
    let (api, sidecar) = start_in_cluster().await;
    api.update(|state| {
        state.blocks_watches = true;
        state.blocks_second_list = true;
        state.allocate();
    });
    tokio::join!(run_command(&sidecar, "POST /ready"), async {
        api.wait_until("the patch", |state| state.patch_count > 0)
            .await;
        api.update(|state| state.blocks_watches = false);
    });
    let report = assert_flush_fails(&sidecar).await;
    assert!(
        report.starts_with("Ready was dropped") && report.contains("no read showed in time"),
        "{report}"
    );
    assert_eq!(get_state(&api.stored()), "Allocated");
}

#[tokio::test]
async fn ready_if_seen_does_not_override_unseen_allocation() {
    let (api, sidecar) = start_in_cluster().await;
    api.update(|state| {
        state.blocks_watches = true;
        state.allocate();
    });
    sidecar
        .send_command("POST /dromos/v1/ready")
        .await
        .assert_failure(409, 10);
    assert_eq!(api.state().list_states(), ["Ready", "Allocated"]);
}

#[tokio::test]
async fn first_ready_makes_no_read() {
    let api = ApiServer::start(json!({"status": {"state": "Scheduled"}})).await;
    let sidecar = Sidecar::start(&mut api.build_sidecar_command()).await;
    api.update(|state| state.blocks_writes = true);
    run_command(&sidecar, "POST /ready").await;
    api.update(|state| state.blocks_writes = false);
    run_command(&sidecar, FLUSH).await;
    assert_eq!(api.state().list_count, 1);
}

#[tokio::test]
async fn ready_ends_allocation_that_followed_an_unconfirmed_ready() {
    let api = ApiServer::start(json!({"status": {"state": "Scheduled"}})).await;
    let sidecar = Sidecar::start(&mut api.build_sidecar_command()).await;
    api.update(|state| {
        state.blocks_watches = true;
        state.faults.push_back(Fault::Hang);
    });
    run_command(&sidecar, "POST /ready").await;
    api.wait_for_state("Ready").await;
    api.update(|state| state.allocate());
    run_commands(&sidecar, &["POST /ready", FLUSH]).await;
    assert_eq!(
        api.state().list_states(),
        ["Scheduled", "Ready", "Allocated", "Ready"]
    );
}
