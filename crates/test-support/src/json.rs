//! Reading and merging Kubernetes objects as JSON.

use serde_json::Value;

/// The string at a JSON pointer, or an empty one.
pub fn get_string<'a>(object: &'a Value, pointer: &str) -> &'a str {
    object
        .pointer(pointer)
        .and_then(Value::as_str)
        .unwrap_or_default()
}

pub fn get_name(object: &Value) -> &str {
    get_string(object, "/metadata/name")
}

pub fn get_state(object: &Value) -> &str {
    get_string(object, "/status/state")
}

/// `base` with a JSON merge patch applied: null removes a key, and an array replaces an array.
pub fn merge_json(mut base: Value, patch: Value) -> Value {
    json_patch::merge(&mut base, &patch);
    base
}
