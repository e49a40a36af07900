//! A fake API server that applies the picker's patches, and records the allocations in each.
//!
//! Every request appends its index to the list `log` and increments `rooms`, so the stored objects
//! show which requests took effect, regardless of their responses.

use std::collections::BTreeMap;
use std::sync::Arc;

use dromos_api::State;
use dromos_core::allocation::Write;
use dromos_core::api_error::ApiErrorKind;
use dromos_core::model::{CacheEntry, Key, Server};
use serde_json::{Value, json};

pub const NAMESPACE: &str = "games";

/// A new version of a server, or `None` for its deletion.
pub type WatchEvent = (Key, Option<Arc<Server>>);

/// A request that took effect.
#[derive(Clone, Debug)]
pub struct Allocation {
    pub attempt_index: usize,
    pub server_key: Key,
    /// The server's state immediately before the allocation.
    pub previous_state: State,
    /// Whether the server has neither been deleted nor returned to Ready since.
    pub is_active: bool,
}

#[derive(Default)]
pub struct FakeApiServer {
    objects: BTreeMap<Key, Value>,
    pub servers: BTreeMap<Key, Arc<Server>>,
    /// The event at index `i` has the `resourceVersion` `i + 1`.
    pub watch_events: Vec<WatchEvent>,
    pub allocations: Vec<Allocation>,
}

impl FakeApiServer {
    pub fn create_server(&mut self, node_name: &str, room_capacity: i64) {
        let key = Key::new(NAMESPACE, format!("s{:03}", self.watch_events.len()));
        let object = json!({
            "metadata": {"name": key.name, "namespace": NAMESPACE},
            "status": {
                "state": "Ready",
                "nodeName": node_name,
                "counters": {"rooms": {"count": 0, "capacity": room_capacity}},
                "lists": {"log": {"capacity": 1000}},
            },
        });
        self.patch_server(&key, &object);
    }

    pub fn delete_server(&mut self, key: &Key) {
        self.objects.remove(key);
        self.servers.remove(key);
        self.watch_events.push((key.clone(), None));
        self.deactivate_allocations(key);
    }

    pub fn patch_server(&mut self, key: &Key, patch: &Value) -> Arc<Server> {
        let object = self.objects.entry(key.clone()).or_default();
        json_patch::merge(object, patch);
        let resource_version = self.watch_events.len() + 1;
        object["metadata"]["resourceVersion"] = resource_version.to_string().into();
        let raw_object = serde_json::from_str(&object.to_string()).unwrap();
        let server = Arc::new(Server::from_raw(raw_object).unwrap());
        self.servers.insert(key.clone(), server.clone());
        self.watch_events.push((key.clone(), Some(server.clone())));
        if server.status.state == State::Ready {
            self.deactivate_allocations(key);
        }
        server
    }

    /// Applies `write` if its precondition holds, and records its allocations.
    pub fn apply_write(&mut self, write: &Write) -> Result<Arc<Server>, ApiErrorKind> {
        let key = &write.base.meta.key;
        let Some(old) = self.servers.get(key).cloned() else {
            return Err(ApiErrorKind::NotFound(format!("{key} not found")));
        };
        if old.meta.resource_version != write.base.meta.resource_version {
            return Err(ApiErrorKind::Conflict);
        }
        let new = self.patch_server(key, &json!(write.patch));

        let old_log = &old.status.lists["log"].values[..];
        let new_entries = new.status.lists["log"]
            .values
            .strip_prefix(old_log)
            .unwrap();
        let rooms = &new.status.counters["rooms"];
        assert_eq!(
            rooms.count,
            old.status.counters["rooms"].count + new_entries.len() as i64,
            "each allocation must increment rooms once"
        );
        assert!(rooms.count <= rooms.capacity);
        let mut previous_state = old.status.state;
        for entry in new_entries {
            self.allocations.push(Allocation {
                attempt_index: entry.parse().unwrap(),
                server_key: key.clone(),
                previous_state,
                is_active: true,
            });
            previous_state = State::Allocated;
        }
        Ok(new)
    }

    fn deactivate_allocations(&mut self, key: &Key) {
        for allocation in &mut self.allocations {
            if allocation.server_key == *key {
                allocation.is_active = false;
            }
        }
    }
}
