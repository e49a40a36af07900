//! REST requests in the form `METHOD PATH BODY`.

use std::fmt::Display;

use dromos_test_support::Sidecar;
use serde_json::json;

pub const FLUSH: &str = "POST /dromos/v1/flush";

/// Sends `command`, and asserts that it succeeds.
pub async fn run_command(sidecar: &Sidecar, command: &str) {
    let response = sidecar.send_command(command).await;
    assert_eq!(response.status, 200, "{command}: {}", response.body);
}

pub async fn run_commands(sidecar: &Sidecar, commands: &[&str]) {
    for command in commands {
        run_command(sidecar, command).await;
    }
}

/// Asserts that Flush fails with FailedPrecondition, and returns its report of the dropped writes.
pub async fn assert_flush_fails(sidecar: &Sidecar) -> String {
    sidecar.send_command(FLUSH).await.assert_failure(400, 9)
}

pub fn format_set_label(key: &str, value: impl Display) -> String {
    let body = json!({"key": key, "value": value.to_string()});
    format!("PUT /metadata/label {body}")
}

pub fn format_set_annotation(key: &str, value: impl Display) -> String {
    let body = json!({"key": key, "value": value.to_string()});
    format!("PUT /metadata/annotation {body}")
}

/// Adds `amount` to the counter `rooms`.
pub fn format_add_rooms(amount: i64) -> String {
    format!(r#"PATCH /v1beta1/counters/rooms {{"countDiff":{amount}}}"#)
}

/// Adds `value` to the list `players`.
pub fn format_add_player(value: &str) -> String {
    format!(r#"POST /v1beta1/lists/players:addValue {{"value":"{value}"}}"#)
}
