//! The error type of the allocator client.

use tonic::Status;

/// Why an allocation failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// No server matches.
    #[error("no server is available{}", format_reason_suffix(reason.as_deref()))]
    NoneAvailable {
        /// `NoSuchLabels`, `NoneReady` or `NoRoom`. Agones's allocator sends no reason.
        reason: Option<String>,
    },
    /// The request or the cluster's configuration is invalid, or the request's plugin failed. The
    /// status has the details.
    #[error("{} ({:?})", .0.message(), .0.code())]
    Refused(Status),
    /// An option or a certificate is invalid, or one side does not trust the other. Nothing was
    /// allocated.
    #[error("{0}")]
    Setup(String),
    /// No connection was established within the timeout. Nothing was allocated.
    #[error("cannot reach the allocator: {0}")]
    Unreachable(String),
    /// The allocator rejected the last attempt because of overload, contention or a backend outage.
    /// Nothing was allocated.
    #[error("{} ({:?})", .0.message(), .0.code())]
    Unavailable(Status),
    /// The request was sent, and its outcome was still unknown at the timeout.
    #[error(
        "a server may have been allocated, and the retry key {retry_key} will find it: {cause}"
    )]
    InDoubt {
        /// For [`CallOptions::retry_key`](super::CallOptions::retry_key).
        retry_key: String,
        /// Why the last attempt failed.
        cause: String,
    },
}

fn format_reason_suffix(reason: Option<&str>) -> String {
    reason.map_or_default(|reason| format!(": {reason}"))
}
