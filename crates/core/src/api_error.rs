//! The classes of failed API server requests that decisions depend on.

/// Why a request to the API server failed, and so whether a write may have been stored.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ApiErrorKind {
    /// A `resourceVersion` or `uid` precondition failed. Nothing was stored.
    #[error("conflict: the object was modified after it was read")]
    Conflict,
    /// An object with that name exists.
    #[error("the object already exists")]
    AlreadyExists,
    /// The object or its namespace does not exist. It holds the API server's message.
    #[error("{0}")]
    NotFound(String),
    /// The request is invalid or forbidden. Nothing was stored, and a retry would fail too.
    #[error("{message}")]
    Rejected {
        /// The HTTP status code.
        code: u16,
        /// The API server's message.
        message: String,
    },
    /// Nothing was stored, and a retry may succeed.
    #[error("the API server did not accept the request: {0}")]
    Unavailable(String),
    /// A write may or may not have been stored.
    #[error("no definite response from the API server: {0}")]
    Indeterminate(String),
}
