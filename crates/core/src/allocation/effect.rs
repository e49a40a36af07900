//! The picker's output: actions that the engine executes.

use std::sync::Arc;

use dromos_api::patch::GameServerPatch;

use super::error::AllocationResult;
use super::ids::{RequestId, RunId};
use super::write_id::WriteId;
use crate::model::Server;

/// The reason of the [`Effect::Warning`] for a stored allocation with no retry key and no caller.
pub const UNDELIVERED_REASON: &str = "AllocationNotDelivered";
/// The message that accompanies [`UNDELIVERED_REASON`].
pub const UNDELIVERED_MESSAGE: &str = "An allocation was stored after its caller disconnected or \
    timed out, and it has no retry key. No caller has this server's address from it";

/// An action that the picker's caller must execute.
#[derive(Debug)]
pub enum Effect {
    /// Send the response to the request's caller.
    Respond(RequestId, Response),
    /// Run the request's plugin on this server, which already has the request's changes, and then
    /// call `Picker::finish_plugin`. Call `Picker::mark_plugin_slow` during the run to unblock
    /// other requests.
    RunPlugin(RunId, Arc<Server>),
    /// Send the write, pass any new version of the server to `Picker::update_server`, and then call
    /// `Picker::finish_write`.
    Write(Write),
    /// One of this picker's writes was committed, and produced this version.
    Allocated(Arc<Server>),
    /// Emit a Warning Event.
    Warning {
        /// The Event's object.
        server: Arc<Server>,
        /// The Event's reason.
        reason: &'static str,
        /// The Event's message.
        message: String,
    },
    /// Count a request that was rejected for overload. Its [`Effect::Respond`] follows.
    RequestShed,
    /// The result of `Picker::compute_demand` has changed.
    DemandChanged,
}

/// The final result of a request.
#[derive(Debug)]
pub struct Response {
    /// What the caller receives.
    pub result: AllocationResult,
    /// How many times a server was picked for the request.
    pub attempt_count: u32,
}

impl From<AllocationResult> for Response {
    fn from(result: AllocationResult) -> Self {
        Self {
            result,
            attempt_count: 1,
        }
    }
}

/// A conditional write to one GameServer.
#[derive(Clone, Debug)]
pub struct Write {
    /// The server whose `resourceVersion` is the write's precondition.
    pub base: Arc<Server>,
    /// The merge patch.
    pub patch: GameServerPatch,
    /// How many earlier attempts had an indeterminate result. It determines the backoff delay.
    pub failure_count: u32,
    pub(super) id: WriteId,
}
