//! A retry key expires when its server returns to Ready.

use dromos_e2e::{
    Namespace, build_allocation, build_game_server, get_name, get_state, merge_json, wait_until,
};
use serde_json::{Value, json};

use super::{build_allocation_from_spec, create_ready_fleet, wait_for_allocation};

fn add_retry_key(request: Value, key: &str) -> Value {
    merge_json(
        request,
        json!({"metadata": {"annotations": {"dromos/retry-key": key}}}),
    )
}

#[tokio::test]
async fn key_does_not_find_server_that_was_ready_and_then_reserved() {
    let ns = Namespace::new("epoch").await;
    let game = ns.start_game(&build_game_server("a", &["READY"])).await;
    let request = add_retry_key(build_allocation_from_spec(json!({})), "match-1");
    wait_for_allocation(&ns, &request).await;
    game.send_command("READY").await;
    ns.wait_for_state("a", "Ready").await;
    game.send_command("RESERVE 600").await;
    ns.wait_for_state("a", "Reserved").await;
    wait_until("the key to expire", async || {
        get_state(&ns.create(&request).await) == "UnAllocated"
    })
    .await;

    game.send_command("ALLOCATE").await;
    wait_for_allocation(
        &ns,
        &build_allocation_from_spec(json!({"selectors": [{"gameServerState": "Allocated"}]})),
    )
    .await;
    assert_eq!(get_state(&ns.create(&request).await), "UnAllocated");
}

#[tokio::test]
async fn key_expires_when_server_returns_to_ready_in_same_epoch() {
    let ns = Namespace::new_idle("same-epoch").await;
    create_ready_fleet(&ns, "a", 1, json!({})).await;
    let request = add_retry_key(build_allocation("a"), "match-1");
    let response = wait_for_allocation(&ns, &request).await;
    let labels = json!({"match": "2"});
    ns.game_servers()
        .patch(get_name(&response), json!({"status": {"state": "Ready"}}))
        .await;
    ns.game_servers()
        .patch(
            get_name(&response),
            json!({"metadata": {"labels": labels}, "status": {"state": "Allocated"}}),
        )
        .await;
    wait_for_allocation(
        &ns,
        &build_allocation_from_spec(
            json!({"selectors": [{"gameServerState": "Allocated", "matchLabels": labels}]}),
        ),
    )
    .await;
    assert_eq!(get_state(&ns.create(&request).await), "UnAllocated");
}
