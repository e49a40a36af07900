//! Indexes servers by node, and records when each node's addresses last changed.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use dromos_core::model::{Change, Key, Node, Pod};
use tokio::time::Instant;

/// Both maps are keyed by node name.
#[derive(Default)]
pub struct NodeIndex {
    servers_by_node: HashMap<String, HashSet<Key>>,
    addresses_changed_at: HashMap<Arc<str>, Instant>,
}

impl NodeIndex {
    /// Returns the time since the node's addresses last changed, or zero for an unknown node.
    pub fn get_addresses_age(&self, node_name: &str) -> Duration {
        let changed_at = self.addresses_changed_at.get(node_name);
        changed_at.map_or(Duration::ZERO, Instant::elapsed)
    }

    pub fn apply_pod_change(&mut self, change: &Change<Pod>) {
        if let Some(old_pod) = &change.old
            && let Some(servers) = self.servers_by_node.get_mut(&old_pod.node)
        {
            servers.remove(&old_pod.meta.key);
            if servers.is_empty() {
                self.servers_by_node.remove(&old_pod.node);
            }
        }
        if let Some(new_pod) = &change.new
            && !new_pod.node.is_empty()
        {
            let servers = self
                .servers_by_node
                .entry(new_pod.node.clone())
                .or_default();
            servers.insert(new_pod.meta.key.clone());
        }
    }

    /// Returns the keys of the node's servers if its addresses changed, and otherwise no keys.
    pub fn apply_node_change(&mut self, change: &Change<Node>) -> Vec<Key> {
        let old_addresses = change.old.as_ref().map(|node| &node.addresses);
        let new_addresses = change.new.as_ref().map(|node| &node.addresses);
        if old_addresses == new_addresses {
            return Vec::new();
        }
        let node_name = &change.object().meta.key.name;
        if change.new.is_some() {
            self.addresses_changed_at
                .insert(node_name.clone(), Instant::now());
        } else {
            self.addresses_changed_at.remove(node_name);
        }
        match self.servers_by_node.get(&**node_name) {
            Some(servers) => servers.iter().cloned().collect(),
            None => Vec::new(),
        }
    }
}
