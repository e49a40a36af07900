//! The paths and heartbeats of the RPC protocol.
//!
//! Replicas of two releases interoperate during an upgrade, so the wire format must not change.

#[cfg(test)]
mod tests;

use std::time::Duration;

/// Takes a `Request` and returns an `AllocationResult`. Returns 421 if the request had no effect
/// and must go to another replica.
pub const ALLOCATE_PATH: &str = "/allocate";
/// Like [`ALLOCATE_PATH`], for a request with a plugin. An older replica, which would ignore the
/// plugin, returns 404.
pub const ALLOCATE_WITH_PLUGIN_PATH: &str = "/allocate-with-plugin";
/// Streams one [`Role`] byte at each change and each [`HEARTBEAT_INTERVAL`], until the replica
/// stops.
pub const ROLE_PATH: &str = "/role";
pub const HEARTBEAT_INTERVAL: Duration = Duration::from_millis(250);

/// The role of a controller replica. The preferred role sorts first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(u8)]
pub enum Role {
    /// Holds the Lease, and has cached the allocations of all earlier leaders.
    Leader = b'L',
    Standby = b'S',
}

impl Role {
    /// Any unknown `byte` is a standby.
    pub fn from_byte(byte: u8) -> Self {
        if byte == Self::Leader as u8 {
            Self::Leader
        } else {
            Self::Standby
        }
    }
}
