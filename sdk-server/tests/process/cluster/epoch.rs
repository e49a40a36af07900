//! The match epoch, which increases each time that a server in use returns to Ready.

use dromos_test_support::{Sidecar, get_string};

use crate::support::*;

const EPOCH_ANNOTATION: &str = "dromos/sdk-epoch";

#[tokio::test]
async fn epoch_increases_in_the_write_that_returns_a_server_in_use_to_ready() {
    for write_ready in ["true", "false"] {
        let api = ApiServer::start(serde_json::json!({})).await;
        let sidecar = Sidecar::start(
            api.build_sidecar_command()
                .env("DROMOS_WRITE_READY", write_ready),
        )
        .await;
        let calls = [
            "POST /ready",
            "POST /allocate",
            "POST /reserve",
            "POST /ready",
            "POST /allocate",
            "POST /ready",
        ];
        for call in calls {
            run_commands(&sidecar, &[call, FLUSH]).await;
        }
        let state = api.state();
        let epochs = state.history[1..]
            .iter()
            .map(|server| server["metadata"]["annotations"][EPOCH_ANNOTATION].as_str());
        assert_eq!(
            epochs.collect::<Vec<_>>(),
            [None, None, None, Some("1"), Some("1"), Some("2")]
        );
    }
}

#[tokio::test]
async fn epoch_increases_when_one_patch_contains_ready_and_reserve() {
    let (api, sidecar) = start_in_cluster().await;
    run_commands(&sidecar, &["POST /allocate", FLUSH]).await;
    api.update(|state| state.blocks_writes = true);
    run_command(&sidecar, &format_set_label("a", 1)).await;
    api.wait_until("the label's patch", |state| state.patch_count == 2)
        .await;
    run_commands(&sidecar, &["POST /ready", "POST /reserve"]).await;
    api.update(|state| state.blocks_writes = false);
    run_command(&sidecar, FLUSH).await;
    assert_eq!(
        api.state().list_states(),
        ["Ready", "Allocated", "Reserved"]
    );
    assert_eq!(
        api.stored()["metadata"]["annotations"][EPOCH_ANNOTATION],
        "1"
    );
}

#[tokio::test]
async fn epoch_increases_in_local_mode() {
    let sidecar = start_local().await;
    run_commands(
        &sidecar,
        &[
            "POST /allocate",
            "POST /ready",
            "POST /ready",
            "POST /dromos/v1/local/allocate",
            "POST /ready",
        ],
    )
    .await;
    assert_eq!(
        get_string(
            &sidecar.get_game_server().await,
            "/object_meta/annotations/dromos~1sdk-epoch"
        ),
        "2"
    );
}
