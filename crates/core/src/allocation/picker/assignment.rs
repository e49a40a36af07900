//! Assigns each request to an existing allocation, a server or the wait queue, or else responds
//! with the state `UnAllocated`.

use std::sync::Arc;

use dromos_api::allocation::{AllocationStatus, Selector};

use super::state::Picker;
use crate::allocation::error::AllocationError;
use crate::allocation::ids::{RequestId, ServerId};
use crate::allocation::index::{IndexEntry, Query};
use crate::allocation::mutation::{apply_spec, build_allocated_status};
use crate::allocation::pending_request::{Assignment, PendingRequest, Stage};
use crate::allocation::reply_records::ReplyRecords;
use crate::allocation::request::Request;
use crate::allocation::size::{SizeError, check_size};
use crate::model::Server;

/// After this many invalidated runs on one server, a request's plugin prefers another server.
const MAX_RUNS_PER_SERVER: usize = 2;

impl Picker {
    /// Processes the oldest unassigned request. Returns false if there is none.
    pub(super) fn assign_next_request(&mut self) -> bool {
        let Some(request_id) = self.unassigned_requests.pop_first() else {
            return false;
        };
        if let Some(key_digest) = self.requests[&request_id].key_digest
            && let Some(server_id) = self.find_existing_allocation(key_digest)
        {
            let server = &self.servers[server_id].stored;
            let status = build_allocated_status(server);
            let result = ReplyRecords::from_server(server).restore_reply(key_digest, status);
            self.complete_request(request_id, result);
            return true;
        }
        match self.pick_server(request_id) {
            Ok(Some(assignment)) => self.assign_request(request_id, assignment),
            Ok(None) => self.handle_unmatched_request(request_id),
            Err(error) => {
                let error = AllocationError::Invalid(error.to_string());
                self.complete_request(request_id, Err(error));
            }
        }
        true
    }

    /// Requeues the oldest waiting request that matches a changed server. Returns false if there
    /// is none.
    pub(super) fn wake_next_request(&mut self) -> bool {
        while let Some(&server_id) = self.changed_servers.last() {
            if let Some(entry) = self.index.get(server_id)
                && let Some(request_id) = self.wait_queue.find_oldest_match(entry)
            {
                self.requeue_request(request_id);
                return true;
            }
            self.changed_servers.pop();
        }
        false
    }

    /// Returns the best server of the first selector that has one. Fails if servers match, but
    /// the request would grow each of them past a size limit.
    fn pick_server(&mut self, request_id: RequestId) -> Result<Option<Assignment>, SizeError> {
        let PendingRequest {
            request,
            plugin_run_servers,
            ..
        } = &self.requests[&request_id];
        let is_contended = |server_id: ServerId| {
            let runs = plugin_run_servers.iter().filter(|id| **id == server_id);
            runs.count() >= MAX_RUNS_PER_SERVER
        };
        let check_entry_size = |entry: &IndexEntry| {
            let stored = &self.servers[entry.server_id].stored;
            check_size(&request.spec, stored, &entry.server)
        };

        let mut first_error = None;
        for (selector_index, selector) in request.spec.get_ordered_selectors().enumerate() {
            let query = build_query(request, selector);
            let Some(mut server_id) = self.index.pick_server(query) else {
                continue;
            };
            if is_contended(server_id) {
                server_id = self
                    .index
                    .pick_accepted_server(query, |entry| !is_contended(entry.server_id))
                    .unwrap_or(server_id);
            }
            let entry = self.index.get(server_id);
            if let Err(error) = check_entry_size(entry.expect("a picked server is in the index")) {
                first_error.get_or_insert(error);
                let is_small_enough = |entry: &IndexEntry| check_entry_size(entry).is_ok();
                match self.index.pick_accepted_server(query, is_small_enough) {
                    Some(smaller_server_id) => server_id = smaller_server_id,
                    None => continue,
                }
            }
            return Ok(Some(Assignment {
                server_id,
                selector_index,
            }));
        }
        match first_error {
            Some(error) => Err(error),
            None => Ok(None),
        }
    }

