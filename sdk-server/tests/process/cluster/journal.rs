//! Accepted writes survive SIGKILL.

use std::fs;
use std::io::Write;
use std::path::PathBuf;

use dromos_test_support::{Sidecar, get_state};
use serde_json::json;
use tempfile::TempDir;

use crate::support::*;

/// An API server and a journal directory, which outlive each sidecar process.
struct Pod {
    api: ApiServer,
    directory: TempDir,
}

impl Pod {
    async fn new() -> Self {
        Self {
            api: ApiServer::start(json!({})).await,
            directory: TempDir::new().unwrap(),
        }
    }

    async fn start_sidecar(&self) -> Sidecar {
        Sidecar::start(
            self.api
                .build_sidecar_command()
                .env("DROMOS_JOURNAL_DIRECTORY", self.directory.path()),
        )
        .await
    }

    fn get_journal_path(&self) -> PathBuf {
        self.directory.path().join("journal.jsonl")
    }

    /// Starts a sidecar, makes `calls` while the API server is unreachable, and kills the sidecar.
    async fn kill_with_pending_writes(&self, calls: &[&str]) {
        let sidecar = self.start_sidecar().await;
        self.api.update(|state| state.is_unreachable = true);
        run_commands(&sidecar, calls).await;
        kill_sidecar(sidecar).await;
        self.api.update(|state| state.is_unreachable = false);
    }
}

async fn kill_sidecar(mut sidecar: Sidecar) {
    sidecar.send_signal("KILL").await;
    sidecar.wait_for_exit().await;
}

