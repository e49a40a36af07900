//! Diagnoses one GameServer.

use dromos_api::{Kind, State, names};
use jiff::Timestamp;

use super::context::{PodLookup, ServerContext};
use super::event::Event;
use super::pod::diagnose_pending_pod;
use super::report::{Cause, Diagnosis, select_recent_warnings};
use super::termination::{describe_warning, diagnose_failed_server};
use super::text::format_age;
use crate::model::{Node, Server};

pub const CHECK_CONTROLLER_REMEDIATION: &str =
    "If this lasts, look at `kubectl get pods -A -l agones.dev/role=controller`.";

/// Describes the state of the server in `context`, and finds the causes if it is not serving.
pub fn diagnose_server(context: &ServerContext, now: Timestamp) -> Diagnosis {
    let server = &context.server;
    let mut causes = Vec::new();
    causes.extend(context.node.as_ref().and_then(diagnose_node));
    causes.extend(diagnose_state(context));
    Diagnosis {
        kind: Kind::GAME_SERVER.name,
        name: server.meta.key.name.to_string(),
        is_healthy: is_serving(server) && causes.is_empty(),
        summary: format_summary(server, now),
        causes,
        warnings: select_recent_warnings(&context.events),
        read_errors: Vec::new(),
    }
}

/// Diagnoses a server that no longer exists from `events`, which are sorted oldest first. Fleets
/// delete failed servers immediately. Returns `None` if no Event is about a GameServer.
pub fn diagnose_deleted_server(name: &str, events: &[Event], now: Timestamp) -> Option<Diagnosis> {
    let newest = events
        .iter()
        .rfind(|event| event.is_about(Kind::GAME_SERVER))?;
    // Several servers may have had this name. Only the last one is diagnosed.
    let last_warning = events.iter().rfind(|event| {
        event.is_warning()
            && event.is_about(Kind::GAME_SERVER)
            && event.involved_object.uid == newest.involved_object.uid
    });
    let cause = match last_warning {
        Some(warning) => describe_warning(warning),
        None => Cause::new("No failure is on record.")
            .with_detail(format!("{}: {}", newest.reason, newest.message)),
    };
    let age = format_age(newest.timestamp(), now);
    Some(Diagnosis {
        kind: Kind::GAME_SERVER.name,
        name: name.into(),
        summary: format!("GameServer {name} is gone. Its last Event is {age} old."),
        causes: vec![cause],
        ..Diagnosis::default()
    })
}

/// Whether `server` is Ready, Reserved or Allocated, and not being deleted.
pub fn is_serving(server: &Server) -> bool {
    let state = server.status.state;
    !server.meta.is_deleting && (state == State::Ready || state.is_in_use())
}

/// Returns a cause if `node` is not Ready.
pub fn diagnose_node(node: &Node) -> Option<Cause> {
    if node.ready {
        return None;
    }
    let name = &node.meta.key.name;
    let summary =
        format!("The node {name} is not Ready, so no server on it can start or be allocated.");
    Some(Cause::new(summary).with_remediation(format!("See `kubectl describe node {name}`.")))
}

fn format_summary(server: &Server, now: Timestamp) -> String {
    let status = &server.status;
    let location = match status.ports.first() {
        Some(port) => format!("at {}, port {}", status.address, port.port),
        None => format!("at {}", status.address),
    };
    let allocated_at = server
        .meta
        .annotation(names::LAST_ALLOCATED_ANNOTATION)
        .and_then(|time| time.parse().ok());
    let description = match (status.state, allocated_at, &status.reserved_until) {
        (state, ..) if server.meta.is_deleting => format!("is being deleted, and was {state}"),
        (State::Ready, ..) => format!("is Ready {location}"),
        (State::Allocated, Some(allocated_at), _) => {
            let age = format_age(allocated_at, now);
            format!("is in use {location}: it was Allocated {age} ago")
        }
        (State::Reserved, _, Some(reserved_until)) => {
            let remaining = format_age(now, reserved_until.0);
            format!("is Reserved {location}, for {remaining} more")
        }
        (state, ..) if state.is_in_use() => format!("is {state} {location}"),
        (state, ..) if state.is_final() => format!("has ended: its state is {state}"),
        (state, ..) => {
            let age = format_age(server.meta.created_at, now);
            format!("is not Ready: its state is {state}, {age} after it was made")
        }
    };
    format!("GameServer {} {description}.", server.meta.key.name)
}

fn diagnose_state(context: &ServerContext) -> Option<Cause> {
    let server = &context.server;
    let cause = match server.status.state {
        State::Error | State::Unhealthy => diagnose_failed_server(context),
        State::Shutdown => {
            let reason = server.meta.annotation(names::REASON_ANNOTATION);
            Cause::new("It was shut down, by its game or its Fleet.")
                .with_detail(reason.unwrap_or_default())
        }
        _ if server.meta.is_deleting => Cause::new("It goes when its Pod has stopped."),
        _ if is_serving(server) => return None,
        State::RequestReady => Cause::new("The game called Ready, and waits for the controller.")
            .with_remediation(CHECK_CONTROLLER_REMEDIATION),
        _ => diagnose_starting_server(context)?,
    };
    Some(cause)
}

fn diagnose_starting_server(context: &ServerContext) -> Option<Cause> {
    let cause = match (&context.pod, context.find_last_warning(Kind::GAME_SERVER)) {
        (PodLookup::Found(pod), _) => diagnose_pending_pod(context, pod),
        (_, Some(warning)) => {
            Cause::new("The controller cannot take it further.").with_detail(&warning.message)
        }
        (PodLookup::NotFound, None) => Cause::new("The controller has not made its Pod yet.")
            .with_remediation(CHECK_CONTROLLER_REMEDIATION),
        (PodLookup::Failed, None) => return None,
    };
    Some(cause)
}
