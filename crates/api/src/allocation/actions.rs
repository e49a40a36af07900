//! What an allocation does to the server that it takes.

use std::collections::HashSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Counter, List, Map, null_as_default};

/// Labels and annotations, with their keys as given.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Metadata {
    /// Labels to set.
    #[serde(
        deserialize_with = "null_as_default",
        skip_serializing_if = "Map::is_empty"
    )]
    pub labels: Map,
    /// Annotations to set.
    #[serde(
        deserialize_with = "null_as_default",
        skip_serializing_if = "Map::is_empty"
    )]
    pub annotations: Map,
}

/// Sets the capacity, then changes the count, which stays between 0 and the capacity.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct CounterAction {
    /// Whether to add or subtract `amount`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub action: Option<Direction>,
    /// Given with `action`, and only then.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub amount: Option<i64>,
    /// The new capacity.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub capacity: Option<i64>,
}

/// Increment or Decrement.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Direction {
    /// Adds the amount.
    Increment,
    /// Subtracts the amount.
    Decrement,
}

/// Sets the capacity, then adds values, then deletes values.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ListAction {
    /// Duplicates, and values past the capacity, are dropped.
    #[serde(
        deserialize_with = "null_as_default",
        skip_serializing_if = "Vec::is_empty"
    )]
    pub add_values: Vec<String>,
    /// Values to remove. Absent values are ignored.
    #[serde(
        deserialize_with = "null_as_default",
        skip_serializing_if = "Vec::is_empty"
    )]
    pub delete_values: Vec<String>,
    /// The new capacity.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub capacity: Option<i64>,
}

impl Metadata {
    /// Whether the two give some key different values.
    pub fn conflicts_with(&self, other: &Self) -> bool {
        let has_conflict = |left: &Map, right: &Map| {
            left.iter().any(|(key, value)| {
                right
                    .get(key)
                    .is_some_and(|other_value| other_value != value)
            })
        };
        has_conflict(&self.labels, &other.labels)
            || has_conflict(&self.annotations, &other.annotations)
    }
}

impl CounterAction {
    /// Applies the action to `counter`.
    pub fn apply(&self, counter: &mut Counter) {
        if let Some(capacity) = self.capacity {
            counter.set_capacity(capacity);
        }
        match (self.action, self.amount) {
            (Some(Direction::Increment), Some(amount)) => counter.add(amount),
            (Some(Direction::Decrement), Some(amount)) => counter.add(amount.saturating_neg()),
            _ => {}
        }
    }
}

impl ListAction {
    /// Applies the action to `list`.
    pub fn apply(&self, list: &mut List) {
        if let Some(capacity) = self.capacity {
            list.set_capacity(capacity);
        }
        if !self.add_values.is_empty() {
            list.set_values(&[list.values.as_slice(), &self.add_values].concat());
        }
        let deleted_values: HashSet<&String> = self.delete_values.iter().collect();
        list.values.retain(|value| !deleted_values.contains(value));
    }
}
