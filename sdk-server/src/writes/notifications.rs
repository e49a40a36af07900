//! The output of the write buffer for the tasks that wait on it.

use dromos_api::State;

use super::error::WriteResult;

/// What changed since the last `WriteBuffer::take_notifications`.
#[derive(Debug, Default)]
pub struct Notifications {
    /// The sequence number and result of each awaited mutation that left the buffer.
    pub completions: Vec<(u64, WriteResult)>,
    /// The stored object changed, so watches need the new snapshot.
    pub has_new_version: bool,
    /// Tasks that wait for a condition on the buffer must evaluate it again.
    pub should_wake_tasks: bool,
    pub events: Vec<SidecarEvent>,
}

/// Becomes a Kubernetes Event in a cluster, and a line on stdout in local mode.
#[derive(Clone, Debug, PartialEq)]
pub enum SidecarEvent {
    /// This sidecar changed `status.state`.
    StateChanged {
        from: State,
        to: State,
    },
    WriteDropped(String),
    JournalFailed(String),
}
