//! One accepted write, kept as a delta so that it can be replayed on a newer version of the object.
//!
//! The variant and field names in this file are part of the journal's format.

use std::collections::HashSet;
use std::fmt;

use dromos_api::{GameServerStatus, List, Map};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::error::{WriteError, WriteResult};
use super::state::{StateChange, StateRules};
use crate::gameserver::GameServer;
use crate::limits::truncate_input;

/// Added to the size of every queue entry, which bounds the number of entries.
const ENTRY_OVERHEAD_BYTES: usize = 256;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Mutation {
    State(StateChange),
    Metadata(MetadataChange),
    /// Changes the counter with this name.
    Counter(String, CounterChange),
    /// Changes the list with this name.
    List(String, ListChange),
    /// Adds one value.
    Add(ListTarget, String),
    /// Removes one value.
    Remove(ListTarget, String),
    PlayerCapacity(i64),
    /// A barrier: changes nothing, and completes after all earlier mutations.
    Flush,
}

/// Fully prefixed keys, in sorted order, with their new values. `None` removes the key.
pub type KeyChanges = Vec<(String, Option<String>)>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct MetadataChange {
    pub labels: KeyChanges,
    pub annotations: KeyChanges,
}

/// Applied in field order: sets the capacity, sets the count, then adds `difference`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CounterChange {
    pub capacity: Option<i64>,
    pub count: Option<i64>,
    pub difference: i64,
}

/// A delta and not a replacement, so that it keeps values that a concurrent allocation adds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ListChange {
    pub capacity: Option<i64>,
    pub remove: Vec<String>,
    pub add: Vec<String>,
}

/// The collection that [`Mutation::Add`] or [`Mutation::Remove`] changes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ListTarget {
    /// The entry of `status.lists` with this name.
    List(String),
    /// `status.players.ids`.
    Players,
}

impl Mutation {
    /// Applies the mutation to `server`. On error, `server` is unchanged.
    pub fn apply(
        &self,
        server: &mut GameServer,
        rules: &StateRules,
        now: Timestamp,
    ) -> WriteResult {
        let status = &mut server.status;
        match self {
            Self::State(change) => change.apply(server, rules, now)?,
            Self::Metadata(change) => {
                apply_key_changes(&mut server.metadata.labels, &change.labels);
                apply_key_changes(&mut server.metadata.annotations, &change.annotations);
            }
            Self::Counter(name, change) => {
                let counter = status
                    .counters
                    .get_mut(name)
                    .ok_or(WriteError::CounterNotFound)?;
                counter.set_capacity(change.capacity.unwrap_or(counter.capacity));
                counter.set_count(change.count.unwrap_or(counter.count));
                counter.add(change.difference);
            }
            Self::List(name, change) => {
                let list = status.lists.get_mut(name).ok_or(WriteError::ListNotFound)?;
                change.apply(list);
            }
            Self::Add(target, value) => {
                let add_value = |list: &mut List| list.add(value).is_ok() || list.contains(value);
                let is_present = target.update_list(status, add_value)?;
                if !is_present {
                    return Err(WriteError::ListFull);
                }
            }
            Self::Remove(target, value) => {
                // Removing an absent value succeeds.
                let _ = target.update_list(status, |list| list.remove(value))?;
            }
            Self::PlayerCapacity(capacity) => {
                status.players.get_or_insert_default().capacity = *capacity;
            }
            Self::Flush => {}
        }
        Ok(())
    }

    /// Whether a caller may be waiting for it, which exempts it from the normal rate limit.
    pub fn is_urgent(&self) -> bool {
        matches!(self, Self::State(_) | Self::Flush)
    }

    pub fn is_state_change(&self) -> bool {
        matches!(self, Self::State(_))
    }

    /// See [`StateChange::ends_allocation`].
    pub fn ends_allocation(&self) -> bool {
        matches!(self, Self::State(change) if change.ends_allocation())
    }

    /// The size that counts toward `MAX_PENDING_BYTES`.
    pub fn queued_bytes(&self) -> usize {
        let payload_bytes = match self {
            Self::Metadata(change) => {
                let pairs = change.labels.iter().chain(&change.annotations);
                pairs
                    .map(|(key, value)| key.len() + value.as_ref().map_or(0, String::len))
                    .sum()
            }
            Self::List(_, change) => {
                let values = change.add.iter().chain(&change.remove);
                values.map(|value| size_of::<String>() + value.len()).sum()
            }
            Self::Add(_, value) | Self::Remove(_, value) => value.len(),
            Self::State(_) | Self::Counter(..) | Self::PlayerCapacity(_) | Self::Flush => 0,
        };
        ENTRY_OVERHEAD_BYTES + payload_bytes
    }
}

