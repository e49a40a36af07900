//! A simulated controller replica: the real picker, behind a cache that lags.

use std::collections::BTreeMap;
use std::sync::Arc;

use dromos_core::allocation::{NodeHealth, Picker, Request, RequestId};
use dromos_core::model::{Key, Server};

use crate::api_server::FakeApiServer;

pub const NODE_NAMES: [&str; 3] = ["a", "b", "c"];

pub struct Replica {
    /// Distinguishes this process from its predecessor before a crash.
    pub process_id: u64,
    pub picker: Picker,
    pub cache: BTreeMap<Key, Arc<Server>>,
    /// The attempt index of each request whose caller is still connected.
    pub pending_attempts: BTreeMap<RequestId, usize>,
    not_ready_node: Option<&'static str>,
    /// How many of the API server's watch events the cache has processed or skipped.
    watch_offset: usize,
}

impl Replica {
    pub fn start(process_id: u64, api_server: &FakeApiServer) -> Self {
        let mut replica = Self {
            process_id,
            picker: Picker::new(process_id),
            cache: BTreeMap::new(),
            pending_attempts: BTreeMap::new(),
            not_ready_node: None,
            watch_offset: 0,
        };
        replica.set_not_ready_node(None);
        replica.relist_servers(api_server);
        replica
    }

    /// Makes `not_ready_node` NotReady, and all other nodes Ready.
    pub fn set_not_ready_node(&mut self, not_ready_node: Option<&'static str>) {
        self.not_ready_node = not_ready_node;
        for node_name in NODE_NAMES {
            let health = if not_ready_node == Some(node_name) {
                NodeHealth::NotReady
            } else {
                NodeHealth::Ready
            };
            self.picker.update_node(node_name, health);
        }
    }

    pub fn receive_watch_event(&mut self, api_server: &FakeApiServer) {
        let Some((key, server)) = api_server.watch_events.get(self.watch_offset) else {
            return;
        };
        match server {
            Some(server) => self.observe_server(server),
            None => self.remove_server(key),
        }
        self.watch_offset += 1;
    }

    /// Updates the cache to the current state, and skips the intermediate versions.
    pub fn relist_servers(&mut self, api_server: &FakeApiServer) {
        for server in api_server.servers.values() {
            self.observe_server(server);
        }
        let cached_keys: Vec<_> = self.cache.keys().cloned().collect();
        for key in cached_keys {
            if !api_server.servers.contains_key(&key) {
                self.remove_server(&key);
            }
        }
        self.watch_offset = api_server.watch_events.len();
    }

    /// Caches `server` and passes it to the picker, unless it is stale.
    pub fn observe_server(&mut self, server: &Arc<Server>) {
        let key = &server.meta.key;
        let version = server.meta.resource_version;
        let cached = self.cache.get(key);
        let is_newer = version > self.watch_offset as u128
            && cached.is_none_or(|cached| cached.meta.resource_version < version);
        if is_newer {
            self.cache.insert(key.clone(), server.clone());
            self.picker.update_pod(key, true);
            self.picker.update_server(server.clone());
        }
    }

    pub fn is_on_ready_node(&self, server: &Server) -> bool {
        self.not_ready_node != Some(&server.status.node_name)
    }

    /// Whether the cache has a server on a Ready node that matches `request`.
    pub fn has_matching_server(&self, request: &Request) -> bool {
        self.cache.values().any(|server| {
            let mut selectors = request.spec.get_ordered_selectors();
            self.is_on_ready_node(server)
                && selectors.any(|selector| selector.matches(&server.meta.labels, &server.status))
        })
    }

    fn remove_server(&mut self, key: &Key) {
        self.cache.remove(key);
        self.picker.remove_server(key);
    }
}
