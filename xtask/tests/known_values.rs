//! Tests that the chart's list of known values matches its schema.

use std::process::Command;

#[test]
fn known_values_match_schema() {
    let output = Command::new(env!("CARGO_BIN_EXE_xtask"))
        .args(["known-values", "--check"])
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
}
