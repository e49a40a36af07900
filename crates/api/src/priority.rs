//! The order that Fleets and allocations put servers in, by the available capacity of a counter or
//! list.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Counter, List, Map};

/// Orders servers by the available capacity of a counter or list.
#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
pub struct Priority {
    /// Counter or List.
    #[serde(rename = "type")]
    pub kind: PriorityKind,
    /// The name of the counter or list.
    pub key: String,
    /// Ascending (the default) or Descending.
    #[serde(default)]
    pub order: PriorityOrder,
}

/// Whether a key names a counter or a list.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
pub enum PriorityKind {
    /// A counter.
    Counter,
    /// A list.
    List,
}

/// The sort order of a priority.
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
pub enum PriorityOrder {
    /// The least available capacity first.
    // Go clients write an order that was left out as an empty string.
    #[default]
    #[serde(alias = "")]
    Ascending,
    /// The most available capacity first.
    Descending,
}

impl Priority {
    /// A sort key: the smallest goes first, and a server that lacks the key goes last.
    pub fn compute_rank(&self, counters: &Map<Counter>, lists: &Map<List>) -> i128 {
        let available = match self.kind {
            PriorityKind::Counter => counters.get(&self.key).map(Counter::available),
            PriorityKind::List => lists.get(&self.key).map(List::available),
        };
        match (available, self.order) {
            (None, _) => i128::MAX,
            (Some(available), PriorityOrder::Ascending) => available.into(),
            (Some(available), PriorityOrder::Descending) => -i128::from(available),
        }
    }
}
