//! The journal's file. `writes/buffer/journal.rs` defines its lines.
//!
//! There is no fsync: the file has to outlive the process, not the node.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use jiff::Timestamp;

use crate::writes::{JournalError, WriteBuffer};

const FILE_NAME: &str = "journal.jsonl";
const TEMPORARY_FILE_NAME: &str = "journal.tmp";
/// The file is compacted when it exceeds twice the size of the pending writes by this much.
const COMPACTION_SLACK_BYTES: usize = 64 << 10;
/// The minimum time between attempts to write a checkpoint after a failure.
const RETRY_INTERVAL: Duration = Duration::from_secs(1);

pub struct Journal {
    directory: PathBuf,
    /// `None` after a failure, until a checkpoint succeeds.
    file: Option<File>,
    file_bytes: usize,
    /// How much larger JSON escapes made the last checkpoint than the pending writes.
    escape_bytes: usize,
    failed_at: Option<Instant>,
}

impl Journal {
    /// Restores an earlier process's writes into `buffer`, and starts a new file from them.
    pub fn open(directory: &Path, buffer: &mut WriteBuffer) -> Self {
        match fs::read(directory.join(FILE_NAME)) {
            Ok(contents) => buffer.restore_journal(&contents, Timestamp::now()),
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {}
            Err(error) => buffer.report_lost_journal(&JournalError::Read(error)),
        }
        let mut journal = Self {
            directory: directory.into(),
            file: None,
            file_bytes: 0,
            escape_bytes: 0,
            failed_at: None,
        };
        if let Err(error) = journal.write_checkpoint(buffer) {
            journal.record_failure(buffer, &error);
        }
        journal
    }

    /// Appends the changes of the last update of `buffer`.
    pub fn append_changes(&mut self, buffer: &mut WriteBuffer) {
        let Some(line) = buffer.take_journal_line() else {
            return;
        };
        self.file_bytes += line.len();
        let checkpoint_bytes = buffer.pending_bytes() + self.escape_bytes;
        let needs_compaction = self.file_bytes > COMPACTION_SLACK_BYTES + 2 * checkpoint_bytes;
        let has_recent_failure = self
            .failed_at
            .is_some_and(|time| time.elapsed() < RETRY_INTERVAL);
        let result = match &mut self.file {
            Some(file) if !needs_compaction => file.write_all(&line),
            None if has_recent_failure => return,
            _ => self.write_checkpoint(buffer),
        };
        if let Err(error) = result {
            self.record_failure(buffer, &error);
        }
    }

    fn write_checkpoint(&mut self, buffer: &mut WriteBuffer) -> io::Result<()> {
        let checkpoint = buffer.take_checkpoint();
        let temporary_path = self.directory.join(TEMPORARY_FILE_NAME);
        let mut file = File::create(&temporary_path)?;
        file.write_all(&checkpoint)?;
        fs::rename(temporary_path, self.directory.join(FILE_NAME))?;
        self.file = Some(file);
        self.file_bytes = checkpoint.len();
        self.escape_bytes = checkpoint.len().saturating_sub(buffer.pending_bytes());
        self.failed_at = None;
        Ok(())
    }

    /// Truncates the file, which works on a full volume too. A restart then reports a possible
    /// loss, and replays no stale write.
    fn record_failure(&mut self, buffer: &mut WriteBuffer, error: &io::Error) {
        self.file = None;
        let _ = File::create(self.directory.join(FILE_NAME));
        let _ = fs::remove_file(self.directory.join(TEMPORARY_FILE_NAME));
        let is_first_failure = self.failed_at.is_none();
        self.failed_at = Some(Instant::now());
        if is_first_failure {
            buffer.report_journal_failure(format!(
                "cannot write the journal in {}, so a restart would drop pending writes: {error}",
                self.directory.display()
            ));
        }
    }
}
