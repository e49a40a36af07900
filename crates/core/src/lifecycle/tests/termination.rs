//! Termination codes, and the handling of unparsable and oversized servers.

use dromos_api::size::MAX_SERVER_BYTES;
use dromos_api::{State, TerminationCode};
use serde_json::json;

use super::fixtures::{
    NOW, build_pod, build_pod_with, build_running_pod, build_server, build_server_with,
    get_final_state, run_planner,
};
use crate::lifecycle::{Action, Termination};
use crate::model::Server;

#[test]
fn termination_code_separates_game_failures_from_cluster_failures() {
    let build_exited_pod = |reason| {
        build_running_pod(
            "Never",
            json!({"state": {"terminated": {"exitCode": 1, "reason": reason}}}),
        )
    };
    let disruption = json!([{"type": "DisruptionTarget", "status": "True"}]);
    let cases = [
        (build_exited_pod("Error"), TerminationCode::GameExited),
        (
            build_exited_pod("ContainerStatusUnknown"),
            TerminationCode::PodFailed,
        ),
        (
            build_pod_with(json!({"status": {"phase": "Failed"}})),
            TerminationCode::GameExited,
        ),
        (
            build_pod_with(json!({"status": {"phase": "Failed", "conditions": disruption}})),
            TerminationCode::PodFailed,
        ),
        (
            build_pod_with(json!({"status": {"phase": "Failed", "reason": "Evicted"}})),
            TerminationCode::PodFailed,
        ),
        (
            build_pod_with(json!({"metadata": {"deletionTimestamp": NOW}})),
            TerminationCode::PodDeleted,
        ),
    ];
    for (pod, expected) in cases {
        let actual = run_planner(&build_server(State::Allocated), Some(&pod));
        assert!(
            matches!(
                actual,
                Action::Terminate(Termination { state: State::Unhealthy, code, .. })
                    if code == expected
            ),
            "{actual:?} for {pod:?}"
        );
    }
}

#[test]
fn unparsable_server_is_terminated_only_when_idle() {
    let owners = json!([{"kind": "GameServerSet", "controller": true}]);
    let patch = json!({
        "metadata": {"ownerReferences": owners},
        "status": {"ports": [{"port": 1_i64 << 40}]},
    });
    let allocated = build_server_with(State::Allocated, patch.clone());
    let parse_error = allocated.parse_error.as_ref().unwrap();
    assert!(parse_error.starts_with("status.ports[0].port: "));
    assert_eq!(
        run_planner(&allocated, Some(&build_pod())),
        Action::Wait(None)
    );
    assert_eq!(run_planner(&allocated, None), Action::ConfirmPodDeleted);
    assert_eq!(
        get_final_state(run_planner(
            &build_server_with(State::Ready, patch),
            Some(&build_pod())
        )),
        Some(State::Unhealthy)
    );
}

#[test]
fn oversized_server_loses_only_its_finalizer() {
    let mut oversized = Server {
        encoded_bytes: MAX_SERVER_BYTES + 1,
        ..build_server(State::Allocated)
    };
    assert_eq!(
        run_planner(&oversized, Some(&build_pod())),
        Action::RemoveFinalizer
    );
    oversized.meta.finalizers.clear();
    assert_eq!(
        run_planner(&oversized, Some(&build_pod())),
        Action::Wait(None)
    );
}
