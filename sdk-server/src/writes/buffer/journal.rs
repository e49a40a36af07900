//! The journal's format: JSON lines from which a restarted sidecar rebuilds its queue.
//!
//! The first line is a checkpoint with a header. Each later line has the queue operations of one
//! update of the buffer. They are physical operations, so a restore merges nothing and reproduces
//! the sequence numbers that receipts refer to.

use std::borrow::Cow;
use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{WriteBuffer, resolve_entry};
use crate::writes::dropped::DroppedWrites;
use crate::writes::error::{JournalError, WriteError};
use crate::writes::mutation::Mutation;
use crate::writes::notifications::SidecarEvent;
use crate::writes::queue::{Entry, ReadyOrder};

/// One line of the journal.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Record<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    header: Option<Header>,
    last_sequence: u64,
    /// The last observed allocation. Pending state changes are conditional on it.
    #[serde(rename = "allocation", skip_serializing_if = "Option::is_none")]
    allocation_id: Option<Cow<'a, str>>,
    /// The entries that were added or changed.
    #[serde(rename = "put", skip_serializing_if = "Vec::is_empty")]
    entries: Vec<SavedEntry<'a>>,
    #[serde(rename = "remove", skip_serializing_if = "Vec::is_empty")]
    removed_sequences: Vec<u64>,
    /// All unreported drops, if they changed.
    #[serde(rename = "report", skip_serializing_if = "Option::is_none")]
    dropped_writes: Option<Cow<'a, DroppedWrites>>,
}

#[derive(Serialize, Deserialize)]
struct Header {
    uid: String,
    #[serde(rename = "writer_id")]
    receipt_prefix: String,
}

#[derive(Serialize, Deserialize)]
struct SavedEntry<'a> {
    sequence: u64,
    #[serde(rename = "intent")]
    mutation: Cow<'a, Mutation>,
    is_blocked: bool,
}

impl<'a> From<&'a Entry> for SavedEntry<'a> {
    fn from(entry: &'a Entry) -> Self {
        Self {
            sequence: entry.sequence,
            mutation: Cow::Borrowed(&entry.mutation),
            is_blocked: entry.is_blocked(),
        }
    }
}

impl WriteBuffer {
    /// Returns the first line of a new journal, and starts tracking changes for
    /// [`Self::take_journal_line`].
    pub fn take_checkpoint(&mut self) -> Vec<u8> {
        self.queue.track_changes();
        self.dropped_writes.take_changed_flag();
        let header = Header {
            uid: self.stored().metadata.uid.clone(),
            receipt_prefix: self.receipt_prefix.clone(),
        };
        self.encode_record(Record {
            header: Some(header),
            entries: self.queue.entries().iter().map(SavedEntry::from).collect(),
            dropped_writes: Some(Cow::Borrowed(&self.dropped_writes)),
            ..Record::default()
        })
    }

    /// Returns the line for the changes since the last line, if there are any.
    pub fn take_journal_line(&mut self) -> Option<Vec<u8>> {
        let changed_sequences = self.queue.take_changed_sequences();
        let are_drops_changed = self.dropped_writes.take_changed_flag();
        if changed_sequences.is_empty() && !are_drops_changed {
            return None;
        }
        let mut record = Record::default();
        if are_drops_changed {
            record.dropped_writes = Some(Cow::Borrowed(&self.dropped_writes));
        }
        for sequence in changed_sequences {
            match self.queue.find_entry(sequence) {
                Some(entry) => record.entries.push(entry.into()),
                None => record.removed_sequences.push(sequence),
            }
        }
        Some(self.encode_record(record))
    }

    fn encode_record(&self, record: Record) -> Vec<u8> {
        let record = Record {
            last_sequence: self.queue.last_sequence(),
            allocation_id: self.stored().allocation_id(),
            ..record
        };
        let mut line = Vec::with_capacity(256);
        serde_json::to_writer(&mut line, &record).expect("a record has only string keys");
        line.push(b'\n');
        line
    }

    /// Loads the `journal` of an earlier process into a new buffer. An invalid journal is reported
    /// as a drop, and that of another object is ignored.
    pub fn restore_journal(&mut self, journal: &[u8], now: Timestamp) {
        let (header, record) = match fold_records(journal) {
            Ok(folded) => folded,
            Err(error) => return self.report_lost_journal(&error),
        };
        if header.uid != self.stored().metadata.uid {
            return;
        }
        self.receipt_prefix = header.receipt_prefix;
        self.dropped_writes = record.dropped_writes.unwrap_or_default().into_owned();
        self.queue.skip_to_sequence(record.last_sequence);
        let mut blocked_sequences = Vec::new();
        for saved in record.entries {
            if saved.is_blocked {
                blocked_sequences.push(saved.sequence);
            }
            self.queue.restore_entry(Entry {
                sequence: saved.sequence,
                mutation: saved.mutation.into_owned(),
                is_awaited: false,
                order: ReadyOrder::Decided,
            });
        }

        let committed_sequence = self.read_committed_sequence(self.stored());
        let foreign_allocation =
            self.find_foreign_allocation(self.stored(), record.allocation_id.as_deref());
        self.replay_queue(now, &|entry| {
            if blocked_sequences.contains(&entry.sequence) {
                return Some(Err(WriteError::AllocationOrderUnknown));
            }
            resolve_entry(entry, committed_sequence, foreign_allocation.is_some())
        });
        // A patch of the earlier process may still be in flight, with any of these entries.
        let last_entry = self.queue.entries().last();
        self.last_sent_sequence = last_entry.map_or(0, |entry| entry.sequence);
    }

    /// Makes the next Flush fail, since the earlier process may have had pending writes.
    pub fn report_lost_journal(&mut self, error: &JournalError) {
        let description =
            format!("any write that was pending when the sidecar restarted was dropped: {error}");
        self.report_drop(0, description);
    }

    /// Emits a `JournalFailed` event with `message`.
    pub fn report_journal_failure(&mut self, message: String) {
        self.notifications
            .events
            .push(SidecarEvent::JournalFailed(message));
    }
}

/// Folds all complete lines of `journal` into one record. A last line without a newline belongs to
/// a call that never returned.
fn fold_records(journal: &[u8]) -> Result<(Header, Record<'static>), JournalError> {
    let mut header = None;
    let mut folded = Record::default();
    let mut entries = BTreeMap::new();
    let complete_lines = journal
        .split_inclusive(|byte| *byte == b'\n')
        .filter(|line| line.ends_with(b"\n"));
    for (line_number, line) in (1..).zip(complete_lines) {
        let record: Record =
            serde_json::from_slice(line).map_err(|_| JournalError::InvalidLine { line_number })?;
        for entry in record.entries {
            entries.insert(entry.sequence, entry);
        }
        for sequence in &record.removed_sequences {
            entries.remove(sequence);
        }
        header = header.or(record.header);
        folded.dropped_writes = record.dropped_writes.or(folded.dropped_writes);
        folded.last_sequence = record.last_sequence;
        folded.allocation_id = record.allocation_id;
    }
    folded.entries = entries.into_values().collect();
    Ok((header.ok_or(JournalError::MissingHeader)?, folded))
}
