//! How a request changes a server, and the status that its caller receives.

use std::collections::BTreeSet;

use dromos_api::allocation::{
    AllocationSpec, AllocationState, AllocationStatus, LOCAL_SOURCE, Metadata, RECORD_PREFIX,
};
use dromos_api::{Map, names};
use jiff::Timestamp;

use crate::model::Server;

/// The JSON size of a control character, which has the longest escape sequence.
const MAX_JSON_BYTES_PER_BYTE: usize = 6;
/// Exceeds the punctuation of a map entry, and the digits of a counter's or a list's numbers.
const MAX_ENTRY_OVERHEAD_BYTES: usize = 64;

/// Applies the metadata and actions of `spec`. Afterwards, `server.encoded_bytes` is an upper
/// bound.
pub fn apply_spec(spec: &AllocationSpec, server: &mut Server) {
    server.encoded_bytes += compute_max_growth(spec);
    server.meta.labels.extend(spec.metadata.labels.clone());
    for (key, value) in &spec.metadata.annotations {
        if key != names::LAST_ALLOCATED_ANNOTATION {
            server.meta.annotations.insert(key.clone(), value.clone());
        }
    }
    spec.apply_to_status(&mut server.status);
}

/// Sets the last-allocated annotation of `server` to `now`, in nanosecond precision.
pub fn set_allocation_time(server: &mut Server, now: Timestamp) {
    let annotations = &mut server.meta.annotations;
    annotations.insert(names::LAST_ALLOCATED_ANNOTATION.into(), format!("{now:.9}"));
}

/// Returns an upper bound on the JSON bytes that `spec` adds to any server. It reads only lengths.
pub fn compute_max_growth(spec: &AllocationSpec) -> usize {
    let Metadata {
        labels,
        annotations,
    } = &spec.metadata;
    let metadata_lengths = labels
        .iter()
        .chain(annotations)
        .map(|(key, value)| key.len() + value.len());
    let list_value_lengths = spec
        .lists
        .values()
        .flat_map(|action| &action.add_values)
        .map(String::len);
    let entry_bytes: usize = metadata_lengths
        .chain(list_value_lengths)
        .map(|length| length * MAX_JSON_BYTES_PER_BYTE + MAX_ENTRY_OVERHEAD_BYTES)
        .sum();
    entry_bytes + spec.lists.len() * MAX_ENTRY_OVERHEAD_BYTES
}

/// Returns the status for an allocation of `server`, without the allocator's own annotations.
pub fn build_allocated_status(server: &Server) -> AllocationStatus {
    let Server { meta, status, .. } = server;
    let annotations = meta
        .annotations
        .iter()
        .filter(|(key, _)| !key.starts_with(RECORD_PREFIX))
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect();
    AllocationStatus {
        state: AllocationState::Allocated,
        reason: None,
        game_server_name: meta.key.name.to_string(),
        ports: status.ports.clone(),
        address: status.address.clone(),
        addresses: status.addresses.clone(),
        node_name: status.node_name.clone(),
        source: LOCAL_SOURCE.into(),
        metadata: Some(Metadata {
            labels: meta.labels.clone(),
            annotations,
        }),
        counters: status.counters.clone(),
        lists: status.lists.clone(),
    }
}

/// Returns an Event reason and message for the counter actions of `spec`, and for its list
/// actions, if they name keys that `server` lacks.
pub fn describe_skipped_actions(
    spec: &AllocationSpec,
    server: &Server,
) -> Vec<(&'static str, String)> {
    let missing_counters = find_missing_keys(&spec.counters, &server.status.counters);
    let missing_lists = find_missing_keys(&spec.lists, &server.status.lists);
    let mut warnings = Vec::new();
    for (reason, kind, keys) in [
        ("CounterActionError", "counter", missing_counters),
        ("ListActionError", "list", missing_lists),
    ] {
        if !keys.is_empty() {
            let message = format!("An allocation's action was skipped: no {kind} named {keys:?}");
            warnings.push((reason, message));
        }
    }
    warnings
}

fn find_missing_keys<'a, Action, Entry>(
    actions: &'a Map<Action>,
    entries: &Map<Entry>,
) -> BTreeSet<&'a String> {
    actions
        .keys()
        .filter(|key| !entries.contains_key(*key))
        .collect()
}
