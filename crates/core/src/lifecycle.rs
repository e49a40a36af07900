//! Plans the lifecycle of a GameServer, from port assignment to deletion.
//!
//! ```text
//! GameServer --owns--> Pod (same name) --bound to--> Node (provides the address)
//! ```
//!
//! [`plan_action`] maps an [`Observation`] to the next [`Action`]. The controller executes it with
//! the Pod from [`build_pod`], or with one of the `build_*_patch` functions.

mod action;
mod observation;
mod patches;
mod planner;
mod pod_builder;
mod pod_manifest;
mod service_account;
mod sidecar;
mod sidecar_ports;
mod status;
mod termination;
#[cfg(test)]
mod tests;

pub use action::{Action, Placement, StatusUpdate, Termination};
pub use observation::Observation;
pub use patches::{
    build_finalizer_removal_patch, build_pod_replacement_patch, build_ports_patch,
    build_status_patch, build_termination_patch,
};
pub use planner::{plan_action, requires_reconcile};
pub use pod_builder::build_pod;
pub use pod_manifest::PodManifest;
pub use service_account::{is_recently_created, is_token_revoked};
pub use sidecar_ports::{
    SidecarPorts, can_improve_sidecar_ports, may_improve_sidecar_ports, select_sidecar_ports,
};
