//! Allocation requests that found no server, as autoscalers see them.

use std::sync::Arc;

use dromos_api::LabelSelector;

/// Allocation requests with the same selectors that are waiting for a server.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Demand {
    /// The namespace of the requests.
    pub namespace: Arc<str>,
    /// The label part of each selector that asks for a Ready server, in order of preference.
    pub selectors: Vec<LabelSelector>,
    /// The number of requests.
    pub request_count: u32,
}
