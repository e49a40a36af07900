//! Group commit: each server has at most one write in flight, and the requests that arrive in the
//! meantime share the next one.

use std::collections::VecDeque;
use std::sync::Arc;

use dromos_api::allocation::AllocationStatus;
use dromos_api::patch::GameServerPatch;
use jiff::{SignedDuration, Timestamp};

use super::state::{InFlightWrite, Picker};
use crate::allocation::batch::Batch;
use crate::allocation::effect::{Effect, UNDELIVERED_MESSAGE, UNDELIVERED_REASON, Write};
use crate::allocation::error::AllocationError;
use crate::allocation::ids::{RequestId, ServerId};
use crate::allocation::mutation::describe_skipped_actions;
use crate::allocation::pending_request::Stage;
use crate::allocation::size::check_size;
use crate::allocation::write_id::{FENCE_ANNOTATION, WriteId};
use crate::api_error::ApiErrorKind;
use crate::model::Server;

/// After this many conflicts, a request gets the state `Contention`.
const MAX_CONFLICTS: u32 = 100;
/// A request whose unbatched write is rejected this many times is itself the cause.
const MAX_REJECTIONS: u32 = 3;
/// How long fencing is retried for a write with an indeterminate result. It exceeds an API
/// server's restart time and its request timeout.
const FENCE_TIMEOUT: SignedDuration = SignedDuration::from_mins(4);

impl Picker {
    /// Starts the write of the next server in `write_queue`. Returns false if the queue is empty or
    /// has no free slot.
    pub(super) fn start_next_write(&mut self) -> bool {
        let Some((namespace, server_id)) = self.write_queue.pop() else {
            return false;
        };
        // `server_id` may have been reused in another namespace since it was queued.
        let is_same_namespace = self
            .servers
            .get(server_id)
            .is_some_and(|slot| slot.stored.meta.key.namespace == namespace);
        let mut queued_requests = match self.server_queues.get_mut(&server_id) {
            Some(queue) if queue.is_write_scheduled && is_same_namespace => {
                queue.is_write_scheduled = false;
                std::mem::take(&mut queue.queued_requests)
            }
            _ => {
                self.write_queue.release(&namespace);
                return true;
            }
        };

        let batch = self.fill_batch(server_id, &mut queued_requests);
        let in_flight_write = if batch.is_empty() {
            self.write_queue.release(&namespace);
            None
        } else {
            Some(self.emit_write(server_id, batch))
        };
        let queue = self.server_queues.entry(server_id).or_default();
        queue.queued_requests = queued_requests;
        queue.in_flight_write = in_flight_write;
        self.project_server_state(server_id);
        true
    }

    /// Returns `None` unless `write_id` is the server's write in flight.
    pub(super) fn get_write_start_time(
        &self,
        server_id: ServerId,
        write_id: WriteId,
    ) -> Option<Timestamp> {
        let queue = self.server_queues.get(&server_id)?;
        let write = queue.in_flight_write.as_ref()?;
        (write.id == write_id).then_some(write.started_at)
    }

    /// Handles the response to a write that no new version of the server has resolved.
    pub(super) fn handle_unresolved_write(
        &mut self,
        server_id: ServerId,
        write: Write,
        started_at: Timestamp,
        error: Option<ApiErrorKind>,
    ) {
        let is_first_attempt = write.failure_count == 0;
        match error {
            Some(ApiErrorKind::Rejected { message, .. }) if is_first_attempt => {
                self.handle_rejection(server_id, &message);
            }
            Some(error @ ApiErrorKind::Unavailable(_)) if is_first_attempt => {
                self.fail_write(server_id, &AllocationError::Unavailable(error.to_string()));
            }
            // The fence was rejected, so the first attempt may still commit.
            Some(ApiErrorKind::Rejected { message, .. }) => {
                self.fail_write(server_id, &AllocationError::Indeterminate(message));
            }
            _ if self.now.duration_since(started_at) >= FENCE_TIMEOUT => {
                let cause =
                    format!("the write was neither confirmed nor fenced within {FENCE_TIMEOUT:#}");
                self.fail_write(server_id, &AllocationError::Indeterminate(cause));
            }
            _ => {
                self.effects.push(Effect::Write(build_fence(write)));
                return;
            }
        }
        self.project_server_state(server_id);
    }

    /// Resolves the write in flight, and requeues the server's other requests unless it committed.
    /// `versions` holds the old and the new version, or is `None` if the server is new or deleted.
    pub(super) fn resolve_write(
        &mut self,
        server_id: ServerId,
        versions: Option<(&Server, &Arc<Server>)>,
    ) {
        if let Some(write) = self.take_in_flight_write(server_id) {
            let Some((old, new)) = versions else {
                self.handle_conflict(write);
                self.clear_server_queue(server_id);
                return;
            };
            match write.id.is_committed(old, new) {
                Some(true) => {
                    self.handle_commit(write, new);
                    return;
                }
                Some(false) => self.handle_conflict(write),
                None => {
                    let cause = "too many allocators wrote to the server".into();
                    self.fail_requests(write, &AllocationError::Indeterminate(cause));
                }
            }
        }
        self.clear_server_queue(server_id);
    }

