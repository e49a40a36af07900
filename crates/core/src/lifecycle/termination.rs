//! Detects the Pod and container states that terminate a server.

use std::time::Duration;

use dromos_api::{State, TerminationCode, names};

use super::action::{Action, Termination};
use super::observation::Observation;
use crate::model::{Exit, Phase, Pod, Server};

/// Returns the action that terminates the server, or that waits for the Pod's grace period to end.
/// Returns `None` if the state of `pod` requires neither.
pub fn detect_termination(observation: &Observation<'_>, pod: &Pod) -> Option<Action> {
    let game_termination = detect_game_termination(observation.server, pod);
    if pod.meta.is_deleting {
        return plan_terminating_pod(observation, pod, game_termination.is_some());
    }
    if pod.phase == Phase::Failed
        && let Some(message) = &pod.failure_message
    {
        let reason = format!("the Pod failed: {message}");
        return Some(Action::mark_unhealthy(TerminationCode::PodFailed, reason));
    }
    if let Some(termination) = game_termination {
        return Some(Action::Terminate(termination));
    }
    if pod.phase == Phase::Failed {
        // Kubernetes sets a failure message unless one of the template's own containers failed.
        let code = if pod.is_disrupted {
            TerminationCode::PodFailed
        } else {
            TerminationCode::GameExited
        };
        return Some(Action::mark_unhealthy(code, "the Pod failed"));
    }
    if pod.phase == Phase::Succeeded {
        let reason = "the Pod has finished";
        let termination = Termination::new(State::Shutdown, TerminationCode::PodFinished, reason);
        return Some(Action::Terminate(termination));
    }
    if observation.is_token_revoked && !observation.server.status.state.is_in_use() {
        let reason = format!(
            "the sidecar's token was revoked when the service account {} was deleted",
            pod.service_account
        );
        return Some(Action::mark_unhealthy(
            TerminationCode::TokenRevoked,
            reason,
        ));
    }
    None
}

/// A match may use the Pod's grace period to finish. Any other server is terminated immediately,
/// so that it is not allocated.
fn plan_terminating_pod(
    observation: &Observation<'_>,
    pod: &Pod,
    has_game_terminated: bool,
) -> Option<Action> {
    let is_in_use = observation.server.status.state.is_in_use();
    let has_pod_finished = matches!(pod.phase, Phase::Succeeded | Phase::Failed);
    if !is_in_use || has_game_terminated || has_pod_finished {
        let reason = "the Pod was deleted or evicted";
        return Some(Action::mark_unhealthy(TerminationCode::PodDeleted, reason));
    }
    // A node that is down never reports the game's exit, so only this timer ends the match.
    let remaining_grace_period = observation.now.duration_until(pod.meta.deletion_time?);
    if remaining_grace_period.is_positive() {
        let delay = Duration::try_from(remaining_grace_period).ok();
        return Some(Action::Wait(delay));
    }
    let reason = "the Pod was deleted or evicted, and its grace period is over";
    Some(Action::mark_unhealthy(TerminationCode::PodDeleted, reason))
}

/// Checks the game container, because the Pod's phase stays Running while any container runs.
fn detect_game_termination(server: &Server, pod: &Pod) -> Option<Termination> {
    let game = pod.game.as_ref()?;
    if let Some(exit) = &game.state.terminated
        && !pod.game_restart.restarts_after(exit.exit_code)
    {
        return Some(classify_exit(exit, pod));
    }
    // Before Ready, the kubelet may restart the game container. After Ready, a restart loses the
    // state of the match.
    let ready_container_id = get_ready_container_id(server)?;
    for state in [&game.state, &game.last_state] {
        if let Some(exit) = &state.terminated
            && exit.id == ready_container_id
        {
            return Some(classify_exit(exit, pod));
        }
    }
    if game.id.is_empty() || game.id == ready_container_id {
        return None;
    }
    Some(Termination::new(
        State::Unhealthy,
        TerminationCode::GameRestarted,
        "the game was restarted after it was Ready",
    ))
}

/// Returns the ID of the game container that became Ready, if it is recorded.
pub fn get_ready_container_id(server: &Server) -> Option<&str> {
    let annotation = server.meta.annotation(names::READY_CONTAINER_ANNOTATION);
    annotation.filter(|id| !id.is_empty())
}

fn classify_exit(exit: &Exit, pod: &Pod) -> Termination {
    let state = if exit.exit_code == 0 {
        State::Shutdown
    } else {
        State::Unhealthy
    };
    // The kubelet reports these reasons for a container that it cannot find, as after a reboot.
    let is_container_lost = matches!(exit.reason.as_str(), "Unknown" | "ContainerStatusUnknown");
    let code = if pod.is_disrupted || is_container_lost {
        TerminationCode::PodFailed
    } else {
        TerminationCode::GameExited
    };
    let reason = format!(
        "the game exited with code {} ({})",
        exit.exit_code, exit.reason
    );
    Termination::new(state, code, reason)
}
