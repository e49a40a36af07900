//! The picker's inputs: requests, object changes and the time.
//!
//! `state` defines [`Picker`]. Each other module adds methods to it, and calls only the modules in
//! the rows below its own:
//!
//! ```text
//! assignment, commit
//! plugin_runs, idempotency
//! projection
//! ```

mod assignment;
mod commit;
mod idempotency;
mod plugin_runs;
mod projection;
mod state;

use std::collections::HashSet;
use std::sync::Arc;

use jiff::Timestamp;

use self::state::ServerSlot;
pub use self::state::{MAX_ACTIVE_REQUESTS, MAX_WRITES_IN_FLIGHT, Picker};
use super::effect::{Effect, Response, Write};
use super::error::AllocationError;
use super::ids::RequestId;
use super::index::NodeHealth;
use super::pending_request::{PendingRequest, Stage};
use super::request::Request;
use crate::api_error::ApiErrorKind;
use crate::model::{Demand, Key, Server};

impl Picker {
    /// Processes all pending work and returns its effects. Call it after each other method that
    /// takes `&mut self`, and about once a second.
    pub fn advance(&mut self, now: Timestamp) -> Vec<Effect> {
        self.now = self.now.max(now);
        // Writes start last, so that each batches as many requests as possible.
        while self.assign_next_request() || self.wake_next_request() || self.start_next_write() {}
        self.wait_queue.expire_unallocated(self.now);
        if self.wait_queue.take_demand_changed() {
            self.effects.push(Effect::DemandChanged);
        }
        std::mem::take(&mut self.effects)
    }

    /// Adds a request. If it has a `wait_timeout` and matches no server, it waits until
    /// [`Picker::end_wait`].
    pub fn submit(&mut self, request: Request) -> RequestId {
        self.last_request_id += 1;
        let request_id = self.last_request_id;
        let is_waiting_pool_full = !request.wait_timeout.is_zero()
            && !self.waiting_pool.can_acquire(&request.namespace, 1);
        if is_waiting_pool_full || !self.active_pool.try_acquire(&request.namespace, 1) {
            let response = Response::from(Err(AllocationError::overloaded()));
            self.effects.push(Effect::RequestShed);
            self.effects.push(Effect::Respond(request_id, response));
            return request_id;
        }

        let pending = PendingRequest::new(request);
        let mut is_first_with_key = true;
        if let Some(key_digest) = pending.key_digest {
            let request_ids = self.requests_by_key.entry(key_digest).or_default();
            is_first_with_key = request_ids.is_empty();
            request_ids.push_back(request_id);
        }
        if is_first_with_key {
            self.unassigned_requests.insert(request_id);
        }
        self.requests.insert(request_id, pending);
        request_id
    }

    /// Reports that the request's `wait_timeout` has expired.
    pub fn end_wait(&mut self, request_id: RequestId) {
        let Some(pending) = self.requests.get_mut(&request_id) else {
            return;
        };
        pending.can_wait = false;
        if pending.stage == Stage::Waiting {
            self.requeue_request(request_id);
        }
    }

    /// Removes the request, unless a write in flight contains it or its retry key. Returns whether
    /// it was removed.
    pub fn try_cancel(&mut self, request_id: RequestId) -> bool {
        let Some(pending) = self.requests.get(&request_id) else {
            return false;
        };
        let first_id_with_key = match pending.key_digest {
            Some(key_digest) => self.requests_by_key[&key_digest][0],
            None => request_id,
        };
        if self.requests[&first_id_with_key].stage == Stage::InFlight {
            return false;
        }
        self.remove_request(request_id);
        true
    }

    /// Reports that the caller has disconnected. Only a write in flight can still take effect.
    pub fn abandon(&mut self, request_id: RequestId) {
        if let Some(pending) = self.requests.get_mut(&request_id)
            && pending.stage == Stage::InFlight
        {
            pending.is_abandoned = true;
        } else {
            self.remove_request(request_id);
        }
    }

