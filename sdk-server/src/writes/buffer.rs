//! The stored object and the mutations that are not stored yet.
//!
//! Every patch is conditional on the stored `resourceVersion`, and sets a receipt annotation: this
//! writer's id and the sequence number of the patch's last mutation. So at most one of the patches
//! for a version is committed, and the next observed version shows which.
//!
//! This file rebases the queue on each new version. The child modules add the other operations.

mod accept;
mod batching;
mod journal;
mod ordering;
mod rollback;

use std::sync::Arc;

use dromos_api::size::MAX_SERVER_BYTES;
use jiff::Timestamp;

use super::dropped::DroppedWrites;
use super::error::{AcceptError, WriteError, WriteResult};
use super::fit::shrink_to_fit;
use super::mutation::Mutation;
use super::notifications::{Notifications, SidecarEvent};
use super::queue::{Entry, Queue};
use super::size::{measure_growth, measure_server};
use super::state::{StateChange, StateRules};
use crate::gameserver::{GameServer, TerminalReason};
use crate::limits::MAX_PENDING_BYTES;
use crate::snapshot::Snapshot;

const RECEIPT_ANNOTATION: &str = "dromos/sdk-receipt";
/// A queue above this size is filling faster than the normal rate limit drains it.
const URGENT_THRESHOLD_BYTES: usize = MAX_PENDING_BYTES / 4;
const DELETED_ERROR: WriteError = WriteError::Terminal(TerminalReason::Deleted);

/// Returns the final result of an entry, or `None` if the entry stays queued.
type Resolver<'a> = &'a dyn Fn(&Entry) -> Option<WriteResult>;

#[derive(Debug)]
pub struct WriteBuffer {
    rules: StateRules,
    /// This writer's id and a slash.
    receipt_prefix: String,
    stored: Arc<Snapshot>,
    /// `stored` with the queue applied, including `encoded_bytes`. Every entry applies cleanly.
    view: GameServer,
    queue: Queue,
    /// The last entry of any patch that may still be committed on `stored`, or 0.
    last_sent_sequence: u64,
    /// The last entry of a patch that the API server rejected. Bisection finds the invalid entry.
    last_rejected_sequence: u64,
    is_deleted: bool,
    dropped_writes: DroppedWrites,
    notifications: Notifications,
}

impl WriteBuffer {
    pub fn new(mut server: GameServer, rules: StateRules, writer_id: u64) -> Self {
        if rules.is_local {
            server.encoded_bytes = measure_server(&server);
        }
        Self {
            rules,
            receipt_prefix: format!("{writer_id:x}/"),
            view: server.clone(),
            stored: Arc::new(Snapshot::new(server)),
            queue: Queue::default(),
            last_sent_sequence: 0,
            last_rejected_sequence: 0,
            is_deleted: false,
            dropped_writes: DroppedWrites::default(),
            notifications: Notifications::default(),
        }
    }

    pub fn snapshot(&self) -> &Arc<Snapshot> {
        &self.stored
    }

    /// The latest observed version of the object.
    pub fn stored(&self) -> &GameServer {
        self.stored.server()
    }

    /// The object as it will be once the pending mutations are stored.
    pub fn view(&self) -> &GameServer {
        &self.view
    }

    /// Moves the capacity and values of the view's list `name` into `read`, which must return the
    /// values. That saves a response up to a thousand string copies.
    pub fn with_list_values<T>(
        &mut self,
        name: &str,
        read: impl FnOnce(i64, Vec<String>) -> (T, Vec<String>),
    ) -> Option<T> {
        let list = self.view.status.lists.get_mut(name)?;
        let (output, values) = read(list.capacity, std::mem::take(&mut list.values));
        list.values = values;
        Some(output)
    }

    /// Why the stored server will never host another match, if that is so.
    pub fn terminal_reason(&self) -> Option<TerminalReason> {
        match self.stored().terminal_reason() {
            None if self.is_deleted => Some(TerminalReason::Deleted),
            reason => reason,
        }
    }

    pub fn is_deleted(&self) -> bool {
        self.is_deleted
    }

    pub fn has_pending_writes(&self) -> bool {
        !self.queue.entries().is_empty()
    }

    pub fn pending_bytes(&self) -> usize {
        self.queue.total_bytes()
    }

