//! A materialized view: the servers that match one query, in the order in which they are picked.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use dromos_api::allocation::Selector;
use dromos_api::{Priority, Scheduling};
use indexmap::IndexSet;

use crate::allocation::ids::ServerId;
use crate::model::Server;

/// One selector of a request, with the options that determine the order of its matches.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Query<'a> {
    pub namespace: &'a str,
    pub selector: &'a Selector,
    pub scheduling: Scheduling,
    pub priorities: &'a [Priority],
}

/// A server in the index.
#[derive(Clone)]
pub struct IndexEntry {
    pub server_id: ServerId,
    /// The projected state of the server.
    pub server: Arc<Server>,
    pub node_name: Arc<str>,
    /// Accounts for both the server and its node.
    pub eligibility: Eligibility,
}

impl IndexEntry {
    pub fn matches(&self, selector: &Selector) -> bool {
        self.eligibility != Eligibility::Ineligible
            && selector.matches(&self.server.meta.labels, &self.server.status)
    }
}

/// Whether a server may be picked. The best value sorts first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Eligibility {
    Preferred,
    /// Picked only if no preferred server matches.
    Deprioritized,
    Ineligible,
}

/// The server counts of a node. The fullest node sorts first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct NodeLoad {
    pub allocated_count: Reverse<u32>,
    pub ready_count: Reverse<u32>,
}

pub struct View {
    namespace: String,
    selector: Selector,
    scheduling: Scheduling,
    priorities: Vec<Priority>,
    /// How many servers match the selector's labels, in any state.
    pub label_match_count: usize,
    /// For a random pick: the preferred servers.
    preferred_ids: IndexSet<ServerId>,
    /// For a random pick: the deprioritized servers.
    deprioritized_ids: IndexSet<ServerId>,
    /// For an ordered pick: the matching servers by node name.
    nodes: HashMap<Arc<str>, NodeServers>,
    /// Contains only the best server of each node, so a change in a node's load moves one element.
    node_heads: BTreeSet<NodeHead>,
}

struct NodeServers {
    load: NodeLoad,
    sort_keys: BTreeSet<SortKey>,
}

/// Orders the servers of one node.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct SortKey {
    eligibility: Eligibility,
    priority_ranks: Box<[i128]>,
    name: Arc<str>,
    server_id: ServerId,
}

/// Orders the best servers of different nodes.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct NodeHead {
    eligibility: Eligibility,
    load: NodeLoad,
    sort_key: SortKey,
}

impl NodeServers {
    fn get_head(&self) -> Option<NodeHead> {
        let sort_key = self.sort_keys.first()?;
        Some(NodeHead {
            eligibility: sort_key.eligibility,
            load: self.load,
            sort_key: sort_key.clone(),
        })
    }
}

impl View {
    pub fn new(query: Query) -> Self {
        Self {
            namespace: query.namespace.to_owned(),
            selector: query.selector.clone(),
            scheduling: query.scheduling,
            priorities: query.priorities.to_vec(),
            label_match_count: 0,
            preferred_ids: IndexSet::new(),
            deprioritized_ids: IndexSet::new(),
            nodes: HashMap::new(),
            node_heads: BTreeSet::new(),
        }
    }

    pub fn query(&self) -> Query<'_> {
        Query {
            namespace: &self.namespace,
            selector: &self.selector,
            scheduling: self.scheduling,
            priorities: &self.priorities,
        }
    }

    pub fn pick_server(&self, rng: &mut fastrand::Rng) -> Option<ServerId> {
        for server_ids in [&self.preferred_ids, &self.deprioritized_ids] {
            if !server_ids.is_empty() {
                return Some(server_ids[rng.usize(..server_ids.len())]);
            }
        }
        let best_head = self.node_heads.first()?;
        Some(best_head.sort_key.server_id)
    }

    /// Adds `entry` if it matches the query. `node_load` is the load of its node.
    pub fn insert(&mut self, entry: &IndexEntry, node_load: NodeLoad) {
        if !self.matches_labels(entry) {
            return;
        }
        self.label_match_count += 1;
        if !entry.matches(&self.selector) {
            return;
        }
        if self.is_random() {
            self.get_random_pool(entry).insert(entry.server_id);
            return;
        }
        let load = match self.scheduling {
            Scheduling::Packed => node_load,
            Scheduling::Distributed => NodeLoad::default(),
        };
        let sort_key = self.compute_sort_key(entry);
        self.nodes
            .entry(entry.node_name.clone())
            .or_insert_with(|| NodeServers {
                load,
                sort_keys: BTreeSet::new(),
            });
        self.update_node(&entry.node_name, |node| {
            node.sort_keys.insert(sort_key);
        });
    }

    pub fn remove(&mut self, entry: &IndexEntry) {
        if !self.matches_labels(entry) {
            return;
        }
        self.label_match_count -= 1;
        if !entry.matches(&self.selector) {
            return;
        }
        if self.is_random() {
            self.get_random_pool(entry).swap_remove(&entry.server_id);
            return;
        }
        let sort_key = self.compute_sort_key(entry);
        self.update_node(&entry.node_name, |node| {
            node.sort_keys.remove(&sort_key);
        });
    }

    pub fn set_node_load(&mut self, node_name: &str, load: NodeLoad) {
        if self.scheduling == Scheduling::Packed {
            self.update_node(node_name, |node| node.load = load);
        }
    }

    fn is_random(&self) -> bool {
        self.scheduling == Scheduling::Distributed && self.priorities.is_empty()
    }

    /// `entry` matches the selector, so it is not ineligible.
    fn get_random_pool(&mut self, entry: &IndexEntry) -> &mut IndexSet<ServerId> {
        if entry.eligibility == Eligibility::Preferred {
            &mut self.preferred_ids
        } else {
            &mut self.deprioritized_ids
        }
    }

    fn matches_labels(&self, entry: &IndexEntry) -> bool {
        let meta = &entry.server.meta;
        *meta.key.namespace == *self.namespace && self.selector.labels.matches(&meta.labels)
    }

    fn compute_sort_key(&self, entry: &IndexEntry) -> SortKey {
        let Server { meta, status, .. } = &*entry.server;
        let priority_ranks = self
            .priorities
            .iter()
            .map(|priority| priority.compute_rank(&status.counters, &status.lists))
            .collect();
        SortKey {
            eligibility: entry.eligibility,
            priority_ranks,
            name: meta.key.name.clone(),
            server_id: entry.server_id,
        }
    }

    /// Calls `update` on the node, and keeps `node_heads` consistent with it.
    fn update_node(&mut self, node_name: &str, update: impl FnOnce(&mut NodeServers)) {
        let Some(node) = self.nodes.get_mut(node_name) else {
            return;
        };
        let old_head = node.get_head();
        update(node);
        let new_head = node.get_head();
        if new_head.is_none() {
            self.nodes.remove(node_name);
        }
        if old_head != new_head {
            if let Some(old_head) = old_head {
                self.node_heads.remove(&old_head);
            }
            self.node_heads.extend(new_head);
        }
    }
}
