//! Tests the SDK against the real sidecar, in local mode.

mod blocking;
mod calls;
mod harness;
mod restarts;
