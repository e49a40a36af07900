//! Container-level `restartPolicy` and `restartPolicyRules`, which the test cluster disables.

use dromos_api::State;
use serde_json::{Value, json};

use super::fixtures::{
    build_pod_with, build_server, build_server_with, expect_status_update, get_final_state,
    run_planner,
};
use crate::lifecycle::Action;
use crate::model::Pod;

fn build_rule(action: &str, operator: &str, values: &[i32]) -> Value {
    json!({"action": action, "exitCodes": {"operator": operator, "values": values}})
}

fn build_pod_from_parts(spec: Value, mut game_status: Value, conditions: Value) -> Pod {
    game_status["name"] = "game".into();
    build_pod_with(json!({
        "spec": spec,
        "status": {
            "phase": "Running",
            "conditions": conditions,
            "containerStatuses": [game_status],
        },
    }))
}

fn build_exit_status(exit_code: i32) -> Value {
    let exit = json!({"exitCode": exit_code, "containerID": "1"});
    json!({"containerID": "1", "state": {"terminated": exit}})
}

#[test]
fn exit_before_ready_terminates_server_unless_kubelet_restarts_game() {
    let shutdown = Some(State::Shutdown);
    let unhealthy = Some(State::Unhealthy);
    let no_rules = json!([]);
    let restart_on_0_or_42 = json!([build_rule("Restart", "In", &[0, 42])]);
    let restart_unless_0_or_2 = json!([build_rule("Restart", "NotIn", &[0, 2])]);
    let two_rules = json!([
        build_rule("Restart", "In", &[1]),
        build_rule("Restart", "In", &[2])
    ]);
    let restart_all_on_3 = json!([build_rule("RestartAllContainers", "In", &[3])]);
    let restart_on_3 = json!([build_rule("Restart", "In", &[3])]);
    let unknown_action_on_3 = json!([build_rule("FutureAction", "In", &[3])]);
    let cases = [
        ("Always", "Never", &no_rules, 1, unhealthy),
        ("Never", "OnFailure", &no_rules, 1, None),
        ("Never", "OnFailure", &no_rules, 0, shutdown),
        ("Never", "Always", &no_rules, 0, None),
        ("Never", "Never", &restart_on_0_or_42, 42, None),
        ("Never", "Never", &restart_on_0_or_42, 0, None),
        ("Never", "Never", &restart_on_0_or_42, 1, unhealthy),
        ("Never", "Never", &restart_unless_0_or_2, 1, None),
        ("Never", "Never", &restart_unless_0_or_2, 2, unhealthy),
        ("Never", "Never", &restart_unless_0_or_2, 0, shutdown),
        ("Never", "Never", &two_rules, 2, None),
        ("Never", "Never", &restart_all_on_3, 3, None),
        ("Never", "OnFailure", &restart_on_3, 1, None),
        ("Never", "Never", &unknown_action_on_3, 3, unhealthy),
    ];
    for (pod_policy, container_policy, rules, exit_code, expected) in cases {
        let game =
            json!({"name": "game", "restartPolicy": container_policy, "restartPolicyRules": rules});
        let spec = json!({"restartPolicy": pod_policy, "containers": [game]});
        let pod = build_pod_from_parts(spec.clone(), build_exit_status(exit_code), json!([]));
        let actual = get_final_state(run_planner(&build_server(State::Scheduled), Some(&pod)));
        assert_eq!(actual, expected, "exit code {exit_code} under {spec}");
    }
}

#[test]
fn restart_of_all_containers_before_ready_does_not_terminate_server() {
    let conditions = json!([{"type": "AllContainersRestarting", "status": "True"}]);
    let pod = build_pod_from_parts(json!({}), build_exit_status(137), conditions);
    assert_eq!(
        run_planner(&build_server(State::Scheduled), Some(&pod)),
        Action::Wait(None)
    );
}

#[test]
fn restart_by_rule_after_ready_terminates_server() {
    let build_container = |name: &str, action: &str| {
        let rule = build_rule(action, "In", &[42]);
        json!({"name": name, "restartPolicy": "Never", "restartPolicyRules": [rule]})
    };
    let helper = build_container("helper", "RestartAllContainers");
    let specs = [
        json!({"containers": [build_container("game", "Restart")]}),
        json!({"containers": [{"name": "game"}, helper]}),
        json!({"containers": [{"name": "game"}], "initContainers": [helper]}),
    ];
    for spec in specs {
        let [ready_pod, restarted_pod] = ["1", "2"].map(|container_id| {
            let game_status = json!({"containerID": container_id, "state": {"running": {}}});
            build_pod_from_parts(spec.clone(), game_status, json!([]))
        });
        let exited_pod = build_pod_from_parts(spec.clone(), build_exit_status(42), json!([]));

        let action = run_planner(&build_server(State::Ready), Some(&ready_pod));
        let container_id = expect_status_update(action).ready_container_id.unwrap();
        let annotations = json!({"agones.dev/ready-container-id": container_id});
        let allocated = build_server_with(
            State::Allocated,
            json!({"metadata": {"annotations": annotations}}),
        );
        assert_eq!(
            run_planner(&allocated, Some(&ready_pod)),
            Action::Wait(None)
        );
        for pod in [exited_pod, restarted_pod] {
            let action = run_planner(&allocated, Some(&pod));
            assert_eq!(get_final_state(action), Some(State::Unhealthy), "{spec}");
        }
    }
}
