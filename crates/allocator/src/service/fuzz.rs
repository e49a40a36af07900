//! A fuzz test: a mutated request is either rejected, or can be matched, applied and forwarded.

use dromos_api::allocation::{AllocationSpec, FieldNames};
use dromos_api::{FieldErrors, GameServerStatus, Map, Settings};
use dromos_proto::allocation::AllocationRequest;
use dromos_test_support::Fuzzer;
use prost::Message;
use serde_json::{Value, json};

use super::rest::parse_request;
use crate::messages::{decode_request, encode_request};

fn build_valid_request() -> Value {
    let selector = json!({
        "matchLabels": {"mode": "duel"},
        "gameServerState": "ALLOCATED",
        "matchExpressions": [{"key": "region", "operator": "NotIn", "values": ["eu"]}],
        "counters": {"rooms": {"minCount": 1, "maxCount": "5", "minAvailable": 1}},
        "lists": {"seats": {"containsValue": "a", "maxAvailable": 9}},
    });
    json!({
        "namespace": "games",
        "scheduling": 1,
        "gameServerSelectors": [selector],
        "multiClusterSetting": {"enabled": true, "policySelector": {"matchLabels": {"a": "b"}}},
        "priorities": [{"type": "List", "key": "seats", "order": "Descending"}],
        "metadata": {"labels": {"a": "b"}, "annotations": {"c": "d"}},
        "counters": {"rooms": {"action": "Increment", "amount": 1, "capacity": 9}},
        "lists": {"seats": {"addValues": ["b"], "deleteValues": ["a"], "capacity": 9}},
    })
}

/// Returns `None` if `message` is invalid.
fn decode_and_validate(message: AllocationRequest) -> Option<AllocationSpec> {
    let mut errors = FieldErrors::default();
    let spec = decode_request(message, &mut errors);
    let names = FieldNames::SERVICE;
    spec.validate(&names, &mut errors);
    spec.validate_plugin(&names, "default", &Settings::default(), &mut errors);
    errors.is_empty().then_some(spec)
}

fn assert_counters_stay_in_range(spec: &AllocationSpec, mut status: GameServerStatus) {
    spec.apply_to_status(&mut status);
    for counter in status.counters.values() {
        assert!((0..=counter.capacity).contains(&counter.count));
    }
}

fn assert_forwarding_preserves_selectors(spec: &AllocationSpec) {
    let mut errors = FieldErrors::default();
    let forwarded = decode_request(encode_request("games", spec), &mut errors);
    assert!(errors.is_empty(), "{errors}");
    let forwarded_selectors = forwarded.get_ordered_selectors();
    assert!(forwarded_selectors.eq(spec.get_ordered_selectors()));
}

#[test]
fn mutated_json_and_protobuf_requests_do_not_panic() {
    let valid_json = build_valid_request();
    let valid_message = parse_request(valid_json.to_string().as_bytes()).unwrap();
    let valid_protobuf = valid_message.encode_to_vec();
    let labels = Map::from([("mode".into(), "duel".into())]);
    let status: GameServerStatus = serde_json::from_value(json!({
        "state": "Allocated",
        "counters": {"rooms": {"count": 2, "capacity": 5}},
        "lists": {"seats": {"values": ["a"], "capacity": 5}},
    }))
    .unwrap();

    let mut accepted_count = 0;
    let mut match_count = 0;
    for mut fuzzer in Fuzzer::rounds(2000) {
        let messages = [
            parse_request(&fuzzer.mutate_json_bytes(&valid_json)).ok(),
            AllocationRequest::decode(&*fuzzer.mutate_bytes(&valid_protobuf)).ok(),
        ];
        for message in messages.into_iter().flatten() {
            let Some(spec) = decode_and_validate(message) else {
                continue;
            };
            accepted_count += 1;
            match_count += spec
                .get_ordered_selectors()
                .filter(|selector| selector.matches(&labels, &status))
                .count();
            assert_counters_stay_in_range(&spec, status.clone());
            assert_forwarding_preserves_selectors(&spec);
        }
    }
    assert!(
        accepted_count > 200 && match_count > 100,
        "too few mutated requests were valid: {accepted_count} accepted, {match_count} matched"
    );
}
