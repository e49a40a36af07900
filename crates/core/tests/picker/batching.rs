//! Tests of group commit, and of the patch that it produces.

use std::time::Duration;

use dromos_core::allocation::{AllocationError, MAX_ACTIVE_REQUESTS, MAX_WRITES_IN_FLIGHT};
use dromos_core::api_error::ApiErrorKind;
use serde_json::json;

use crate::harness::{Harness, build_keyed_request, build_room_spec};

#[test]
fn concurrent_requests_pack_exactly_and_share_writes() {
    let mut harness = Harness::new(20, 50);
    for _ in 0..800 {
        harness.submit_spec(&build_room_spec(), Duration::ZERO);
    }
    assert_eq!(harness.commit_writes(), 2 * 16);
    let statuses = harness
        .results
        .iter()
        .map(|result| result.as_ref().unwrap());
    assert_eq!(statuses.filter(|status| status.is_allocated()).count(), 800);
    assert_eq!(harness.count_allocated_servers(), 16);
}

#[test]
fn each_annotation_value_gets_separate_write() {
    let mut harness = Harness::new(1, 50);
    for match_name in ["a", "b", "b", "c"] {
        let mut spec = build_room_spec();
        spec["metadata"] = json!({"annotations": {"match": match_name}});
        harness.submit_spec(&spec, Duration::ZERO);
    }
    assert_eq!(harness.commit_writes(), 3);
    assert_eq!(harness.results.len(), 4);
}

#[test]
fn stalled_writes_bound_queue_and_abandoned_requests_are_dropped() {
    let mut harness = Harness::new(MAX_ACTIVE_REQUESTS + 1, 0);
    let mut request_ids = Vec::new();
    for _ in 0..=MAX_ACTIVE_REQUESTS {
        request_ids.push(harness.submit_spec(&json!({}), Duration::ZERO));
    }
    std::assert_matches!(harness.results[..], [Err(AllocationError::Unavailable(_))]);
    for request_id in request_ids {
        harness.picker.abandon(request_id);
    }
    harness.commit_writes();
    assert_eq!(harness.count_allocated_servers(), MAX_WRITES_IN_FLIGHT);
    assert!(harness.allocate_spec(&json!({})).is_ok());
}

#[test]
fn fence_retries_end_with_indeterminate_error() {
    let mut harness = Harness::new(1, 0);
    harness.submit_spec(&json!({}), Duration::ZERO);
    let mut minute_count = 0;
    while let Some(write) = harness.writes.pop() {
        minute_count += 1;
        assert!(minute_count <= 4, "the write is still retried");
        harness.now += Duration::from_secs(61);
        harness.advance();
        let error = ApiErrorKind::Indeterminate("timed out".into());
        harness.picker.finish_write(write, Err(error));
        harness.advance();
    }
    assert_eq!(minute_count, 4);
    std::assert_matches!(
        harness.results.pop(),
        Some(Err(AllocationError::Indeterminate(_)))
    );
    assert_eq!(harness.allocate_spec(&json!({})), Ok("s0".into()));
}

/// Later releases read these annotations from stored objects.
#[test]
fn allocation_and_fence_patches_have_stable_format() {
    let mut harness = Harness::new(1, 5);
    harness.submit_request(build_keyed_request("k", &build_room_spec()));
    let write = harness.writes.pop().unwrap();
    let expected_patch = json!({
        "metadata": {"annotations": {
            "agones.dev/last-allocated": "1970-01-01T00:00:00.000000001Z",
            "dromos/allocation-epoch": "0",
            "dromos/allocation-keys": "U3HonzQGaK9sX6xy.0",
            "dromos/allocation-receipts": "a833bdcdb6d1.1",
        }},
        "status": {"state": "Allocated", "counters": {"rooms": {"count": 1, "capacity": 5}}},
    });
    assert_eq!(json!(write.patch), expected_patch);

    let error = ApiErrorKind::Indeterminate("timed out".into());
    harness.picker.finish_write(write, Err(error));
    harness.advance();
    let expected_fence =
        json!({"metadata": {"annotations": {"dromos/allocation-fence": "a833bdcdb6d1.1"}}});
    assert_eq!(json!(harness.writes[0].patch), expected_fence);
}
