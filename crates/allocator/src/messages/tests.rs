//! Tests of the conversions of requests and errors.

use dromos_api::FieldErrors;
use dromos_api::allocation::AllocationSpec;
use dromos_core::allocation::AllocationError;
use dromos_proto::allocation::AllocationRequest;
use dromos_proto::allocation_errors::{NOTHING_ALLOCATED, PLUGIN_FAILED};
use serde_json::{Value, from_value, json};

use super::*;

/// Returns a request with every field. The arguments are the names that differ between the
/// resource and the protobuf message.
fn build_full_request(selectors_field: &str, allocated_state: &str) -> Value {
    let operators = ["In", "NotIn", "Exists", "DoesNotExist"];
    let expressions = operators.map(|operator| json!({"key": "k", "operator": operator}));
    let selector = json!({
        "matchLabels": {"a": "b"},
        "matchExpressions": expressions,
        "gameServerState": allocated_state,
        "counters": {"rooms": {"minCount": 1, "maxCount": 2, "minAvailable": 3, "maxAvailable": 4}},
        "lists": {"players": {"containsValue": "ann", "minAvailable": 5, "maxAvailable": 6}},
    });
    json!({
        selectors_field: [{}, selector],
        "scheduling": "Distributed",
        "priorities": [
            {"type": "List", "key": "a", "order": "Descending"},
            {"type": "Counter", "key": "b"},
        ],
        "metadata": {"labels": {"c": "d"}, "annotations": {"e": "f"}},
        "counters": {"rooms": {"action": "Decrement", "amount": 7, "capacity": 8}},
        "lists": {"players": {"addValues": ["bo"], "deleteValues": ["cy"], "capacity": 9}},
        "wasm": {
            "function": "f",
            "config": {"g": "h"},
            "hash": "0a",
            "from": {"url": {
                "url": "http://a",
                "caBundle": "cGVt",
                "service": {"name": "b", "namespace": "c", "path": "/d", "port": 81},
            }},
        },
    })
}

#[test]
fn request_round_trips_between_spec_and_message() {
    let spec: AllocationSpec = from_value(build_full_request("selectors", "Allocated")).unwrap();
    let message: AllocationRequest =
        from_value(build_full_request("gameServerSelectors", "ALLOCATED")).unwrap();
    let mut errors = FieldErrors::default();
    assert_eq!(encode_request("", &spec), message);
    assert_eq!(decode_request(message, &mut errors), spec);
    assert_eq!(errors, FieldErrors::default());
}

#[test]
fn unknown_enum_values_are_field_errors() {
    let mut message: AllocationRequest =
        from_value(json!({"counters": {"a": {"action": "Add"}}})).unwrap();
    message.scheduling = 7;
    let mut errors = FieldErrors::default();
    decode_request(message, &mut errors);
    let fields: Vec<_> = errors.as_slice().iter().map(|error| &error.field).collect();
    assert_eq!(fields, ["scheduling", "counters[a].action"]);
}

#[test]
fn error_messages_contain_text_that_clients_match() {
    let unavailable = encode_error(&AllocationError::Unavailable("busy".into()));
    assert_eq!(unavailable.message(), format!("busy{NOTHING_ALLOCATED}"));
    let plugin_failure = encode_error(&AllocationError::Plugin("trap".into()));
    assert_eq!(plugin_failure.message(), format!("{PLUGIN_FAILED}: trap"));
}
