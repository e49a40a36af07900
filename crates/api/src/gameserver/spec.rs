//! The spec of a GameServer.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Port, is_zero};
use crate::{Counter, HasKind, Kind, List, Map, crd, null_as_default};

/// The desired state of a game server.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GameServerSpec {
    /// The Pod template. See `kubectl explain podtemplate.template` for its fields.
    #[schemars(schema_with = "crd::build_any_object_schema")]
    pub template: Value,
    /// The container that runs the game. Optional when the template has only one.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    #[schemars(length(max = 63))]
    pub container: String,
    /// The ports that players connect to.
    #[serde(
        default,
        deserialize_with = "null_as_default",
        skip_serializing_if = "Vec::is_empty"
    )]
    #[schemars(extend("nullable" = true))]
    pub ports: Vec<Port>,
    /// How missed health pings make a server Unhealthy. A 0 takes the default.
    #[serde(default, deserialize_with = "null_as_default")]
    pub health: Health,
    /// Packed (the default) fills few nodes; Distributed spreads over all of them.
    #[serde(default, deserialize_with = "null_as_default")]
    pub scheduling: Scheduling,
    /// Settings of the SDK sidecar.
    #[serde(default, deserialize_with = "null_as_default")]
    pub sdk_server: SdkServer,
    /// Player tracking.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub players: Option<PlayersSpec>,
    /// The counters, with their first values.
    #[serde(
        default,
        deserialize_with = "null_as_default",
        skip_serializing_if = "Map::is_empty"
    )]
    #[schemars(extend("nullable" = true, "maxProperties" = 1000))]
    pub counters: Map<Counter>,
    /// The lists, with their first values.
    #[serde(
        default,
        deserialize_with = "null_as_default",
        skip_serializing_if = "Map::is_empty"
    )]
    #[schemars(extend("nullable" = true, "maxProperties" = 1000))]
    pub lists: Map<List>,
    /// What may evict the server's Pod.
    #[serde(default, deserialize_with = "null_as_default")]
    pub eviction: Eviction,
    /// Always 1. It lets a disruption budget count the Pod.
    #[serde(default, skip_serializing_if = "is_zero")]
    #[schemars(range(min = 1, max = 1), extend("x-default" = 1))]
    pub immutable_replicas: i32,
}

impl HasKind for GameServerSpec {
    const KIND: Kind = Kind::GAME_SERVER;
}

/// How missed health pings make a server Unhealthy. A 0 takes the default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Health {
    /// Turns health checking off.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub disabled: bool,
    /// Seconds from the game container's start to the first check. Default 5.
    #[serde(skip_serializing_if = "is_zero")]
    #[schemars(range(min = 0, max = i32::MAX))]
    pub initial_delay_seconds: i32,
    /// Seconds between checks. Default 5.
    #[serde(skip_serializing_if = "is_zero")]
    #[schemars(range(min = 0, max = i32::MAX))]
    pub period_seconds: i32,
    /// Failed checks in a row that make the server Unhealthy. Default 3.
    #[serde(skip_serializing_if = "is_zero")]
    #[schemars(range(min = 0, max = i32::MAX))]
    pub failure_threshold: i32,
}

/// Packed (the default) fills few nodes; Distributed spreads over all of them.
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
)]
pub enum Scheduling {
    /// Prefers the nodes with the most servers.
    // Go clients write a strategy that was left out as an empty string.
    #[default]
    #[serde(alias = "")]
    Packed,
    /// Spreads servers over all nodes.
    Distributed,
}

/// Settings of the SDK sidecar.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct SdkServer {
    /// How much the sidecar logs. Default Info.
    pub log_level: LogLevel,
    /// Default 9357.
    #[serde(skip_serializing_if = "is_zero")]
    #[schemars(range(min = 1, max = 65535))]
    pub grpc_port: i32,
    /// Default 9358.
    #[serde(skip_serializing_if = "is_zero")]
    #[schemars(range(min = 1, max = 65535))]
    pub http_port: i32,
}

impl SdkServer {
    /// The gRPC port that SDKs connect to by default.
    pub const DEFAULT_GRPC_PORT: i32 = 9357;
    /// The REST port that SDKs connect to by default.
    pub const DEFAULT_HTTP_PORT: i32 = 9358;
}

/// How much the sidecar logs. Default Info.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum LogLevel {
    /// Errors only.
    Error,
    /// Also state changes.
    #[default]
    #[serde(alias = "")]
    Info,
    /// Also details for debugging.
    Debug,
    /// Everything.
    Trace,
}

/// Player tracking.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct PlayersSpec {
    /// How many players may connect, until the game changes it.
    #[schemars(range(min = 0))]
    pub initial_capacity: i64,
}

/// What may evict the server's Pod.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Eviction {
    /// Never (the default): nothing. OnUpgrade: a node drain. Always: the cluster autoscaler too.
    pub safe: EvictionSafety,
}

/// Never (the default): nothing. OnUpgrade: a node drain. Always: the cluster autoscaler too.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum EvictionSafety {
    /// Nothing may evict the Pod.
    #[default]
    #[serde(alias = "")]
    Never,
    /// A node drain may evict the Pod.
    OnUpgrade,
    /// A node drain or the cluster autoscaler may evict the Pod.
    Always,
}
