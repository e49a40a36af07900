//! The states of a GameServer.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The lifecycle state of a GameServer.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::IntoStaticStr,
)]
pub enum State {
    /// The object has not been defaulted yet. This is never stored.
    #[default]
    #[serde(rename = "")]
    #[schemars(skip)]
    #[strum(serialize = "")]
    Unset,
    /// It awaits host ports.
    PortAllocation,
    /// It awaits its Pod's creation.
    Creating,
    /// Its Pod is not bound to a node yet.
    Starting,
    /// Its Pod has a node, and the game has not called Ready.
    Scheduled,
    /// The game has called Ready, and the controller has yet to confirm it.
    RequestReady,
    /// It can be allocated.
    Ready,
    /// The game has made it temporarily unavailable for allocation and removal.
    Reserved,
    /// It hosts a match.
    Allocated,
    /// It is to be deleted.
    Shutdown,
    /// It could not be started.
    Error,
    /// Its game or Pod has failed.
    Unhealthy,
}

impl State {
    /// Every state that is stored.
    pub const ALL: [State; 11] = [
        Self::PortAllocation,
        Self::Creating,
        Self::Starting,
        Self::Scheduled,
        Self::RequestReady,
        Self::Ready,
        Self::Reserved,
        Self::Allocated,
        Self::Shutdown,
        Self::Error,
        Self::Unhealthy,
    ];

    /// Returns the name that is stored in `status.state`.
    pub fn as_str(self) -> &'static str {
        self.into()
    }

    /// Whether the state precedes Ready.
    pub fn is_before_ready(self) -> bool {
        self < Self::Ready
    }

    /// Allocated or Reserved: Dromos never removes it.
    pub fn is_in_use(self) -> bool {
        matches!(self, Self::Allocated | Self::Reserved)
    }

    /// It will never host a match again.
    pub fn is_final(self) -> bool {
        matches!(self, Self::Shutdown | Self::Error | Self::Unhealthy)
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}
