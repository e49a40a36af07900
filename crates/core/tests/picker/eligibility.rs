//! Tests of the servers that are picked last, or never.

use std::collections::HashSet;
use std::sync::Arc;

use dromos_api::allocation::Reason;
use dromos_api::names::TRIAL_ANNOTATION;
use dromos_core::model::Server;
use serde_json::json;

use crate::harness::Harness;

#[test]
fn trial_server_is_picked_last() {
    for scheduling in ["Packed", "Distributed"] {
        let mut harness = Harness::new(5, 0);
        let patch = json!({"metadata": {"annotations": {TRIAL_ANNOTATION: "true"}}});
        harness.patch_server("s0", &patch);
        let spec = json!({"scheduling": scheduling});
        for _ in 0..4 {
            harness.allocate_spec(&spec).unwrap();
        }
        assert_eq!(harness.allocate_spec(&spec), Ok("s0".into()));
    }
}

#[test]
fn server_without_live_pod_is_not_picked() {
    let mut harness = Harness::new(1, 0);
    let key = harness.servers["s0"].meta.key.clone();
    harness.picker.update_pod(&key, false);
    assert_eq!(harness.allocate_spec(&json!({})), Err(Reason::NoneReady));
    harness.picker.update_pod(&key, true);
    assert_eq!(harness.allocate_spec(&json!({})), Ok("s0".into()));
}

#[test]
fn server_with_parse_error_is_not_picked() {
    let mut harness = Harness::new(1, 0);
    let mut server = Server::clone(&harness.store_patch("s0", &json!({})));
    server.parse_error = Some("spec.ports".into());
    harness.picker.update_server(Arc::new(server));
    assert_eq!(harness.allocate_spec(&json!({})), Err(Reason::NoneReady));
}

#[test]
fn servers_of_deleted_set_are_not_picked() {
    let mut harness = Harness::new(2, 0);
    for (name, set_uid) in [("s0", "deleted"), ("s1", "live")] {
        let owner = json!({"uid": set_uid, "controller": true});
        harness.patch_server(name, &json!({"metadata": {"ownerReferences": [owner]}}));
    }
    let deleted_uids = HashSet::from(["deleted".into()]);
    harness.picker.set_deleted_sets(deleted_uids);
    assert_eq!(harness.allocate_spec(&json!({})), Ok("s1".into()));
    assert_eq!(harness.allocate_spec(&json!({})), Err(Reason::NoneReady));
    harness.picker.set_deleted_sets(HashSet::new());
    assert_eq!(harness.allocate_spec(&json!({})), Ok("s0".into()));
}
