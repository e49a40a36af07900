//! The Events that the controller records about GameServers.

use dromos_api::{Kind, State};
use dromos_core::lifecycle::Termination;
use dromos_core::model::Server;
use dromos_k8s::Events;

pub fn report_ready(events: &Events, server: &Server) {
    let message = "The game is ready for players";
    events.record_normal(Kind::GAME_SERVER, &server.meta, "Ready", message);
}

/// Reports that `server` cannot progress. Kubernetes's messages have the form `cause: details`.
/// Only the cause identifies a duplicate, because the scheduler's details change with every node
/// that is added or removed.
pub fn report_blocked(events: &Events, server: &Server, message: &str) {
    let cause = message.split_once(':').map_or(message, |(cause, _)| cause);
    events.record_warning_with_cause(cause, Kind::GAME_SERVER, &server.meta, "Stuck", message);
}

pub fn report_parse_error(events: &Events, server: &Server, parse_error: &str) {
    let message =
        format!("The GameServer is never allocated, because it cannot be parsed: {parse_error}");
    events.record_warning_with_cause("", Kind::GAME_SERVER, &server.meta, "Unreadable", &message);
}

pub fn report_termination(events: &Events, server: &Server, termination: &Termination) {
    let reason = termination.state.as_str();
    let message = &termination.reason;
    if termination.state == State::Shutdown {
        events.record_normal(Kind::GAME_SERVER, &server.meta, reason, message);
    } else {
        events.record_warning(Kind::GAME_SERVER, &server.meta, reason, message);
    }
}

pub fn report_dropped_writes(events: &Events, server: &Server) {
    let message = "The server ended while its sidecar was down: any write that was pending is lost";
    events.record_warning(Kind::GAME_SERVER, &server.meta, "WriteDropped", message);
}
