//! The limits of a GameServer: its size, and the capacities of its counters and lists.
//!
//! An update is checked only where it changes the stored object, so a server that exceeds a limit
//! stays editable.

use super::{GameServer, GameServerSpec};
use crate::size::{MAX_SERVER_BYTES, count_json_bytes};
use crate::{Counter, FieldErrorKind, FieldErrors, List, Map};

pub(super) fn validate_server(
    server: &GameServer,
    old: Option<&GameServer>,
    errors: &mut FieldErrors,
) {
    let spec = &server.spec;
    let status = &server.status;
    validate_counters(
        &spec.counters,
        old.map(|old| &old.spec.counters),
        "spec",
        errors,
    );
    validate_lists(&spec.lists, old.map(|old| &old.spec.lists), "spec", errors);
    // A new status is a copy of the spec, whose errors are already listed.
    validate_counters(
        &status.counters,
        Some(old.map_or(&spec.counters, |old| &old.status.counters)),
        "status",
        errors,
    );
    validate_lists(
        &status.lists,
        Some(old.map_or(&spec.lists, |old| &old.status.lists)),
        "status",
        errors,
    );

    let server_bytes = measure_server(server);
    if old.is_none_or(|old| server_bytes > measure_server(old)) {
        validate_size(server_bytes, "spec", errors);
    }
}

/// Checks the servers that would be made from `spec`, which is at `field`.
pub(super) fn validate_template(spec: &GameServerSpec, field: &str, errors: &mut FieldErrors) {
    validate_counters(&spec.counters, None, field, errors);
    validate_lists(&spec.lists, None, field, errors);
    let status_bytes = count_json_bytes(&(&spec.counters, &spec.lists));
    validate_size(count_json_bytes(spec) + status_bytes, field, errors);
}

/// Leaves out `managedFields`, which the API server drops from an object that would be too large
/// with them.
fn measure_server(server: &GameServer) -> usize {
    count_json_bytes(&(
        &server.metadata.labels,
        &server.metadata.annotations,
        &server.spec,
        &server.status,
    ))
}

fn validate_size(server_bytes: usize, field: &str, errors: &mut FieldErrors) {
    if server_bytes > MAX_SERVER_BYTES {
        let cause = format_args!(
            "the GameServer would be {server_bytes} bytes of JSON with its status, \
             and the limit is {MAX_SERVER_BYTES}"
        );
        errors.add(FieldErrorKind::TooLong, field, cause);
    }
}

fn validate_counters(
    counters: &Map<Counter>,
    previous: Option<&Map<Counter>>,
    field: &str,
    errors: &mut FieldErrors,
) {
    for (key, counter) in find_changed_entries(counters, previous) {
        if counter.count > counter.capacity {
            let cause = format_args!(
                "must be at most the counter's capacity, {}",
                counter.capacity
            );
            errors.invalid(
                format_args!("{field}.counters[{key}].count"),
                counter.count,
                cause,
            );
        }
    }
}

fn validate_lists(
    lists: &Map<List>,
    previous: Option<&Map<List>>,
    field: &str,
    errors: &mut FieldErrors,
) {
    for (key, list) in find_changed_entries(lists, previous) {
        if list.count() > list.capacity {
            let cause = format_args!(
                "{} values exceed the list's capacity, {}",
                list.count(),
                list.capacity
            );
            errors.add(
                FieldErrorKind::TooLong,
                format_args!("{field}.lists[{key}].values"),
                cause,
            );
        }
    }
}

fn find_changed_entries<'a, T: PartialEq>(
    entries: &'a Map<T>,
    previous: Option<&Map<T>>,
) -> impl Iterator<Item = (&'a String, &'a T)> {
    entries.iter().filter(move |(key, entry)| {
        previous.and_then(|previous| previous.get(*key)) != Some(*entry)
    })
}
