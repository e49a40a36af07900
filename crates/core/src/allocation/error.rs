//! The result of an allocation request, and the ways in which it can fail.

use dromos_api::allocation::AllocationStatus;
use serde::{Deserialize, Serialize};

/// The result of a request. `Ok` includes the states `UnAllocated` and `Contention`.
pub type AllocationResult = Result<AllocationStatus, AllocationError>;

/// Why a request failed. Each variant holds the cause.
///
/// Replicas of different releases exchange this type as JSON, so its serialized names are fixed.
/// Clients match the constant parts of the `Plugin` and `Unavailable` messages, which must equal
/// those in `dromos_proto::allocation_errors`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum AllocationError {
    /// The request is invalid.
    #[error("{0}")]
    Invalid(String),
    /// Nothing was allocated, and a retry fails too until the configuration changes.
    #[error("{0}")]
    #[serde(rename = "Refused")]
    Rejected(String),
    /// The request's plugin failed to load or to run. Nothing was allocated.
    #[error("could not apply the Wasm plugin: {0}")]
    Plugin(String),
    /// Nothing was allocated. A retry may succeed.
    #[error("{0}; nothing was allocated, so try again")]
    Unavailable(String),
    /// A server may have been allocated.
    #[error(
        "{0}; a server may have been allocated, and a retry with the same retry key will find it"
    )]
    #[serde(rename = "Unknown")]
    Indeterminate(String),
}

impl AllocationError {
    /// Returns the error for a request that exceeds a limit on requests in progress.
    pub fn overloaded() -> Self {
        Self::Unavailable("too many allocations are in progress".into())
    }
}
