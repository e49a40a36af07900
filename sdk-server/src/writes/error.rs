//! The errors of the write buffer. Their messages reach the game.

use std::io;

use dromos_api::size::MAX_SERVER_BYTES;

use crate::gameserver::TerminalReason;
use crate::limits::MAX_PENDING_BYTES;

/// `Ok` if an accepted mutation was stored.
pub type WriteResult = Result<(), WriteError>;

/// Why a mutation was rejected at the call.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum AcceptError {
    #[error(
        "{} MiB of writes are waiting for the API server; try again later",
        MAX_PENDING_BYTES >> 20
    )]
    QueueFull,
    #[error(
        "the server would be too large: {encoded_bytes} bytes of JSON, \
         and the limit is {MAX_SERVER_BYTES}"
    )]
    TooLarge { encoded_bytes: usize },
}

/// Why an accepted mutation was dropped. The message follows "MUTATION was dropped: ".
#[derive(Clone, Debug, thiserror::Error)]
pub enum WriteError {
    #[error("the server is {0}")]
    Terminal(TerminalReason),
    #[error("counter not found")]
    CounterNotFound,
    #[error("list not found")]
    ListNotFound,
    #[error("it filled up before the write was stored")]
    ListFull,
    /// The mutation would not be accepted on the current version of the object.
    #[error(transparent)]
    NoLongerAcceptable(AcceptError),
    #[error("the API server rejected it: {0}")]
    Rejected(String),
    #[error("the server was allocated after the call")]
    AllocatedAfterCall,
    #[error("the server was allocated, and no read showed in time that this was before the call")]
    AllocationOrderUnknown,
    /// The result of a Flush, with the description of each earlier mutation that was dropped.
    #[error("{}", .0.join("; "))]
    EarlierWritesDropped(Vec<String>),
}

/// Why the journal of an earlier process could not be restored.
#[derive(Debug, thiserror::Error)]
pub enum JournalError {
    #[error("cannot read the journal: {0}")]
    Read(io::Error),
    #[error("line {line_number} of the journal is invalid")]
    InvalidLine { line_number: usize },
    /// The earlier process truncated the file after a write error.
    #[error("the journal could not be written")]
    MissingHeader,
}
