//! Tests that allocations stay within a server's size limits.

use std::time::Duration;

use dromos_api::size::{MAX_SERVER_BYTES, MAX_USER_ANNOTATION_BYTES};
use dromos_core::allocation::AllocationError;
use serde_json::{Value, json};

use crate::harness::{Harness, build_room_spec};

/// Exceeds the size of the allocator's own annotations on a server with no retry keys.
const MAX_RECORD_BYTES: usize = 300;

fn build_list_patch(value_bytes: usize) -> Value {
    json!({"status": {"lists": {"log": {"capacity": 1000, "values": ["x".repeat(value_bytes)]}}}})
}

/// Returns a document that is valid both as a request's spec and as a patch.
fn build_annotation_change(key: &str, value_bytes: usize) -> Value {
    json!({"metadata": {"annotations": {key: "x".repeat(value_bytes)}}})
}

#[test]
fn concurrent_requests_fill_server_up_to_limit() {
    for seed in 0..3 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut harness = Harness::new(1, 1000);
        harness.patch_server("s0", &build_list_patch(MAX_SERVER_BYTES - 20_000));
        for index in 0..16 {
            let mut spec = build_room_spec();
            let character = rng.choice(["x", "\"", "é"]).unwrap();
            let text = character.repeat(rng.usize(1000..2000));
            if rng.bool() {
                spec["lists"] = json!({"log": {"addValues": [format!("{index}{text}")]}});
            } else {
                spec["metadata"] = json!({"annotations": {format!("k{index}"): text}});
            }
            harness.submit_spec(&spec, Duration::from_secs(1));
        }
        assert_eq!(harness.commit_writes(), 2);
        assert_eq!(harness.results.len(), 16);
        let mut results = harness.results.iter();
        assert!(results.any(|result| matches!(result, Err(AllocationError::Invalid(_)))));
        let server_bytes = harness.servers["s0"].encoded_bytes;
        let expected_range = MAX_SERVER_BYTES - 4100..MAX_SERVER_BYTES + MAX_RECORD_BYTES;
        assert!(expected_range.contains(&server_bytes), "{server_bytes}");
    }
}

#[test]
fn request_skips_servers_that_it_would_grow_past_limit() {
    let mut harness = Harness::new(20, 0);
    let large_annotation = build_annotation_change("a", MAX_USER_ANNOTATION_BYTES - 10);
    for index in (0..20).filter(|index| *index != 9) {
        harness.patch_server(&format!("s{index}"), &large_annotation);
    }
    let spec = build_annotation_change("b", 10);
    assert_eq!(harness.allocate_spec(&spec), Ok("s9".into()));

    harness.submit_spec(&spec, Duration::ZERO);
    assert!(harness.writes.is_empty());
    std::assert_matches!(
        harness.results.pop(),
        Some(Err(AllocationError::Invalid(message))) if message.contains("annotations")
    );
    let smaller_spec = build_annotation_change("b", 8);
    assert_eq!(harness.allocate_spec(&smaller_spec), Ok("s0".into()));
}

#[test]
fn oversized_server_accepts_requests_that_do_not_grow_it() {
    let mut harness = Harness::new(1, 5);
    harness.patch_server("s0", &build_list_patch(MAX_SERVER_BYTES));
    assert!(harness.allocate_spec(&build_room_spec()).is_ok());
    let mut spec = build_room_spec();
    spec["lists"] = json!({"log": {"capacity": 1, "addValues": ["dropped"]}});
    assert!(harness.allocate_spec(&spec).is_ok());
}
