//! The load and availability of nodes, and the order in which a scale-down removes servers.

use std::collections::HashMap;
use std::sync::Arc;

use dromos_api::{Priority, Scheduling, State};
use jiff::Timestamp;

use crate::model::{Change, Node, Server};

#[derive(Debug, Default)]
pub struct NodeStates {
    /// The Ready and Allocated servers of all Fleets, by node name.
    server_counts: HashMap<String, i64>,
    /// When each cordoned node was first observed as cordoned.
    pub cordoned_at: HashMap<String, Timestamp>,
    /// The same for nodes that are not Ready, whose servers are never allocated.
    pub not_ready_at: HashMap<String, Timestamp>,
    /// The same for nodes whose removal has been announced.
    pub removal_announced_at: HashMap<String, Timestamp>,
}

/// The sort key of Packed scheduling. Fields compare in declaration order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct PackedRank<'a> {
    /// `None` for a server that has no node yet.
    node_server_count: Option<i64>,
    node_name: &'a str,
    has_started: bool,
}

impl NodeStates {
    /// Returns whether the node has just become cordoned, not Ready, or marked for removal.
    pub fn apply_node_change(&mut self, change: &Change<Node>, now: Timestamp) -> bool {
        let name = &*change.object().meta.key.name;
        let node = change.new.as_deref();
        let is_cordoned = node.is_some_and(|node| node.cordoned);
        let is_not_ready = node.is_some_and(|node| !node.ready);
        let is_being_removed = node.is_some_and(|node| node.is_being_removed);

        let mut has_become_unavailable = false;
        for (observation_times, applies) in [
            (&mut self.cordoned_at, is_cordoned),
            (&mut self.not_ready_at, is_not_ready),
            (&mut self.removal_announced_at, is_being_removed),
        ] {
            if !applies {
                observation_times.remove(name);
            } else if !observation_times.contains_key(name) {
                observation_times.insert(name.to_owned(), now);
                has_become_unavailable = true;
            }
        }
        has_become_unavailable
    }

    pub fn apply_server_change(&mut self, change: &Change<Server>) {
        if let Some(old_server) = &change.old {
            self.adjust_server_count(old_server, -1);
        }
        if let Some(new_server) = &change.new {
            self.adjust_server_count(new_server, 1);
        }
    }

    fn adjust_server_count(&mut self, server: &Server, delta: i64) {
        let status = &server.status;
        if server.is_terminating() || !matches!(status.state, State::Ready | State::Allocated) {
            return;
        }
        let server_count = self
            .server_counts
            .entry(status.node_name.clone())
            .or_default();
        *server_count += delta;
        if *server_count == 0 {
            self.server_counts.remove(&status.node_name);
        }
    }

    /// Sorts `servers` so that the first is the first to remove.
    ///
    /// Servers in Error come first, then those on nodes that are not Ready. After those, Packed
    /// drains the least loaded nodes, so that the cluster can remove them, and applies `priorities`
    /// within a node. Distributed applies `priorities`, and then takes the oldest.
    pub fn sort_for_removal(
        &self,
        servers: &mut [&Arc<Server>],
        scheduling: Scheduling,
        priorities: &[Priority],
    ) {
        servers.sort_by_cached_key(|&server| {
            let status = &server.status;
            let is_not_errored = status.state != State::Error;
            let is_node_ready = !self.not_ready_at.contains_key(&status.node_name);
            let priority_ranks: Vec<_> = priorities
                .iter()
                .map(|priority| priority.compute_rank(&status.counters, &status.lists))
                .collect();
            let (packed_rank, created_at) = match scheduling {
                Scheduling::Packed => (Some(self.compute_packed_rank(server)), None),
                Scheduling::Distributed => (None, Some(server.meta.created_at)),
            };
            (
                is_not_errored,
                is_node_ready,
                packed_rank,
                priority_ranks,
                created_at,
                &server.meta.key,
            )
        });
    }

    fn compute_packed_rank<'a>(&self, server: &'a Server) -> PackedRank<'a> {
        let node_name = server.status.node_name.as_str();
        let node_server_count = if node_name.is_empty() {
            None
        } else {
            Some(self.server_counts.get(node_name).copied().unwrap_or(0))
        };
        PackedRank {
            node_server_count,
            node_name,
            has_started: !server.status.state.is_before_ready(),
        }
    }
}
