//! Seeded REST commands, valid and invalid, for local mode's default server.

use fastrand::Rng;
use serde_json::json;

use super::commands::{format_set_annotation, format_set_label};

/// Returns no state calls, so that a response depends only on the earlier calls and not on timing.
pub fn generate_command(rng: &mut Rng) -> String {
    let mut pick = |options: &[&'static str]| *rng.choice(options).unwrap();
    let counter = pick(&["rooms", "rooms", "rooms", "rooms", "absent"]);
    let list = pick(&["players", "players", "players", "players", "absent"]);
    let value = pick(&["test0", "test1", "a", "b", "c", "é<b>", ""]);
    let key = pick(&["map", "map", "mode", "", "bad key", "example.com/a"]);
    let player = pick(&["ann", "bob", "cy", "d%20e"]);
    let number = pick(&[
        "0", "1", "-1", "2", "\"3\"", "\"-2\"", "5", "10", "1001", "1.5", "\"x\"", "null",
    ]);
    let capacity = pick(&["0", "4", "\"7\"", "-1"]);
    let field = pick(&["count", "capacity", "countDiff", "countDiff", "unknown"]);
    let edge_case = pick(&[
        "GET /ready",
        "POST /gameserver {}",
        "GET /nothing",
        "POST /health {}",
        "POST /health",
        "POST /health {",
        "PUT /metadata/label {",
        "PUT /metadata/label []",
        "PUT /metadata/label {\"key\":5}",
        "DELETE /v1beta1/lists/players",
        "POST /v1beta1/lists/players:clear {}",
        "PATCH /v1beta1/lists/players {\"size\":1}",
        "PATCH /v1beta1/counters/rooms",
    ]);
    match rng.u8(..20) {
        0 => format!("GET /v1beta1/counters/{counter}"),
        1..=3 => format!(r#"PATCH /v1beta1/counters/{counter} {{"{field}":{number}}}"#),
        4 => format!(
            r#"PATCH /v1beta1/counters/{counter} {{"capacity":{capacity},"countDiff":{number}}}"#
        ),
        5 => format!("GET /v1beta1/lists/{list}"),
        6 | 7 => format!(
            "POST /v1beta1/lists/{list}:addValue {}",
            json!({"value": value})
        ),
        8 => format!(
            "POST /v1beta1/lists/{list}:removeValue {}",
            json!({"value": value})
        ),
        9 => format!(r#"PATCH /v1beta1/lists/{list} {{"capacity":{number}}}"#),
        10 => format!(
            "PATCH /v1beta1/lists/{list} {}",
            json!({"values": [value, "b", "test1"]})
        ),
        11 => format_set_label(key, value),
        12 => format_set_annotation(key, value),
        13 => format!(r#"PUT /alpha/player/capacity {{"count":{number}}}"#),
        14 | 15 => format!("POST /alpha/player/connect {}", json!({"playerID": player})),
        16 => format!(
            "POST /alpha/player/disconnect {}",
            json!({"playerID": player})
        ),
        17 => format!("GET /alpha/player/connected/{player}"),
        18 => format!(
            "GET /alpha/player/{}",
            rng.choice(["count", "capacity", "connected"]).unwrap()
        ),
        _ => edge_case.into(),
    }
}
