//! The JSON of the merge patches that execute lifecycle actions.

use dromos_api::{State, TerminationCode, names};
use serde_json::json;

use super::fixtures::{
    NOW, build_pod, build_server, build_server_with, expect_status_update, run_planner,
};
use crate::lifecycle::{Termination, build_status_patch, build_termination_patch};

#[test]
fn binding_patch_clears_managed_fields_only_on_set_members() {
    let set_owner = json!({"kind": "GameServerSet", "controller": true});
    for (owners, expected_metadata) in [
        (json!([set_owner]), json!({"managedFields": [{}]})),
        (json!([]), json!(null)),
    ] {
        let server = build_server_with(
            State::Creating,
            json!({"metadata": {"ownerReferences": owners}}),
        );
        let update = expect_status_update(run_planner(&server, Some(&build_pod())));
        let patch = json!(build_status_patch(&server, update));
        assert_eq!(patch["metadata"], expected_metadata);
        assert_eq!(patch["status"]["state"], "Scheduled");
        assert_eq!(patch["status"]["nodeName"], "n");
    }
}

#[test]
fn termination_patch_records_code_reason_and_time_in_whole_seconds() {
    let termination = Termination::new(State::Error, TerminationCode::PodRejected, "cause");
    let now = "2027-01-01T00:00:00.5Z".parse().unwrap();
    let patch = build_termination_patch(&build_server(State::Creating), &termination, now);
    let annotations = json!({
        names::REASON_ANNOTATION: "cause",
        names::REASON_CODE_ANNOTATION: TerminationCode::PodRejected,
        names::ERRORED_AT_ANNOTATION: NOW,
    });
    let expected = json!({"metadata": {"annotations": annotations}, "status": {"state": "Error"}});
    assert_eq!(json!(patch), expected);
}