    /// Reports the result of an [`Effect::Write`]. Pass any version that the write returned to
    /// [`Picker::update_server`] first.
    pub fn finish_write(&mut self, write: Write, result: Result<(), ApiErrorKind>) {
        let key = &write.base.meta.key;
        let Some(&server_id) = self.server_ids.get(key) else {
            return;
        };
        let Some(started_at) = self.get_write_start_time(server_id, write.id) else {
            // A newer version of the server has already resolved the write.
            return;
        };
        if matches!(result, Err(ApiErrorKind::NotFound(_))) {
            self.remove_server(key);
        } else {
            self.handle_unresolved_write(server_id, write, started_at, result.err());
        }
    }

    /// Adds a server, or reports a new version of it.
    ///
    /// Versions must arrive in the order in which they were stored, but may be skipped. They are
    /// compared only for equality, since a restore of etcd lowers them.
    pub fn update_server(&mut self, server: Arc<Server>) {
        let slot = ServerSlot {
            stored: server.clone(),
            has_rejected_write: false,
        };
        let mut old_server = None;
        let server_id = if let Some(&server_id) = self.server_ids.get(&server.meta.key) {
            let current_slot = &mut self.servers[server_id];
            if current_slot.stored.meta.resource_version == server.meta.resource_version {
                return;
            }
            old_server = Some(std::mem::replace(current_slot, slot).stored);
            server_id
        } else {
            let server_id = self.servers.insert(slot);
            self.server_ids.insert(server.meta.key.clone(), server_id);
            server_id
        };

        let old_server = old_server.as_deref();
        for key_digest in self.key_index.update(server_id, old_server, Some(&server)) {
            self.report_duplicate_allocation(key_digest, server_id);
        }
        let versions = old_server.map(|old_server| (old_server, &server));
        self.resolve_write(server_id, versions);
        self.project_server_state(server_id);
    }

    /// Reports that a server was deleted.
    pub fn remove_server(&mut self, key: &Key) {
        let Some(server_id) = self.server_ids.remove(key) else {
            return;
        };
        self.discard_plugin_runs(server_id);
        self.resolve_write(server_id, None);
        self.index.remove(server_id);
        let slot = self.servers.remove(server_id);
        self.key_index.update(server_id, Some(&slot.stored), None);
    }

    /// Reports whether the server `key` has a Pod that is neither terminating nor terminated.
    pub fn update_pod(&mut self, key: &Key, is_live: bool) {
        let has_changed = if is_live {
            self.live_pods.insert(key.clone())
        } else {
            self.live_pods.remove(key)
        };
        if has_changed && let Some(&server_id) = self.server_ids.get(key) {
            self.project_server_state(server_id);
        }
    }

    /// Reports the health of a Node.
    pub fn update_node(&mut self, node_name: &str, health: NodeHealth) {
        let affected_ids = self.index.set_node_health(node_name, health);
        self.changed_servers.extend(affected_ids);
    }

    /// Makes the servers of the sets with these `uids` ineligible, and those of every other set
    /// eligible again.
    pub fn set_deleted_sets(&mut self, uids: HashSet<Arc<str>>) {
        if uids == self.deleted_sets {
            return;
        }
        let changed_uids: HashSet<_> = uids.symmetric_difference(&self.deleted_sets).collect();
        let mut affected_ids = Vec::new();
        for (server_id, slot) in &self.servers {
            if let Some(owner) = &slot.stored.meta.owner
                && changed_uids.contains(&owner.uid)
            {
                affected_ids.push(server_id);
            }
        }
        self.deleted_sets = uids;
        for server_id in affected_ids {
            self.project_server_state(server_id);
        }
    }

    /// Returns the waiting and recently unallocated requests, grouped by their selectors.
    pub fn compute_demand(&self) -> Vec<Demand> {
        self.wait_queue.compute_demand()
    }
}
