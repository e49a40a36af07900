//! The pending mutations, in the order of their sequence numbers.

use super::merge::{Merge, merge_mutations};
use super::mutation::Mutation;

#[derive(Debug)]
pub struct Entry {
    pub sequence: u64,
    pub mutation: Mutation,
    /// Whether a caller is waiting for the result.
    pub is_awaited: bool,
    pub order: ReadyOrder,
}

impl Entry {
    pub fn is_blocked(&self) -> bool {
        matches!(self.order, ReadyOrder::Blocked { .. })
    }
}

/// What is known about the allocations that were stored before a plain Ready was called.
#[derive(Clone, Debug, PartialEq)]
pub enum ReadyOrder {
    /// The buffer has observed all of them, so any new allocation came after the call. Every other
    /// kind of mutation has this value.
    Decided,
    /// An uncached read decides. It starts only after a conflict, or if the patch is slow.
    ReadDeferred,
    /// An uncached read decides. It starts immediately.
    ReadDue,
    /// Another writer's allocation arrived before the read's result. The entry is not sent until
    /// that result arrives.
    Blocked { allocation_id: String },
}

#[derive(Debug, Default)]
pub struct Queue {
    entries: Vec<Entry>,
    last_sequence: u64,
    total_bytes: usize,
    urgent_count: usize,
    /// The entries that were added, changed or removed. `None` without a journal.
    changed_sequences: Option<Vec<u64>>,
}

impl Queue {
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    pub fn total_bytes(&self) -> usize {
        self.total_bytes
    }

    pub fn last_sequence(&self) -> u64 {
        self.last_sequence
    }

    pub fn has_urgent_entry(&self) -> bool {
        self.urgent_count > 0
    }

    /// The entries whose sequence number is at most `sequence`.
    pub fn entries_through(&self, sequence: u64) -> &[Entry] {
        let count = self
            .entries
            .partition_point(|entry| entry.sequence <= sequence);
        &self.entries[..count]
    }

    /// The entries that precede the first blocked one. Only those may be sent.
    pub fn sendable_entries(&self) -> &[Entry] {
        match self.entries.iter().position(Entry::is_blocked) {
            Some(index) => &self.entries[..index],
            None => &self.entries,
        }
    }

    pub fn find_entry(&self, sequence: u64) -> Option<&Entry> {
        Some(&self.entries[self.find_index(sequence)?])
    }

    fn find_index(&self, sequence: u64) -> Option<usize> {
        self.entries
            .binary_search_by_key(&sequence, |entry| entry.sequence)
            .ok()
    }

    /// The sequence number of the first undecided Ready after `sequence`.
    pub fn find_undecided_after(&self, sequence: u64) -> Option<u64> {
        let later_entries = &self.entries[self.entries_through(sequence).len()..];
        let entry = later_entries
            .iter()
            .find(|entry| entry.order != ReadyOrder::Decided)?;
        Some(entry.sequence)
    }

    /// Blocks each undecided Ready on the allocation `allocation_id`.
    pub fn block_undecided_entries(&mut self, allocation_id: &str) {
        let mut previous_sequence = 0;
        while let Some(sequence) = self.find_undecided_after(previous_sequence) {
            let allocation_id = allocation_id.to_owned();
            self.set_order(sequence, ReadyOrder::Blocked { allocation_id });
            previous_sequence = sequence;
        }
    }

    /// Does nothing if the entry has left the queue.
    pub fn set_order(&mut self, sequence: u64, order: ReadyOrder) {
        let Some(index) = self.find_index(sequence) else {
            return;
        };
        let was_blocked = self.entries[index].is_blocked();
        self.entries[index].order = order;
        if was_blocked || self.entries[index].is_blocked() {
            self.mark_changed(sequence);
        }
    }

    /// Does nothing if the entry has left the queue.
    pub fn mark_unawaited(&mut self, sequence: u64) {
        if let Some(index) = self.find_index(sequence) {
            self.entries[index].is_awaited = false;
        }
    }

    /// Starts an empty list of changes for [`Self::take_changed_sequences`].
    pub fn track_changes(&mut self) {
        self.changed_sequences = Some(Vec::new());
    }

    pub fn mark_changed(&mut self, sequence: u64) {
        if let Some(changed_sequences) = &mut self.changed_sequences {
            changed_sequences.push(sequence);
        }
    }

    pub fn take_changed_sequences(&mut self) -> Vec<u64> {
        self.changed_sequences
            .as_mut()
            .map_or_default(std::mem::take)
    }

    /// Makes later sequence numbers greater than `sequence`.
    pub fn skip_to_sequence(&mut self, sequence: u64) {
        self.last_sequence = self.last_sequence.max(sequence);
    }

    pub fn allocate_sequence(&mut self) -> u64 {
        self.last_sequence += 1;
        self.last_sequence
    }

    /// Merges `mutation` into a queued entry, and returns whether that was possible.
    ///
    /// Entries up to `last_sent_sequence` may be committed as they were sent, so they are left
    /// unchanged. An urgent mutation always needs its own entry.
    pub fn try_merge(&mut self, mutation: &Mutation, last_sent_sequence: u64) -> bool {
        if mutation.is_urgent() {
            return false;
        }
        let sent_count = self.entries_through(last_sent_sequence).len();
        for index in (sent_count..self.entries.len()).rev() {
            let entry = &mut self.entries[index];
            let sequence = entry.sequence;
            let previous_bytes = match merge_mutations(&entry.mutation, mutation) {
                Merge::Commute => continue,
                Merge::KeepOrder => return false,
                Merge::Cancel => self.entries.remove(index).mutation.queued_bytes(),
                Merge::Replace(merged) => {
                    self.total_bytes += merged.queued_bytes();
                    std::mem::replace(&mut entry.mutation, merged).queued_bytes()
                }
            };
            self.total_bytes -= previous_bytes;
            self.mark_changed(sequence);
            return true;
        }
        false
    }

    /// Appends `mutation` as a new entry.
    pub fn push(&mut self, mutation: Mutation, is_awaited: bool, order: ReadyOrder) {
        let sequence = self.allocate_sequence();
        self.mark_changed(sequence);
        self.restore_entry(Entry {
            sequence,
            mutation,
            is_awaited,
            order,
        });
    }

    /// Appends an `entry` from [`Self::take_entries`] or the journal, without marking it changed.
    pub fn restore_entry(&mut self, entry: Entry) {
        self.total_bytes += entry.mutation.queued_bytes();
        self.urgent_count += usize::from(entry.mutation.is_urgent());
        self.entries.push(entry);
    }

    pub fn take_entries(&mut self) -> Vec<Entry> {
        self.total_bytes = 0;
        self.urgent_count = 0;
        std::mem::take(&mut self.entries)
    }
}
