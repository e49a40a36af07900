//! Counters, lists and players: the capacity of a server.

use std::collections::HashSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{FieldErrorKind, FieldErrors, null_as_default};

/// The capacity of a counter or list that states none. It is also the largest list, unless the
/// install says otherwise.
pub const DEFAULT_CAPACITY: i64 = 1000;

/// A number between 0 and its capacity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Counter {
    /// The current value.
    #[schemars(range(min = 0), extend("x-default" = 0))]
    pub count: i64,
    /// The maximum value.
    #[schemars(range(min = 0), extend("x-default" = DEFAULT_CAPACITY))]
    pub capacity: i64,
}

impl Default for Counter {
    fn default() -> Self {
        Self {
            count: 0,
            capacity: DEFAULT_CAPACITY,
        }
    }
}

impl Counter {
    /// Returns the capacity minus the count.
    pub fn available(&self) -> i64 {
        self.capacity.saturating_sub(self.count)
    }

    /// Checks a counter that no schema has checked, at `field`.
    pub fn validate(&self, field: &str, errors: &mut FieldErrors) {
        if !(0..=self.capacity).contains(&self.count) {
            let cause = format_args!("must be between 0 and the capacity, {}", self.capacity);
            errors.invalid(format_args!("{field}.count"), self.count, cause);
        }
    }

    /// Lowering the capacity lowers the count to fit.
    pub fn set_capacity(&mut self, capacity: i64) {
        self.capacity = capacity.max(0);
        self.set_count(self.count);
    }

    /// Clamps to `0..=capacity`.
    pub fn set_count(&mut self, count: i64) {
        self.count = count.min(self.capacity).max(0);
    }

    /// Clamps to `0..=capacity`.
    pub fn add(&mut self, amount: i64) {
        self.set_count(self.count.saturating_add(amount));
    }
}

/// Ordered, unique values, up to a capacity.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct List {
    /// The maximum number of values.
    #[schemars(range(min = 0), extend("x-default" = DEFAULT_CAPACITY))]
    pub capacity: i64,
    /// The values, in order of insertion.
    #[serde(deserialize_with = "null_as_default")]
    #[schemars(extend("x-default" = []))]
    pub values: Vec<String>,
}

impl Default for List {
    fn default() -> Self {
        Self {
            capacity: DEFAULT_CAPACITY,
            values: Vec::new(),
        }
    }
}

/// Why a value was not added. Clients match these texts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ListError {
    /// The list is at its capacity.
    #[error("out of range")]
    Full,
    /// The list has the value already.
    #[error("already exists")]
    Duplicate,
}

impl List {
    /// Returns the number of values.
    pub fn count(&self) -> i64 {
        self.values.len() as i64
    }

    /// Returns the capacity minus the number of values.
    pub fn available(&self) -> i64 {
        self.capacity.saturating_sub(self.count())
    }

    /// Checks a list that no schema has checked, at `field`.
    pub fn validate(&self, field: &str, max_capacity: i64, errors: &mut FieldErrors) {
        if !(0..=max_capacity).contains(&self.capacity) {
            let cause = format_args!("must be between 0 and {max_capacity}");
            errors.invalid(format_args!("{field}.capacity"), self.capacity, cause);
        } else if self.count() > self.capacity {
            let cause = format_args!(
                "{} values exceed the capacity, {}",
                self.count(),
                self.capacity
            );
            errors.add(
                FieldErrorKind::TooLong,
                format_args!("{field}.values"),
                cause,
            );
        }
        let mut seen_values = HashSet::new();
        if let Some(value) = self.values.iter().find(|value| !seen_values.insert(*value)) {
            errors.add(
                FieldErrorKind::Duplicate,
                format_args!("{field}.values"),
                format_args!("{value:.100}"),
            );
        }
    }

    /// Whether the list has `value`.
    pub fn contains(&self, value: &str) -> bool {
        self.values.iter().any(|existing| existing == value)
    }

    /// Appends `value`.
    pub fn add(&mut self, value: &str) -> Result<(), ListError> {
        if self.available() <= 0 {
            return Err(ListError::Full);
        }
        if self.contains(value) {
            return Err(ListError::Duplicate);
        }
        self.values.push(value.to_owned());
        Ok(())
    }

    /// Returns whether the list had `value`.
    pub fn remove(&mut self, value: &str) -> bool {
        let index = self.values.iter().position(|existing| existing == value);
        index.map(|index| self.values.remove(index)).is_some()
    }

    /// Lowering the capacity cuts values from the end.
    pub fn set_capacity(&mut self, capacity: i64) {
        self.capacity = capacity.max(0);
        self.values
            .truncate(usize::try_from(self.capacity).unwrap_or(usize::MAX));
    }

    /// Values that stay keep their order, new ones go last, and any excess is cut from the end.
    pub fn set_values(&mut self, values: &[String]) {
        let mut remaining: HashSet<&str> = values.iter().map(String::as_str).collect();
        self.values
            .retain(|existing| remaining.remove(existing.as_str()));
        self.values.extend(
            values
                .iter()
                .filter(|value| remaining.remove(value.as_str()))
                .cloned(),
        );
        self.set_capacity(self.capacity);
    }
}

/// The players that a game reports as connected.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Players {
    /// The number of connected players.
    pub count: i64,
    /// The maximum number of players.
    pub capacity: i64,
    /// The ids of the connected players.
    #[serde(deserialize_with = "null_as_default")]
    #[schemars(extend("nullable" = true))]
    pub ids: Vec<String>,
}
