//! Finds why a server is Unhealthy or in Error.

use dromos_api::{Kind, State, TerminationCode, names};

use super::context::{PodLookup, ServerContext};
use super::event::Event;
use super::pod::diagnose_game_container;
use super::pod_details::PodDetails;
use super::report::Cause;

/// Prefers the exit of the game's container, then the reason annotation, then the last warning.
pub fn diagnose_failed_server(context: &ServerContext) -> Cause {
    let game_name = &context.server.container;
    if let PodLookup::Found(pod) = &context.pod
        && is_terminated_by_game(context, pod)
        && let Some(cause) = diagnose_game_container(pod, game_name)
    {
        return cause;
    }
    let reason = context.server.meta.annotation(names::REASON_ANNOTATION);
    let cause = match (reason, context.find_last_warning(Kind::GAME_SERVER)) {
        (Some(reason), _) => describe_failure_message(reason),
        (None, Some(warning)) => describe_warning(warning),
        (None, None) => describe_failure_message(""),
    };
    cause.with_current_log(game_name)
}

/// Whether the game's exit caused the termination. After missed health pings, or the Pod's
/// deletion or eviction, the kubelet stops the game, and that exit is only a consequence.
fn is_terminated_by_game(context: &ServerContext, pod: &PodDetails) -> bool {
    let meta = &context.server.meta;
    if let Some(code) = TerminationCode::from_annotations(&meta.annotations) {
        return match code {
            TerminationCode::GameExited | TerminationCode::GameRestarted => true,
            // This code also covers a game that exited in a reboot or a disruption of its node.
            TerminationCode::PodFailed => !pod.is_failed_by_kubernetes(),
            _ => false,
        };
    }
    // The previous release stores a reason without a code.
    if meta.annotation(names::REASON_ANNOTATION).is_some() {
        return is_game_exit_independent(context, pod);
    }
    match context.find_last_warning(Kind::GAME_SERVER) {
        None => true,
        Some(warning) if warning.is_health_check_failure() => false,
        // The controller records only the Event if the server's annotations are full.
        Some(warning) => {
            warning.is_unhealthy_transition() && is_game_exit_independent(context, pod)
        }
    }
}

/// Infers from the state of `pod` that neither its failure nor its deletion stopped the game.
fn is_game_exit_independent(context: &ServerContext, pod: &PodDetails) -> bool {
    if context.server.status.state != State::Unhealthy || pod.is_failed_by_kubernetes() {
        return false;
    }
    let Some(deletion_requested_at) = pod.deletion_requested_at() else {
        return true;
    };
    // A Fleet deletes a failed server, and so its Pod, often within the second of the game's exit.
    let exit = pod
        .find_container(&context.server.container)
        .and_then(|game| game.state.terminated.as_ref());
    exit.is_some_and(|exit| {
        exit.finished_at < deletion_requested_at
            || (exit.finished_at == deletion_requested_at && context.server.meta.is_deleting)
    })
}

/// Describes a Warning Event about a GameServer.
pub fn describe_warning(warning: &Event) -> Cause {
    if !warning.is_health_check_failure() {
        return describe_failure_message(&warning.message);
    }
    Cause::new("The game stopped sending health pings.")
        .with_detail(&warning.message)
        .with_remediation(
            "Ping more often than health.periodSeconds, or raise that or \
             health.initialDelaySeconds.",
        )
}

/// Describes a failure message from the controller. The fragments that it matches are quoted from
/// the API server, whose status code and reason the message does not keep.
pub fn describe_failure_message(message: &str) -> Cause {
    let cause = if message.is_empty() {
        Cause::new("It failed, and no reason is on record.")
            .with_remediation("Missed health pings are told only in an Event.")
    } else if message.contains("exceeded quota") {
        Cause::new("The namespace's quota allows no further Pod.")
            .with_remediation("See `kubectl describe resourcequota`.")
    } else if message.contains("is forbidden") || message.contains("is invalid") {
        Cause::new("Kubernetes refused the Pod.").with_remediation("Correct the Pod template.")
    } else {
        Cause::new("The server failed.")
    };
    cause.with_detail(message)
}
