//! Accepts a new mutation: checks the limits, applies it to the view, and queues or completes it.

use std::sync::Arc;

use dromos_api::State;
use dromos_api::size::MAX_SERVER_BYTES;
use jiff::Timestamp;

use super::{DELETED_ERROR, WriteBuffer, has_state_change};
use crate::limits::MAX_PENDING_BYTES;
use crate::writes::error::{AcceptError, WriteResult};
use crate::writes::fit::shrink_to_fit;
use crate::writes::mutation::Mutation;
use crate::writes::notifications::SidecarEvent;
use crate::writes::queue::{Entry, ReadyOrder};
use crate::writes::size::measure_growth;
use crate::writes::state::StateChange;

/// Extra queue capacity for state changes and flushes, so that a full queue cannot block Shutdown.
const URGENT_RESERVE_BYTES: usize = MAX_PENDING_BYTES / 4;

impl WriteBuffer {
    /// Accepts a `mutation` whose caller does not wait for the result.
    pub fn accept(&mut self, mutation: Mutation, now: Timestamp) -> Result<(), AcceptError> {
        self.accept_mutation(mutation, false, now)
    }

    /// Accepts a state change or a flush. Returns the sequence number under which its result will
    /// appear in `Notifications::completions`.
    pub fn accept_awaited(
        &mut self,
        mutation: Mutation,
        now: Timestamp,
    ) -> Result<u64, AcceptError> {
        debug_assert!(
            mutation.is_urgent(),
            "{mutation} may merge into another entry"
        );
        self.accept_mutation(mutation, true, now)?;
        Ok(self.queue.last_sequence())
    }

    /// Records that the caller of the mutation `sequence` stopped waiting. It is still stored, and
    /// the drops that the caller would have received go to a later Flush.
    pub fn cancel_wait(&mut self, sequence: u64) {
        self.queue.mark_unawaited(sequence);
    }

    fn accept_mutation(
        &mut self,
        mut mutation: Mutation,
        is_awaited: bool,
        now: Timestamp,
    ) -> Result<(), AcceptError> {
        self.check_queue_capacity(&mutation)?;
        // UpdateList truncates its values to the capacity. Its response shows that, so the
        // remainder is not reported as a drop.
        shrink_to_fit(&mut mutation, &self.view.status);
        let growth = measure_growth(&mutation, &self.view);
        let encoded_bytes = self.view.encoded_bytes.saturating_add_signed(growth);
        if growth > 0 && encoded_bytes > MAX_SERVER_BYTES {
            return Err(AcceptError::TooLarge { encoded_bytes });
        }

        let is_allowed_after_deletion = matches!(
            mutation,
            Mutation::Flush | Mutation::State(StateChange::Shutdown | StateChange::Unhealthy)
        );
        let mut result = if self.is_deleted && !is_allowed_after_deletion {
            Err(DELETED_ERROR)
        } else {
            mutation.apply(&mut self.view, &self.rules, now)
        };
        if result.is_ok() {
            self.view.encoded_bytes = encoded_bytes;
            let is_idle_flush = mutation == Mutation::Flush && !self.has_pending_writes();
            if self.rules.is_local {
                result = self.store_locally(&mutation, now);
            } else if !self.is_deleted && !is_idle_flush {
                self.enqueue_mutation(mutation, is_awaited);
                return Ok(());
            }
        }
        let sequence = self.queue.allocate_sequence();
        let entry = Entry {
            sequence,
            mutation,
            is_awaited,
            order: ReadyOrder::Decided,
        };
        self.complete_entry(entry, result);
        Ok(())
    }

    fn check_queue_capacity(&self, mutation: &Mutation) -> Result<(), AcceptError> {
        let mut max_bytes = MAX_PENDING_BYTES;
        if mutation.is_urgent() {
            max_bytes += URGENT_RESERVE_BYTES;
        }
        if self.queue.total_bytes() + mutation.queued_bytes() > max_bytes {
            return Err(AcceptError::QueueFull);
        }
        Ok(())
    }

    fn enqueue_mutation(&mut self, mutation: Mutation, is_awaited: bool) {
        let was_empty = !self.has_pending_writes();
        let was_urgent = self.is_urgent();
        let order = self.classify_order(&mutation);
        let needs_read = order != ReadyOrder::Decided;
        if !self.queue.try_merge(&mutation, self.last_sent_sequence) {
            self.queue.push(mutation, is_awaited, order);
        }
        if was_empty || needs_read || was_urgent != self.is_urgent() {
            self.notifications.should_wake_tasks = true;
        }
    }

    /// The [`ReadyOrder`] of `mutation` at the time of its call.
    fn classify_order(&self, mutation: &Mutation) -> ReadyOrder {
        if *mutation != Mutation::State(StateChange::Ready) {
            return ReadyOrder::Decided;
        }
        match self.stored().status.state {
            // The usual reuse of a server: the patch succeeds immediately, and needs no read.
            State::Allocated => ReadyOrder::ReadDeferred,
            State::RequestReady | State::Ready => ReadyOrder::ReadDue,
            _ if has_state_change(self.queue.entries()) => ReadyOrder::ReadDue,
            _ => ReadyOrder::Decided,
        }
    }

    /// In local mode, applies `mutation`, which the view already includes, to the stored object.
    fn store_locally(&mut self, mutation: &Mutation, now: Timestamp) -> WriteResult {
        // As in a cluster, a write that changes nothing produces no watch event.
        if !mutation.is_state_change() && self.view == *self.stored() {
            return Ok(());
        }
        let stored = Arc::make_mut(&mut self.stored).server_mut();
        let from = stored.status.state;
        mutation.apply(stored, &self.rules, now)?;
        stored.encoded_bytes = self.view.encoded_bytes;
        self.notifications.has_new_version = true;
        self.notifications.should_wake_tasks = true;
        if mutation.is_state_change() {
            let to = stored.status.state;
            self.notifications
                .events
                .push(SidecarEvent::StateChanged { from, to });
        }
        Ok(())
    }
}