fn apply_key_changes(map: &mut Map, changes: &KeyChanges) {
    for (key, value) in changes {
        match value {
            Some(value) => map.insert(key.clone(), value.clone()),
            None => map.remove(key),
        };
    }
}

impl MetadataChange {
    /// Each changed key, after its kind: `"label"` or `"annotation"`.
    pub fn keys(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let labels = self.labels.iter().map(|(key, _)| ("label", key.as_str()));
        let annotations = self
            .annotations
            .iter()
            .map(|(key, _)| ("annotation", key.as_str()));
        labels.chain(annotations)
    }
}

impl ListChange {
    fn apply(&self, list: &mut List) {
        list.capacity = self.capacity.unwrap_or(list.capacity);
        if self.add.is_empty() && self.remove.is_empty() {
            list.set_capacity(list.capacity);
            return;
        }
        let removed: HashSet<&String> = self.remove.iter().collect();
        let kept = list.values.iter().filter(|value| !removed.contains(value));
        let values: Vec<String> = kept.chain(&self.add).cloned().collect();
        list.set_values(&values);
    }

    /// The values of `list` that remain after the removals and the new capacity.
    pub fn list_kept_values<'a>(&self, list: &'a List) -> impl Iterator<Item = &'a String> {
        let removed: HashSet<&String> = self.remove.iter().collect();
        list.values
            .iter()
            .filter(move |value| !removed.contains(value))
            .take(self.compute_capacity(list))
    }

    /// The capacity of `list` after this change.
    pub fn compute_capacity(&self, list: &List) -> usize {
        let capacity = self.capacity.unwrap_or(list.capacity);
        capacity.try_into().unwrap_or(0)
    }
}

impl ListTarget {
    pub fn contains(&self, status: &GameServerStatus, value: &str) -> bool {
        match self {
            Self::List(name) => status
                .lists
                .get(name)
                .is_some_and(|list| list.contains(value)),
            Self::Players => {
                let players = status.players.as_ref();
                players.is_some_and(|players| players.ids.iter().any(|id| id == value))
            }
        }
    }

    /// Runs `update` on the target. The players are presented as a [`List`], with a capacity of 0
    /// if the server tracks none.
    fn update_list<T>(
        &self,
        status: &mut GameServerStatus,
        update: impl FnOnce(&mut List) -> T,
    ) -> Result<T, WriteError> {
        if let Self::List(name) = self {
            let list = status.lists.get_mut(name).ok_or(WriteError::ListNotFound)?;
            return Ok(update(list));
        }
        let Some(players) = &mut status.players else {
            let mut empty_list = List {
                capacity: 0,
                values: Vec::new(),
            };
            return Ok(update(&mut empty_list));
        };
        let mut list = List {
            capacity: players.capacity,
            values: std::mem::take(&mut players.ids),
        };
        let output = update(&mut list);
        players.count = list.count();
        players.ids = list.values;
        Ok(output)
    }
}

impl fmt::Display for ListTarget {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::List(name) => write!(f, "list {:?}", truncate_input(name)),
            Self::Players => f.write_str("the players"),
        }
    }
}

/// The subject of "MUTATION was dropped".
impl fmt::Display for Mutation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::State(change) => f.write_str(change.description()),
            Self::Metadata(change) => {
                let mut keys = change.keys();
                let (kind, key) = keys.next().unwrap_or_default();
                match keys.count() {
                    0 => write!(f, "{kind} {key}"),
                    other_count => write!(f, "{kind} {key} and {other_count} more"),
                }
            }
            Self::Counter(name, _) => write!(f, "the change to counter {:?}", truncate_input(name)),
            Self::List(name, _) => write!(f, "the change to list {:?}", truncate_input(name)),
            Self::Add(target, value) => write!(f, "adding {:?} to {target}", truncate_input(value)),
            Self::Remove(target, value) => {
                write!(f, "removing {:?} from {target}", truncate_input(value))
            }
            Self::PlayerCapacity(_) => f.write_str("the player capacity"),
            Self::Flush => f.write_str("Flush"),
        }
    }
}
