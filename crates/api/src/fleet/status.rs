//! The statuses of Fleets and GameServerSets.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Map, Time, crd, null_as_default};

/// What sets and Fleets both report. Servers that are shutting down are left out.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct AggregateStatus {
    /// The number of servers.
    pub replicas: i64,
    /// The number of Ready servers.
    pub ready_replicas: i64,
    /// The number of Reserved servers.
    pub reserved_replicas: i64,
    /// The number of Allocated servers.
    pub allocated_replicas: i64,
    /// Players, summed over Ready, Reserved and Allocated servers.
    #[serde(deserialize_with = "null_as_default")]
    pub players: PlayerTotals,
    /// The totals of each counter.
    #[serde(
        deserialize_with = "null_as_default",
        skip_serializing_if = "Map::is_empty"
    )]
    pub counters: Map<CapacityTotals>,
    /// The totals of each list.
    #[serde(
        deserialize_with = "null_as_default",
        skip_serializing_if = "Map::is_empty"
    )]
    pub lists: Map<CapacityTotals>,
}

/// Players, summed over Ready, Reserved and Allocated servers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PlayerTotals {
    /// The number of connected players.
    pub count: i64,
    /// The total player capacity.
    pub capacity: i64,
}

/// One counter or list, summed over all servers and over the Allocated ones.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct CapacityTotals {
    /// The total count.
    pub count: i64,
    /// The total capacity.
    pub capacity: i64,
    /// The total count of Allocated servers.
    pub allocated_count: i64,
    /// The total capacity of Allocated servers.
    pub allocated_capacity: i64,
}

/// The set's servers, summed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct SetStatus {
    /// The set's servers, summed.
    #[serde(flatten)]
    pub aggregate: AggregateStatus,
    /// The number of servers that are shutting down.
    pub shutdown_replicas: i64,
    /// Selects the set's servers and their Pods.
    pub label_selector: String,
}

/// The Fleet's servers, summed, and its conditions.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct FleetStatus {
    /// The Fleet's servers, summed.
    #[serde(flatten)]
    pub aggregate: AggregateStatus,
    /// How many times a server has become Allocated.
    pub allocations: i64,
    /// How many of `replicas` have the current template.
    pub updated_replicas: i64,
    /// Selects the Fleet's servers and their Pods.
    pub label_selector: String,
    /// The `metadata.generation` that this status reflects.
    pub observed_generation: i64,
    /// Available, Ready, Reconciling and Stalled.
    #[serde(
        deserialize_with = "null_as_default",
        skip_serializing_if = "Vec::is_empty"
    )]
    pub conditions: Vec<Condition>,
}

/// A standard Kubernetes condition.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Condition {
    /// The name of the condition.
    #[serde(rename = "type")]
    pub kind: String,
    /// True or False.
    pub status: String,
    /// A code for programs.
    pub reason: String,
    /// An explanation for people.
    pub message: String,
    /// The `metadata.generation` that this condition reflects.
    pub observed_generation: i64,
    /// When `status` last changed.
    #[schemars(schema_with = "crd::build_optional_time_schema")]
    pub last_transition_time: Option<Time>,
}
