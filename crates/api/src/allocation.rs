//! GameServerAllocation, which asks for a server and is never stored, and the policies that span
//! clusters.

mod actions;
mod plugin;
mod policy;
mod selector;
mod status;
#[cfg(test)]
mod tests;
mod validation;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use actions::{CounterAction, Direction, ListAction, Metadata};
pub use plugin::{AllowedSource, ForbiddenSourceError, PluginSource, WasmPlugin, check_source};
pub use policy::{ConnectionInfo, PolicySpec, build_definitions};
pub use selector::{CounterSelector, ListSelector, Selector, SelectorState};
pub use status::{AllocationState, AllocationStatus, LOCAL_SOURCE, Reason};
pub use validation::{FieldNames, MAX_SELECTORS};

use crate::{
    GameServerStatus, Kind, LabelSelector, Map, Priority, Scheduling, State, null_as_default,
};

/// The kind GameServerAllocation, which the aggregated API serves.
pub const KIND: Kind = Kind {
    api_version: "allocation.agones.dev/v1",
    name: "GameServerAllocation",
    plural: "gameserverallocations",
};

/// On a GameServerAllocation: requests with the same value get the same server.
pub const RETRY_KEY_ANNOTATION: &str = "dromos/retry-key";
/// On a GameServerAllocation: how long to wait for a server, such as `10s`.
pub const WAIT_ANNOTATION: &str = "dromos/wait";
/// Starts the annotations in which the allocator keeps its records on a GameServer.
pub const RECORD_PREFIX: &str = "dromos/allocation-";

/// Which server to take, and what to do to it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct AllocationSpec {
    /// Tried in order: the first that matches any server wins.
    #[serde(
        deserialize_with = "null_as_default",
        skip_serializing_if = "Vec::is_empty"
    )]
    pub selectors: Vec<Selector>,
    /// Without `selectors`, these are tried in order, and then `required`.
    #[serde(
        deserialize_with = "null_as_default",
        skip_serializing_if = "Vec::is_empty"
    )]
    pub preferred: Vec<Selector>,
    /// Without `selectors`, the selector that is tried last.
    #[serde(
        deserialize_with = "null_as_default",
        skip_serializing_if = "is_default"
    )]
    pub required: Selector,
    /// How to order the nodes.
    #[serde(deserialize_with = "null_as_default")]
    pub scheduling: Scheduling,
    /// Orders the servers that match, after Packed has ordered their nodes.
    #[serde(
        deserialize_with = "null_as_default",
        skip_serializing_if = "Vec::is_empty"
    )]
    pub priorities: Vec<Priority>,
    /// Labels and annotations to set on the server.
    #[serde(
        deserialize_with = "null_as_default",
        skip_serializing_if = "is_default"
    )]
    pub metadata: Metadata,
    /// Changes to the server's counters, by key.
    #[serde(
        deserialize_with = "null_as_default",
        skip_serializing_if = "Map::is_empty"
    )]
    pub counters: Map<CounterAction>,
    /// Changes to the server's lists, by key.
    #[serde(
        deserialize_with = "null_as_default",
        skip_serializing_if = "Map::is_empty"
    )]
    pub lists: Map<ListAction>,
    /// Whether other clusters are tried.
    #[serde(
        deserialize_with = "null_as_default",
        skip_serializing_if = "is_default"
    )]
    pub multi_cluster_setting: MultiClusterSetting,
    /// A plugin that edits the server after the changes above, in the same write.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wasm: Option<Box<WasmPlugin>>,
}

/// Lets the namespace's GameServerAllocationPolicies choose the cluster.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct MultiClusterSetting {
    /// Turns multi-cluster allocation on.
    pub enabled: bool,
    /// Selects the policies to use.
    #[serde(deserialize_with = "null_as_default")]
    pub policy_selector: LabelSelector,
}

impl AllocationSpec {
    /// Returns `selectors`, or else `preferred` and then `required`.
    pub fn get_ordered_selectors(&self) -> impl Iterator<Item = &Selector> + Clone {
        let (first, last) = if self.selectors.is_empty() {
            (&self.preferred, Some(&self.required))
        } else {
            (&self.selectors, None)
        };
        first.iter().chain(last)
    }

    /// Removes each list action's capacity that exceeds `max_capacity`, and returns the keys of
    /// those lists.
    pub fn remove_excess_capacities(&mut self, max_capacity: i64) -> Vec<String> {
        let mut keys = Vec::new();
        for (key, action) in &mut self.lists {
            if action
                .capacity
                .take_if(|capacity| *capacity > max_capacity)
                .is_some()
            {
                keys.push(key.clone());
            }
        }
        keys
    }

    /// Makes the server Allocated and runs the actions. One on a key that the server lacks does
    /// nothing.
    pub fn apply_to_status(&self, status: &mut GameServerStatus) {
        status.state = State::Allocated;
        for (key, action) in &self.counters {
            if let Some(counter) = status.counters.get_mut(key) {
                action.apply(counter);
            }
        }
        for (key, action) in &self.lists {
            if let Some(list) = status.lists.get_mut(key) {
                action.apply(list);
            }
        }
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
