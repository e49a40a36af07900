//! Tests of `dromos why` with failures that are impossible or slow to produce in a test cluster.

use serde_json::{Value, json};

use crate::mock_api_server::{MockApiServer, build_list, build_object, build_status};

fn build_server(name: &str, state: &str) -> Value {
    build_object(
        name,
        json!({"spec": {"container": "game"}, "status": {"state": state, "nodeName": "n1"}}),
    )
}

fn build_node(ready: &str) -> Value {
    build_object(
        "n1",
        json!({"status": {"conditions": [{"type": "Ready", "status": ready}]}}),
    )
}

fn build_pod(status: Value) -> Value {
    build_object("a", json!({"spec": {"nodeName": "n1"}, "status": status}))
}

fn run_why(state: &str, pod: Value, log: &str) -> String {
    let routes = [
        ("/gameservers/a", build_server("a", state)),
        ("/log?", log.into()),
        ("/pods/a", pod),
        ("/events", build_list(&[])),
    ];
    MockApiServer::start(routes.into())
        .run_dromos("why a")
        .assert_success()
}

#[test]
fn each_container_failure_has_its_message() {
    let killed = json!({"terminated": {"exitCode": 137, "reason": "OOMKilled"}});
    let crash_looping = json!({"waiting": {"reason": "CrashLoopBackOff"}});
    let cases = [
        (
            json!({"containerStatuses": [{"name": "game", "state": killed}]}),
            "The game ran out of memory.",
        ),
        (
            json!({"initContainerStatuses": [
                {"name": "fetch", "state": {"terminated": {"exitCode": 0}}},
                {
                    "name": "agones-gameserver-sidecar",
                    "state": crash_looping,
                    "lastState": {"terminated": {"exitCode": 2}},
                },
            ]}),
            "The SDK sidecar exited with code 2.",
        ),
        (
            json!({"initContainerStatuses": [{"name": "fetch", "state": {"running": {}}}]}),
            "The game waits for the init container fetch to finish.",
        ),
    ];
    for (status, expected_summary) in cases {
        let output = run_why("Scheduled", build_pod(status), "last line");
        assert!(
            output.contains(expected_summary) && output.contains("Log:     last line"),
            "{output}"
        );
    }
    assert!(run_why("Creating", build_status(404, ""), "").contains("has not made its Pod yet"));
}

#[test]
fn game_log_cannot_control_the_terminal() {
    let running =
        build_pod(json!({"containerStatuses": [{"name": "game", "state": {"running": {}}}]}));
    let output = run_why(
        "Scheduled",
        running,
        "\x1b]0;title\x07\u{9b}2J\rok\u{202e} é",
    );
    assert!(
        output.ends_with("\\u{1b}]0;title\\u{7}\\u{9b}2J\\rok\\u{202e} é\n"),
        "{output}"
    );
}

#[test]
fn ready_servers_on_unready_node_are_not_healthy() {
    let condition = json!({"type": "Ready", "status": "True"});
    let mock = MockApiServer::start(vec![
        (
            "/fleets/f",
            build_object(
                "f",
                json!({"spec": {"replicas": 2}, "status": {"conditions": [condition]}}),
            ),
        ),
        ("/gameservers/a", build_server("a", "Ready")),
        (
            "/gameservers?",
            build_list(&[build_server("a", "Ready"), build_server("b", "Allocated")]),
        ),
        ("/nodes/n1", build_node("Unknown")),
        ("/nodes?", build_list(&[build_node("Unknown")])),
        ("?", build_list(&[])),
    ]);
    for (name, servers) in [("a", json!([])), ("f", json!(["a", "b"]))] {
        let output = mock.run_dromos(&format!("why {name} -o json")).parse_json();
        assert_eq!(
            (&output["ok"], &output["causes"][0]["servers"]),
            (&json!(false), &servers),
            "{output}"
        );
        assert!(
            output["causes"][0]["what"]
                .as_str()
                .unwrap()
                .starts_with("The node n1 is not Ready")
        );
    }
}

#[test]
fn forbidden_reads_are_reported_and_yield_no_cause() {
    let mock = MockApiServer::start(vec![
        ("/gameservers/a", build_server("a", "Scheduled")),
        ("/api/v1/", build_status(403, "forbidden")),
    ]);
    let output = mock.run_dromos("why gameserver a -o json").parse_json();
    assert_eq!(
        (&output["ok"], &output["causes"]),
        (&json!(false), &json!([]))
    );
    assert_eq!(output["unread"].as_array().unwrap().len(), 3, "{output}");
}

#[test]
fn ambiguous_missing_or_invalid_name_is_an_error() {
    let mock = MockApiServer::start(vec![
        ("/fleets/a", build_object("a", json!({}))),
        ("/gameservers/a", build_server("a", "Ready")),
        ("?", build_list(&[])),
    ]);
    mock.run_dromos("why a")
        .assert_failure(1, "say fleet/a or gs/a");
    mock.run_dromos("why b")
        .assert_failure(1, "the namespace games has no Fleet or GameServer named b");
    mock.run_dromos("why pod/a")
        .assert_failure(1, "\"pod\" is neither");
    mock.run_dromos("why gs/a,b=c")
        .assert_failure(1, "is no name");
    assert!(
        mock.run_dromos("why gameserver.agones.dev/a")
            .assert_success()
            .starts_with("GameServer a is Ready")
    );
}
