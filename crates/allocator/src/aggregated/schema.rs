//! The JSON schema of a GameServerAllocation, and the search for fields that it lacks.

use std::sync::LazyLock;

use dromos_api::allocation::{AllocationSpec, AllocationStatus, KIND};
use dromos_api::crd;
use serde_json::{Value, json};

/// JSON pointers to the properties of each selector in the spec's schema.
const SELECTOR_PROPERTY_POINTERS: [&str; 3] = [
    "/properties/selectors/items/properties",
    "/properties/preferred/items/properties",
    "/properties/required/properties",
];

pub static SCHEMA: LazyLock<Value> = LazyLock::new(build_schema);

/// Returns the value of the extension `x-kubernetes-group-version-kind`.
pub fn build_group_version_kind() -> Value {
    let (group, version) = KIND.group_version();
    json!({"group": group, "version": version, "kind": KIND.name})
}

/// Returns the paths of the fields in `object` that [`SCHEMA`] lacks.
pub fn find_unknown_fields(object: &Value) -> Vec<String> {
    let mut unknown_paths = Vec::new();
    collect_unknown_fields(object, &SCHEMA, &String::new, &mut unknown_paths);
    unknown_paths
}

/// `format_path` returns the path of `value` with a leading dot. It is called only for unknown
/// fields, so that no path is formatted for a valid object.
fn collect_unknown_fields(
    value: &Value,
    schema: &Value,
    format_path: &dyn Fn() -> String,
    unknown_paths: &mut Vec<String>,
) {
    match value {
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                let format_item_path = || format!("{}[{index}]", format_path());
                collect_unknown_fields(item, &schema["items"], &format_item_path, unknown_paths);
            }
        }
        Value::Object(fields) => {
            for (name, field) in fields {
                let format_field_path = || format!("{}.{name}", format_path());
                let field_schema = match schema.get("properties") {
                    Some(properties) => properties.get(name),
                    None => Some(&schema["additionalProperties"]),
                };
                if let Some(field_schema) = field_schema {
                    collect_unknown_fields(field, field_schema, &format_field_path, unknown_paths);
                } else {
                    unknown_paths.push(format_field_path()[1..].to_owned());
                }
            }
        }
        _ => {}
    }
}

fn build_schema() -> Value {
    let mut spec_schema = crd::generate_schema::<AllocationSpec>();
    for pointer in SELECTOR_PROPERTY_POINTERS {
        let properties = spec_schema
            .pointer_mut(pointer)
            .and_then(Value::as_object_mut)
            .expect("the spec's schema has selectors");
        let players_schema = json!({"type": "object", "description": "Accepted and ignored."});
        properties.insert("players".into(), players_schema);
    }
    let mut schema = json!({
        "description": "Requests a game server. The result is in the status, and the object is \
            not stored.",
        "type": "object",
        "x-kubernetes-group-version-kind": [build_group_version_kind()],
        "properties": {
            "apiVersion": {"type": "string"},
            "kind": {"type": "string"},
            "metadata": {
                "type": "object",
                "description": "The annotations dromos/retry-key and dromos/wait set the retry key \
                    and the wait.",
            },
            "spec": spec_schema,
            "status": crd::generate_schema::<AllocationStatus>(),
        },
    });
    remove_nullable(&mut schema);
    schema
}

/// Removes the keyword `nullable`, which OpenAPI 2 lacks. The API server merges this schema into
/// the document that every client reads.
fn remove_nullable(schema: &mut Value) {
    if let Some(fields) = schema.as_object_mut() {
        fields.remove("nullable");
        for field in fields.values_mut() {
            remove_nullable(field);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unknown_fields_are_found_at_any_depth() {
        let object = json!({
            "metadata": {"name": "a", "annotations": {"x": "y"}},
            "selectors": [],
            "spec": {
                "selectors": [
                    {"matchLabels": {"any": "key"}, "players": {"minAvailable": 1}},
                    {"matchLabel": {}},
                ],
                "counters": {"rooms": {"action": "Increment", "ammount": 1}},
            },
        });
        let mut unknown_paths = find_unknown_fields(&object);
        unknown_paths.sort();
        let expected_paths = [
            "selectors",
            "spec.counters.rooms.ammount",
            "spec.selectors[1].matchLabel",
        ];
        assert_eq!(unknown_paths, expected_paths);
    }
}
