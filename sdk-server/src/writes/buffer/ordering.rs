//! Orders a plain Ready against allocations that the watch had not delivered at the call.
//!
//! Such a Ready is undecided until one uncached read shows which allocation was stored before the
//! call. Its conditional patch does not wait for that read. If another writer's allocation arrives
//! first, the Ready is blocked.

use std::borrow::Cow;

use jiff::Timestamp;

use super::WriteBuffer;
use crate::gameserver::GameServer;
use crate::writes::error::WriteError;
use crate::writes::queue::{Entry, ReadyOrder};

impl WriteBuffer {
    /// The sequence number of the first undecided Ready after `sequence`.
    pub fn find_undecided_after(&self, sequence: u64) -> Option<u64> {
        self.queue.find_undecided_after(sequence)
    }

    /// An entry that has left the queue is decided.
    pub fn get_order(&self, sequence: u64) -> &ReadyOrder {
        match self.queue.find_entry(sequence) {
            Some(entry) => &entry.order,
            None => &ReadyOrder::Decided,
        }
    }

    /// Makes every deferred read due: a patch got a conflict, so an allocation may be unobserved.
    pub fn record_conflict(&mut self) {
        let deferred_sequences: Vec<u64> = self
            .queue
            .entries()
            .iter()
            .filter(|entry| entry.order == ReadyOrder::ReadDeferred)
            .map(|entry| entry.sequence)
            .collect();
        for sequence in deferred_sequences {
            self.queue.set_order(sequence, ReadyOrder::ReadDue);
            self.notifications.should_wake_tasks = true;
        }
    }

    /// Decides the Ready at `sequence`. `read_result` is `None` if its read failed or timed out.
    pub fn decide_ready(&mut self, sequence: u64, read_result: Option<GameServer>, now: Timestamp) {
        let mut error = WriteError::AllocationOrderUnknown;
        let mut read_id = None;
        if let Some(server) = read_result {
            error = WriteError::AllocatedAfterCall;
            read_id = server.allocation_id().map(Cow::into_owned);
            self.observe(server, now);
        }

        let must_drop = match self.get_order(sequence) {
            ReadyOrder::Blocked { allocation_id } => {
                // The stored allocation differs from the blocking one if an earlier Allocate of
                // this writer has been committed since.
                let stored_id = self.stored().allocation_id();
                let precedes_call = read_id.is_some_and(|read_id| {
                    read_id == *allocation_id || stored_id.as_deref() == Some(&read_id)
                });
                !precedes_call
            }
            _ => false,
        };
        if must_drop {
            self.drop_entry(sequence, error, now);
        } else {
            self.queue.set_order(sequence, ReadyOrder::Decided);
        }
        self.notifications.should_wake_tasks = true;
    }

    /// The id of the allocation that ReadyIfSeen would end. A blocked Ready may still be dropped,
    /// so it does not count as having ended one.
    pub fn get_unreleased_allocation(&self) -> Option<Cow<'_, str>> {
        if self.queue.entries().iter().any(Entry::is_blocked) {
            self.stored().allocation_id()
        } else {
            self.view.allocation_id()
        }
    }
}
