//! The error and result types of calls to the sidecar.

use tonic::Code;

/// The result of a call.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a call failed.
// Games match these five variants without a wildcard, so a sixth would break them.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// For a game's own use, when a send on [`Sdk::health_check`](crate::Sdk::health_check) fails.
    #[error("health ping connection failure: {0}")]
    HealthPingConnectionFailure(String),
    /// No response arrived within the timeout. A write may still take effect.
    #[error(
        "the sidecar did not respond within the timeout \
         (outside Kubernetes, start one with `sdk-server --local`)"
    )]
    TimedOut(#[from] tokio::time::error::Elapsed),
    /// The host is not a valid host name or IP address.
    #[error("the sidecar's host is not valid: {0}")]
    InvalidUri(#[from] http::uri::InvalidUri),
    /// The call was rejected, or its connection broke.
    #[error("{} ({:?})", .0.message(), .0.code())]
    Rpc(#[from] tonic::Status),
    /// A connection could not be established.
    #[error(transparent)]
    Transport(#[from] tonic::transport::Error),
}

impl Error {
    /// The gRPC code that describes this error.
    ///
    /// ```
    /// # use dromos_sdk::{Code, errors::Error};
    /// let error = Error::from(tonic::Status::aborted("allocated again"));
    /// assert_eq!(error.code(), Code::Aborted);
    /// ```
    pub fn code(&self) -> Code {
        match self {
            Self::Rpc(status) => status.code(),
            Self::TimedOut(_) => Code::DeadlineExceeded,
            Self::InvalidUri(_) => Code::InvalidArgument,
            Self::HealthPingConnectionFailure(_) | Self::Transport(_) => Code::Unavailable,
        }
    }
}