    /// Whether the next patch is exempt from the normal rate limit.
    pub fn is_urgent(&self) -> bool {
        self.queue.has_urgent_entry() || self.queue.total_bytes() > URGENT_THRESHOLD_BYTES
    }

    pub fn take_notifications(&mut self) -> Notifications {
        std::mem::take(&mut self.notifications)
    }

    /// Takes `server` from a response or a watch event, unless it is not newer than the stored one.
    pub fn observe(&mut self, server: GameServer, now: Timestamp) {
        if server.is_newer_than(self.stored()) {
            self.replace_stored(server, now);
        }
    }

    /// Takes `server` as the latest version, and rebases the queue on it.
    pub fn replace_stored(&mut self, mut server: GameServer, now: Timestamp) {
        let is_recreated =
            !self.rules.is_local && server.metadata.uid != self.stored().metadata.uid;
        if self.is_deleted || is_recreated {
            self.mark_deleted(now);
            return;
        }
        if self.rules.is_local {
            server.encoded_bytes = measure_server(&server);
        }
        let committed_sequence = self.read_committed_sequence(&server);
        let foreign_allocation =
            self.find_foreign_allocation(&server, self.stored().allocation_id().as_deref());
        let from = self.stored().status.state;
        let to = server.status.state;
        if let Some(allocation_id) = &foreign_allocation {
            self.queue.block_undecided_entries(allocation_id);
        } else if from != to && has_state_change(self.queue.entries_through(committed_sequence)) {
            self.notifications
                .events
                .push(SidecarEvent::StateChanged { from, to });
        }

        self.stored = Arc::new(Snapshot::new(server));
        self.last_sent_sequence = 0;
        self.notifications.has_new_version = true;
        self.replay_queue(now, &|entry| {
            resolve_entry(entry, committed_sequence, foreign_allocation.is_some())
        });
    }

    /// The sequence number of this writer's last entry that `server` includes, or 0.
    fn read_committed_sequence(&self, server: &GameServer) -> u64 {
        let receipt = server.metadata.annotations.get(RECEIPT_ANNOTATION);
        let sequence = receipt.and_then(|receipt| receipt.strip_prefix(&self.receipt_prefix));
        sequence.and_then(|text| text.parse().ok()).unwrap_or(0)
    }

    /// The allocation id of `server`, unless it is `observed_id` or this writer stored it.
    fn find_foreign_allocation(
        &self,
        server: &GameServer,
        observed_id: Option<&str>,
    ) -> Option<String> {
        let allocation_id = server.allocation_id()?;
        if observed_id == Some(&*allocation_id) {
            return None;
        }
        for entry in self
            .queue
            .entries_through(self.read_committed_sequence(server))
        {
            if let Mutation::State(change) = &entry.mutation
                && let StateChange::Allocate { id } | StateChange::Reallocate { id, .. } = change
                && *id == allocation_id
            {
                return None;
            }
        }
        Some(allocation_id.into_owned())
    }

    /// Records that the object is deleted. A new one of the same name belongs to another sidecar.
    pub fn mark_deleted(&mut self, now: Timestamp) {
        self.is_deleted = true;
        self.replay_queue(now, &|entry| match entry.mutation {
            Mutation::Flush => None,
            Mutation::State(
                StateChange::Shutdown | StateChange::Unhealthy | StateChange::Expire(_),
            ) => Some(Ok(())),
            _ => Some(Err(DELETED_ERROR)),
        });
    }

    /// Completes the entries for which `resolve` has a result, and rebuilds the view from the rest.
    fn replay_queue(&mut self, now: Timestamp, resolve: Resolver) {
        let mut oversized_sequences = self.rebuild_view(now, resolve);
        while !oversized_sequences.is_empty() {
            let encoded_bytes = self.view.encoded_bytes;
            let error = WriteError::NoLongerAcceptable(AcceptError::TooLarge { encoded_bytes });
            oversized_sequences = self.rebuild_view(now, &|entry| {
                oversized_sequences
                    .contains(&entry.sequence)
                    .then(|| Err(error.clone()))
            });
        }
    }

    /// Drops the entry `sequence` with `error`, and rebuilds the view without it.
    fn drop_entry(&mut self, sequence: u64, error: WriteError, now: Timestamp) {
        self.replay_queue(now, &|entry| {
            (entry.sequence == sequence).then(|| Err(error.clone()))
        });
    }

