//! Tests that a retry key is valid exactly for its match epoch.

use std::time::Duration;

use dromos_api::State;
use dromos_api::epoch::read_epoch;
use dromos_api::names::EPOCH_ANNOTATION;
use dromos_core::allocation::UNDELIVERED_REASON;
use dromos_core::api_error::ApiErrorKind;
use serde_json::{Value, json};

use crate::harness::{Harness, NAMESPACE, build_keyed_request, build_request, build_room_spec};

const RETRY_KEYS: [&str; 3] = ["j", "k", "l"];

fn build_state_patch(state: &str) -> Value {
    json!({"status": {"state": state}})
}

fn allocate_with_key(harness: &mut Harness, retry_key: &str, spec: &Value) {
    let request = build_keyed_request(retry_key, spec);
    harness.allocate_request(request).unwrap();
}

fn has_allocation(harness: &mut Harness, retry_key: &str) -> bool {
    let lookup = build_keyed_request(retry_key, &json!({})).to_lookup();
    harness.allocate_request(lookup).is_ok()
}

fn get_epoch(harness: &Harness) -> u64 {
    read_epoch(&harness.servers["s0"].meta.annotations)
}

/// If the sidecar increments the epoch, the picker need not observe the Ready state. Otherwise it
/// must.
#[test]
fn key_is_found_exactly_until_server_returns_to_ready() {
    for seed in 0..40 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let increments_epoch = seed % 2 == 0;
        let mut harness = Harness::new(1, 1000);
        let mut valid_keys = Vec::new();
        let mut allocation_epoch = None;
        for _ in 0..60 {
            let state = harness.servers["s0"].status.state;
            match rng.u8(..4) {
                0 if state.is_in_use() => {
                    let mut patch = build_state_patch("Ready");
                    if increments_epoch {
                        let next_epoch = (get_epoch(&harness) + 1).to_string();
                        patch["metadata"] = json!({"annotations": {EPOCH_ANNOTATION: next_epoch}});
                        if rng.bool() {
                            patch["status"]["state"] = "Reserved".into();
                        }
                    }
                    harness.patch_server("s0", &patch);
                    valid_keys.clear();
                }
                1 => {
                    let new_state = rng.choice(["Reserved", "Allocated"]).unwrap();
                    harness.patch_server("s0", &build_state_patch(new_state));
                }
                _ if state != State::Reserved => {
                    let retry_key = rng.choice(RETRY_KEYS).unwrap();
                    allocate_with_key(&mut harness, retry_key, &build_room_spec());
                    valid_keys.push(retry_key);
                    let epoch = Some(get_epoch(&harness));
                    if state == State::Ready {
                        assert!(allocation_epoch < epoch, "seed {seed}");
                    }
                    allocation_epoch = epoch;
                }
                _ => {}
            }
            for retry_key in RETRY_KEYS {
                assert_eq!(
                    has_allocation(&mut harness, retry_key),
                    valid_keys.contains(&retry_key),
                    "seed {seed}, key {retry_key}"
                );
            }
        }
    }
}

#[test]
fn key_reused_within_one_second_is_found() {
    let mut harness = Harness::new(1, 0);
    for expected_epoch in 0..3 {
        allocate_with_key(&mut harness, "k", &json!({}));
        assert!(has_allocation(&mut harness, "k"));
        assert_eq!(get_epoch(&harness), expected_epoch);
        harness.patch_server("s0", &build_state_patch("Ready"));
    }
}

#[test]
fn key_stored_without_epoch_is_found() {
    let mut harness = Harness::new(1, 0);
    allocate_with_key(&mut harness, "k", &json!({}));
    let annotations = json!({"dromos/allocation-epoch": null, EPOCH_ANNOTATION: "7"});
    harness.patch_server("s0", &json!({"metadata": {"annotations": annotations}}));
    assert!(has_allocation(&mut harness, "k"));
}

#[test]
fn restore_to_lower_version_undoes_allocation_and_repeats_write_in_flight() {
    let mut harness = Harness::new(1, 5);
    let backup = harness.objects.clone();
    harness.resource_version = 100;
    allocate_with_key(&mut harness, "k", &build_room_spec());
    harness.submit_spec(&build_room_spec(), Duration::ZERO);
    let stale_write = harness.writes.pop().unwrap();

    harness.objects = backup;
    harness.resource_version = 0;
    harness.patch_server("s0", &json!({}));
    let conflict = Err(ApiErrorKind::Conflict);
    harness.picker.finish_write(stale_write, conflict);
    harness.advance();
    assert_eq!(harness.commit_writes(), 1);
    assert_eq!(harness.pop_status().counters["rooms"].count, 1);
    assert!(!has_allocation(&mut harness, "k"));
}

#[test]
fn abandoned_allocation_is_reported_only_without_key() {
    let mut harness = Harness::new(2, 0);
    for request in [
        build_keyed_request("k", &json!({})),
        build_request(NAMESPACE, &json!({})),
    ] {
        assert!(harness.warning_reasons.is_empty());
        let request_id = harness.submit_request(request);
        harness.picker.abandon(request_id);
        assert_eq!(harness.commit_writes(), 1);
    }
    assert_eq!(harness.warning_reasons, [UNDELIVERED_REASON]);
}
