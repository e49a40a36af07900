//! Bounds the memory of responses that their clients do not read.
//!
//! hyper retains each buffer until the client has read it, and a slice would retain the whole
//! message. So a large message stays in a bounded pool, and hyper gets a copy of one chunk at a
//! time.

use std::sync::atomic::{AtomicUsize, Ordering};

use bytes::Bytes;
use tonic::Status;

use crate::format::Format;
use crate::limits::{
    MAX_BUFFERED_RESPONSE_BYTES, MAX_POOLED_RESPONSE_BYTES, MAX_SMALL_MESSAGE_BYTES,
    MAX_UNCHUNKED_BYTES,
};
use crate::pool::{Lease, Pool};
use crate::sdk::{Call, Sdk};

const MAX_CHUNK_BYTES: usize = 16 << 10;

static LARGE_MESSAGE_POOL: Pool<Bytes> = Pool::new(MAX_POOLED_RESPONSE_BYTES);
/// The bytes of unary responses that hyper has not written yet. Small responses are not counted.
static BUFFERED_BYTES: AtomicUsize = AtomicUsize::new(0);

/// The chunks of one message. It ends with an error if the message is evicted before the client has
/// read it.
pub struct MessageChunks {
    storage: MessageStorage,
    offset: usize,
    length: usize,
    /// Whether the chunks count toward `BUFFERED_BYTES`.
    is_counted: bool,
}

enum MessageStorage {
    Unchunked(Bytes),
    Pooled(Lease<Bytes>),
}

impl MessageChunks {
    pub fn new(message: Bytes) -> Self {
        let length = message.len();
        let storage = if length <= MAX_UNCHUNKED_BYTES {
            MessageStorage::Unchunked(message)
        } else {
            MessageStorage::Pooled(lease_message(message))
        };
        Self {
            storage,
            offset: 0,
            length,
            is_counted: false,
        }
    }

    pub fn remaining_bytes(&self) -> usize {
        self.length - self.offset
    }

    /// Returns the message if it is a single chunk.
    pub fn take_unchunked(&mut self) -> Option<Bytes> {
        match self.storage {
            MessageStorage::Unchunked(_) => self.next()?.ok(),
            MessageStorage::Pooled(_) => None,
        }
    }
}

/// Adds `message` to the pool, unless an equal message is there already.
fn lease_message(message: Bytes) -> Lease<Bytes> {
    let is_equal = |pooled: &Bytes| std::ptr::eq(&pooled[..], &message[..]) || *pooled == message;
    if let Some(lease) = LARGE_MESSAGE_POOL.find_lease(is_equal) {
        return lease;
    }
    let size_bytes = message.len();
    LARGE_MESSAGE_POOL.insert_value(message, size_bytes)
}

impl Iterator for MessageChunks {
    type Item = Result<Bytes, Status>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.offset == self.length {
            return None;
        }
        let mut chunk = match &mut self.storage {
            MessageStorage::Unchunked(message) => std::mem::take(message),
            MessageStorage::Pooled(lease) => {
                let Some(message) = lease.get_value() else {
                    self.offset = self.length;
                    return Some(Err(Status::unavailable(
                        "the reply was evicted, since the client did not read it",
                    )));
                };
                let end = self.length.min(self.offset + MAX_CHUNK_BYTES);
                Bytes::copy_from_slice(&message[self.offset..end])
            }
        };
        self.offset += chunk.len();
        if self.is_counted {
            chunk = Bytes::from_owner(CountedChunk::new(chunk));
        }
        Some(Ok(chunk))
    }
}

/// Counts toward `BUFFERED_BYTES` until hyper drops it.
struct CountedChunk(Bytes);

impl CountedChunk {
    fn new(chunk: Bytes) -> Self {
        BUFFERED_BYTES.fetch_add(chunk.len(), Ordering::Relaxed);
        Self(chunk)
    }
}

impl AsRef<[u8]> for CountedChunk {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Drop for CountedChunk {
    fn drop(&mut self) {
        BUFFERED_BYTES.fetch_sub(self.0.len(), Ordering::Relaxed);
    }
}

/// Runs `call`, unless it may have a large response and `MAX_BUFFERED_RESPONSE_BYTES` are unread.
pub async fn run_unary_call(
    sdk: &Sdk,
    call: Call,
    format: Format,
) -> Result<MessageChunks, Status> {
    // A write is rejected before it takes effect. A read may wait, so it is checked when its
    // response is ready.
    let is_write_with_large_response = matches!(
        call,
        Call::UpdateList(_)
            | Call::AddListValue(_)
            | Call::RemoveListValue(_)
            | Call::AllocateLocally(_)
    );
    if is_write_with_large_response {
        check_buffered_bytes()?;
    }
    let response = sdk.handle_call(call, format).await?;
    let is_counted = response.len() > MAX_SMALL_MESSAGE_BYTES;
    if is_counted && !is_write_with_large_response {
        check_buffered_bytes()?;
    }
    Ok(MessageChunks {
        is_counted,
        ..MessageChunks::new(response)
    })
}

fn check_buffered_bytes() -> Result<(), Status> {
    if BUFFERED_BYTES.load(Ordering::Relaxed) < MAX_BUFFERED_RESPONSE_BYTES {
        return Ok(());
    }
    let mebibytes = MAX_BUFFERED_RESPONSE_BYTES >> 20;
    Err(Status::resource_exhausted(format!(
        "{mebibytes} MiB of replies are unread; read or cancel those calls first"
    )))
}
