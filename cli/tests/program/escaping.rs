//! Tests that text from the cluster cannot control the terminal.

use serde_json::{Value, json};

use crate::mock_api_server::MockApiServer;

const HOSTILE_TEXT: &str = "a\u{9b}2J\u{202e}b\u{1b}[0m\u{200f}\u{7f}\u{2028}";

#[test]
fn json_and_yaml_escape_control_and_direction_characters() {
    let labels = json!({"map": HOSTILE_TEXT, HOSTILE_TEXT: format!("two\nlines{HOSTILE_TEXT}")});
    let response = json!({"status": {"state": "Allocated", "metadata": {"labels": labels}}});
    let mock = MockApiServer::start(vec![("POST", response.clone())]);
    let json = mock.run_dromos("allocate duel -o json").assert_success();
    let yaml = mock.run_dromos("allocate duel -o yaml").assert_success();
    for output in [&json, &yaml] {
        assert!(
            output
                .chars()
                .all(|character| matches!(character, ' '..='~' | '\n')),
            "{output:?}"
        );
    }
    assert_eq!(serde_json::from_str::<Value>(&json).unwrap(), response);
    assert_eq!(serde_saphyr::from_str::<Value>(&yaml).unwrap(), response);
}

#[test]
fn text_output_escapes_control_and_direction_characters() {
    let status =
        json!({"state": "Allocated", "gameServerName": HOSTILE_TEXT, "address": HOSTILE_TEXT});
    let output = MockApiServer::start(vec![("POST", json!({"status": status}))])
        .run_dromos("allocate duel")
        .assert_success();
    assert!(
        output
            .chars()
            .all(|character| matches!(character, ' '..='~' | '\n')),
        "{output:?}"
    );
}
