//! Queues, requeues and removes requests, and keeps each server's projection in the index
//! consistent with them.

use std::sync::Arc;

use dromos_api::names;

use super::state::Picker;
use crate::allocation::effect::{Effect, Response};
use crate::allocation::error::AllocationResult;
use crate::allocation::ids::{RequestId, ServerId};
use crate::allocation::index::Eligibility;
use crate::allocation::mutation::apply_spec;
use crate::allocation::pending_request::{PendingRequest, Stage};
use crate::allocation::retry_keys::KeyDigest;
use crate::model::Server;

impl Picker {
    /// Adds the request to the server's next write.
    pub(super) fn enqueue_request(&mut self, server_id: ServerId, request_id: RequestId) {
        let queue = self.server_queues.entry(server_id).or_default();
        queue.queued_requests.push_back(request_id);
        self.schedule_write(server_id);
    }

    /// Makes the request ready for a new assignment, or removes it if it is abandoned.
    pub(super) fn requeue_request(&mut self, request_id: RequestId) {
        let Some(pending) = self.requests.get_mut(&request_id) else {
            return;
        };
        if pending.stage == Stage::Waiting {
            self.wait_queue.remove(request_id, &pending.request);
        }
        pending.stage = Stage::Unassigned;
        pending.edit = None;
        if pending.is_abandoned {
            self.remove_request(request_id);
        } else {
            self.unassigned_requests.insert(request_id);
        }
    }

    pub(super) fn requeue_requests(&mut self, request_ids: impl IntoIterator<Item = RequestId>) {
        for request_id in request_ids {
            self.requeue_request(request_id);
        }
    }

    /// Removes the request, and responds with `result` unless the request is abandoned.
    pub(super) fn complete_request(&mut self, request_id: RequestId, result: AllocationResult) {
        if let Some(pending) = self.remove_request(request_id)
            && !pending.is_abandoned
        {
            let response = Response {
                result,
                attempt_count: 1 + pending.conflict_count + pending.rejection_count,
            };
            self.effects.push(Effect::Respond(request_id, response));
        }
    }

    /// `request_id` may remain in a server's queue, where it is skipped.
    pub(super) fn remove_request(&mut self, request_id: RequestId) -> Option<PendingRequest> {
        let pending = self.requests.remove(&request_id)?;
        self.unassigned_requests.remove(&request_id);
        let pool = if pending.is_in_waiting_pool {
            &mut self.waiting_pool
        } else {
            &mut self.active_pool
        };
        pool.release(&pending.request.namespace, 1);
        match pending.stage {
            Stage::Waiting => self.wait_queue.remove(request_id, &pending.request),
            Stage::RunningPlugin(assignment) => {
                self.remove_plugin_run(assignment.server_id, request_id);
            }
            _ => {}
        }
        if let Some(key_digest) = pending.key_digest {
            self.remove_from_key_queue(key_digest, request_id);
        }
        Some(pending)
    }

    /// Ends the request's plugin run on the server, and requeues the requests that it blocked.
    pub(super) fn remove_plugin_run(&mut self, server_id: ServerId, request_id: RequestId) {
        let Some(runs) = self.plugin_runs.get_mut(&server_id) else {
            return;
        };
        let Some(run_index) = runs.iter().position(|run| run.id.request_id == request_id) else {
            return;
        };
        let run = runs.swap_remove(run_index);
        if runs.is_empty() {
            self.plugin_runs.remove(&server_id);
        }
        self.requeue_requests(run.blocked_requests);
        self.project_server_state(server_id);
    }

    /// Indexes the server as it will be after its write in flight and its queued requests commit.
    /// Requeues its blocked requests, and the queued ones that no longer apply.
    pub(super) fn project_server_state(&mut self, server_id: ServerId) {
        let mut projected = self.servers[server_id].stored.clone();
        if let Some(mut queue) = self.server_queues.remove(&server_id) {
            if let Some(write) = &queue.in_flight_write {
                projected = write.updated_server.clone();
            }
            for request_id in std::mem::take(&mut queue.queued_requests) {
                if let Some(pending) = self.requests.get(&request_id)
                    && pending.is_applicable_to(server_id, &projected)
                {
                    pending.apply_to(Arc::make_mut(&mut projected));
                    queue.queued_requests.push_back(request_id);
                } else {
                    self.requeue_request(request_id);
                }
            }
            self.requeue_requests(queue.blocked_requests.drain(..));
            if queue.in_flight_write.is_some() || !queue.queued_requests.is_empty() {
                self.server_queues.insert(server_id, queue);
                self.schedule_write(server_id);
            }
        }
        self.update_index(server_id, projected);
    }

    /// Indexes `projected`, with the changes of a request whose plugin runs on it exclusively.
    pub(super) fn update_index(&mut self, server_id: ServerId, mut projected: Arc<Server>) {
        let mut has_only_slow_runs = false;
        if let Some(runs) = self.plugin_runs.get(&server_id) {
            if let Some(exclusive_run) = runs.iter().find(|run| !run.is_slow) {
                let spec = &self.requests[&exclusive_run.id.request_id].request.spec;
                apply_spec(spec, Arc::make_mut(&mut projected));
            } else {
                has_only_slow_runs = true;
            }
        }

        let meta = &projected.meta;
        let lacks_pod = projected.dev_address().is_none() && !self.live_pods.contains(&meta.key);
        let owner = meta.owner.as_ref();
        let is_in_deleted_set = owner.is_some_and(|owner| self.deleted_sets.contains(&owner.uid));
        let eligibility = if lacks_pod || is_in_deleted_set || projected.parse_error.is_some() {
            Eligibility::Ineligible
        } else if has_only_slow_runs
            || self.servers[server_id].has_rejected_write
            || meta.annotation(names::TRIAL_ANNOTATION).is_some()
        {
            Eligibility::Deprioritized
        } else {
            Eligibility::Preferred
        };
        self.index.insert(server_id, projected, eligibility);
        self.changed_servers.push(server_id);
    }

    /// Returns the projection of a server that was just picked.
    pub(super) fn get_projected_server(&self, server_id: ServerId) -> &Arc<Server> {
        let entry = self.index.get(server_id);
        &entry.expect("a picked server is in the index").server
    }

    pub(super) fn is_eligible(&self, server_id: ServerId) -> bool {
        self.index
            .get(server_id)
            .is_some_and(|entry| entry.eligibility != Eligibility::Ineligible)
    }

    fn schedule_write(&mut self, server_id: ServerId) {
        if let Some(queue) = self.server_queues.get_mut(&server_id)
            && queue.in_flight_write.is_none()
            && !queue.is_write_scheduled
        {
            queue.is_write_scheduled = true;
            let namespace = self.servers[server_id].stored.meta.key.namespace.clone();
            self.write_queue.push(namespace, server_id);
        }
    }

    /// If the request was the first with its retry key, the next becomes ready for assignment.
    fn remove_from_key_queue(&mut self, key_digest: KeyDigest, request_id: RequestId) {
        let request_ids = self.requests_by_key.entry(key_digest).or_default();
        let was_first = request_ids.front() == Some(&request_id);
        request_ids.retain(|other_id| *other_id != request_id);
        let Some(&next_id) = request_ids.front() else {
            self.requests_by_key.remove(&key_digest);
            return;
        };
        if was_first {
            self.unassigned_requests.insert(next_id);
        }
    }
}
