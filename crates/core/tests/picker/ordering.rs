//! Compares the picker's index with a plain sort of all servers.

use std::cmp::Reverse;

use dromos_api::State;
use dromos_core::allocation::NodeHealth;
use dromos_core::model::Server;
use serde_json::json;

use crate::harness::Harness;

const SERVER_COUNT: u8 = 120;
const CORDONED_NODE: &str = "n2";
const NOT_READY_NODE: &str = "n3";

fn patch_random_server(harness: &mut Harness, rng: &mut fastrand::Rng) {
    let status = json!({
        "state": rng.choice(["Ready", "Ready", "Allocated", "Reserved"]),
        "nodeName": format!("n{}", rng.u8(..4)),
        "counters": {"rooms": {"count": rng.u8(..10)}},
    });
    let labels = json!({"broad": rng.u8(..2).to_string(), "narrow": rng.u8(..20).to_string()});
    let name = format!("s{}", rng.u8(..SERVER_COUNT));
    harness.patch_server(
        &name,
        &json!({"metadata": {"labels": labels}, "status": status}),
    );
}

/// The server with the smallest key is the expected pick.
fn compute_sort_key(harness: &Harness, server: &Server, is_packed: bool) -> impl Ord + use<> {
    let node_name = &server.status.node_name;
    let count_on_node = |state| {
        let statuses = harness.servers.values().map(|other| &other.status);
        statuses
            .filter(|status| status.node_name == *node_name && status.state == state)
            .count()
    };
    let node_load = if is_packed {
        (count_on_node(State::Allocated), count_on_node(State::Ready))
    } else {
        (0, 0)
    };
    (
        node_name == CORDONED_NODE,
        Reverse(node_load),
        server.status.counters["rooms"].available(),
        server.meta.key.name.clone(),
    )
}

#[test]
fn pick_is_first_server_in_documented_order() {
    let mut rng = fastrand::Rng::with_seed(7);
    let mut harness = Harness::new(SERVER_COUNT.into(), 9);
    let picker = &mut harness.picker;
    picker.update_node(CORDONED_NODE, NodeHealth::Cordoned);
    picker.update_node(NOT_READY_NODE, NodeHealth::NotReady);
    for _ in 0..1500 {
        patch_random_server(&mut harness, &mut rng);

        let (label, value) = if rng.bool() {
            ("broad", rng.u8(..2).to_string())
        } else {
            ("narrow", rng.u8(..20).to_string())
        };
        let is_packed = rng.bool();
        let requested_state = if rng.bool() {
            State::Ready
        } else {
            State::Allocated
        };
        let expected_name = harness
            .servers
            .values()
            .filter(|server| server.meta.label(label) == Some(&value))
            .filter(|server| server.status.state == requested_state)
            .filter(|server| server.status.node_name != NOT_READY_NODE)
            .min_by_key(|server| compute_sort_key(&harness, server, is_packed))
            .map(|server| server.meta.key.name.to_string());

        let spec = json!({
            "selectors": [{"matchLabels": {label: value}, "gameServerState": requested_state}],
            "scheduling": if is_packed { "Packed" } else { "Distributed" },
            "priorities": [{"type": "Counter", "key": "rooms", "order": "Ascending"}],
        });
        assert_eq!(harness.allocate_spec(&spec).ok(), expected_name, "{spec}");
    }
}
