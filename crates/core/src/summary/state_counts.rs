//! Counts servers by their stage in the lifecycle.

use std::fmt;

use dromos_api::State;
use serde::Serialize;

use crate::model::Server;

/// The number of servers at each stage of the lifecycle. Each server is in exactly one count.
#[derive(Clone, Copy, Default, Serialize)]
pub struct StateCounts {
    /// In the state Ready.
    pub ready: i64,
    /// In the state Allocated.
    pub allocated: i64,
    /// In the state Reserved.
    pub reserved: i64,
    /// In any state before Ready.
    pub starting: i64,
    /// In the state Unhealthy or Error.
    pub failed: i64,
    /// In the state Shutdown, or being deleted.
    #[serde(rename = "leaving")]
    pub terminating: i64,
}

impl StateCounts {
    pub(crate) fn add_server(&mut self, server: &Server) {
        let count = match server.status.state {
            _ if server.is_terminating() => &mut self.terminating,
            State::Ready => &mut self.ready,
            State::Allocated => &mut self.allocated,
            State::Reserved => &mut self.reserved,
            State::Error | State::Unhealthy => &mut self.failed,
            _ => &mut self.starting,
        };
        *count += 1;
    }
}

impl fmt::Display for StateCounts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} Ready, {} Allocated", self.ready, self.allocated)?;
        let optional_counts = [
            (self.reserved, "Reserved"),
            (self.starting, "starting"),
            (self.failed, "failed"),
            (self.terminating, "leaving"),
        ];
        for (count, label) in optional_counts {
            if count > 0 {
                write!(f, ", {count} {label}")?;
            }
        }
        Ok(())
    }
}
