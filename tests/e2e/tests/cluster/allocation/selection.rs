//! Server selection, counter and list actions, and the reasons for an UnAllocated result.

use dromos_e2e::{Namespace, build_allocation, get_name, get_state, get_string, wait_until};
use serde_json::{Value, json};

use super::{
    build_allocation_from_spec, build_capacity_spec, create_ready_fleet, wait_for_allocation,
};
use crate::support::fake_node::FakeNode;

fn build_fleet_selector(name: &str) -> Value {
    json!({"matchLabels": {"agones.dev/fleet": name}})
}

#[tokio::test]
async fn selectors_are_tried_in_order() {
    let ns = Namespace::new_idle("selectors").await;
    futures::future::join_all(
        ["a", "b", "c"].map(|name| create_ready_fleet(&ns, name, 1, json!({}))),
    )
    .await;
    let not_fleet_a = json!({
        "matchExpressions": [{"key": "agones.dev/fleet", "operator": "NotIn", "values": ["a"]}],
    });
    for (spec, expected_fleet) in [
        (
            json!({
                "preferred": [build_fleet_selector("absent"), build_fleet_selector("c")],
                "required": build_fleet_selector("a"),
            }),
            "c",
        ),
        (
            json!({
                "selectors": [build_fleet_selector("c"), not_fleet_a, build_fleet_selector("a")],
            }),
            "b",
        ),
        (
            json!({
                "preferred": [build_fleet_selector("b")],
                "required": build_fleet_selector("a"),
                "scheduling": "Distributed",
            }),
            "a",
        ),
    ] {
        let response = ns.create(&build_allocation_from_spec(spec)).await;
        let labels = &response["status"]["metadata"]["labels"];
        assert_eq!(labels["agones.dev/fleet"], expected_fleet);
    }
}

#[tokio::test]
async fn actions_are_stored_and_unallocated_response_has_reason() {
    let ns = Namespace::new_idle("reasons").await;
    create_ready_fleet(&ns, "a", 1, build_capacity_spec(9)).await;
    let actions = json!({
        "counters": {
            "rooms": {"capacity": 2, "action": "Increment", "amount": 5},
            "absent": {"capacity": 1},
        },
        "lists": {"players": {"addValues": ["ann", "bo", "ann"]}},
    });
    let first_allocation = ns.create(&build_allocation_from_spec(actions)).await;
    for status in [
        &first_allocation["status"],
        &ns.game_servers().get(get_name(&first_allocation)).await["status"],
    ] {
        assert_eq!(
            status["counters"],
            json!({"rooms": {"count": 2, "capacity": 2}})
        );
        assert_eq!(status["lists"]["players"]["values"], json!(["ann", "bo"]));
    }
    assert_eq!(
        ns.wait_for_event("GameServer", get_name(&first_allocation), "absent")
            .await["reason"],
        "CounterActionError"
    );

    let player_selector =
        json!({"gameServerState": "Allocated", "lists": {"players": {"containsValue": "bo"}}});
    let reallocation = ns
        .create(&build_allocation_from_spec(
            json!({"selectors": [player_selector]}),
        ))
        .await;
    assert_eq!(get_name(&reallocation), get_name(&first_allocation));
    let capacity_selector =
        json!({"gameServerState": "Allocated", "counters": {"rooms": {"minAvailable": 1}}});
    for (selector, expected_reason) in [
        (build_fleet_selector("b"), "NoSuchLabels"),
        (build_fleet_selector("a"), "NoneReady"),
        (capacity_selector, "NoRoom"),
    ] {
        let response = ns
            .create(&build_allocation_from_spec(
                json!({"selectors": [selector]}),
            ))
            .await;
        assert_eq!(
            [
                get_state(&response),
                get_string(&response, "/status/reason")
            ],
            ["UnAllocated", expected_reason]
        );
    }
    let other_namespace = ns.cluster.create_namespace("elsewhere").await;
    assert_eq!(
        other_namespace.create(&build_allocation("a")).await["status"]["reason"],
        "NoSuchLabels"
    );
}

#[tokio::test]
async fn server_on_not_ready_node_is_not_allocated() {
    let ns = Namespace::new_idle("dead-node").await;
    let addresses = [("ExternalIP", "198.51.100.1")];
    let node = FakeNode::create(&ns, &addresses).await;
    node.start_server(&ns, "ready", "Ready").await;
    node.start_server(&ns, "in-use", "Allocated").await;
    let reallocation_request =
        build_allocation_from_spec(json!({"selectors": [{"gameServerState": "Allocated"}]}));
    wait_for_allocation(&ns, &reallocation_request).await;

    node.set_status("Unknown", &addresses).await;
    wait_until("the node to be skipped", async || {
        get_state(&ns.create(&reallocation_request).await) == "UnAllocated"
    })
    .await;
    assert_eq!(
        ns.create(&build_allocation_from_spec(json!({}))).await["status"]["reason"],
        "NoneReady"
    );

    node.set_status("True", &addresses).await;
    assert_eq!(
        get_name(&wait_for_allocation(&ns, &build_allocation_from_spec(json!({}))).await),
        "ready"
    );
    node.delete().await;
}

#[tokio::test]
async fn list_capacity_above_maximum_is_skipped_with_event() {
    let ns = Namespace::new_idle("capacity").await;
    create_ready_fleet(&ns, "a", 1, build_capacity_spec(4)).await;
    let request = build_allocation_from_spec(
        json!({"lists": {"players": {"capacity": 1001, "addValues": ["ann"]}}}),
    );
    let response = wait_for_allocation(&ns, &request).await;
    assert_eq!(
        response["status"]["lists"]["players"],
        json!({"capacity": 4, "values": ["ann"]})
    );
    ns.wait_for_event(
        "GameServer",
        get_string(&response, "/status/gameServerName"),
        "between 0 and 1000",
    )
    .await;
}
