//! Labels and annotations, and the rate limit of writes.

use dromos_test_support::Sidecar;
use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn key_that_is_invalid_with_prefix_is_rejected_and_blocks_no_write() {
    let (api, sidecar) = start_in_cluster().await;
    for (kind, format_command) in [
        (
            "labels",
            format_set_label as fn(&str, &'static str) -> String,
        ),
        ("annotations", format_set_annotation),
    ] {
        for key in ["example.com/a", &"k".repeat(60)] {
            let response = sidecar.send_command(&format_command(key, "1")).await;
            let message = response.assert_failure(400, 3);
            assert!(message.contains(key), "{message}");
        }
        let longest_key = "k".repeat(59);
        run_commands(
            &sidecar,
            &[
                &format_command("ok", "1"),
                &format_command(&longest_key, "2"),
                FLUSH,
            ],
        )
        .await;
        assert_eq!(api.stored()["metadata"][kind]["agones.dev/sdk-ok"], "1");
        assert_eq!(
            api.stored()["metadata"][kind][format!("agones.dev/sdk-{longest_key}")],
            "2"
        );
    }
}

#[tokio::test]
async fn removed_keys_stay_removed_and_empty_value_is_stored() {
    let (api, sidecar) = start_in_cluster().await;
    let removals = json!({"remove_labels": ["match", "absent"], "removeAnnotations": ["match"]});
    let calls = [
        &format_set_label("match", 42),
        &format_set_annotation("match", 42),
        FLUSH,
        &format!("POST /dromos/v1/metadata {removals}"),
        FLUSH,
        &format_set_label("empty", ""),
        &format_set_annotation("text", "null \"}\n\u{0}"),
        FLUSH,
    ];
    run_commands(&sidecar, &calls).await;
    let metadata = &api.stored()["metadata"];
    assert_eq!(
        metadata["labels"],
        json!({"islocal": "true", "agones.dev/sdk-empty": ""})
    );
    assert_eq!(metadata["annotations"].get("agones.dev/sdk-match"), None);
    assert_eq!(
        metadata["annotations"]["agones.dev/sdk-text"],
        "null \"}\n\u{0}"
    );
}

#[tokio::test]
async fn multi_key_update_is_atomic() {
    let (api, sidecar) = start_in_cluster().await;
    sidecar
        .send_command(r#"POST /dromos/v1/metadata {"labels":{"c":"1","d":"no good"}}"#)
        .await
        .assert_failure(400, 3);
    run_commands(
        &sidecar,
        &[
            r#"POST /dromos/v1/metadata {"labels":{"a":"1","b":"2"}}"#,
            FLUSH,
        ],
    )
    .await;
    let labels = json!({"islocal": "true", "agones.dev/sdk-a": "1", "agones.dev/sdk-b": "2"});
    assert_eq!(api.stored()["metadata"]["labels"], labels);
    assert_eq!(api.state().patch_count, 1);
}

#[tokio::test]
async fn rate_limit_delays_writes_after_burst_but_not_state_calls() {
    let api = ApiServer::start(json!({})).await;
    let sidecar =
        Sidecar::start(api.build_sidecar_command().env("REQUESTS_RATE_LIMIT", "1h")).await;
    for round in 1..=5 {
        run_command(&sidecar, &format_set_label("round", round)).await;
        api.wait_until("the write", |state| state.history.len() == 1 + round)
            .await;
    }
    for round in 6..=100 {
        run_commands(
            &sidecar,
            &[
                &format_set_label("round", round),
                &format_add_player(&round.to_string()),
            ],
        )
        .await;
    }
    // Lists and counters include pending writes, and the GameServer does not.
    let response = sidecar.send_command("GET /v1beta1/lists/players").await;
    assert_eq!(response.assert_success()["values"][97], "100");
    assert_eq!(
        sidecar.get_game_server().await["status"]["lists"]["players"]["values"],
        json!(["test0", "test1", "test2"])
    );
    run_command(&sidecar, "POST /allocate").await;
    api.wait_for_state("Allocated").await;
    assert_eq!(
        api.stored()["metadata"]["labels"]["agones.dev/sdk-round"],
        json!("100")
    );
    assert_eq!(api.state().patch_count, 6);
}

#[tokio::test]
async fn no_op_write_is_not_sent() {
    let (api, sidecar) = start_in_cluster().await;
    for _ in 0..3 {
        run_commands(&sidecar, &[&format_set_label("map", "harbor"), FLUSH]).await;
    }
    assert_eq!(api.state().patch_count, 1);
}
