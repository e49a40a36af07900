//! Local mode: state changes, allocation, `--test` and startup errors.

mod file;
mod game;
mod manifest;

use dromos_test_support::{CommandOutput, Sidecar, get_state};
use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn state_changes_are_unrestricted_and_printed() {
    let mut sidecar = start_local().await;
    let mut watcher = Watcher::open(&sidecar, Protocol::Grpc).await;
    run_commands(
        &sidecar,
        &[
            "POST /allocate",
            "POST /shutdown",
            "POST /reserve {\"seconds\":1}",
        ],
    )
    .await;
    for state in ["Ready", "Allocated", "Shutdown", "Reserved", "Ready"] {
        assert_eq!(get_state(&watcher.next().await), state);
    }
    sidecar
        .wait_for_output("The server is Allocated by the game itself.")
        .await;
    sidecar
        .wait_for_output("The server is Reserved again. In a cluster, Shutdown would be final.")
        .await;
    sidecar.send_signal("INT").await;
    assert!(sidecar.wait_for_exit().await.success());
}

#[tokio::test]
async fn local_allocation_applies_metadata_counters_and_lists() {
    let sidecar = start_local().await;
    let request = json!({
        "metadata": {"labels": {"mode": "duel"}, "annotations": {"map": "Old Harbor"}},
        "counters": {"rooms": {"action": "Increment", "amount": 2}},
        "lists": {"players": {"addValues": ["ann"], "deleteValues": ["test0"]}},
    });
    let allocate = format!("POST /dromos/v1/local/allocate {request}");
    let (wait_response, allocate_response) = tokio::join!(
        sidecar.send_command("POST /dromos/v1/wait-for-allocation"),
        sidecar.send_command(&allocate)
    );
    let allocation = allocate_response.assert_success();
    assert_eq!(wait_response.assert_success(), allocation);
    let server = &allocation["game_server"];
    assert_eq!(get_state(server), "Allocated");
    assert_eq!(server["object_meta"]["labels"]["mode"], "duel");
    assert_eq!(server["object_meta"]["annotations"]["map"], "Old Harbor");
    assert_eq!(
        server["object_meta"]["annotations"]["agones.dev/last-allocated"],
        allocation["id"]
    );
    assert_eq!(server["status"]["counters"]["rooms"]["count"], "3");
    assert_eq!(
        server["status"]["lists"]["players"]["values"],
        json!(["test1", "test2", "ann"])
    );
    sidecar
        .wait_for_output("The server is Allocated from outside.")
        .await;
}

#[tokio::test]
async fn invalid_local_allocation_changes_nothing() {
    let sidecar = start_local().await;
    let before = sidecar.get_game_server().await;
    for (request, cause) in [
        (
            r#"{"counters":{"room":{"action":"Increment","amount":1}}}"#,
            "counter not found: room",
        ),
        (
            r#"{"counters":{"rooms":{"action":"Add","amount":1}}}"#,
            "counters[rooms].action",
        ),
        (r#"{"metadata":{"labels":{"a":"b c"}}}"#, "labels"),
        (r#"{"lists":{"players":{"capacity":1001}}}"#, "capacity"),
    ] {
        let message = sidecar
            .call("POST", "/dromos/v1/local/allocate", request)
            .await
            .assert_failure(400, 3);
        assert!(message.contains(cause), "{message}");
    }
    assert_eq!(sidecar.get_game_server().await, before);
    run_command(&sidecar, "POST /shutdown").await;
    let response = sidecar.send_command("POST /dromos/v1/local/allocate").await;
    let message = response.assert_failure(429, 8);
    assert!(message.contains("Shutdown"), "{message}");
}

#[tokio::test]
async fn test_mode_passes_only_if_exactly_the_named_calls_were_made() {
    for (names, expected_error) in [
        ("ready,gameserver,setlabel", None),
        (
            "ready,gameserver,setlabel,setannotation",
            Some("Missing from go: setannotation"),
        ),
        ("gameserver,setlabel", Some("Not expected from go: ready")),
    ] {
        let mut sidecar =
            Sidecar::start(build_command().env("TEST", names).env("SDK_NAME", "go")).await;
        let metadata = &sidecar.get_game_server().await["object_meta"];
        assert_ne!(metadata["uid"], "1234");
        let label = format_set_label("a", metadata["creation_timestamp"].as_str().unwrap());
        run_commands(
            &sidecar,
            &[
                "POST /ready",
                &label,
                &format_set_annotation("a", "not the uid"),
            ],
        )
        .await;
        sidecar.send_signal("TERM").await;
        assert_eq!(
            sidecar.wait_for_exit().await.success(),
            expected_error.is_none()
        );
        sidecar
            .wait_for_output(expected_error.unwrap_or("The test passed."))
            .await;
    }
}

#[tokio::test]
async fn agones_flags_and_variables_are_accepted() {
    let flags = "--local=true --timeout 1 --delay=1 --feature-gates=A=true&B=false \
        --graceful-termination=false --request-rate-limit=1s --address=localhost --sdk-name x";
    let mut sidecar = Sidecar::start(build_command().args(flags.split(' ')).envs([
        ("LOG_LEVEL", "Fatal"),
        ("FILE", ""),
        ("TEST", ""),
    ]))
    .await;
    assert!(sidecar.wait_for_exit().await.success());
}

#[tokio::test]
async fn startup_errors_name_their_cause() {
    let running_sidecar = start_local().await;
    for (flags, cause) in [
        ("--delay=0", "use --local"),
        ("-- game", "needs --local"),
        ("--local=maybe", "true or false"),
        (
            "--local --address nowhere",
            "not an IP address or localhost",
        ),
        ("--local --requests-rate-limit 5", "such as 500ms"),
        ("--local -- /no/such/game", "cannot start /no/such/game"),
        (
            "--gameserver-name a/b --pod-namespace c",
            "not a Kubernetes name",
        ),
        ("--gameserver-name a --pod-namespace c", "no --kubeconfig"),
        (
            &format!("--local --http-port {}", running_sidecar.http_port),
            "cannot open --http-port",
        ),
    ] {
        let error = CommandOutput::capture(build_command().args(flags.split(' ')), "")
            .await
            .assert_failure();
        assert!(error.contains(cause), "{flags}: {error}");
    }
}
