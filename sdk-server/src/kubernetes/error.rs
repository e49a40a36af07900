//! Classifies a failed request to the API server by how the sidecar recovers from it.

use std::error::Error;

use dromos_api::size::is_too_large_message;
use serde::Deserialize;

/// How much of the API server's message is kept.
const MAX_STATUS_MESSAGE_BYTES: usize = 300;

#[derive(Debug, thiserror::Error)]
pub enum ApiError {
    /// The object was changed or deleted after the version that the request named.
    #[error("the API server has no such version or resource")]
    Conflict,
    /// The same write would be rejected again.
    #[error("{0}")]
    Rejected(String),
    /// A retry may succeed. A write may or may not have been committed.
    #[error("{0}")]
    Transient(String),
}

/// The part of a Kubernetes `Status` that is read.
#[derive(Default, Deserialize)]
struct StatusBody {
    message: String,
}

impl ApiError {
    /// A transient error with the messages of `error` and its sources.
    pub fn transient(error: impl Error) -> Self {
        let mut message = error.to_string();
        let mut next_source = error.source();
        while let Some(source) = next_source {
            message += &format!(": {source}");
            next_source = source.source();
        }
        Self::Transient(message)
    }

    pub fn from_response(status_code: u16, body: &[u8]) -> Self {
        let StatusBody { message } = serde_json::from_slice(body).unwrap_or_default();
        let truncated_message = &message[..message.floor_char_boundary(MAX_STATUS_MESSAGE_BYTES)];
        let cause = format!("HTTP {status_code}: {truncated_message}");
        match status_code {
            404 | 409 | 410 => Self::Conflict,
            400 | 413 | 422 => Self::Rejected(cause),
            // Admission's messages contain "denied". An RBAC error does not, and may be temporary:
            // the role can be missing during an upgrade.
            403 if message.contains(" denied ") => Self::Rejected(cause),
            500 if is_too_large_message(&message) => Self::Rejected(cause),
            _ => Self::Transient(cause),
        }
    }
}
