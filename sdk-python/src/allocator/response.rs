//! Converts the allocator service's response to plain Python values.

use std::collections::HashMap;

use dromos_sdk::allocator::AllocationResponse;
use pyo3::prelude::*;

/// A dict from which Python constructs `Allocation`. Rust does not call that constructor, because
/// Python code below a Rust frame is unsafe during interpreter exit.
#[derive(IntoPyObject)]
pub struct Response {
    name: String,
    address: String,
    node_name: String,
    source: String,
    labels: HashMap<String, String>,
    annotations: HashMap<String, String>,
    /// `(name, port)`
    ports: Vec<(String, i32)>,
    /// `(type, address)`
    addresses: Vec<(String, String)>,
    /// `(count, capacity)` by key
    counters: HashMap<String, (i64, i64)>,
    /// `(values, capacity)` by key
    lists: HashMap<String, (Vec<String>, i64)>,
}

impl From<AllocationResponse> for Response {
    fn from(response: AllocationResponse) -> Self {
        let metadata = response.metadata.unwrap_or_default();
        let ports = response
            .ports
            .into_iter()
            .map(|port| (port.name, port.port));
        let addresses = response
            .addresses
            .into_iter()
            .map(|address| (address.r#type, address.address));
        let counters = response.counters.into_iter().map(|(key, counter)| {
            let count = counter.count.unwrap_or_default().value;
            let capacity = counter.capacity.unwrap_or_default().value;
            (key, (count, capacity))
        });
        let lists = response.lists.into_iter().map(|(key, list)| {
            let capacity = list.capacity.unwrap_or_default().value;
            (key, (list.values, capacity))
        });
        Self {
            name: response.game_server_name,
            address: response.address,
            node_name: response.node_name,
            source: response.source,
            labels: metadata.labels,
            annotations: metadata.annotations,
            ports: ports.collect(),
            addresses: addresses.collect(),
            counters: counters.collect(),
            lists: lists.collect(),
        }
    }
}
