//! The label and annotation calls. They validate keys and values, so that an invalid one never
//! blocks a patch.

use std::collections::HashMap;

use dromos_api::Map;
use dromos_api::metadata::{check_key, check_label_value, count_annotation_bytes};
use dromos_api::names::SDK_PREFIX;
use dromos_api::size::MAX_USER_ANNOTATION_BYTES;
use dromos_proto::{sdk, v1};
use tonic::Status;

use super::status::accept_mutation;
use crate::limits::truncate_input;
use crate::writes::{KeyChanges, MetadataChange, Mutation, WriteBuffer};

pub fn set_label(buffer: &mut WriteBuffer, pair: sdk::KeyValue) -> Result<(), Status> {
    let labels = vec![(pair.key, Some(pair.value))];
    change_metadata(buffer, labels, Vec::new())
}

pub fn set_annotation(buffer: &mut WriteBuffer, pair: sdk::KeyValue) -> Result<(), Status> {
    let annotations = vec![(pair.key, Some(pair.value))];
    change_metadata(buffer, Vec::new(), annotations)
}

pub fn update_metadata(buffer: &mut WriteBuffer, update: v1::MetadataUpdate) -> Result<(), Status> {
    let labels = build_key_changes("label", update.labels, update.remove_labels)?;
    let annotations =
        build_key_changes("annotation", update.annotations, update.remove_annotations)?;
    change_metadata(buffer, labels, annotations)
}

/// Combines `new_values` and `removed_keys`, sorted by key and without duplicates.
fn build_key_changes(
    kind: &str,
    new_values: HashMap<String, String>,
    removed_keys: Vec<String>,
) -> Result<KeyChanges, Status> {
    if let Some(key) = removed_keys
        .iter()
        .find(|key| new_values.contains_key(*key))
    {
        return Err(Status::invalid_argument(format!(
            "{kind} key {:?} is both set and removed",
            truncate_input(key)
        )));
    }
    let removals = removed_keys.into_iter().map(|key| (key, None));
    let assignments = new_values
        .into_iter()
        .map(|(key, value)| (key, Some(value)));
    let sorted_changes: Map<Option<String>> = removals.chain(assignments).collect();
    Ok(sorted_changes.into_iter().collect())
}

/// The keys of `labels` and `annotations` are the game's, without `SDK_PREFIX`.
fn change_metadata(
    buffer: &mut WriteBuffer,
    mut labels: KeyChanges,
    mut annotations: KeyChanges,
) -> Result<(), Status> {
    for (key, value) in &mut labels {
        let prefixed_key = add_key_prefix("label", key)?;
        let value = value.as_deref().unwrap_or_default();
        if let Err(error) = check_label_value(value) {
            return Err(Status::invalid_argument(format!(
                "invalid label value {:?} for key {key:?}: {error}",
                truncate_input(value)
            )));
        }
        *key = prefixed_key;
    }
    for (key, _) in &mut annotations {
        *key = add_key_prefix("annotation", key)?;
    }
    check_annotation_size(&buffer.view().metadata.annotations, &annotations)?;
    if labels.is_empty() && annotations.is_empty() {
        return Ok(());
    }
    accept_mutation(
        buffer,
        Mutation::Metadata(MetadataChange {
            labels,
            annotations,
        }),
    )
}

/// Returns `key` after `SDK_PREFIX`, if that is a valid Kubernetes key.
fn add_key_prefix(kind: &str, key: &str) -> Result<String, Status> {
    let prefixed_key = [SDK_PREFIX, key].concat();
    if let Err(error) = check_key(&prefixed_key) {
        return Err(Status::invalid_argument(format!(
            "invalid {kind} key {:?}: after the prefix {SDK_PREFIX}, {error}",
            truncate_input(key)
        )));
    }
    Ok(prefixed_key)
}

/// `changes` that do not grow `annotations` pass even if those are above the limit.
fn check_annotation_size(annotations: &Map, changes: &KeyChanges) -> Result<(), Status> {
    let mut added_bytes = 0;
    let mut freed_bytes = 0;
    for (key, new_value) in changes {
        if let Some(new_value) = new_value {
            added_bytes += key.len() + new_value.len();
        }
        if let Some(old_value) = annotations.get(key) {
            freed_bytes += key.len() + old_value.len();
        }
    }
    if added_bytes <= freed_bytes {
        return Ok(());
    }
    let total_bytes = count_annotation_bytes(annotations) + added_bytes - freed_bytes;
    if total_bytes > MAX_USER_ANNOTATION_BYTES {
        return Err(Status::invalid_argument(format!(
            "the server's annotations may not add up to more than {MAX_USER_ANNOTATION_BYTES} bytes"
        )));
    }
    Ok(())
}