    fn assign_request(&mut self, request_id: RequestId, assignment: Assignment) {
        let server_id = assignment.server_id;
        let request = &self.requests[&request_id].request;
        let stage = if let Some(run_index) = self.find_blocking_run(server_id, request) {
            self.block_on_plugin_run(server_id, run_index, request_id);
            Stage::Blocked
        } else if request.spec.wasm.is_some() {
            self.start_plugin_run(server_id, request_id);
            Stage::RunningPlugin(assignment)
        } else {
            let mut projected = Server::clone(self.get_projected_server(server_id));
            apply_spec(&request.spec, &mut projected);
            self.update_index(server_id, Arc::new(projected));
            self.enqueue_request(server_id, request_id);
            Stage::Queued(assignment)
        };
        self.get_request_mut(request_id).stage = stage;
    }

    /// Handles a request that matches no projected server.
    fn handle_unmatched_request(&mut self, request_id: RequestId) {
        if self.try_block_on_claimed_server(request_id) {
            self.get_request_mut(request_id).stage = Stage::Blocked;
        } else if self.requests[&request_id].can_wait {
            self.start_wait(request_id);
        } else {
            self.respond_unallocated(request_id);
        }
    }

    /// Blocks the request on a server that matches as stored, but that other requests have claimed.
    /// They may still fail, so `UnAllocated` would be premature. Returns whether there is one.
    fn try_block_on_claimed_server(&mut self, request_id: RequestId) -> bool {
        let request = &self.requests[&request_id].request;
        let is_match = |server_id: &ServerId| self.matches_stored_server(*server_id, request);

        if let Some(server_id) = self.server_queues.keys().copied().find(is_match) {
            let queue = self.server_queues.entry(server_id).or_default();
            queue.blocked_requests.push(request_id);
            return true;
        }
        for server_id in self.plugin_runs.keys().copied().filter(is_match) {
            if let Some(run_index) = self.find_blocking_run(server_id, request) {
                self.block_on_plugin_run(server_id, run_index, request_id);
                return true;
            }
        }
        false
    }

    fn matches_stored_server(&self, server_id: ServerId, request: &Request) -> bool {
        let Server { meta, status, .. } = &*self.servers[server_id].stored;
        let mut selectors = request.spec.get_ordered_selectors();
        *meta.key.namespace == *request.namespace
            && selectors.any(|selector| selector.matches(&meta.labels, status))
            && self.is_eligible(server_id)
    }

    fn start_wait(&mut self, request_id: RequestId) {
        let pending = self.requests.get_mut(&request_id);
        let pending = pending.expect("request_id refers to a pending request");
        self.wait_queue.insert(request_id, &pending.request);
        pending.stage = Stage::Waiting;
        let namespace = &pending.request.namespace;
        if !pending.is_in_waiting_pool && self.waiting_pool.try_acquire(namespace, 1) {
            self.active_pool.release(namespace, 1);
            pending.is_in_waiting_pool = true;
        }
    }

    fn respond_unallocated(&mut self, request_id: RequestId) {
        let request = &self.requests[&request_id].request;
        let mut reason = None;
        for selector in request.spec.get_ordered_selectors() {
            let query = build_query(request, selector);
            reason = reason.max(Some(self.index.find_unallocated_reason(query)));
        }
        self.wait_queue.record_unallocated(request, self.now);
        self.complete_request(request_id, Ok(AllocationStatus::unallocated(reason)));
    }
}

fn build_query<'a>(request: &'a Request, selector: &'a Selector) -> Query<'a> {
    Query {
        namespace: &request.namespace,
        selector,
        scheduling: request.spec.scheduling,
        priorities: &request.spec.priorities,
    }
}
