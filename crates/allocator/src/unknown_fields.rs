//! Rejects the unknown fields of a JSON request that would have affected the choice of a server, or
//! its plugin.
//!
//! An ignored selector matches every server, so its caller could get a server of another Fleet.
//! Other unknown fields are ignored, since clients may be newer than the server.

#[cfg(test)]
mod tests;

use std::sync::LazyLock;

use dromos_api::allocation::{AllocationSpec, FieldNames};
use dromos_api::crd;
use serde_json::{Map, Value};
use strsim::osa_distance;

/// A longer name is no misspelling of a known one. Errors truncate names to this length.
const MAX_NAME_LENGTH: usize = 64;
/// A known name of at least this length tolerates two edits, and a shorter name one.
const MIN_LENGTH_FOR_TWO_EDITS: usize = 10;
/// A selector field that Agones's clients send, and that matches every server.
const IGNORED_FIELD: &str = "players";
/// The top-level fields of a GameServerAllocation.
const OBJECT_FIELDS: [&str; 5] = ["apiVersion", "kind", "metadata", "spec", "status"];
/// Fields that are valid only inside a selector.
const SELECTOR_FIELDS: [&str; 3] = ["matchLabels", "matchExpressions", "gameServerState"];

static RESOURCE_CHECKER: LazyLock<FieldChecker> = LazyLock::new(|| {
    FieldChecker::new(
        FieldNames::RESOURCE,
        &crd::generate_schema::<AllocationSpec>(),
    )
});

static SERVICE_CHECKER: LazyLock<FieldChecker> = LazyLock::new(|| {
    let mut schema = crd::generate_schema::<AllocationSpec>();
    let policy_selector_properties = schema
        .pointer_mut("/properties/multiClusterSetting/properties/policySelector/properties")
        .and_then(Value::as_object_mut)
        .expect("the spec's schema has a policySelector");
    // The protobuf LabelSelector has only matchLabels.
    policy_selector_properties.remove("matchExpressions");
    FieldChecker::new(FieldNames::SERVICE, &schema)
});

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("unknown field {path:?} would change the allocation if it were ignored: {suggestion}")]
pub struct UnknownFieldError {
    path: String,
    suggestion: Suggestion,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
enum Suggestion {
    #[error("use {0:?}")]
    Rename(String),
    #[error("the fields here are {0:?}")]
    KnownFields(Vec<String>),
    #[error(
        "put its fields at the top level, and name the selectors {:?}",
        FieldNames::SERVICE.selectors
    )]
    FlattenSpec,
}

impl UnknownFieldError {
    fn from_misspelling(path: impl Into<String>, expected: impl Into<String>) -> Self {
        Self {
            path: path.into(),
            suggestion: Suggestion::Rename(expected.into()),
        }
    }
}

/// Checks the body of a REST request.
pub fn check_service_request(body: &Value) -> Result<(), UnknownFieldError> {
    for (name, value) in iterate_fields(body) {
        if is_misspelling(name, "spec") && !is_zero_value(value) {
            return Err(UnknownFieldError {
                path: name.clone(),
                suggestion: Suggestion::FlattenSpec,
            });
        }
    }
    SERVICE_CHECKER.check_request(body)
}

/// Checks a GameServerAllocation.
pub fn check_resource(object: &Value) -> Result<(), UnknownFieldError> {
    for (name, value) in iterate_fields(object) {
        if OBJECT_FIELDS.contains(&name.as_str()) || is_zero_value(value) {
            continue;
        }
        if is_misspelling(name, "spec") {
            return Err(UnknownFieldError::from_misspelling(name, "spec"));
        }
        if let Some(expected_path) = RESOURCE_CHECKER.find_expected_path(name) {
            return Err(UnknownFieldError::from_misspelling(name, expected_path));
        }
    }
    RESOURCE_CHECKER.check_request(&object["spec"])
}

/// Checks requests against the field names of one front end.
struct FieldChecker {
    names: FieldNames,
    strict_fields: Vec<StrictField>,
}

/// A top-level field of a request that affects the choice of a server, or its plugin.
struct StrictField {
    name: &'static str,
    /// Its names in both front ends, and common variants.
    aliases: Vec<&'static str>,
    schema: Value,
}

