//! The list calls. Their errors have the code Unknown and the text that Agones's clients match.

use std::collections::HashSet;
use std::error::Error;
use std::sync::Arc;

use bytes::Bytes;
use dromos_api::List;
use dromos_proto::sdk;
use tonic::Status;

use super::status::accept_mutation;
use crate::format::Format;
use crate::limits::truncate_input;
use crate::writes::{ListChange, ListTarget, Mutation, WriteBuffer};

/// RemoveListValue's value is not in the list. It is the `source` of that call's `Status`.
#[derive(Debug, thiserror::Error)]
#[error("not found: value {} not in list {list_name}", truncate_input(.value))]
struct ValueNotFound {
    list_name: String,
    value: String,
}

/// A field mask has a path that is not a field of `List`.
#[derive(Debug, thiserror::Error)]
#[error("a list has no field {:?}; use capacity or values", truncate_input(.0))]
pub struct UnknownField(String);

/// Whether `status` is the error for removing a value that is not in the list.
pub fn is_value_not_found(status: &Status) -> bool {
    status
        .source()
        .is_some_and(|source| source.is::<ValueNotFound>())
}

pub fn get_list(buffer: &mut WriteBuffer, name: &str, format: Format) -> Result<Bytes, Status> {
    let response = buffer.with_list_values(name, |capacity, values| {
        let list = sdk::List {
            name: name.to_owned(),
            capacity,
            values,
        };
        (format.encode(&list), list.values)
    });
    response.ok_or_else(|| build_list_not_found(name))
}

pub fn add_value(
    buffer: &mut WriteBuffer,
    request: sdk::AddListValueRequest,
    format: Format,
) -> Result<Bytes, Status> {
    let sdk::AddListValueRequest { name, value } = request;
    let list = find_list(buffer, &name)?;
    if list.available() <= 0 {
        return Err(Status::unknown(format!(
            "out of range. No available capacity. Current Capacity: {}, List Size: {}",
            list.capacity,
            list.count()
        )));
    }
    if list.contains(&value) {
        return Err(Status::unknown(format!(
            "already exists. Value: {} already in List: {name}",
            truncate_input(&value)
        )));
    }
    accept_mutation(buffer, Mutation::Add(ListTarget::List(name.clone()), value))?;
    get_list(buffer, &name, format)
}

pub fn remove_value(
    buffer: &mut WriteBuffer,
    request: sdk::RemoveListValueRequest,
    format: Format,
) -> Result<Bytes, Status> {
    let sdk::RemoveListValueRequest { name, value } = request;
    if !find_list(buffer, &name)?.contains(&value) {
        let error = ValueNotFound {
            list_name: name,
            value,
        };
        let mut status = Status::unknown(error.to_string());
        status.set_source(Arc::new(error));
        return Err(status);
    }
    accept_mutation(
        buffer,
        Mutation::Remove(ListTarget::List(name.clone()), value),
    )?;
    get_list(buffer, &name, format)
}

pub fn update_list(
    buffer: &mut WriteBuffer,
    request: sdk::UpdateListRequest,
    max_capacity: i64,
    format: Format,
) -> Result<Bytes, Status> {
    let (Some(requested), Some(mask)) = (request.list, request.update_mask) else {
        return Err(Status::unknown(
            "invalid argument. List and UpdateMask are both required",
        ));
    };
    if let Err(error) = validate_mask_paths(&mask.paths) {
        return Err(Status::unknown(format!("invalid argument. {error}")));
    }
    // An empty mask, which Agones's Node SDK sends, selects the fields that are set.
    let is_selected = |field: &str, is_set: bool| {
        if mask.paths.is_empty() {
            is_set
        } else {
            mask.paths.iter().any(|path| path == field)
        }
    };

    let mut change = ListChange::default();
    if is_selected("capacity", requested.capacity != 0) {
        if !(0..=max_capacity).contains(&requested.capacity) {
            return Err(Status::unknown(format!(
                "out of range. Capacity must be within range [0,{max_capacity}]. \
                 Found Capacity: {}",
                requested.capacity
            )));
        }
        change.capacity = Some(requested.capacity);
    }
    let Some(list) = buffer.view().status.lists.get(&requested.name) else {
        let name = truncate_input(&requested.name);
        return Err(Status::unknown(format!("not found. {name} List not found")));
    };
    if is_selected("values", !requested.values.is_empty()) {
        let capacity = change.compute_capacity(list);
        change.remove = subtract_values(&list.values, &requested.values).collect();
        change.add = subtract_values(&requested.values, &list.values)
            .take(capacity)
            .collect();
    }
    if change != ListChange::default() {
        accept_mutation(buffer, Mutation::List(requested.name.clone(), change))?;
    }
    get_list(buffer, &requested.name, format)
}

pub fn validate_mask_paths(paths: &[String]) -> Result<(), UnknownField> {
    for path in paths {
        if !matches!(path.as_str(), "name" | "capacity" | "values") {
            return Err(UnknownField(path.clone()));
        }
    }
    Ok(())
}

/// The distinct elements of `values` that are not in `excluded`, in their order.
fn subtract_values<'a>(
    values: &'a [String],
    excluded: &'a [String],
) -> impl Iterator<Item = String> {
    let mut seen: HashSet<&String> = excluded.iter().collect();
    values
        .iter()
        .filter(move |value| seen.insert(value))
        .cloned()
}

fn find_list<'a>(buffer: &'a WriteBuffer, name: &str) -> Result<&'a List, Status> {
    let list = buffer.view().status.lists.get(name);
    list.ok_or_else(|| build_list_not_found(name))
}

fn build_list_not_found(name: &str) -> Status {
    Status::unknown(format!("list not found: {}", truncate_input(name)))
}
