//! Plugins that run on a server's projection, before their requests join its queue.
//!
//! A run is exclusive at first: requests that pick its server block until its edit is known, so
//! that they pack exactly and no run is wasted. Once the run is marked slow, its server is only
//! deprioritized. If another request then changes the server, the edit becomes invalid, and its
//! request is reassigned.

use std::sync::Arc;

use super::state::{Picker, PluginRun};
use crate::allocation::edit::{ConditionalEdit, Edit};
use crate::allocation::effect::Effect;
use crate::allocation::error::AllocationError;
use crate::allocation::ids::{RequestId, RunId, ServerId};
use crate::allocation::mutation::{apply_spec, set_allocation_time};
use crate::allocation::pending_request::{Assignment, Stage};
use crate::allocation::request::Request;
use crate::allocation::size::check_updated_size;
use crate::model::Server;

impl Picker {
    /// Ends the run's exclusive claim on its server.
    pub fn mark_plugin_slow(&mut self, run_id: RunId) {
        let Some((assignment, run)) = self.find_plugin_run(run_id) else {
            return;
        };
        run.is_slow = true;
        let blocked_requests = std::mem::take(&mut run.blocked_requests);
        self.requeue_requests(blocked_requests);
        self.project_server_state(assignment.server_id);
    }

    /// Reports the result of an [`Effect::RunPlugin`].
    pub fn finish_plugin(&mut self, run_id: RunId, result: Result<Edit, AllocationError>) {
        let Some((assignment, run)) = self.find_plugin_run(run_id) else {
            return;
        };
        let base = run.base.clone();
        let request_id = run_id.request_id;
        let server_id = assignment.server_id;
        match result.and_then(|edit| self.check_edit_size(server_id, &base, edit)) {
            Ok(edit) => {
                let pending = self.get_request_mut(request_id);
                pending.stage = Stage::Queued(assignment);
                pending.edit = Some(Box::new(edit));
                self.enqueue_request(server_id, request_id);
                self.remove_plugin_run(server_id, request_id);
            }
            Err(error) => self.complete_request(request_id, Err(error)),
        }
    }

    pub(super) fn start_plugin_run(&mut self, server_id: ServerId, request_id: RequestId) {
        let base = self.get_projected_server(server_id).clone();
        let mut input = Server::clone(&base);
        let pending = self.get_request_mut(request_id);
        pending.plugin_run_servers.push(server_id);
        apply_spec(&pending.request.spec, &mut input);
        set_allocation_time(&mut input, self.now);

        self.last_run_sequence += 1;
        let run_id = RunId {
            request_id,
            sequence: self.last_run_sequence,
        };
        let run = PluginRun {
            id: run_id,
            base: base.clone(),
            is_slow: false,
            blocked_requests: Vec::new(),
        };
        self.plugin_runs.entry(server_id).or_default().push(run);
        self.effects
            .push(Effect::RunPlugin(run_id, Arc::new(input)));
        self.update_index(server_id, base);
    }

    /// Requeues every request whose plugin runs on a removed server, or that such a run blocks.
    pub(super) fn discard_plugin_runs(&mut self, server_id: ServerId) {
        for run in self.plugin_runs.remove(&server_id).unwrap_or_default() {
            self.requeue_requests(run.blocked_requests);
            self.requeue_request(run.id.request_id);
        }
    }

    /// Returns the index of the run that `request` must wait for before it is assigned to
    /// `server_id`. That includes a slow run of its own plugin, since only one of two concurrent
    /// edits can remain valid.
    pub(super) fn find_blocking_run(
        &self,
        server_id: ServerId,
        request: &Request,
    ) -> Option<usize> {
        self.plugin_runs.get(&server_id)?.iter().position(|run| {
            let running_request = &self.requests[&run.id.request_id].request;
            !run.is_slow || have_same_plugin(request, running_request)
        })
    }

    /// `run_index` is a result of [`Picker::find_blocking_run`] for `server_id`.
    pub(super) fn block_on_plugin_run(
        &mut self,
        server_id: ServerId,
        run_index: usize,
        request_id: RequestId,
    ) {
        let runs = self.plugin_runs.get_mut(&server_id);
        let run = &mut runs.expect("the server has a plugin run")[run_index];
        run.blocked_requests.push(request_id);
    }

    /// Returns `edit` with its precondition `base`, unless it grows the server past a size limit.
    fn check_edit_size(
        &self,
        server_id: ServerId,
        base: &Arc<Server>,
        edit: Edit,
    ) -> Result<ConditionalEdit, AllocationError> {
        let edit = ConditionalEdit::new(base.clone(), edit);
        let mut updated = Server::clone(base);
        edit.apply_to(&mut updated);
        check_updated_size(&self.servers[server_id].stored, base, &updated)
            .map_err(|error| AllocationError::Plugin(error.to_string()))?;
        Ok(edit)
    }

    /// Returns `None` if the run was discarded or its request was removed.
    fn find_plugin_run(&mut self, run_id: RunId) -> Option<(Assignment, &mut PluginRun)> {
        let Stage::RunningPlugin(assignment) = self.requests.get(&run_id.request_id)?.stage else {
            return None;
        };
        let runs = self.plugin_runs.get_mut(&assignment.server_id)?;
        let run = runs.iter_mut().find(|run| run.id == run_id)?;
        Some((assignment, run))
    }
}

fn have_same_plugin(first: &Request, second: &Request) -> bool {
    match (&first.spec.wasm, &second.spec.wasm) {
        (Some(first_plugin), Some(second_plugin)) => first_plugin.has_same_code(second_plugin),
        _ => false,
    }
}
