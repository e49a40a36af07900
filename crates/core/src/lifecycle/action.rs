//! The output of the lifecycle planner.

use std::time::Duration;

use dromos_api::{Address, State, StatusPort, TerminationCode};

use crate::model::Server;

/// A rejection by the API server can quote much of the Pod template.
const MAX_REASON_BYTES: usize = 1000;

/// The next action for one server.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// Write nothing. Plan again on a change, or after the duration.
    Wait(Option<Duration>),
    /// Write nothing, and report this reason in an Event.
    ReportBlocked(String),
    /// The Pod is unschedulable, because no node has its host ports available. Assign other ports
    /// if that may help, and otherwise report this reason in an Event.
    ReassignPorts(String),
    /// Assign host ports, and set the state to Creating.
    AssignPorts,
    /// Create the Pod.
    CreatePod,
    /// Patch the status.
    UpdateStatus(StatusUpdate),
    /// Move the server to a final state.
    Terminate(Termination),
    /// Move the server to Unhealthy, if an uncached read finds no Pod either.
    ConfirmPodDeleted,
    /// Delete the GameServer.
    DeleteServer,
    /// Delete the Pod.
    DeletePod,
    /// Remove the controller's finalizer from the GameServer.
    RemoveFinalizer,
}

/// The changes to a server that is not in a final state, for one write. `None` means unchanged.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct StatusUpdate {
    /// `status.state`.
    pub state: Option<State>,
    /// The node, address and ports.
    pub placement: Option<Placement>,
    /// `status.addresses`.
    pub addresses: Option<Vec<Address>>,
    /// The ID of the game container that became Ready, which is stored in an annotation.
    pub ready_container_id: Option<String>,
}

impl StatusUpdate {
    pub(super) fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// Where a server runs, and where players connect to it.
#[derive(Clone, Debug, PartialEq)]
pub struct Placement {
    /// `status.nodeName`.
    pub node_name: String,
    /// `status.address`.
    pub address: String,
    /// `status.ports`.
    pub ports: Vec<StatusPort>,
}

impl Placement {
    pub(super) fn new(server: &Server, node_name: &str, address: &str) -> Self {
        Self {
            node_name: node_name.into(),
            address: address.into(),
            ports: server.ports.iter().map(|port| port.to_status()).collect(),
        }
    }
}

/// A transition to a final state.
#[derive(Clone, Debug, PartialEq)]
pub struct Termination {
    /// Shutdown, Unhealthy or Error.
    pub state: State,
    /// The cause, for programs.
    pub code: TerminationCode,
    /// The cause, for users. It is stored in an annotation and in an Event.
    pub reason: String,
}

impl Termination {
    /// Truncates `reason` to 1,000 bytes.
    pub fn new(state: State, code: TerminationCode, reason: impl Into<String>) -> Self {
        let mut reason = reason.into();
        reason.truncate(reason.floor_char_boundary(MAX_REASON_BYTES));
        Self {
            state,
            code,
            reason,
        }
    }
}

impl Action {
    pub(super) fn mark_unhealthy(code: TerminationCode, reason: impl Into<String>) -> Self {
        Self::Terminate(Termination::new(State::Unhealthy, code, reason))
    }
}
