//! The simulated API server, which stores the versions of one GameServer and keeps the clock.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::history::CAPACITY;
use crate::gameserver::GameServer;

pub struct Version {
    pub json: String,
    pub stored_at: usize,
    /// How many allocations were stored up to this version.
    pub allocation_count: usize,
}

pub struct ApiServer {
    /// The current step number.
    pub time: usize,
    /// A version's index is one less than its `resourceVersion`.
    pub versions: Vec<Version>,
}

impl ApiServer {
    pub fn new() -> Self {
        let server = json!({
            "metadata": {"name": "a", "namespace": "games", "uid": "1", "resourceVersion": "1"},
            "status": {
                "state": "Ready",
                "address": "10.0.0.1",
                "nodeName": "node",
                "counters": {"rooms": {"capacity": CAPACITY}},
                "lists": {"seats": {"capacity": CAPACITY}},
            },
        });
        let version = Version {
            json: server.to_string(),
            stored_at: 0,
            allocation_count: 0,
        };
        Self {
            time: 0,
            versions: vec![version],
        }
    }

    pub fn now(&self) -> Timestamp {
        Timestamp::UNIX_EPOCH + Duration::from_millis(self.time as u64)
    }

    pub fn latest_index(&self) -> usize {
        self.versions.len() - 1
    }

    pub fn allocation_count(&self) -> usize {
        self.versions[self.latest_index()].allocation_count
    }

    pub fn parse_version(&self, index: usize) -> GameServer {
        GameServer::parse_json(&self.versions[index].json).unwrap()
    }

    /// Applies `patch` if `resource_version` is the latest, and returns whether it did.
    pub fn store_patch(&mut self, resource_version: usize, patch: &Value) -> bool {
        if resource_version != self.versions.len() {
            return false;
        }
        let latest_json = &self.versions[self.latest_index()].json;
        let mut server: Value = serde_json::from_str(latest_json).unwrap();
        json_patch::merge(&mut server, patch);
        server["metadata"]["resourceVersion"] = (resource_version + 1).to_string().into();
        self.versions.push(Version {
            json: server.to_string(),
            stored_at: self.time,
            allocation_count: self.allocation_count(),
        });
        true
    }
}