    /// Moves requests from the front of `queued_requests` into a batch. Each is checked against
    /// the stored server with the changes of the requests before it.
    fn fill_batch(
        &mut self,
        server_id: ServerId,
        queued_requests: &mut VecDeque<RequestId>,
    ) -> Batch {
        // Games distinguish allocations by their timestamps, so each write gets a unique one.
        self.now += SignedDuration::from_nanos(1);
        let mut batch = Batch::new(
            self.servers[server_id].stored.clone(),
            self.key_index.has_expired_keys(server_id),
            self.now,
        );
        while let Some(request_id) = queued_requests.pop_front() {
            let Some(pending) = self.requests.get(&request_id) else {
                continue;
            };
            let stored = &self.servers[server_id].stored;
            let is_applicable = pending.is_applicable_to(server_id, &batch.updated_server)
                && self.is_eligible(server_id)
                && check_size(&pending.request.spec, stored, &batch.updated_server).is_ok();
            let has_existing_allocation = pending
                .key_digest
                .is_some_and(|digest| self.find_existing_allocation(digest).is_some());
            if !is_applicable || has_existing_allocation {
                self.requeue_request(request_id);
            } else if batch.can_add(pending) {
                batch.add_request(request_id, pending);
                self.get_request_mut(request_id).stage = Stage::InFlight;
            } else {
                queued_requests.push_front(request_id);
                break;
            }
        }
        batch
    }

    fn emit_write(&mut self, server_id: ServerId, mut batch: Batch) -> InFlightWrite {
        self.last_write_id.sequence += 1;
        let write_id = self.last_write_id;
        self.effects.push(Effect::Write(Write {
            base: self.servers[server_id].stored.clone(),
            patch: batch.build_patch(write_id),
            failure_count: 0,
            id: write_id,
        }));
        InFlightWrite {
            id: write_id,
            started_at: self.now,
            updated_server: Arc::new(batch.updated_server),
            allocations: batch.allocations,
        }
    }

    /// Also releases the write's slot in `write_queue`.
    fn take_in_flight_write(&mut self, server_id: ServerId) -> Option<InFlightWrite> {
        let queue = self.server_queues.get_mut(&server_id)?;
        let write = queue.in_flight_write.take()?;
        self.write_queue
            .release(&write.updated_server.meta.key.namespace);
        Some(write)
    }

    fn clear_server_queue(&mut self, server_id: ServerId) {
        if let Some(queue) = self.server_queues.remove(&server_id) {
            self.requeue_requests(queue.queued_requests);
            self.requeue_requests(queue.blocked_requests);
        }
    }

    /// Responds to the requests of `write`, which is part of the stored version `server`.
    fn handle_commit(&mut self, write: InFlightWrite, server: &Arc<Server>) {
        for (request_id, status) in write.allocations {
            let pending = &self.requests[&request_id];
            let mut warnings =
                describe_skipped_actions(&pending.request.spec, &write.updated_server);
            if pending.is_abandoned && pending.key_digest.is_none() {
                warnings.push((UNDELIVERED_REASON, UNDELIVERED_MESSAGE.to_owned()));
            }
            for (reason, message) in warnings {
                self.effects.push(Effect::Warning {
                    server: server.clone(),
                    reason,
                    message,
                });
            }
            self.complete_request(request_id, Ok(status));
        }
        self.effects.push(Effect::Allocated(server.clone()));
    }

    /// Retries the requests of a `write` that can no longer commit.
    fn handle_conflict(&mut self, write: InFlightWrite) {
        for (request_id, _) in write.allocations {
            let pending = self.get_request_mut(request_id);
            pending.conflict_count += 1;
            if pending.conflict_count < MAX_CONFLICTS {
                self.requeue_request(request_id);
            } else {
                self.complete_request(request_id, Ok(AllocationStatus::contention()));
            }
        }
    }

    /// Retries the requests of a rejected write unbatched, so that one invalid request does not
    /// fail the others. If the write was unbatched, it deprioritizes the server, so that one
    /// invalid server does not fail every request.
    fn handle_rejection(&mut self, server_id: ServerId, message: &str) {
        let Some(write) = self.take_in_flight_write(server_id) else {
            return;
        };
        let was_unbatched = write.allocations.len() == 1;
        if was_unbatched {
            self.servers[server_id].has_rejected_write = true;
        }
        for (request_id, _) in write.allocations {
            let pending = self.get_request_mut(request_id);
            pending.is_unbatchable = true;
            if was_unbatched {
                pending.rejection_count += 1;
            }
            if pending.rejection_count < MAX_REJECTIONS {
                self.requeue_request(request_id);
            } else {
                let cause = format!("the API server rejected the allocation: {message}");
                self.complete_request(request_id, Err(AllocationError::Rejected(cause)));
            }
        }
    }

    fn fail_write(&mut self, server_id: ServerId, error: &AllocationError) {
        if let Some(write) = self.take_in_flight_write(server_id) {
            self.fail_requests(write, error);
        }
    }

    fn fail_requests(&mut self, write: InFlightWrite, error: &AllocationError) {
        for (request_id, _) in write.allocations {
            self.complete_request(request_id, Err(error.clone()));
        }
    }
}

/// Returns a write with the same precondition as `write`, which may still commit. At most one of
/// the two commits, and the resulting version resolves `write` either way.
fn build_fence(write: Write) -> Write {
    let mut patch = GameServerPatch::default();
    patch
        .metadata
        .set_annotation(FENCE_ANNOTATION, write.id.to_string());
    Write {
        patch,
        failure_count: write.failure_count + 1,
        ..write
    }
}
