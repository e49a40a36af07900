//! The commands that start the sidecar.

use dromos_test_support::Sidecar;
use tokio::process::Command;

/// Past this much writable memory, allocations fail and the sidecar aborts.
const MAX_MEMORY_KIB: usize = 96 << 10;

pub fn build_command() -> Command {
    Sidecar::build_command(env!("CARGO_BIN_EXE_sdk-server"))
}

pub fn build_memory_limited_command() -> Command {
    let script = format!(r#"ulimit -d {MAX_MEMORY_KIB}; exec "$0" "$@""#);
    let mut command = Sidecar::build_command("/bin/sh");
    command.args(["-c", &script, env!("CARGO_BIN_EXE_sdk-server")]);
    command
}
