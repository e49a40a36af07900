//! Finds the best server for a query, at a cost that does not depend on the number of servers.
//!
//! The first use of a broad selector builds and caches a [`View`], which each later change keeps
//! sorted. A narrow selector, such as a match ID, is evaluated from the postings and not cached.

mod postings;
mod view;

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use dromos_api::State;
use dromos_api::allocation::Reason;

use self::postings::{Postings, compute_hash};
pub use self::view::{Eligibility, IndexEntry, Query};
use self::view::{NodeLoad, View};
use super::ids::ServerId;
use crate::model::Server;

/// The view of a selector with at most this many candidates is not cached.
const MAX_UNCACHED_CANDIDATES: usize = 16;
/// Past either limit, the namespace with the most views loses its least recently used one.
const MAX_CACHED_VIEWS: usize = 256;
const MAX_SERVERS_IN_VIEWS: usize = 2_000_000;
/// How many servers [`Index::pick_accepted_server`] tests in the order of the query.
const MAX_TESTED_SERVERS: usize = 16;

/// The condition of a Node, which determines whether its servers may be picked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum NodeHealth {
    /// Ready and schedulable.
    Ready,
    /// Ready but unschedulable. Its servers are picked last.
    Cordoned,
    /// Its servers are not picked.
    NotReady,
    /// The Node does not exist. Only development servers are picked.
    #[default]
    Absent,
}

#[derive(Default)]
struct NodeState {
    health: NodeHealth,
    allocated_count: u32,
    ready_count: u32,
    server_count: u32,
}

impl NodeState {
    fn load(&self) -> NodeLoad {
        NodeLoad {
            allocated_count: Reverse(self.allocated_count),
            ready_count: Reverse(self.ready_count),
        }
    }

    /// Adds `delta` to each count that includes a server in `state`.
    fn adjust_counts(&mut self, state: State, delta: i32) {
        let adjust = |count: &mut u32| *count = count.saturating_add_signed(delta);
        adjust(&mut self.server_count);
        match state {
            State::Allocated => adjust(&mut self.allocated_count),
            State::Ready => adjust(&mut self.ready_count),
            _ => {}
        }
    }
}

#[derive(Clone)]
struct Slot {
    entry: IndexEntry,
    /// The eligibility that the server would have on a Ready node.
    server_eligibility: Eligibility,
}

struct CachedView {
    query_hash: u64,
    /// The value of `Index::query_count` at the last use.
    last_use: u64,
    view: View,
}

pub struct Index {
    /// Indexed by [`ServerId`].
    slots: Vec<Option<Slot>>,
    nodes: HashMap<Arc<str>, NodeState>,
    postings: Postings,
    cached_views: Vec<CachedView>,
    query_count: u64,
    rng: fastrand::Rng,
}

impl Index {
    pub fn new(rng: fastrand::Rng) -> Self {
        Self {
            slots: Vec::new(),
            nodes: HashMap::new(),
            postings: Postings::default(),
            cached_views: Vec::new(),
            query_count: 0,
            rng,
        }
    }

    pub fn get(&self, server_id: ServerId) -> Option<&IndexEntry> {
        let slot = self.slots.get(server_id)?.as_ref()?;
        Some(&slot.entry)
    }

    /// Adds or replaces a server, or removes it if it is being deleted. The health of its node may
    /// lower `server_eligibility`.
    pub fn insert(
        &mut self,
        server_id: ServerId,
        server: Arc<Server>,
        server_eligibility: Eligibility,
    ) {
        if server.meta.is_deleting {
            self.remove(server_id);
            return;
        }
        let node_name = server.status.node_name.as_str();
        let (node_name, health) = match self.nodes.get_key_value(node_name) {
            Some((shared_name, node)) => (shared_name.clone(), node.health),
            None => (node_name.into(), NodeHealth::Absent),
        };
        let eligibility = match health {
            NodeHealth::NotReady => Eligibility::Ineligible,
            NodeHealth::Absent if server.dev_address().is_none() => Eligibility::Ineligible,
            NodeHealth::Cordoned => server_eligibility.max(Eligibility::Deprioritized),
            NodeHealth::Ready | NodeHealth::Absent => server_eligibility,
        };
        let entry = IndexEntry {
            server_id,
            server,
            node_name,
            eligibility,
        };
        let slot = Slot {
            entry,
            server_eligibility,
        };
        self.replace_slot(server_id, Some(slot));
    }

    pub fn remove(&mut self, server_id: ServerId) {
        self.replace_slot(server_id, None);
    }

    /// Returns the servers whose eligibility may have changed.
    pub fn set_node_health(&mut self, node_name: &str, health: NodeHealth) -> Vec<ServerId> {
        let old_health = self.nodes.get(node_name).map_or_default(|node| node.health);
        if old_health == health {
            return Vec::new();
        }
        self.nodes.entry(node_name.into()).or_default().health = health;
        let server_ids = self.postings.find_servers_on_node(node_name);
        for &server_id in &server_ids {
            if let Some(slot) = self.slots[server_id].clone() {
                self.insert(server_id, slot.entry.server, slot.server_eligibility);
            }
        }
        self.remove_node_if_unused(node_name);
        server_ids
    }

    pub fn pick_server(&mut self, query: Query) -> Option<ServerId> {
        self.with_view(query, View::pick_server)
    }

