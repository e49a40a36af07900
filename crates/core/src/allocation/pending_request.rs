//! The picker's state for one request, from its submission to its response.

use dromos_api::allocation::Metadata;

use super::edit::ConditionalEdit;
use super::ids::ServerId;
use super::mutation::apply_spec;
use super::request::Request;
use super::retry_keys::KeyDigest;
use crate::model::Server;

pub struct PendingRequest {
    pub request: Request,
    pub key_digest: Option<KeyDigest>,
    pub stage: Stage,
    /// Whether the request has a wait timeout that has not yet expired.
    pub can_wait: bool,
    /// The request moves from the active pool to the waiting pool when it first waits, and never
    /// moves back.
    pub is_in_waiting_pool: bool,
    /// The caller has disconnected, but the write that contains the request may still commit.
    pub is_abandoned: bool,
    pub conflict_count: u32,
    pub rejection_count: u32,
    /// Set after the API server rejects a write with this request, to isolate the cause.
    pub is_unbatchable: bool,
    /// The result of the request's plugin for the server that the request is queued on.
    pub edit: Option<Box<ConditionalEdit>>,
    /// The server of each run of the plugin so far.
    pub plugin_run_servers: Vec<ServerId>,
}

/// The server that was picked for a request.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Assignment {
    pub server_id: ServerId,
    /// The index of the selector that matched, among the request's ordered selectors.
    pub selector_index: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    /// Ready for assignment, or queued behind an earlier request with the same retry key.
    Unassigned,
    /// The request's plugin is running on the assigned server.
    RunningPlugin(Assignment),
    /// In the assigned server's queue.
    Queued(Assignment),
    /// Part of a write whose result is not yet known.
    InFlight,
    /// A stored server matches, but other requests have claimed it, and they may still fail.
    Blocked,
    /// In the wait queue, because no server matches.
    Waiting,
}

impl PendingRequest {
    pub fn new(request: Request) -> Self {
        let retry_key = request.retry_key.as_deref();
        Self {
            key_digest: retry_key.map(|key| KeyDigest::new(&request.namespace, key)),
            stage: Stage::Unassigned,
            can_wait: !request.wait_timeout.is_zero(),
            is_in_waiting_pool: false,
            is_abandoned: false,
            conflict_count: 0,
            rejection_count: 0,
            is_unbatchable: false,
            edit: None,
            plugin_run_servers: Vec::new(),
            request,
        }
    }

    /// Whether the request is queued on `server_id`, and both its assigned selector and its edit
    /// are valid for the state `server`.
    pub fn is_applicable_to(&self, server_id: ServerId, server: &Server) -> bool {
        let Stage::Queued(assignment) = self.stage else {
            return false;
        };
        let mut selectors = self.request.spec.get_ordered_selectors();
        let Some(selector) = selectors.nth(assignment.selector_index) else {
            return false;
        };
        assignment.server_id == server_id
            && selector.matches(&server.meta.labels, &server.status)
            && self
                .edit
                .as_ref()
                .is_none_or(|edit| edit.is_valid_for(server))
    }

    /// Applies the changes of the request and of its plugin.
    pub fn apply_to(&self, server: &mut Server) {
        apply_spec(&self.request.spec, server);
        if let Some(edit) = &self.edit {
            edit.apply_to(server);
        }
    }

    /// Returns the labels and annotations that [`PendingRequest::apply_to`] sets.
    pub fn get_changed_metadata(&self) -> &Metadata {
        match &self.edit {
            Some(edit) => &edit.changed_metadata,
            None => &self.request.spec.metadata,
        }
    }
}