#[tokio::test]
async fn pending_writes_are_stored_after_restart_and_torn_line_is_ignored() {
    let pod = Pod::new().await;
    let calls = [
        &format_set_label("map", "harbor"),
        &format_add_rooms(1),
        &format_add_rooms(2),
        &format_add_player("ann"),
        "POST /allocate",
    ];
    pod.kill_with_pending_writes(&calls).await;
    if let Ok(mut journal) = fs::File::options()
        .append(true)
        .open(pod.get_journal_path())
    {
        journal
            .write_all(br#"{"last_sequence":9,"remove":[1"#)
            .unwrap();
    }
    run_command(&pod.start_sidecar().await, FLUSH).await;
    let server = pod.api.stored();
    assert_eq!(get_state(&server), "Allocated");
    assert_eq!(server["metadata"]["labels"]["agones.dev/sdk-map"], "harbor");
    assert_eq!(server["status"]["lists"]["players"]["values"][3], "ann");
    assert_eq!(pod.api.state().room_count(), 4);
}

#[tokio::test]
async fn increment_in_flight_at_kill_is_stored_once() {
    for is_stored_before_restart in [true, false] {
        let pod = Pod::new().await;
        let sidecar = pod.start_sidecar().await;
        pod.api.update(|state| {
            state.blocks_writes = true;
            state.blocks_watches = true;
        });
        run_command(&sidecar, &format_add_rooms(1)).await;
        pod.api
            .wait_until("the patch", |state| state.patch_count == 1)
            .await;
        kill_sidecar(sidecar).await;
        if is_stored_before_restart {
            pod.api.update(|state| state.blocks_writes = false);
            pod.api
                .wait_until("the increment", |state| state.room_count() == 2)
                .await;
        }
        let sidecar = pod.start_sidecar().await;
        run_command(&sidecar, &format_add_rooms(3)).await;
        pod.api.update(|state| {
            state.blocks_writes = false;
            state.blocks_watches = false;
        });
        run_command(&sidecar, FLUSH).await;
        assert_eq!(pod.api.state().room_count(), 5);
    }
}

#[tokio::test]
async fn replayed_ready_does_not_override_later_allocation_and_drop_survives_restart() {
    let pod = Pod::new().await;
    pod.kill_with_pending_writes(&["POST /ready"]).await;
    pod.api.update(|state| state.allocate());
    kill_sidecar(pod.start_sidecar().await).await;
    let sidecar = pod.start_sidecar().await;
    let report = assert_flush_fails(&sidecar).await;
    assert!(report.starts_with("Ready was dropped"), "{report}");
    kill_sidecar(sidecar).await;
    run_command(&pod.start_sidecar().await, FLUSH).await;
    assert_eq!(pod.api.state().list_states(), ["Ready", "Allocated"]);
}

#[tokio::test]
async fn journal_of_another_server_is_ignored() {
    let pod = Pod::new().await;
    pod.kill_with_pending_writes(&[&format_add_rooms(1)]).await;
    pod.api
        .update(|state| state.store_change(json!({"metadata": {"uid": "other"}})));
    run_command(&pod.start_sidecar().await, FLUSH).await;
    assert_eq!(pod.api.state().room_count(), 1);
}

#[tokio::test]
async fn compaction_bounds_journal_and_keeps_pending_writes() {
    let pod = Pod::new().await;
    let mut calls = vec![format_add_rooms(1)];
    calls.extend((0..200).map(|frame| format_set_annotation("score", format!("{frame:05000}"))));
    let calls: Vec<&str> = calls.iter().map(String::as_str).collect();
    pod.kill_with_pending_writes(&calls).await;
    assert!(fs::metadata(pod.get_journal_path()).unwrap().len() < 100_000);
    run_command(&pod.start_sidecar().await, FLUSH).await;
    assert_eq!(
        pod.api.stored()["metadata"]["annotations"]["agones.dev/sdk-score"],
        format!("{:05000}", 199)
    );
    assert_eq!(pod.api.state().room_count(), 2);
}

#[tokio::test]
async fn journal_failure_emits_warning_and_later_restart_reports_possible_loss() {
    let pod = Pod::new().await;
    let temporary_path = pod.directory.path().join("journal.tmp");
    fs::create_dir(&temporary_path).unwrap();
    let sidecar = pod.start_sidecar().await;
    run_commands(&sidecar, &[&format_add_rooms(1), FLUSH]).await;
    assert_eq!(pod.api.state().room_count(), 2);
    pod.api
        .wait_until("an Event", |state| !state.events.is_empty())
        .await;
    assert_eq!(pod.api.state().events[0]["reason"], "JournalFailed");

    kill_sidecar(sidecar).await;
    fs::remove_dir(temporary_path).unwrap();
    let report = assert_flush_fails(&pod.start_sidecar().await).await;
    assert!(
        report.ends_with("the journal could not be written"),
        "{report}"
    );
}

#[tokio::test]
async fn ready_that_waits_for_its_read_is_dropped_by_restart() {
    let pod = Pod::new().await;
    let sidecar = pod.start_sidecar().await;
    let mut watcher = Watcher::open(&sidecar, Protocol::Grpc).await;
    pod.api.update(|state| {
        state.blocks_writes = true;
        state.blocks_second_list = true;
    });
    tokio::select! {
        () = async {
            run_command(&sidecar, "POST /ready").await;
            std::future::pending().await
        } => {}
        () = async {
            pod.api.wait_until("the patch", |state| state.patch_count > 0).await;
            pod.api.update(|state| state.allocate());
            watcher.wait_until(|server| get_state(server) == "Allocated").await;
        } => {}
    }
    kill_sidecar(sidecar).await;
    pod.api.update(|state| {
        state.blocks_writes = false;
        state.blocks_second_list = false;
    });
    let report = assert_flush_fails(&pod.start_sidecar().await).await;
    assert!(report.starts_with("Ready was dropped"), "{report}");
    assert_eq!(pod.api.state().list_states(), ["Ready", "Allocated"]);
}

#[tokio::test]
async fn sdk_flush_confirms_writes_from_before_a_restart() {
    let pod = Pod::new().await;
    let ports = Sidecar::find_free_ports();
    let start_sidecar = async || {
        Sidecar::start_on(
            pod.api
                .build_sidecar_command()
                .env("DROMOS_JOURNAL_DIRECTORY", pod.directory.path()),
            ports,
        )
        .await
    };
    let sidecar = start_sidecar().await;
    let options = dromos_sdk::Options {
        port: ports[0],
        ..Default::default()
    };
    let mut sdk = dromos_sdk::Sdk::connect(&options).await.unwrap();
    pod.api.update(|state| state.is_unreachable = true);
    sdk.set_label("result", "won").await.unwrap();
    kill_sidecar(sidecar).await;
    pod.api.update(|state| state.is_unreachable = false);

    let _sidecar = start_sidecar().await;
    sdk.flush().await.unwrap();
    let labels = sdk
        .get_gameserver()
        .await
        .unwrap()
        .object_meta
        .unwrap()
        .labels;
    assert_eq!(labels["agones.dev/sdk-result"], "won");
}
