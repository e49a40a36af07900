//! The simulated matchmakers and allocator, around the real picker.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use dromos_core::allocation::{
    AllocationError, Effect, NodeHealth, Picker, Request, RequestId, Write,
};
use dromos_core::api_error::ApiErrorKind;
use dromos_core::model::{CacheEntry, Server};
use fastrand::Rng;
use serde_json::json;

use super::api_server::ApiServer;
use super::history::{AllocationCall, NEVER};

/// Keeps the search small.
const MAX_ALLOCATIONS: usize = 6;

pub struct Allocator {
    pub calls: Vec<AllocationCall>,
    picker: Picker,
    /// The version in the picker's cache.
    cache_index: usize,
    in_flight_writes: Vec<Write>,
    /// Writes that timed out, and may still arrive.
    timed_out_writes: Vec<Write>,
    /// The index in `calls` of each request that has no response yet.
    pending_call_indexes: HashMap<RequestId, usize>,
}

impl Allocator {
    pub fn new(api: &ApiServer, seed: u64) -> Self {
        let mut allocator = Self {
            calls: Vec::new(),
            picker: Picker::new(seed),
            cache_index: 0,
            in_flight_writes: Vec::new(),
            timed_out_writes: Vec::new(),
            pending_call_indexes: HashMap::new(),
        };
        allocator.picker.update_node("node", NodeHealth::Ready);
        allocator.update_cache(api, 0);
        allocator
    }

    pub fn has_pending_request(&self) -> bool {
        !self.pending_call_indexes.is_empty()
    }

    pub fn request_allocation(&mut self, api: &ApiServer, rng: &mut Rng) {
        let index = self.calls.len();
        if index == MAX_ALLOCATIONS {
            return;
        }
        // With only two keys, many requests are retries.
        let retry_key = rng.bool().then(|| rng.usize(..2));
        let value = rng.bool().then(|| format!("allocation-{index}"));
        let (field, name, action) = match &value {
            Some(value) => ("lists", "seats", json!({"addValues": [value]})),
            None => (
                "counters",
                "rooms",
                json!({"action": "Increment", "amount": 1}),
            ),
        };
        let selectors = ["Allocated", "Ready"]
            .map(|state| json!({"gameServerState": state, field: {name: {"minAvailable": 1}}}));
        let spec = json!({"selectors": selectors, field: {name: action}});
        let request_id = self.picker.submit(Request {
            namespace: "games".into(),
            spec: serde_json::from_value(spec).unwrap(),
            retry_key: retry_key.map(|key| key.to_string()),
            is_retry_key_new: false,
            wait_timeout: Duration::ZERO,
        });
        self.pending_call_indexes.insert(request_id, index);
        self.calls.push(AllocationCall {
            retry_key,
            value,
            started_at: api.time,
            cached_at: NEVER,
            returned_at: NEVER,
            is_allocated: None,
        });
    }

    /// Runs the picker, and records its writes and responses.
    pub fn collect_effects(&mut self, api: &ApiServer) {
        for effect in self.picker.advance(api.now()) {
            match effect {
                Effect::Write(write) => self.in_flight_writes.push(write),
                Effect::Respond(request_id, response) => {
                    let index = self.pending_call_indexes.remove(&request_id).unwrap();
                    let call = &mut self.calls[index];
                    call.cached_at = api.versions[self.cache_index].stored_at;
                    call.returned_at = api.time;
                    call.is_allocated = match response.result {
                        Ok(status) => Some(status.is_allocated()),
                        Err(AllocationError::Indeterminate(_)) => None,
                        Err(_) => Some(false),
                    };
                }
                _ => {}
            }
        }
    }

    pub fn advance_watch(&mut self, api: &ApiServer) {
        self.update_cache(api, api.latest_index().min(self.cache_index + 1));
    }

    pub fn update_cache(&mut self, api: &ApiServer, version_index: usize) {
        self.cache_index = version_index;
        let raw_object = serde_json::from_str(&api.versions[version_index].json).unwrap();
        let server = Arc::new(Server::from_raw(raw_object).unwrap());
        self.picker.update_pod(&server.meta.key, true);
        self.picker.update_server(server);
    }

    /// Delays the last write past its timeout, loses its response, or completes it.
    pub fn deliver_write(&mut self, api: &mut ApiServer, rng: &mut Rng) {
        let Some(write) = self.in_flight_writes.pop() else {
            return;
        };
        let timeout = Err(ApiErrorKind::Indeterminate("timed out".into()));
        let result = match rng.u8(..8) {
            0 => {
                self.timed_out_writes.push(write.clone());
                timeout
            }
            1 => {
                store_write(api, &write);
                timeout
            }
            _ => {
                let is_stored = store_write(api, &write);
                self.update_cache(api, api.latest_index());
                if is_stored {
                    Ok(())
                } else {
                    Err(ApiErrorKind::Conflict)
                }
            }
        };
        self.picker.finish_write(write, result);
    }

    pub fn deliver_timed_out_write(&mut self, api: &mut ApiServer) {
        if let Some(write) = self.timed_out_writes.pop() {
            store_write(api, &write);
        }
    }
}

/// Returns whether `write` was stored.
fn store_write(api: &mut ApiServer, write: &Write) -> bool {
    let resource_version = write.base.meta.resource_version as usize;
    let patch = serde_json::to_value(&write.patch).unwrap();
    if !api.store_patch(resource_version, &patch) {
        return false;
    }
    // One write may have several allocations. Each adds 1 to `rooms` or a value to `seats`.
    let count_used_capacity = |index| {
        let status = api.parse_version(index).status;
        status.counters["rooms"].count + status.lists["seats"].count()
    };
    let index = api.latest_index();
    let new_allocation_count = count_used_capacity(index) - count_used_capacity(index - 1);
    api.versions[index].allocation_count += new_allocation_count as usize;
    true
}