    /// Like [`Index::pick_server`], among the servers for which `is_accepted` returns true. It
    /// sorts the candidates at each call. If the first [`MAX_TESTED_SERVERS`] are rejected, it
    /// tests only the smallest of the others.
    pub fn pick_accepted_server(
        &mut self,
        query: Query,
        is_accepted: impl Fn(&IndexEntry) -> bool,
    ) -> Option<ServerId> {
        let mut candidates = self
            .postings
            .find_candidates(query.namespace, query.selector);
        let mut view = self.build_view(query, &candidates);
        for _ in 0..MAX_TESTED_SERVERS {
            let server_id = view.pick_server(&mut self.rng)?;
            let entry = self.get(server_id)?;
            if is_accepted(entry) {
                return Some(server_id);
            }
            view.remove(entry);
            candidates.remove(&server_id);
        }
        let smallest_match = candidates
            .iter()
            .filter_map(|server_id| self.get(*server_id))
            .filter(|entry| *entry.server.meta.key.namespace == *query.namespace)
            .filter(|entry| entry.matches(query.selector))
            .min_by_key(|entry| entry.server.encoded_bytes)?;
        is_accepted(smallest_match).then_some(smallest_match.server_id)
    }

    /// Returns why `query` matches no server.
    pub fn find_unallocated_reason(&mut self, query: Query) -> Reason {
        let relaxed_query = Query {
            selector: &query.selector.without_capacity_requirements(),
            ..query
        };
        self.with_view(relaxed_query, |view, rng| match view.pick_server(rng) {
            Some(_) => Reason::NoRoom,
            None if view.label_match_count > 0 => Reason::NoneReady,
            None => Reason::NoSuchLabels,
        })
    }

    /// Calls `read_view` on the view of `query`, which it builds if it is not cached.
    fn with_view<T>(
        &mut self,
        query: Query,
        read_view: impl FnOnce(&View, &mut fastrand::Rng) -> T,
    ) -> T {
        self.query_count += 1;
        let query_hash = compute_hash(query);
        for cached in &mut self.cached_views {
            if cached.query_hash == query_hash && cached.view.query() == query {
                cached.last_use = self.query_count;
                return read_view(&cached.view, &mut self.rng);
            }
        }
        let candidates = self
            .postings
            .find_candidates(query.namespace, query.selector);
        let view = self.build_view(query, &candidates);
        let result = read_view(&view, &mut self.rng);
        if candidates.len() > MAX_UNCACHED_CANDIDATES {
            while self.is_view_cache_full() {
                self.evict_view();
            }
            self.cached_views.push(CachedView {
                query_hash,
                last_use: self.query_count,
                view,
            });
        }
        result
    }

    fn build_view(&self, query: Query, candidates: &BTreeSet<ServerId>) -> View {
        let mut view = View::new(query);
        for &server_id in candidates {
            if let Some(entry) = self.get(server_id) {
                view.insert(entry, self.nodes[&entry.node_name].load());
            }
        }
        view
    }

    fn is_view_cache_full(&self) -> bool {
        let server_count: usize = self
            .cached_views
            .iter()
            .map(|cached| cached.view.label_match_count)
            .sum();
        self.cached_views.len() >= MAX_CACHED_VIEWS || server_count > MAX_SERVERS_IN_VIEWS
    }

    /// Removes the least recently used view of the namespace with the most views.
    fn evict_view(&mut self) {
        let mut view_counts = HashMap::<&str, usize>::new();
        for cached in &self.cached_views {
            let namespace = cached.view.query().namespace;
            *view_counts.entry(namespace).or_default() += 1;
        }
        let indexed_views = self.cached_views.iter().enumerate();
        let victim = indexed_views.max_by_key(|(_, cached)| {
            let namespace = cached.view.query().namespace;
            (view_counts[namespace], Reverse(cached.last_use))
        });
        if let Some((index, _)) = victim {
            self.cached_views.swap_remove(index);
        }
    }

    /// Replaces the slot of `server_id`, and updates the postings, node counts and cached views.
    fn replace_slot(&mut self, server_id: ServerId, new_slot: Option<Slot>) {
        if self.slots.len() <= server_id {
            self.slots.resize(server_id + 1, None);
        }
        let old_slot = std::mem::replace(&mut self.slots[server_id], new_slot);
        let old_entry = old_slot.as_ref().map(|slot| &slot.entry);
        let new_entry = self.slots[server_id].as_ref().map(|slot| &slot.entry);
        self.postings.update(
            server_id,
            old_entry.map(|entry| &*entry.server),
            new_entry.map(|entry| &*entry.server),
        );

        for (entry, delta) in [(old_entry, -1), (new_entry, 1)] {
            if let Some(entry) = entry {
                let node = self.nodes.entry(entry.node_name.clone()).or_default();
                node.adjust_counts(entry.server.status.state, delta);
            }
        }
        let has_load_changed = match (old_entry, new_entry) {
            (Some(old), Some(new)) => {
                old.node_name != new.node_name || old.server.status.state != new.server.status.state
            }
            _ => true,
        };

        if let Some(entry) = old_entry {
            let load = self.nodes[&entry.node_name].load();
            for CachedView { view, .. } in &mut self.cached_views {
                view.remove(entry);
                if has_load_changed {
                    view.set_node_load(&entry.node_name, load);
                }
            }
        }
        if let Some(entry) = new_entry {
            let load = self.nodes[&entry.node_name].load();
            for CachedView { view, .. } in &mut self.cached_views {
                view.insert(entry, load);
                if has_load_changed {
                    view.set_node_load(&entry.node_name, load);
                }
            }
        }
        if let Some(entry) = old_entry {
            self.remove_node_if_unused(&entry.node_name);
        }
    }

    fn remove_node_if_unused(&mut self, node_name: &str) {
        if let Some(node) = self.nodes.get(node_name)
            && node.server_count == 0
            && node.health == NodeHealth::Absent
        {
            self.nodes.remove(node_name);
        }
    }
}
