//! Coalesces a new mutation with a queued one, so that a game that repeats a write in every frame
//! uses one queue entry.

use super::mutation::{CounterChange, ListChange, ListTarget, MetadataChange, Mutation};

/// How a new mutation relates to a queued one.
pub enum Merge {
    /// They commute, so the new one may still merge with an earlier entry.
    Commute,
    /// The new one must be queued after the queued one.
    KeepOrder,
    /// This mutation has the effect of both.
    Replace(Mutation),
    /// Together they have no effect.
    Cancel,
}

pub fn merge_mutations(queued: &Mutation, new: &Mutation) -> Merge {
    use Mutation::{Add, Counter, List, Metadata, PlayerCapacity, Remove, State};
    match (queued, new) {
        // The entries before a state change may be stored without it.
        (State(_), _) => Merge::KeepOrder,
        (Metadata(queued_change), Metadata(new_change)) => {
            if queued_change.keys().eq(new_change.keys()) {
                Merge::Replace(new.clone())
            } else if may_share_keys(queued_change, new_change) {
                Merge::KeepOrder
            } else {
                Merge::Commute
            }
        }
        (Counter(name, queued_change), Counter(new_name, new_change)) if name == new_name => {
            match merge_counter_changes(queued_change, new_change) {
                Some(merged) => Merge::Replace(Counter(name.clone(), merged)),
                None => Merge::KeepOrder,
            }
        }
        (List(name, queued_change), List(new_name, new_change)) if name == new_name => {
            if repeats_capacity(queued_change, new_change) {
                Merge::Replace(queued.clone())
            } else {
                Merge::KeepOrder
            }
        }
        (PlayerCapacity(_), PlayerCapacity(_)) => Merge::Replace(new.clone()),
        (Add(target, value), Remove(new_target, new_value))
            if value == new_value && target == new_target =>
        {
            Merge::Cancel
        }
        (Remove(target, value), Remove(new_target, new_value))
            if value == new_value && target == new_target =>
        {
            Merge::KeepOrder
        }
        (List(name, _), Remove(ListTarget::List(new_name), _))
        | (Add(ListTarget::List(name), _), List(new_name, _))
        | (Remove(ListTarget::List(name), _), List(new_name, _))
            if name == new_name =>
        {
            Merge::KeepOrder
        }
        (Add(ListTarget::Players, _), PlayerCapacity(_)) | (_, Add(..)) => Merge::KeepOrder,
        _ => Merge::Commute,
    }
}

/// Returns `true` without comparing if `new` has several keys, to keep a call's cost linear.
fn may_share_keys(queued: &MetadataChange, new: &MetadataChange) -> bool {
    let mut new_keys = new.keys();
    match (new_keys.next(), new_keys.next()) {
        (Some(only_key), None) => queued.keys().any(|key| key == only_key),
        _ => true,
    }
}

/// Whether `new` only sets the capacity that `queued` sets.
fn repeats_capacity(queued: &ListChange, new: &ListChange) -> bool {
    new.add.is_empty() && new.remove.is_empty() && new.capacity == queued.capacity
}

/// Returns `None` if one change cannot express both: a new capacity clamps the intermediate count.
fn merge_counter_changes(queued: &CounterChange, new: &CounterChange) -> Option<CounterChange> {
    if new.count.is_some() {
        let capacity = new.capacity.or(queued.capacity);
        Some(CounterChange { capacity, ..*new })
    } else if new.capacity.is_none() || new.capacity == queued.capacity {
        let difference = queued.difference.checked_add(new.difference)?;
        Some(CounterChange {
            difference,
            ..*queued
        })
    } else {
        None
    }
}
