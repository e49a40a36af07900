//! Detects writes that a sidecar restart may have lost.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};

/// Counts accepted and flushed writes. A sidecar that restarts without a journal has no record of
/// the writes that it had accepted, so its response to a flush is not sufficient.
#[derive(Debug, Default)]
pub struct WriteTracker {
    accepted_count: AtomicU64,
    flushed_count: AtomicU64,
    /// Set when the client reconnects while `accepted_count` exceeds `flushed_count`.
    may_have_lost_writes: AtomicBool,
}

impl WriteTracker {
    pub fn accepted_count(&self) -> u64 {
        self.accepted_count.load(SeqCst)
    }

    pub fn record_accepted_write(&self) {
        self.accepted_count.fetch_add(1, SeqCst);
    }

    pub fn record_new_connection(&self) {
        if self.accepted_count() > self.flushed_count.load(SeqCst) {
            self.may_have_lost_writes.store(true, SeqCst);
        }
    }

    /// Records a flush of the first `write_count` writes. Returns false if some of them were sent
    /// on an earlier connection.
    pub fn record_flush(&self, write_count: u64) -> bool {
        self.flushed_count.fetch_max(write_count, SeqCst);
        !self.may_have_lost_writes.swap(false, SeqCst)
    }
}
