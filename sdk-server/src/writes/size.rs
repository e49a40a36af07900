//! How much a mutation changes the size of the stored object, computed without encoding the object.

use std::collections::HashSet;

use dromos_api::size::count_json_bytes;
use dromos_api::{List, Map};

use super::mutation::{KeyChanges, ListChange, Mutation};
use crate::gameserver::GameServer;

/// The JSON bytes that `mutation` adds to `server`, or a negative number if it removes some.
///
/// States and numbers count as 0: their size is bounded, and `MAX_SERVER_BYTES` leaves headroom.
pub fn measure_growth(mutation: &Mutation, server: &GameServer) -> isize {
    match mutation {
        Mutation::Metadata(change) => {
            measure_key_growth(&server.metadata.labels, &change.labels)
                + measure_key_growth(&server.metadata.annotations, &change.annotations)
        }
        Mutation::List(name, change) => match server.status.lists.get(name) {
            Some(list) => measure_list_growth(list, change),
            None => 0,
        },
        Mutation::Add(_, value) => measure_string(value),
        Mutation::Remove(target, value) if target.contains(&server.status, value) => {
            -measure_string(value)
        }
        Mutation::Remove(..)
        | Mutation::State(_)
        | Mutation::Counter(..)
        | Mutation::PlayerCapacity(_)
        | Mutation::Flush => 0,
    }
}

/// The JSON size of the parts of `server` that can grow. Used in local mode, which has no API
/// response to measure.
pub fn measure_server(server: &GameServer) -> usize {
    count_json_bytes(&(
        &server.metadata.labels,
        &server.metadata.annotations,
        &server.status,
    ))
}

fn measure_key_growth(map: &Map, changes: &KeyChanges) -> isize {
    let measure_pair = |key: &str, value: Option<&String>| {
        value.map_or(0, |value| measure_string(key) + measure_string(value))
    };
    changes
        .iter()
        .map(|(key, value)| measure_pair(key, value.as_ref()) - measure_pair(key, map.get(key)))
        .sum()
}

fn measure_list_growth(list: &List, change: &ListChange) -> isize {
    let mut kept_values = change.list_kept_values(list).peekable();
    let mut new_values: HashSet<&String> = change.add.iter().collect();
    let mut growth = 0;
    for value in &list.values {
        // `kept_values` is a subsequence of `list.values`, so comparing addresses is enough.
        let is_kept = kept_values
            .next_if(|kept| std::ptr::eq(*kept, value))
            .is_some();
        if !is_kept {
            growth -= measure_string(value);
        } else if !new_values.is_empty() {
            new_values.remove(value);
        }
    }
    for value in new_values {
        growth += measure_string(value);
    }
    growth
}

/// The size of `text` as the API server encodes it, with its quotes and one separator.
fn measure_string(text: &str) -> isize {
    count_json_bytes(&text) as isize + 1
}
