//! The GameServer document that a plugin reads, and validation of the one that it returns.
//!
//! Both are untyped JSON, because they contain the Pod template and fields that Dromos only passes
//! through.

#[cfg(test)]
mod tests;

use dromos_api::allocation::RECORD_PREFIX;
use dromos_api::metadata::{validate_annotations, validate_labels};
use dromos_api::{Counter, FieldErrors, List, Map, Settings, names, null_as_default, reserved};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::edit::Edit;
use crate::model::Server;

/// JSON pointers to the fields that a plugin may not change. Its changes to the server's identity
/// and state are ignored, as in Agones.
const READ_ONLY_POINTERS: [&str; 10] = [
    "/metadata/finalizers",
    "/metadata/ownerReferences",
    "/spec",
    "/status/address",
    "/status/addresses",
    "/status/eviction",
    "/status/nodeName",
    "/status/players",
    "/status/ports",
    "/status/reservedUntil",
];

/// Why a plugin's output was rejected.
#[derive(Debug, thiserror::Error)]
pub enum OutputError {
    /// The output is not JSON.
    #[error("its output is not a GameServer: {0}")]
    Syntax(serde_json::Error),
    /// A field is missing or has the wrong type.
    #[error("its output is not a GameServer: {0}")]
    Schema(serde_path_to_error::Error<serde_json::Error>),
    /// The output does not identify an object.
    #[error("its output is not a GameServer: metadata has neither name nor uid")]
    MissingIdentity,
    /// The output has invalid values or forbidden changes.
    #[error("its output is not valid: {0}")]
    Invalid(FieldErrors),
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Output {
    metadata: OutputMetadata,
    status: OutputStatus,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct OutputMetadata {
    name: String,
    uid: String,
    #[serde(deserialize_with = "null_as_default")]
    labels: Map,
    #[serde(deserialize_with = "null_as_default")]
    annotations: Map,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct OutputStatus {
    #[serde(deserialize_with = "null_as_default")]
    counters: Map<OutputCounter>,
    #[serde(deserialize_with = "null_as_default")]
    lists: Map<OutputList>,
}

/// Unlike in a manifest, `capacity` is required.
#[derive(Deserialize)]
struct OutputCounter {
    #[serde(default)]
    count: i64,
    capacity: i64,
}

/// Unlike in a manifest, `capacity` is required.
#[derive(Deserialize)]
struct OutputList {
    #[serde(default, deserialize_with = "null_as_default")]
    values: Vec<String>,
    capacity: i64,
}

/// Returns `stored_object` with the labels, annotations and status of `server`, and without
/// `managedFields` and the allocator's own annotations.
pub fn build_input(mut stored_object: serde_json::Map<String, Value>, server: &Server) -> Value {
    let mut annotations = server.meta.annotations.clone();
    annotations.retain(|key, _| !key.starts_with(RECORD_PREFIX));
    if let Some(Value::Object(metadata)) = stored_object.get_mut("metadata") {
        metadata.remove("managedFields");
        metadata.insert("labels".into(), to_json(&server.meta.labels));
        metadata.insert("annotations".into(), to_json(&annotations));
    }
    stored_object.insert("status".into(), to_json(&server.status));
    Value::Object(stored_object)
}

/// Parses a plugin's `output`, and validates its changes by the rules for a request. `input` is
/// the result of [`build_input`] for `server`.
pub fn parse_output(
    output: &[u8],
    input: &Value,
    server: &Server,
    settings: &Settings,
) -> Result<Edit, OutputError> {
    let document: Value = serde_json::from_slice(output).map_err(OutputError::Syntax)?;
    let Output { metadata, status } =
        serde_path_to_error::deserialize(&document).map_err(OutputError::Schema)?;
    if metadata.name.is_empty() && metadata.uid.is_empty() {
        return Err(OutputError::MissingIdentity);
    }

    let mut errors = FieldErrors::default();
    validate_read_only_fields(input, &document, &mut errors);
    let labels = merge_metadata(
        &server.meta.labels,
        metadata.labels,
        "metadata.labels",
        validate_labels,
        &mut errors,
    );
    let annotations = merge_metadata(
        &server.meta.annotations,
        metadata.annotations,
        "metadata.annotations",
        validate_annotations,
        &mut errors,
    );

    let mut counters = Map::new();
    for (key, OutputCounter { count, capacity }) in status.counters {
        counters.insert(key, Counter { count, capacity });
    }
    let changed_counters =
        find_changed_entries(&server.status.counters, &counters, "counters", &mut errors);
    for (field, counter) in changed_counters {
        counter.validate(&field, &mut errors);
    }

    let mut lists = Map::new();
    for (key, OutputList { values, capacity }) in status.lists {
        lists.insert(key, List { values, capacity });
    }
    let changed_lists = find_changed_entries(&server.status.lists, &lists, "lists", &mut errors);
    for (field, list) in changed_lists {
        list.validate(&field, settings.list_max_items, &mut errors);
    }

    if !errors.is_empty() {
        return Err(OutputError::Invalid(errors));
    }
    Ok(Edit {
        labels,
        annotations,
        counters,
        lists,
    })
}

fn to_json(value: &impl Serialize) -> Value {
    serde_json::to_value(value).expect("API types have only string keys")
}

fn validate_read_only_fields(input: &Value, output: &Value, errors: &mut FieldErrors) {
    for pointer in READ_ONLY_POINTERS {
        let input_value = input.pointer(pointer).unwrap_or(&Value::Null);
        if let Some(output_value) = output.pointer(pointer)
            && let Some(relative_path) = find_changed_path(input_value, output_value)
        {
            let field = pointer[1..].replace('/', ".") + &relative_path;
            errors.forbidden(
                field,
                "a plugin may change only labels, annotations, counters and lists",
            );
        }
    }
}

/// Returns the relative path of the first value in `output` that contradicts `input`. An omitted
/// field or an added zero value is no change, since a plugin's own types may produce either.
fn find_changed_path(input: &Value, output: &Value) -> Option<String> {
    let has_changed = match (input, output) {
        (_, Value::Null) => false,
        (_, Value::Object(fields)) => {
            for (name, field) in fields {
                if let Some(path) = find_changed_path(&input[name], field) {
                    return Some(format!(".{name:.100}{path}"));
                }
            }
            false
        }
        (Value::Array(old_items), Value::Array(new_items))
            if old_items.len() == new_items.len() =>
        {
            for (index, (old_item, new_item)) in old_items.iter().zip(new_items).enumerate() {
                if let Some(path) = find_changed_path(old_item, new_item) {
                    return Some(format!("[{index}]{path}"));
                }
            }
            false
        }
        (Value::Null, _) => !is_zero_value(output),
        (Value::Number(old), Value::Number(new)) => old.as_f64() != new.as_f64(),
        _ => input != output,
    };
    has_changed.then(String::new)
}

fn is_zero_value(value: &Value) -> bool {
    match value {
        Value::Bool(flag) => !flag,
        Value::Number(number) => number.as_u64() == Some(0),
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Null | Value::Object(_) => false,
    }
}

/// Returns `new` with the reserved entries of `old`. Adds an error for each changed entry that is
/// invalid or has a reserved key.
fn merge_metadata(
    old: &Map,
    mut new: Map,
    field: &str,
    validate_entries: fn(&Map, &str, &mut FieldErrors),
    errors: &mut FieldErrors,
) -> Map {
    new.remove(names::LAST_ALLOCATED_ANNOTATION);
    let mut changed_entries = new.clone();
    changed_entries.retain(|key, value| old.get(key) != Some(value));
    validate_entries(&changed_entries, field, errors);
    reserved::reject_keys(&changed_entries, reserved::is_reserved_key, field, errors);
    for (key, value) in old {
        if reserved::is_reserved_key(key) {
            new.insert(key.clone(), value.clone());
        }
    }
    new
}

/// Returns the changed entries of `status.{map_name}`, each with its field path. Adds an error for
/// each added or removed key.
fn find_changed_entries<'a, T: PartialEq>(
    old: &Map<T>,
    new: &'a Map<T>,
    map_name: &str,
    errors: &mut FieldErrors,
) -> Vec<(String, &'a T)> {
    for key in old.keys().filter(|key| !new.contains_key(*key)) {
        errors.required(
            format_args!("status.{map_name}[{key}]"),
            format_args!("a plugin may not remove {map_name}"),
        );
    }
    let mut changed_entries = Vec::new();
    for (key, entry) in new {
        let field = format!("status.{map_name}[{key:.100}]");
        match old.get(key) {
            None => errors.forbidden(
                field,
                format_args!("a plugin may not add {map_name}; declare it in the template"),
            ),
            Some(old_entry) if old_entry != entry => changed_entries.push((field, entry)),
            Some(_) => {}
        }
    }
    changed_entries
}
