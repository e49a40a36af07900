//! Tests of how the cause of a server's failure is chosen from codes, Events and the Pod's state.

use dromos_api::{State, TerminationCode, names};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::*;
use crate::model::Server;

const GAME_EXIT: &str = "The game exited with code 143.";
const OTHER_FAILURE: &str = "The server failed.";
const MISSED_PINGS: &str = "The game stopped sending health pings.";

fn build_unhealthy_server(reason: Option<&str>, code: Option<TerminationCode>) -> Server {
    let mut server = Server {
        container: "game".into(),
        ..Server::default()
    };
    server.status.state = State::Unhealthy;
    let annotations = &mut server.meta.annotations;
    if let Some(reason) = reason {
        annotations.insert(names::REASON_ANNOTATION.into(), reason.into());
    }
    if let Some(code) = code {
        annotations.insert(names::REASON_CODE_ANNOTATION.into(), code.as_str().into());
    }
    server
}

/// The game exited at 12:00:10.
fn build_exited_pod() -> Value {
    let exit = json!({"exitCode": 143, "finishedAt": "2030-01-01T12:00:10Z"});
    json!({"status": {"containerStatuses": [{"name": "game", "state": {"terminated": exit}}]}})
}

fn build_evicted_pod() -> Value {
    let mut pod = build_exited_pod();
    pod["status"]["phase"] = "Failed".into();
    pod["status"]["reason"] = "Evicted".into();
    pod
}

/// The deletion was requested at `second` seconds after 12:00:00.
fn build_deleted_pod(second: u32) -> Value {
    let mut pod = build_exited_pod();
    pod["metadata"] = json!({
        "deletionTimestamp": format!("2030-01-01T12:01:{second:02}Z"),
        "deletionGracePeriodSeconds": 60,
    });
    pod
}

fn build_unhealthy_event(component: &str) -> Event {
    let event = json!({
        "type": "Warning", "reason": "Unhealthy", "message": "any text",
        "involvedObject": {"kind": "GameServer"}, "source": {"component": component},
    });
    serde_json::from_value(event).unwrap()
}

fn get_cause_summary(server: Server, pod: Value, events: Vec<Event>) -> String {
    let pod = PodLookup::Found(serde_json::from_value(pod).unwrap());
    let context = ServerContext::new(server, pod, None, events);
    diagnose_server(&context, Timestamp::UNIX_EPOCH)
        .causes
        .remove(0)
        .summary
}

#[test]
fn termination_code_decides_whether_game_exit_is_the_cause() {
    for (code, pod, expected) in [
        (TerminationCode::GameExited, build_exited_pod(), GAME_EXIT),
        (
            TerminationCode::GameRestarted,
            build_exited_pod(),
            GAME_EXIT,
        ),
        (TerminationCode::PodFailed, build_exited_pod(), GAME_EXIT),
        (
            TerminationCode::PodFailed,
            build_evicted_pod(),
            OTHER_FAILURE,
        ),
        (
            TerminationCode::PodDeleted,
            build_exited_pod(),
            OTHER_FAILURE,
        ),
    ] {
        let server = build_unhealthy_server(Some("any text"), Some(code));
        assert_eq!(
            get_cause_summary(server, pod, Vec::new()),
            expected,
            "{code:?}"
        );
    }
}

#[test]
fn pod_state_decides_for_reason_without_code() {
    for (pod, expected) in [
        (build_exited_pod(), GAME_EXIT),
        (build_evicted_pod(), OTHER_FAILURE),
        (build_deleted_pod(5), OTHER_FAILURE),
        (build_deleted_pod(10), OTHER_FAILURE),
        (build_deleted_pod(15), GAME_EXIT),
    ] {
        let server = build_unhealthy_server(Some("any text"), None);
        assert_eq!(
            get_cause_summary(server, pod.clone(), Vec::new()),
            expected,
            "{pod}"
        );
    }
}

#[test]
fn event_source_identifies_missed_health_pings() {
    for (component, expected) in [
        ("gameserver-sidecar", MISSED_PINGS),
        ("controller", GAME_EXIT),
    ] {
        let server = build_unhealthy_server(None, None);
        let events = vec![build_unhealthy_event(component)];
        assert_eq!(
            get_cause_summary(server, build_exited_pod(), events),
            expected
        );
    }

    let events = [build_unhealthy_event("gameserver-sidecar")];
    let diagnosis = diagnose_deleted_server("a", &events, Timestamp::UNIX_EPOCH).unwrap();
    assert_eq!(diagnosis.causes[0].summary, MISSED_PINGS);
}
