//! Identifiers of requests, servers and plugin runs within one picker.

/// Identifies a submitted request. An older request has a lower ID.
pub type RequestId = u64;

/// A server's index in the picker's slab. It is reused after the server is removed.
pub type ServerId = usize;

/// Identifies one run of one request's plugin.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RunId {
    /// The request that names the plugin.
    pub request_id: RequestId,
    pub(super) sequence: u64,
}
