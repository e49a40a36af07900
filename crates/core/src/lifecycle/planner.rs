//! Selects the next action for one server.

use dromos_api::size::MAX_SERVER_BYTES;
use dromos_api::{Address, Kind, State, TerminationCode};

use super::action::{Action, Placement, StatusUpdate};
use super::observation::Observation;
use super::status::compute_status_update;
use super::termination::detect_termination;
use crate::model::{Pod, Server};

/// The uid of a Pod that must be replaced, because the server's ports were reassigned.
pub(super) const REPLACED_POD_ANNOTATION: &str = "dromos/replaced-pod";

/// Returns the next action for `observation.server`.
pub fn plan_action(observation: &Observation<'_>) -> Action {
    let server = observation.server;
    let state = server.status.state;
    let owned_pod = observation
        .pod
        .filter(|pod| pod.meta.is_owned_by(&server.meta));
    // A GameServer must outlive its Pod. With the finalizer, its deletion can be requested before
    // the Pod's. Without the finalizer, it is deleted after the Pod.
    let has_finalizer = server.meta.has_own_finalizer();
    if server.meta.is_deleting || (state == State::Shutdown && !has_finalizer) {
        return plan_deletion(server, owned_pod);
    }
    if has_finalizer && is_oversized(server) {
        return Action::RemoveFinalizer;
    }
    if state == State::Shutdown {
        return Action::DeleteServer;
    }
    if state.is_final() {
        return Action::Wait(None);
    }
    if let Some(parse_error) = &server.parse_error {
        return plan_unparsable_server(observation, owned_pod, parse_error);
    }
    if let Some(address) = server.dev_address() {
        return plan_development_server(server, address);
    }
    if state < State::Creating {
        return Action::AssignPorts;
    }
    match owned_pod {
        Some(pod) => plan_with_pod(observation, pod),
        None if state != State::Creating => Action::ConfirmPodDeleted,
        None if observation.pod.is_some() => {
            Action::ReportBlocked("another Pod has this server's name".into())
        }
        None => Action::CreatePod,
    }
}

/// Returns false if the change from `old` to `new` cannot require an action. That covers
/// allocations and the SDK writes of a running game, which are the majority of all changes.
pub fn requires_reconcile(old: &Server, new: &Server) -> bool {
    let is_running = |state: State| state == State::Ready || state.is_in_use();
    // Some conditions, such as a terminating Pod, are tolerated only while the server is in use.
    let has_become_idle = old.status.state.is_in_use() && new.status.state == State::Ready;
    !is_running(old.status.state)
        || !is_running(new.status.state)
        || has_become_idle
        || new.meta.is_deleting
        || new.parse_error.is_some()
        || is_oversized(new)
        || old.ports != new.ports
        || old.dev_address() != new.dev_address()
        || old.status.addresses != new.status.addresses
}

/// Deleting an object that has a finalizer is a write that enlarges the object, and so fails at
/// etcd's size limit.
fn is_oversized(server: &Server) -> bool {
    server.encoded_bytes > MAX_SERVER_BYTES
}

fn plan_deletion(server: &Server, owned_pod: Option<&Pod>) -> Action {
    match owned_pod {
        Some(pod) if !pod.meta.is_deleting => Action::DeletePod,
        None if server.meta.has_own_finalizer() => Action::RemoveFinalizer,
        None if !server.meta.is_deleting => Action::DeleteServer,
        _ => Action::Wait(None),
    }
}

fn plan_with_pod(observation: &Observation<'_>, pod: &Pod) -> Action {
    let replaced_pod_uid = observation.server.meta.annotation(REPLACED_POD_ANNOTATION);
    if replaced_pod_uid == Some(&pod.meta.uid) {
        if pod.meta.is_deleting {
            return Action::Wait(None);
        }
        return Action::DeletePod;
    }
    match detect_termination(observation, pod) {
        Some(action) => action,
        None => compute_status_update(observation, pod),
    }
}

/// An unparsable server is never allocated. If it is idle and a GameServerSet owns it, it is
/// terminated so that the set replaces it. Otherwise it terminates with its Pod.
fn plan_unparsable_server(
    observation: &Observation<'_>,
    owned_pod: Option<&Pod>,
    parse_error: &str,
) -> Action {
    let server = observation.server;
    let state = server.status.state;
    if is_owned_by_set(server) && state != State::Unset && !state.is_in_use() {
        let reason = format!("it cannot be parsed: {parse_error}");
        return Action::mark_unhealthy(TerminationCode::Unreadable, reason);
    }
    match owned_pod {
        Some(pod) => detect_termination(observation, pod).unwrap_or(Action::Wait(None)),
        None if state > State::Creating && server.dev_address().is_none() => {
            Action::ConfirmPodDeleted
        }
        None => Action::Wait(None),
    }
}

/// A development server has no Pod, and becomes Ready at `address` immediately.
fn plan_development_server(server: &Server, address: &str) -> Action {
    let status = &server.status;
    let is_before_ready = status.state.is_before_ready();
    let placement = Placement::new(server, address, address);
    if !is_before_ready && status.address == address && status.ports == placement.ports {
        return Action::Wait(None);
    }
    let internal_address = Address {
        kind: "InternalIP".into(),
        address: address.into(),
    };
    Action::UpdateStatus(StatusUpdate {
        state: is_before_ready.then_some(State::Ready),
        placement: Some(placement),
        addresses: Some(vec![internal_address]),
        ready_container_id: None,
    })
}

pub(super) fn is_owned_by_set(server: &Server) -> bool {
    let owner = server.meta.owner.as_ref();
    owner.is_some_and(|owner| &*owner.kind == Kind::SET.name)
}
