//! Which servers an allocation will take.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Counter, GameServerStatus, LabelSelector, List, Map, State, null_as_default};

/// Matches servers that meet every condition.
#[derive(
    Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(default, rename_all = "camelCase")]
pub struct Selector {
    /// Conditions on labels.
    #[serde(flatten)]
    pub labels: LabelSelector,
    /// The state that a server must be in. Default Ready.
    #[serde(deserialize_with = "null_as_default")]
    pub game_server_state: SelectorState,
    /// Bounds on counters, by key. A server that lacks the key does not match.
    #[serde(
        deserialize_with = "null_as_default",
        skip_serializing_if = "Map::is_empty"
    )]
    pub counters: Map<CounterSelector>,
    /// Conditions on lists, by key. A server that lacks the key does not match.
    #[serde(
        deserialize_with = "null_as_default",
        skip_serializing_if = "Map::is_empty"
    )]
    pub lists: Map<ListSelector>,
}

/// Ready (the default) takes an unused server; Allocated adds to one that is in use.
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
pub enum SelectorState {
    /// An unused server.
    #[default]
    Ready,
    /// A server that is in use.
    Allocated,
}

/// Inclusive bounds. A maximum of 0 means none.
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
#[serde(default, rename_all = "camelCase")]
pub struct CounterSelector {
    /// The minimum count.
    pub min_count: i64,
    /// The maximum count.
    pub max_count: i64,
    /// The minimum of capacity minus count.
    pub min_available: i64,
    /// The maximum of capacity minus count.
    pub max_available: i64,
}

/// Inclusive bounds. A maximum of 0 means none.
#[derive(
    Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(default, rename_all = "camelCase")]
pub struct ListSelector {
    /// A value that the list must hold, unless empty.
    pub contains_value: String,
    /// The minimum of capacity minus length.
    pub min_available: i64,
    /// The maximum of capacity minus length.
    pub max_available: i64,
}

impl From<SelectorState> for State {
    fn from(state: SelectorState) -> Self {
        match state {
            SelectorState::Ready => Self::Ready,
            SelectorState::Allocated => Self::Allocated,
        }
    }
}

impl Selector {
    /// Whether a server with `labels` and `status` meets every condition.
    pub fn matches(&self, labels: &Map, status: &GameServerStatus) -> bool {
        let matches_counter = |(key, selector): (&String, &CounterSelector)| {
            status
                .counters
                .get(key)
                .is_some_and(|counter| selector.matches(counter))
        };
        let matches_list = |(key, selector): (&String, &ListSelector)| {
            status
                .lists
                .get(key)
                .is_some_and(|list| selector.matches(list))
        };
        status.state == self.game_server_state.into()
            && self.labels.matches(labels)
            && self.counters.iter().all(matches_counter)
            && self.lists.iter().all(matches_list)
    }

    /// The same labels and state, however full the server is.
    pub fn without_capacity_requirements(&self) -> Self {
        Self {
            labels: self.labels.clone(),
            game_server_state: self.game_server_state,
            ..Self::default()
        }
    }
}

impl CounterSelector {
    fn matches(&self, counter: &Counter) -> bool {
        is_within(counter.count, self.min_count, self.max_count)
            && is_within(counter.available(), self.min_available, self.max_available)
    }
}

impl ListSelector {
    fn matches(&self, list: &List) -> bool {
        is_within(list.available(), self.min_available, self.max_available)
            && (self.contains_value.is_empty() || list.contains(&self.contains_value))
    }
}

fn is_within(value: i64, min: i64, max: i64) -> bool {
    value >= min && (max == 0 || value <= max)
}
