//! Builds the merge patches that execute lifecycle actions.

use dromos_api::patch::{GameServerPatch, GameServerSpecPatch};
use dromos_api::{Port, State, names};
use jiff::Timestamp;

use super::action::{StatusUpdate, Termination};
use super::planner::{REPLACED_POD_ANNOTATION, is_owned_by_set};
use crate::model::{Pod, Server};

/// Sets `spec.ports`, and the state Creating.
pub fn build_ports_patch(ports: Vec<Port>) -> GameServerPatch {
    let mut patch = GameServerPatch::from_spec(GameServerSpecPatch { ports });
    patch.status_mut().state = Some(State::Creating);
    patch
}

/// Like [`build_ports_patch`], and marks `pod`, which has the previous ports, for deletion.
pub fn build_pod_replacement_patch(ports: Vec<Port>, pod: &Pod) -> GameServerPatch {
    let mut patch = build_ports_patch(ports);
    patch
        .metadata
        .set_annotation(REPLACED_POD_ANNOTATION, &*pod.meta.uid);
    patch
}

/// Applies `update` to `server`.
pub fn build_status_patch(server: &Server, update: StatusUpdate) -> GameServerPatch {
    let mut patch = GameServerPatch::default();
    if let Some(state) = update.state {
        patch.status_mut().state = Some(state);
    }
    if let Some(placement) = update.placement {
        let status = patch.status_mut();
        status.node_name = Some(placement.node_name);
        status.address = Some(placement.address);
        status.ports = Some(placement.ports);
        // Server-side apply is not used on a set's servers. Without `managedFields`, each later
        // write costs the API server a quarter less.
        if is_owned_by_set(server) {
            patch.metadata.clear_managed_fields();
        }
    }
    if let Some(addresses) = update.addresses {
        patch.status_mut().addresses = Some(Some(addresses));
    }
    if let Some(container_id) = update.ready_container_id {
        patch
            .metadata
            .set_annotation(names::READY_CONTAINER_ANNOTATION, container_id);
    }
    patch
}

/// Sets the final state of `server`, and the annotations that record the cause and the time.
pub fn build_termination_patch(
    server: &Server,
    termination: &Termination,
    now: Timestamp,
) -> GameServerPatch {
    let mut patch = GameServerPatch::default();
    patch.status_mut().state = Some(termination.state);
    let metadata = &mut patch.metadata;
    metadata.set_annotation(names::REASON_ANNOTATION, &termination.reason);
    metadata.set_annotation(names::REASON_CODE_ANNOTATION, termination.code.as_str());
    if termination.state == State::Error {
        metadata.set_annotation(names::ERRORED_AT_ANNOTATION, format_time(now));
    }
    if termination.state == State::Unhealthy && server.status.state < State::RequestReady {
        metadata.set_annotation(names::UNHEALTHY_BEFORE_READY_ANNOTATION, format_time(now));
    }
    patch
}

/// Removes the controller's finalizers from `server`, and keeps all others.
pub fn build_finalizer_removal_patch(server: &Server) -> GameServerPatch {
    let finalizers = server.meta.foreign_finalizers();
    let mut patch = GameServerPatch::default();
    patch.metadata.finalizers = Some(finalizers.into_iter().map(String::from).collect());
    patch
}

/// Returns RFC 3339 in whole seconds, as Kubernetes writes times.
fn format_time(time: Timestamp) -> String {
    format!("{time:.0}")
}
