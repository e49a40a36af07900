//! Buffers request bodies within a per-request size limit and a shared memory budget.

use std::fmt::Display;
use std::pin::pin;

use http_body::Body;
use http_body_util::BodyExt;
use prost::bytes::Bytes;
use tokio::sync::{Semaphore, SemaphorePermit};

/// The number of bytes of each body that do not count against the shared budget. A request up to
/// this size is never rejected because of other requests.
pub const BUDGET_EXEMPT_BYTES: usize = 4 << 10;

/// Limits the memory that a server's buffered request bodies occupy.
pub struct BodyBudget {
    max_body_bytes: usize,
    /// One permit per byte.
    available_bytes: Semaphore,
}

/// A complete body, which counts against its [`BodyBudget`] until it is dropped.
pub struct BufferedBody<'a> {
    /// The body's content.
    pub bytes: Bytes,
    _permit: SemaphorePermit<'a>,
}

/// Why a body was not read.
#[derive(Debug)]
pub enum BodyError {
    /// The body exceeds `max_body_bytes`.
    TooLarge,
    /// Other requests have used up `max_total_bytes`.
    BudgetExhausted,
    /// The stream failed before the body was complete. Contains the transport's error message.
    Transport(String),
}

impl BodyBudget {
    /// `max_total_bytes` excludes the first [`BUDGET_EXEMPT_BYTES`] of each body.
    pub const fn new(max_body_bytes: usize, max_total_bytes: usize) -> Self {
        Self {
            max_body_bytes,
            available_bytes: Semaphore::const_new(max_total_bytes),
        }
    }

    /// Reads `body` to its end. Fails as soon as either limit is exceeded.
    pub async fn read(
        &self,
        body: impl Body<Data = Bytes, Error: Display>,
    ) -> Result<BufferedBody<'_>, BodyError> {
        let mut body = pin!(body);
        let mut buffer = Vec::new();
        let mut permit = self.reserve_bytes(0)?;
        while let Some(frame) = body.frame().await {
            let frame = frame.map_err(|error| BodyError::Transport(error.to_string()))?;
            let data = frame.into_data().unwrap_or_default();
            let body_bytes = buffer.len() + data.len();
            if body_bytes > self.max_body_bytes {
                return Err(BodyError::TooLarge);
            }
            let counted_bytes = body_bytes.saturating_sub(BUDGET_EXEMPT_BYTES);
            permit.merge(self.reserve_bytes(counted_bytes - permit.num_permits())?);
            buffer.extend_from_slice(&data);
        }
        Ok(BufferedBody {
            bytes: buffer.into(),
            _permit: permit,
        })
    }

    fn reserve_bytes(&self, byte_count: usize) -> Result<SemaphorePermit<'_>, BodyError> {
        self.available_bytes
            .try_acquire_many(byte_count as u32)
            .map_err(|_| BodyError::BudgetExhausted)
    }
}
