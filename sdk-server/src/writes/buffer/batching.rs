//! Selects the entries of the next patch, and bisects a patch that the API server rejects.

use jiff::Timestamp;

use super::{RECEIPT_ANNOTATION, WriteBuffer};
use crate::writes::error::WriteError;
use crate::writes::patch::{Batch, encode_patch};
use crate::writes::queue::Entry;

impl WriteBuffer {
    pub fn has_sendable_writes(&self) -> bool {
        !self.queue.sendable_entries().is_empty()
    }

    /// Returns the next patch to send. Mutations that change nothing complete here, without one.
    pub fn next_batch(&mut self, now: Timestamp) -> Option<Batch> {
        let entries = self.select_batch_entries();
        let last_sequence = entries.last()?.sequence;
        let mut desired = self.stored().clone();
        for entry in entries {
            let result = entry.mutation.apply(&mut desired, &self.rules, now);
            result.expect("every queued mutation applies to the stored object");
        }

        // A Ready is sent even if it changes nothing: a conflict reveals an unobserved allocation.
        let needs_version_check = entries.iter().any(|entry| entry.mutation.ends_allocation());
        let has_patch_in_flight = self.last_sent_sequence != 0;
        if desired == *self.stored() && !has_patch_in_flight && !needs_version_check {
            self.replay_queue(now, &|entry| {
                (entry.sequence <= last_sequence).then_some(Ok(()))
            });
            return None;
        }

        let receipt = format!("{}{last_sequence}", self.receipt_prefix);
        desired
            .metadata
            .annotations
            .insert(RECEIPT_ANNOTATION.to_owned(), receipt);
        self.last_sent_sequence = self.last_sent_sequence.max(last_sequence);
        Some(Batch {
            patch: encode_patch(self.stored(), &desired),
            resource_version: desired.metadata.resource_version,
            last_sequence,
        })
    }

    fn select_batch_entries(&self) -> &[Entry] {
        let sendable_entries = self.queue.sendable_entries();
        let rejected_count = self
            .queue
            .entries_through(self.last_rejected_sequence)
            .len();
        let sent_count = self.queue.entries_through(self.last_sent_sequence).len();
        let max_count = if rejected_count > 0 {
            rejected_count.div_ceil(2)
        } else if sent_count > 0 {
            // Resending only the patch with an unknown result lets later mutations keep merging
            // during an outage.
            sent_count
        } else {
            sendable_entries.len()
        };
        &sendable_entries[..max_count.min(sendable_entries.len())]
    }

    /// Records that the API server permanently rejected `batch` with `message`. A batch of one
    /// entry is dropped, and a larger one is split in half.
    pub fn record_rejection(&mut self, batch: &Batch, message: String, now: Timestamp) {
        if batch.resource_version != self.stored().metadata.resource_version {
            return;
        }
        self.last_rejected_sequence = batch.last_sequence;
        if let [only_entry] = self.queue.entries_through(batch.last_sequence) {
            self.drop_entry(only_entry.sequence, WriteError::Rejected(message), now);
        }
    }
}