    /// One pass of [`Self::replay_queue`]. Returns the sequence numbers of the newest entries that
    /// must be dropped for the view to fit the size limit.
    fn rebuild_view(&mut self, now: Timestamp, resolve: Resolver) -> Vec<u64> {
        self.view = self.stored().clone();
        self.notifications.should_wake_tasks = true;
        let mut growing_entries = Vec::new();
        for mut entry in self.queue.take_entries() {
            let result = match resolve(&entry) {
                Some(result) => result,
                None if self.is_redundant(&entry) => Ok(()),
                None => match self.reapply_entry(&mut entry, now) {
                    Ok(growth) => {
                        if growth > 0 {
                            growing_entries.push((entry.sequence, growth.unsigned_abs()));
                        }
                        self.queue.restore_entry(entry);
                        continue;
                    }
                    Err(error) => Err(error),
                },
            };
            self.queue.mark_changed(entry.sequence);
            self.complete_entry(entry, result);
        }

        // Only the total is checked: a merge can move a mutation ahead of the one that freed the
        // space for it.
        let max_bytes = MAX_SERVER_BYTES.max(self.stored().encoded_bytes);
        let mut excess_bytes = self.view.encoded_bytes.saturating_sub(max_bytes);
        let mut oversized_sequences = Vec::new();
        while excess_bytes > 0
            && let Some((sequence, growth)) = growing_entries.pop()
        {
            oversized_sequences.push(sequence);
            excess_bytes = excess_bytes.saturating_sub(growth);
        }
        oversized_sequences
    }

    /// Whether `entry` needs no patch, given the entries that the view already includes.
    fn is_redundant(&self, entry: &Entry) -> bool {
        match &entry.mutation {
            Mutation::Flush => !self.has_pending_writes() || !entry.is_awaited,
            // Without additions of present values, a later removal can cancel any queued addition.
            Mutation::Add(target, value) => target.contains(&self.view.status, value),
            _ => false,
        }
    }

    /// Applies the part of `entry` that still fits to the view, and reports the remainder. Returns
    /// the view's growth in bytes.
    fn reapply_entry(&mut self, entry: &mut Entry, now: Timestamp) -> Result<isize, WriteError> {
        if let Some(remainder) = shrink_to_fit(&mut entry.mutation, &self.view.status) {
            self.queue.mark_changed(entry.sequence);
            self.report_drop(entry.sequence, remainder);
        }
        let growth = measure_growth(&entry.mutation, &self.view);
        entry.mutation.apply(&mut self.view, &self.rules, now)?;
        self.view.encoded_bytes = self.view.encoded_bytes.saturating_add_signed(growth);
        Ok(growth)
    }

    /// Reports `description` in an event, and to the first Flush after `sequence`.
    fn report_drop(&mut self, sequence: u64, description: String) {
        self.dropped_writes.push(sequence, description.clone());
        self.notifications
            .events
            .push(SidecarEvent::WriteDropped(description));
    }

    /// Records the final `result` of an `entry` that is not in the queue.
    fn complete_entry(&mut self, entry: Entry, mut result: WriteResult) {
        let Entry {
            sequence,
            mutation,
            is_awaited,
            ..
        } = entry;
        // The other state calls return OK whatever the result is.
        let caller_gets_error = is_awaited && mutation == Mutation::State(StateChange::ReadyIfSeen);
        if is_awaited && mutation == Mutation::Flush {
            let descriptions = self.dropped_writes.take_before(sequence);
            result = if descriptions.is_empty() {
                Ok(())
            } else {
                Err(WriteError::EarlierWritesDropped(descriptions))
            };
        } else if let Err(error) = &result
            && !caller_gets_error
        {
            self.report_drop(sequence, format!("{mutation} was dropped: {error}"));
        }
        if is_awaited {
            self.notifications.completions.push((sequence, result));
        }
    }
}

fn has_state_change(entries: &[Entry]) -> bool {
    entries.iter().any(|entry| entry.mutation.is_state_change())
}

/// The result of `entry` on a new version whose receipt has `committed_sequence`, if it is final.
fn resolve_entry(
    entry: &Entry,
    committed_sequence: u64,
    has_foreign_allocation: bool,
) -> Option<WriteResult> {
    if entry.sequence <= committed_sequence {
        Some(Ok(()))
    } else if has_foreign_allocation && entry.mutation.ends_allocation() && !entry.is_blocked() {
        Some(Err(WriteError::AllocatedAfterCall))
    } else {
        None
    }
}
