//! Tests that one namespace's backlog does not starve another, and of the reported demand.

use std::time::Duration;

use dromos_api::allocation::Reason;
use dromos_core::allocation::{
    AllocationError, MAX_ACTIVE_REQUESTS, MAX_WRITES_IN_FLIGHT, Request,
};
use jiff::Timestamp;
use serde_json::json;

use crate::harness::{Harness, NAMESPACE, build_request, build_room_spec};

const OTHER_NAMESPACE: &str = "b";
const WAIT_TIMEOUT: Duration = Duration::from_secs(1);

fn add_server_in_other_namespace(harness: &mut Harness) {
    let object = json!({
        "metadata": {"namespace": OTHER_NAMESPACE},
        "status": {"state": "Ready", "nodeName": "n1"},
    });
    harness.patch_server("other", &object);
}

fn list_demand_counts(harness: &Harness) -> Vec<u32> {
    let entries = harness.picker.compute_demand();
    entries.iter().map(|entry| entry.request_count).collect()
}

fn count_demand_entries(harness: &Harness, namespace: &str) -> usize {
    let entries = harness.picker.compute_demand().into_iter();
    entries
        .filter(|entry| &*entry.namespace == namespace)
        .count()
}

#[test]
fn stalled_namespace_leaves_request_and_write_capacity_to_others() {
    let mut harness = Harness::new(MAX_ACTIVE_REQUESTS, 0);
    add_server_in_other_namespace(&mut harness);
    for _ in 0..=MAX_ACTIVE_REQUESTS {
        harness.submit_spec(&json!({}), Duration::ZERO);
    }
    std::assert_matches!(harness.results[..], [Err(AllocationError::Unavailable(_))]);
    let stalled_writes = std::mem::take(&mut harness.writes);
    assert_eq!(stalled_writes.len(), MAX_WRITES_IN_FLIGHT);
    let request = build_request(OTHER_NAMESPACE, &json!({}));
    assert_eq!(harness.allocate_request(request), Ok("other".into()));
}

#[test]
fn full_waiting_pool_admits_other_namespace() {
    let mut harness = Harness::new(0, 0);
    let first_request_id = harness.submit_spec(&json!({}), WAIT_TIMEOUT);
    for _ in 0..10_000 {
        harness.submit_spec(&json!({}), WAIT_TIMEOUT);
    }
    std::assert_matches!(
        harness.results.pop(),
        Some(Err(AllocationError::Unavailable(_)))
    );
    harness.submit_request(Request {
        wait_timeout: WAIT_TIMEOUT,
        ..build_request(OTHER_NAMESPACE, &json!({}))
    });
    add_server_in_other_namespace(&mut harness);
    assert_eq!(harness.commit_writes(), 1);
    assert_eq!(harness.pop_status().game_server_name, "other");

    harness.picker.abandon(first_request_id);
    harness.submit_spec(&json!({}), WAIT_TIMEOUT);
    assert!(harness.results.is_empty());
}

#[test]
fn waiting_and_unallocated_requests_count_as_demand() {
    let mut harness = Harness::new(0, 0);
    for _ in 0..2 {
        harness.submit_spec(&json!({}), WAIT_TIMEOUT);
    }
    let result = harness.allocate_spec(&build_room_spec());
    assert_eq!(result, Err(Reason::NoSuchLabels));
    assert_eq!(list_demand_counts(&harness), [2, 0]);

    harness.picker.advance(Timestamp::from_second(2).unwrap());
    let ready_server = json!({"status": {"state": "Ready", "nodeName": "n0"}});
    harness.patch_server("s0", &ready_server);
    assert_eq!(list_demand_counts(&harness), [1]);
}

#[test]
fn unallocated_demand_is_limited_per_namespace() {
    let mut harness = Harness::new(0, 0);
    for _ in 0..2 {
        for index in 0..300 {
            let spec = json!({"selectors": [{"matchLabels": {"match": index.to_string()}}]});
            harness.allocate_spec(&spec).unwrap_err();
        }
        let request = build_request(OTHER_NAMESPACE, &json!({}));
        harness.allocate_request(request).unwrap_err();
        assert_eq!(count_demand_entries(&harness, NAMESPACE), 100);
        assert_eq!(count_demand_entries(&harness, OTHER_NAMESPACE), 1);
        harness.now += Duration::from_secs(2);
        harness.advance();
    }
}
