//! The result of an allocation.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Metadata;
use crate::{Address, Counter, List, Map, StatusPort};

/// The `source` of a server in the cluster that was asked.
pub const LOCAL_SOURCE: &str = "local";

/// The outcome, and the server as the allocation left it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct AllocationStatus {
    /// Allocated, UnAllocated (no server matches) or Contention (concurrent writes prevented it).
    pub state: AllocationState,
    /// Why no server matches: NoSuchLabels, NoneReady or NoRoom.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<Reason>,
    /// The name of the allocated server.
    pub game_server_name: String,
    /// The ports that players connect to.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ports: Vec<StatusPort>,
    /// The address that players connect to.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub address: String,
    /// All addresses of the node and the Pod.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub addresses: Vec<Address>,
    /// The server's node.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub node_name: String,
    /// `local`, or the endpoint of the cluster that has the server.
    pub source: String,
    /// The server's labels and annotations.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Metadata>,
    /// The server's counters.
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub counters: Map<Counter>,
    /// The server's lists.
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub lists: Map<List>,
}

/// UnAllocated: no server matches. Contention: others kept changing the servers that do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum AllocationState {
    /// A server was allocated.
    Allocated,
    /// No server matches.
    #[default]
    UnAllocated,
    /// Concurrent writes kept changing the matching servers.
    Contention,
}

/// Why no server matches. NoSuchLabels: none has the labels. NoneReady: none of those is in the
/// requested state on a working node. NoRoom: the counters or lists of those that are do not match.
// In order of how many conditions were met.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub enum Reason {
    /// No server has the labels.
    NoSuchLabels,
    /// No server with the labels is in the requested state on a usable node.
    NoneReady,
    /// The counters or lists of the remaining servers do not match.
    NoRoom,
}

impl Reason {
    /// Every reason.
    pub const ALL: [Self; 3] = [Self::NoSuchLabels, Self::NoneReady, Self::NoRoom];

    /// Returns the name that responses carry.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::NoSuchLabels => "NoSuchLabels",
            Self::NoneReady => "NoneReady",
            Self::NoRoom => "NoRoom",
        }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl AllocationStatus {
    /// Only a remote Agones gives no reason.
    pub fn unallocated(reason: Option<Reason>) -> Self {
        Self {
            reason,
            ..Self::default()
        }
    }

    /// Returns the status of a request that lost every attempt to concurrent writes.
    pub fn contention() -> Self {
        Self {
            state: AllocationState::Contention,
            ..Self::default()
        }
    }

    /// Whether a server was allocated.
    pub fn is_allocated(&self) -> bool {
        self.state == AllocationState::Allocated
    }
}
