//! A picker with a fake API server, which records the picker's effects.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use dromos_api::State;
use dromos_api::allocation::{AllocationStatus, Reason};
use dromos_core::allocation::{
    AllocationResult, Effect, NodeHealth, Picker, Request, RequestId, RunId, Write,
};
use dromos_core::model::{CacheEntry, Server};
use jiff::Timestamp;
use serde_json::{Value, json};

/// The namespace of all servers and requests, unless a test names another.
pub const NAMESPACE: &str = "a";

pub struct Harness {
    pub picker: Picker,
    /// The stored objects, by name.
    pub objects: BTreeMap<String, Value>,
    /// `objects`, parsed.
    pub servers: BTreeMap<String, Arc<Server>>,
    pub resource_version: u64,
    /// The writes that the picker has emitted and the test has not yet committed.
    pub writes: Vec<Write>,
    pub results: Vec<AllocationResult>,
    /// The plugin runs that the picker has started and the test has not yet finished.
    pub plugin_runs: Vec<(RunId, Arc<Server>)>,
    pub warning_reasons: Vec<&'static str>,
    pub now: Timestamp,
}

impl Harness {
    /// Creates the Ready nodes `n0` to `n3`, and the Ready servers `s0`, `s1` and so on, all on
    /// `n0`. `room_capacity` is the capacity of each server's counter `rooms`.
    pub fn new(server_count: usize, room_capacity: i64) -> Self {
        let mut harness = Self {
            picker: Picker::new(1),
            objects: BTreeMap::new(),
            servers: BTreeMap::new(),
            resource_version: 0,
            writes: Vec::new(),
            results: Vec::new(),
            plugin_runs: Vec::new(),
            warning_reasons: Vec::new(),
            now: Timestamp::UNIX_EPOCH,
        };
        for node_name in ["n0", "n1", "n2", "n3"] {
            harness.picker.update_node(node_name, NodeHealth::Ready);
        }
        let patch = json!({"status": {
            "state": "Ready",
            "nodeName": "n0",
            "counters": {"rooms": {"capacity": room_capacity}},
        }});
        for index in 0..server_count {
            harness.patch_server(&format!("s{index}"), &patch);
        }
        harness
    }

    /// Creates or patches a server, and passes it to the picker with a live Pod.
    pub fn patch_server(&mut self, name: &str, patch: &Value) {
        let server = self.store_patch(name, patch);
        self.picker.update_pod(&server.meta.key, true);
        self.picker.update_server(server);
        self.advance();
    }

    /// Like [`Harness::patch_server`], but does not pass the new version to the picker.
    pub fn store_patch(&mut self, name: &str, patch: &Value) -> Arc<Server> {
        self.resource_version += 1;
        let empty_object = json!({"metadata": {"name": name, "namespace": NAMESPACE}});
        let object = self.objects.entry(name.into()).or_insert(empty_object);
        json_patch::merge(object, patch);
        object["metadata"]["resourceVersion"] = self.resource_version.to_string().into();
        let raw_object = serde_json::from_str(&object.to_string()).unwrap();
        let server = Arc::new(Server::from_raw(raw_object).unwrap());
        self.servers.insert(name.into(), server.clone());
        server
    }

    pub fn submit_spec(&mut self, spec: &Value, wait_timeout: Duration) -> RequestId {
        self.submit_request(Request {
            wait_timeout,
            ..build_request(NAMESPACE, spec)
        })
    }

    pub fn submit_request(&mut self, request: Request) -> RequestId {
        let request_id = self.picker.submit(request);
        self.advance();
        request_id
    }

    /// Advances the picker to `self.now`, and records its effects.
    pub fn advance(&mut self) {
        for effect in self.picker.advance(self.now) {
            match effect {
                Effect::Respond(_, response) => self.results.push(response.result),
                Effect::Write(write) => self.writes.push(write),
                Effect::RunPlugin(run_id, server) => self.plugin_runs.push((run_id, server)),
                Effect::Warning { reason, .. } => self.warning_reasons.push(reason),
                _ => {}
            }
        }
    }

    /// Commits writes until the picker emits no more. Returns their number.
    pub fn commit_writes(&mut self) -> usize {
        let mut write_count = 0;
        while let Some(write) = self.writes.pop() {
            self.patch_server(&write.base.meta.key.name, &json!(write.patch));
            write_count += 1;
        }
        write_count
    }

    /// Returns the name of the allocated server, or why none matched.
    pub fn allocate_spec(&mut self, spec: &Value) -> Result<String, Reason> {
        self.allocate_request(build_request(NAMESPACE, spec))
    }

    /// Returns the name of the allocated server, or why none matched.
    pub fn allocate_request(&mut self, request: Request) -> Result<String, Reason> {
        self.submit_request(request);
        self.commit_writes();
        let status = self.pop_status();
        match status.reason {
            Some(reason) => Err(reason),
            None => Ok(status.game_server_name),
        }
    }

    /// Removes the latest result, which must be `Ok`.
    pub fn pop_status(&mut self) -> AllocationStatus {
        self.results.pop().unwrap().unwrap()
    }

    pub fn count_allocated_servers(&self) -> usize {
        let servers = self.servers.values();
        servers
            .filter(|server| server.status.state == State::Allocated)
            .count()
    }
}

pub fn build_request(namespace: &str, spec: &Value) -> Request {
    Request {
        namespace: namespace.into(),
        spec: serde_json::from_value(spec.clone()).unwrap(),
        ..Request::default()
    }
}

pub fn build_keyed_request(retry_key: &str, spec: &Value) -> Request {
    Request {
        retry_key: Some(retry_key.into()),
        ..build_request(NAMESPACE, spec)
    }
}

/// Returns a spec that increments `rooms` on an Allocated server with capacity, or a Ready one.
pub fn build_room_spec() -> Value {
    json!({
        "selectors": [
            {"gameServerState": "Allocated", "counters": {"rooms": {"minAvailable": 1}}},
            {},
        ],
        "counters": {"rooms": {"action": "Increment", "amount": 1}},
    })
}