impl FieldChecker {
    fn new(names: FieldNames, spec_schema: &Value) -> Self {
        let build_field = |name, resource_name, other_names: &[&'static str]| StrictField {
            name,
            aliases: [&[resource_name], other_names].concat(),
            schema: spec_schema["properties"][resource_name].clone(),
        };
        let resource = FieldNames::RESOURCE;
        let service = FieldNames::SERVICE;
        let strict_fields = vec![
            build_field(names.selectors, resource.selectors, &[service.selectors]),
            build_field(names.preferred, resource.preferred, &[service.preferred]),
            build_field(names.required, resource.required, &[service.required]),
            build_field("priorities", "priorities", &["priority"]),
            build_field("scheduling", "scheduling", &["schedulingStrategy"]),
            build_field(
                "multiClusterSetting",
                "multiClusterSetting",
                &["multiCluster"],
            ),
            build_field("wasm", "wasm", &[]),
        ];
        Self {
            names,
            strict_fields,
        }
    }

    fn check_request(&self, request: &Value) -> Result<(), UnknownFieldError> {
        for (name, value) in iterate_fields(request) {
            let format_path = || format!("{}{name:.MAX_NAME_LENGTH$}", self.names.prefix);
            if let Some(field) = self.strict_fields.iter().find(|field| field.name == name) {
                check_nested_fields(value, &field.schema, &format_path)?;
            } else if !is_zero_value(value)
                && let Some(expected_path) = self.find_expected_path(name)
            {
                let path = format_path();
                return Err(UnknownFieldError::from_misspelling(path, expected_path));
            }
        }
        Ok(())
    }

    /// Returns the path of the strict field or selector field that the top-level `name` resembles.
    fn find_expected_path(&self, name: &str) -> Option<String> {
        let FieldNames {
            prefix, selectors, ..
        } = self.names;
        for field in &self.strict_fields {
            let mut aliases = field.aliases.iter();
            if aliases.any(|alias| is_misspelling(name, alias)) {
                return Some(format!("{prefix}{}", field.name));
            }
        }
        let selector_field = SELECTOR_FIELDS
            .into_iter()
            .find(|field| is_misspelling(name, field))?;
        Some(format!("{prefix}{selectors}[0].{selector_field}"))
    }
}

/// Rejects every non-zero field in `value` that `schema` lacks. `format_path` returns the path of
/// `value`, and is called only for an error.
fn check_nested_fields(
    value: &Value,
    schema: &Value,
    format_path: &dyn Fn() -> String,
) -> Result<(), UnknownFieldError> {
    if let Value::Array(items) = value {
        for (index, item) in items.iter().enumerate() {
            let format_item_path = || format!("{}[{index}]", format_path());
            check_nested_fields(item, &schema["items"], &format_item_path)?;
        }
    }
    for (name, field) in iterate_fields(value) {
        let format_field_path = || format!("{}.{name:.MAX_NAME_LENGTH$}", format_path());
        let Some(known_fields) = schema["properties"].as_object() else {
            check_nested_fields(field, &schema["additionalProperties"], &format_field_path)?;
            continue;
        };
        if let Some(field_schema) = known_fields.get(name) {
            check_nested_fields(field, field_schema, &format_field_path)?;
        } else if name != IGNORED_FIELD && !is_zero_value(field) {
            return Err(UnknownFieldError {
                path: format_field_path(),
                suggestion: suggest_field(name, known_fields),
            });
        }
    }
    Ok(())
}

fn suggest_field(name: &str, known_fields: &Map<String, Value>) -> Suggestion {
    let closest_name = known_fields
        .keys()
        .filter(|known_name| is_misspelling(name, known_name))
        .min_by_key(|known_name| osa_distance(name, known_name));
    match closest_name {
        Some(known_name) => Suggestion::Rename(known_name.clone()),
        None => Suggestion::KnownFields(known_fields.keys().cloned().collect()),
    }
}

/// Yields nothing unless `value` is an object.
fn iterate_fields(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// Whether `value` is what a generated client sends for a field that is not set.
fn is_zero_value(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(flag) => !flag,
        Value::Number(number) => number.as_f64() == Some(0.0),
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        // An empty string here may be a label's value, which restricts the match.
        Value::Object(fields) => fields
            .values()
            .all(|field| !field.is_string() && is_zero_value(field)),
    }
}

/// Whether `name` is `expected`, ignoring case, separators and one edit, or two in a long name.
fn is_misspelling(name: &str, expected: &str) -> bool {
    let is_long_name = expected.len() >= MIN_LENGTH_FOR_TWO_EDITS;
    let max_distance = if is_long_name { 2 } else { 1 };
    if name.len() > MAX_NAME_LENGTH || name.len() + max_distance < expected.len() {
        return false;
    }
    let normalized_name = name.replace(['_', '-'], "").to_ascii_lowercase();
    normalized_name.len().abs_diff(expected.len()) <= max_distance
        && osa_distance(&normalized_name, &expected.to_ascii_lowercase()) <= max_distance
}
