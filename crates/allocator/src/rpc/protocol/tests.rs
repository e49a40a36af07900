//! Pins the wire format between replicas. The literals are what release 0.1.0 sends and accepts.

use std::fmt::Debug;
use std::time::Duration;

use dromos_api::allocation::{AllocationState, AllocationStatus, Reason};
use dromos_core::allocation::{AllocationError, AllocationResult, Request};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::*;

#[track_caller]
fn assert_wire_format<T>(value: &T, expected_json: Value)
where
    T: Serialize + DeserializeOwned + PartialEq + Debug,
{
    assert_eq!(json!(value), expected_json);
    assert_eq!(serde_json::from_value::<T>(expected_json).unwrap(), *value);
}

#[test]
fn paths_and_role_bytes_are_stable() {
    assert_eq!(
        [ALLOCATE_PATH, ALLOCATE_WITH_PLUGIN_PATH, ROLE_PATH],
        ["/allocate", "/allocate-with-plugin", "/role"]
    );
    assert_eq!([Role::Leader as u8, Role::Standby as u8], *b"LS");
    assert_eq!(b"LS".map(Role::from_byte), [Role::Leader, Role::Standby]);
}

#[test]
fn request_json_is_stable() {
    let selector = json!({
        "matchLabels": {"a": "b"},
        "matchExpressions": [{"key": "k", "operator": "In", "values": ["v"]}],
        "gameServerState": "Allocated",
        "counters": {"rooms": {"minCount": 1, "maxCount": 2, "minAvailable": 3, "maxAvailable": 4}},
        "lists": {"seats": {"containsValue": "ann", "minAvailable": 5, "maxAvailable": 6}},
    });
    let spec = json!({
        "selectors": [selector],
        "preferred": [selector],
        "required": selector,
        "scheduling": "Distributed",
        "priorities": [{"type": "List", "key": "seats", "order": "Descending"}],
        "metadata": {"labels": {"c": "d"}, "annotations": {"e": "f"}},
        "counters": {"rooms": {"action": "Decrement", "amount": 7, "capacity": 8}},
        "lists": {"seats": {"addValues": ["bo"], "deleteValues": ["cy"], "capacity": 9}},
        "multiClusterSetting": {"enabled": true, "policySelector": {"matchLabels": {"g": "h"}}},
        "wasm": {
            "function": "run",
            "config": {"i": "j"},
            "hash": "0a",
            "from": {"url": {
                "url": "http://plugins.example",
                "caBundle": "cGVt",
                "service": {"name": "plugins", "namespace": "games", "path": "/k", "port": 81},
            }},
        },
    });
    let request = Request {
        namespace: "games".into(),
        spec: serde_json::from_value(spec.clone()).unwrap(),
        retry_key: Some("match-1".into()),
        is_retry_key_new: true,
        wait_timeout: Duration::from_millis(1500),
    };
    let expected_json = json!({
        "namespace": "games",
        "spec": spec,
        "key": "match-1",
        "key_is_new": true,
        "wait": {"secs": 1, "nanos": 500_000_000},
    });
    assert_wire_format(&request, expected_json);
}

#[test]
fn allocated_result_json_is_stable() {
    let status_json = json!({
        "state": "Allocated",
        "gameServerName": "duel-1",
        "ports": [{"name": "default", "port": 7000}],
        "address": "192.0.2.1",
        "addresses": [{"type": "ExternalIP", "address": "192.0.2.1"}],
        "nodeName": "node-1",
        "source": "local",
        "metadata": {"labels": {"a": "b"}, "annotations": {"c": "d"}},
        "counters": {"rooms": {"count": 1, "capacity": 2}},
        "lists": {"seats": {"capacity": 3, "values": ["ann"]}},
    });
    let result: AllocationResult = Ok(serde_json::from_value(status_json.clone()).unwrap());
    assert_wire_format(&result, json!({"Ok": status_json}));
}

#[test]
fn unallocated_result_json_is_stable() {
    for (state, state_name, reason, reason_name) in [
        (
            AllocationState::UnAllocated,
            "UnAllocated",
            Reason::NoSuchLabels,
            "NoSuchLabels",
        ),
        (
            AllocationState::UnAllocated,
            "UnAllocated",
            Reason::NoneReady,
            "NoneReady",
        ),
        (
            AllocationState::Contention,
            "Contention",
            Reason::NoRoom,
            "NoRoom",
        ),
    ] {
        let result: AllocationResult = Ok(AllocationStatus {
            state,
            reason: Some(reason),
            ..AllocationStatus::default()
        });
        let status_json =
            json!({"state": state_name, "reason": reason_name, "gameServerName": "", "source": ""});
        assert_wire_format(&result, json!({"Ok": status_json}));
    }
}

#[test]
fn error_result_json_is_stable() {
    let cause = || "cause".to_owned();
    for (error, variant_name) in [
        (AllocationError::Invalid(cause()), "Invalid"),
        (AllocationError::Rejected(cause()), "Refused"),
        (AllocationError::Plugin(cause()), "Plugin"),
        (AllocationError::Unavailable(cause()), "Unavailable"),
        (AllocationError::Indeterminate(cause()), "Unknown"),
    ] {
        let result: AllocationResult = Err(error);
        assert_wire_format(&result, json!({"Err": {variant_name: "cause"}}));
    }
}
