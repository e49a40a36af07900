//! Shrinks a counter or list change to the part that fits the current version of the object.

use std::collections::HashSet;

use dromos_api::{Counter, GameServerStatus, List};

use super::error::WriteError;
use super::mutation::{CounterChange, ListChange, ListTarget, Mutation};
use crate::limits::truncate_input;

/// Removes the part of `mutation` that [`Mutation::apply`] would clamp on `status`. Returns the
/// description of that part, or `None` if all of it fits.
pub fn shrink_to_fit(mutation: &mut Mutation, status: &GameServerStatus) -> Option<String> {
    match mutation {
        Mutation::Counter(name, change) => {
            shrink_counter_change(name, change, *status.counters.get(name)?)
        }
        Mutation::List(name, change) => shrink_list_change(name, change, status.lists.get(name)?),
        _ => None,
    }
}

fn shrink_counter_change(
    name: &str,
    change: &mut CounterChange,
    mut counter: Counter,
) -> Option<String> {
    counter.set_capacity(change.capacity.unwrap_or(counter.capacity));
    let base_count = change.count.unwrap_or(counter.count);
    let requested_count = i128::from(base_count) + i128::from(change.difference);
    let clamped_count = requested_count.clamp(0, counter.capacity.into());
    if change.count.is_some() {
        // `apply` clamps `count` before it adds `difference`, so the sum goes into `count`.
        change.count = Some(clamped_count as i64);
        change.difference = 0;
    } else {
        change.difference = clamped_count as i64 - counter.count;
    }

    let excess = requested_count - clamped_count;
    if excess == 0 {
        return None;
    }
    Some(format!(
        "{excess:+} of the change to counter {:?} was dropped: \
         the count would be {requested_count}, outside the range [0,{}]",
        truncate_input(name),
        counter.capacity
    ))
}

fn shrink_list_change(name: &str, change: &mut ListChange, list: &List) -> Option<String> {
    if change.add.is_empty() {
        return None;
    }
    let kept_values: HashSet<&String> = change.list_kept_values(list).collect();
    let mut available_capacity = change.compute_capacity(list) - kept_values.len();
    let mut excess_values = Vec::new();
    for value in std::mem::take(&mut change.add) {
        if kept_values.contains(&value) {
            change.add.push(value);
        } else if available_capacity > 0 {
            available_capacity -= 1;
            change.add.push(value);
        } else {
            excess_values.push(value);
        }
    }

    let (first_value, other_values) = excess_values.split_first()?;
    let mut values = format!("{:?}", truncate_input(first_value));
    if !other_values.is_empty() {
        values += &format!(" and {} more", other_values.len());
    }
    let target = ListTarget::List(name.to_owned());
    Some(format!(
        "adding {values} to {target} was dropped: {}",
        WriteError::ListFull
    ))
}
