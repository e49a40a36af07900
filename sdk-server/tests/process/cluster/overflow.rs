//! Writes that do not fit a counter, a list or the object's size limit.

use dromos_api::size::MAX_SERVER_BYTES;
use dromos_test_support::{Sidecar, get_string};
use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn counter_change_shrinks_to_fit_and_remainder_is_reported() {
    let cases = [
        (r#"{"countDiff":1}"#, json!({"count": 10}), 10, "+1"),
        (r#"{"countDiff":5}"#, json!({"count": 8}), 10, "+3"),
        (r#"{"countDiff":-1}"#, json!({"count": 0}), 0, "-1"),
        (r#"{"count":9}"#, json!({"capacity": 4}), 4, "+5"),
    ];
    for (change, concurrent_change, expected_count, remainder) in cases {
        let (api, sidecar) = start_in_cluster().await;
        api.update(|state| state.blocks_writes = true);
        run_command(&sidecar, &format!("PATCH /v1beta1/counters/rooms {change}")).await;
        api.update(|state| {
            state.store_change(json!({"status": {"counters": {"rooms": concurrent_change}}}));
            state.blocks_writes = false;
        });
        let report = assert_flush_fails(&sidecar).await;
        assert!(
            report.starts_with(&format!(
                r#"{remainder} of the change to counter "rooms" was dropped"#
            )),
            "{report}"
        );
        assert_eq!(api.state().room_count(), expected_count);
        api.wait_until("an Event", |state| !state.events.is_empty())
            .await;
        let event = api.state().events[0].clone();
        assert_eq!(
            [
                get_string(&event, "/reason"),
                get_string(&event, "/message")
            ],
            ["WriteDropped", &report]
        );
        run_command(&sidecar, FLUSH).await;
    }
}

#[tokio::test]
async fn list_additions_shrink_to_fit_and_remainder_is_reported() {
    let (api, sidecar) = start_in_cluster().await;
    api.update(|state| state.blocks_writes = true);
    // The response shows that "d" is past the capacity, so Flush does not report it.
    let list = sidecar
        .send_command(
            r#"PATCH /v1beta1/lists/players {"values":["test0","a","b","c","d"],"capacity":4}"#,
        )
        .await;
    assert_eq!(
        list.assert_success()["values"],
        json!(["test0", "a", "b", "c"])
    );
    api.update(|state| {
        state.store_change(
            json!({"status": {"lists": {"players": {"values": ["test0", "test1", "x", "y"]}}}}),
        );
        state.blocks_writes = false;
    });
    let report = assert_flush_fails(&sidecar).await;
    assert!(
        report.starts_with(r#"adding "b" and 1 more to list "players" was dropped"#),
        "{report}"
    );
    assert_eq!(
        api.stored()["status"]["lists"]["players"]["values"],
        json!(["test0", "x", "y", "a"])
    );
}

#[tokio::test]
async fn write_past_size_limit_is_rejected_at_call() {
    let (_api, cluster_sidecar) = start_in_cluster().await;
    for sidecar in [cluster_sidecar, start_local().await] {
        run_command(
            &sidecar,
            &format_add_player(&"x".repeat(MAX_SERVER_BYTES - 100_000)),
        )
        .await;
        let large_value = "y".repeat(100_000);
        let calls = [
            format_add_player(&large_value),
            // The API server stores each of these characters in six bytes.
            format_add_player(&"<".repeat(20_000)),
            format_set_annotation("a", &large_value),
            format!(
                "POST /alpha/player/connect {}",
                json!({"playerID": large_value})
            ),
        ];
        run_command(&sidecar, r#"PUT /alpha/player/capacity {"count":1}"#).await;
        for call in calls {
            let message = sidecar.send_command(&call).await.assert_failure(400, 3);
            assert!(
                message.starts_with("the server would be too large"),
                "{message}"
            );
        }
        let replacement = format!(
            "PATCH /v1beta1/lists/players {}",
            json!({"values": [large_value]})
        );
        run_commands(
            &sidecar,
            &[
                &replacement,
                &format_set_annotation("a", &large_value),
                FLUSH,
            ],
        )
        .await;
    }
}

#[tokio::test]
async fn oversized_server_can_shrink_and_shut_down() {
    // The sidecar does not parse the template, but it counts toward the size.
    let api = ApiServer::start(json!({"spec": {"template": "x".repeat(MAX_SERVER_BYTES)}})).await;
    let sidecar = Sidecar::start(&mut api.build_sidecar_command()).await;
    sidecar
        .send_command(&format_set_label("a", 1))
        .await
        .assert_failure(400, 3);
    let remove = r#"POST /v1beta1/lists/players:removeValue {"value":"test0"}"#;
    run_commands(
        &sidecar,
        &[remove, &format_add_rooms(1), "POST /shutdown", FLUSH],
    )
    .await;
    assert_eq!(
        api.stored()["status"]["lists"]["players"]["values"],
        json!(["test1", "test2"])
    );
    assert_eq!(api.state().list_states(), ["Ready", "Shutdown"]);
}

#[tokio::test]
async fn write_that_exceeds_size_limit_on_newer_version_is_dropped_and_reported() {
    let (api, sidecar) = start_in_cluster().await;
    api.update(|state| state.blocks_writes = true);
    let half_limit_value = "x".repeat(MAX_SERVER_BYTES / 2);
    run_commands(
        &sidecar,
        &[
            &format_add_player("small"),
            &format_add_player(&half_limit_value),
        ],
    )
    .await;
    api.update(|state| {
        state.store_change(json!({"status": {"lists": {"other": {"values": [half_limit_value]}}}}));
        state.blocks_writes = false;
    });
    let report = assert_flush_fails(&sidecar).await;
    assert!(
        report.contains("was dropped: the server would be too large"),
        "{report}"
    );
    assert_eq!(
        api.stored()["status"]["lists"]["players"]["values"],
        json!(["test0", "test1", "test2", "small"])
    );
}
