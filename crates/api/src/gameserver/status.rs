//! The status of a GameServer.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Eviction, is_zero};
use crate::{Counter, List, Map, Players, State, Time, crd, null_as_default};

/// The observed state of a game server.
// Fields that Agones always writes are always written, since some proxies fail on a missing one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct GameServerStatus {
    /// The lifecycle state.
    pub state: State,
    /// The ports that players connect to, at `address`.
    #[serde(deserialize_with = "null_as_default")]
    #[schemars(extend("nullable" = true))]
    pub ports: Vec<StatusPort>,
    /// The node's first external name or IP, else its first internal one.
    pub address: String,
    /// All addresses of the node, then those of the Pod.
    #[serde(deserialize_with = "null_as_default")]
    #[schemars(extend("nullable" = true))]
    pub addresses: Vec<Address>,
    /// The node of the Pod.
    pub node_name: String,
    /// When a reservation ends.
    #[schemars(schema_with = "crd::build_optional_time_schema")]
    pub reserved_until: Option<Time>,
    /// The players that the game reports as connected.
    pub players: Option<Players>,
    /// The current counters.
    #[serde(
        deserialize_with = "null_as_default",
        skip_serializing_if = "Map::is_empty"
    )]
    #[schemars(extend("nullable" = true, "maxProperties" = 1000))]
    pub counters: Map<Counter>,
    /// The current lists.
    #[serde(
        deserialize_with = "null_as_default",
        skip_serializing_if = "Map::is_empty"
    )]
    #[schemars(extend("nullable" = true, "maxProperties" = 1000))]
    pub lists: Map<List>,
    /// What may evict the server's Pod.
    #[serde(deserialize_with = "null_as_default")]
    pub eviction: Eviction,
    /// Always 1. It lets a disruption budget count the Pod.
    #[serde(skip_serializing_if = "is_zero")]
    #[schemars(range(min = 1, max = 1), extend("x-default" = 1))]
    pub immutable_replicas: i32,
}

/// A port that players connect to.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct StatusPort {
    /// The port's name in the spec.
    pub name: String,
    /// The port number.
    pub port: i32,
}

/// An address of the node or the Pod.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Address {
    /// A node address type, or PodIP.
    #[serde(rename = "type")]
    pub kind: String,
    /// An IP address or a DNS name.
    pub address: String,
}
