//! The simulated API server's objects, and the watch that delivers their changes to the index.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use dromos_api::fleet::FleetSpec;
use dromos_api::{Kind, State};
use jiff::{SignedDuration, Timestamp};

use crate::fleet::{FleetIndex, FleetView, ReplicaCounts, Revision, Uid};
use crate::model::{Autoscaler, Change, Fleet, GameServerSet, Key, Meta, Node, Owner, Server};

pub struct Simulation {
    pub index: FleetIndex,
    pub fleet: Arc<Fleet>,
    pub sets: BTreeMap<Uid, Arc<GameServerSet>>,
    pub revisions: BTreeMap<Uid, Arc<Revision>>,
    /// The stored servers. The index may lag behind them.
    pub servers: BTreeMap<Key, Server>,
    pub now: Timestamp,
    /// The controller's writes of all kinds.
    pub write_count: usize,
    /// The servers that the controller has created.
    pub create_count: usize,
    /// The node of the next servers, or `None` for round-robin over three nodes.
    pub node_name: Option<&'static str>,
    pub startup_duration: SignedDuration,
    pub pod_quota: Option<usize>,
    /// How many servers of each version have failed after Ready.
    pub late_failure_counts: BTreeMap<String, usize>,
    /// The servers that count against `pod_quota`.
    pub(super) pods: BTreeSet<Key>,
    pub(super) ready_times: BTreeMap<Key, Timestamp>,
    cached_servers: BTreeMap<Key, Arc<Server>>,
    /// The undelivered events. `None` is a deletion.
    watch_events: VecDeque<(Key, Option<Server>)>,
    /// The source of names and resource versions.
    sequence_number: u64,
}

pub fn to_added_change<T>(object: Arc<T>) -> Change<T> {
    Change {
        old: None,
        new: Some(object),
    }
}

fn build_index(fleet: &Arc<Fleet>) -> FleetIndex {
    let mut index = FleetIndex::default();
    index.apply_fleet_change(&to_added_change(fleet.clone()));
    index
}

impl Simulation {
    pub fn new(spec: FleetSpec) -> Self {
        let meta = Meta {
            key: Key::new("games", "duel"),
            uid: "duel".into(),
            ..Meta::default()
        };
        let fleet = Arc::new(Fleet {
            meta,
            spec,
            ..Fleet::default()
        });
        Self {
            index: build_index(&fleet),
            fleet,
            sets: BTreeMap::new(),
            revisions: BTreeMap::new(),
            servers: BTreeMap::new(),
            now: Timestamp::UNIX_EPOCH,
            write_count: 0,
            create_count: 0,
            node_name: None,
            startup_duration: SignedDuration::ZERO,
            pod_quota: None,
            late_failure_counts: BTreeMap::new(),
            pods: BTreeSet::new(),
            ready_times: BTreeMap::new(),
            cached_servers: BTreeMap::new(),
            watch_events: VecDeque::new(),
            sequence_number: 0,
        }
    }

    /// Advances the clock by one second.
    pub fn advance_clock(&mut self) {
        self.now += SignedDuration::from_secs(1);
        // Tests choose what is reconciled, so the notifications are discarded.
        let _ = self.index.drain_notifications();
    }

    pub fn update_fleet(&mut self, update: impl FnOnce(&mut Fleet)) {
        let old_fleet = self.fleet.clone();
        let fleet = Arc::make_mut(&mut self.fleet);
        update(fleet);
        fleet.meta.generation += 1;
        self.index.apply_fleet_change(&Change {
            old: Some(old_fleet),
            new: Some(self.fleet.clone()),
        });
    }

    pub fn set_replicas(&mut self, replicas: i32) {
        self.update_fleet(|fleet| fleet.spec.replicas = replicas);
    }

    pub fn annotate_fleet(&mut self, key: &str, value: &str) {
        self.update_fleet(|fleet| {
            fleet.meta.annotations.insert(key.into(), value.into());
        });
    }

    /// The name of the game's container represents the template's `version`.
    pub fn deploy_version(&mut self, version: &str) {
        self.update_fleet(|fleet| fleet.spec.template.spec.container = version.into());
    }

    /// Sets `replicas` as an autoscaler does.
    pub fn autoscale_to(&mut self, replicas: i32) {
        let spec = serde_json::json!({"fleetName": "duel", "policy": {"type": "Buffer"}});
        let autoscaler = Arc::new(Autoscaler {
            meta: self.fleet.meta.clone(),
            spec: serde_json::from_value(spec).unwrap(),
            status: Default::default(),
        });
        self.index
            .apply_autoscaler_change(&to_added_change(autoscaler.clone()));
        self.index
            .set_min_replicas(&autoscaler, Some(replicas.into()));
        self.set_replicas(replicas);
    }

    /// Rebuilds the index from the stored objects, as a new leader does.
    pub fn restart_controller(&mut self) {
        self.deliver_all_events();
        self.index = build_index(&self.fleet);
        for set in self.sets.values() {
            self.index.apply_set_change(&to_added_change(set.clone()));
        }
        for revision in self.revisions.values() {
            let change = to_added_change(revision.clone());
            self.index.apply_revision_change(&change);
        }
        for server in self.cached_servers.values() {
            let change = to_added_change(server.clone());
            self.index.apply_server_change(&change, self.now);
        }
    }

    pub fn update_node(&mut self, name: &str, mut node: Node) {
        node.meta.key = Node::key(name);
        let change = to_added_change(Arc::new(node));
        self.index.apply_node_change(&change, self.now);
    }

    pub fn build_view(&self) -> FleetView {
        let fleet_key = &self.fleet.meta.key;
        self.index.build_fleet_view(fleet_key, self.now).unwrap()
    }

    /// Counts the stored servers, independently of the index.
    pub fn count_servers(&self) -> ReplicaCounts {
        let mut counts = ReplicaCounts::default();
        for server in self.servers.values() {
            counts.add_server(server);
        }
        counts
    }

    /// Returns the metadata of a new object that `owner` controls.
    pub(super) fn generate_meta(&mut self, owner_kind: Kind, owner: &Meta) -> Meta {
        self.sequence_number += 1;
        let name: Arc<str> = format!("{:05}", self.sequence_number).into();
        Meta {
            key: Key::new("games", name.clone()),
            uid: name,
            created_at: self.now,
            owner: Some(Owner {
                kind: owner_kind.name.into(),
                name: owner.key.name.clone(),
                uid: owner.uid.clone(),
                controller: true,
            }),
            ..Meta::default()
        }
    }

    /// Stores another client's write, which reaches the index only through the watch.
    pub fn store_server(&mut self, mut server: Server) {
        self.sequence_number += 1;
        server.meta.resource_version = self.sequence_number.into();
        let key = server.meta.key.clone();
        self.watch_events
            .push_back((key.clone(), Some(server.clone())));
        self.servers.insert(key, server);
    }

    /// Stores the controller's write, whose response reaches the index before the watch does.
    pub(super) fn write_server(&mut self, server: Server) {
        self.write_count += 1;
        let key = server.meta.key.clone();
        self.store_server(server);
        let response = self.servers[&key].clone();
        self.update_cache(key, Some(response));
    }

    fn update_cache(&mut self, key: Key, server: Option<Server>) {
        let old = self.cached_servers.get(&key).cloned();
        let new = server.map(Arc::new);
        if let (Some(old), Some(new)) = (&old, &new)
            && old.meta.resource_version >= new.meta.resource_version
        {
            return;
        }
        match &new {
            Some(server) => self.cached_servers.insert(key, server.clone()),
            None => self.cached_servers.remove(&key),
        };
        self.index
            .apply_server_change(&Change { old, new }, self.now);
    }

    pub fn deliver_events(&mut self, max_count: usize) {
        for _ in 0..max_count {
            let Some((key, server)) = self.watch_events.pop_front() else {
                return;
            };
            self.update_cache(key, server);
        }
    }

    pub fn deliver_all_events(&mut self) {
        self.deliver_events(usize::MAX);
    }

    /// Returns one of the servers in `state`. `index` wraps around their number.
    pub(super) fn select_server(&self, index: usize, state: State) -> Option<&Server> {
        let candidates: Vec<_> = self
            .servers
            .values()
            .filter(|server| server.status.state == state)
            .collect();
        candidates.get(index % candidates.len().max(1)).copied()
    }

    /// Updates one of the servers in `state` as another client. Returns whether there was one.
    pub fn update_server(
        &mut self,
        index: usize,
        state: State,
        update: impl FnOnce(&mut Server),
    ) -> bool {
        let Some(mut server) = self.select_server(index, state).cloned() else {
            return false;
        };
        update(&mut server);
        self.store_server(server);
        true
    }

    pub fn transition_server(&mut self, index: usize, from: State, to: State) -> bool {
        self.update_server(index, from, |server| server.status.state = to)
    }

    pub fn delete_terminating_servers(&mut self) {
        let deleted_servers = self
            .servers
            .extract_if(.., |_, server| server.is_terminating());
        for (key, _) in deleted_servers {
            self.watch_events.push_back((key, None));
        }
        self.pods.retain(|key| self.servers.contains_key(key));
    }

    /// Creates or replaces the set with `uid`, or deletes it if `set` is `None`.
    pub fn write_set(&mut self, uid: Uid, set: Option<GameServerSet>) {
        self.write_count += 1;
        let old = self.sets.remove(&uid);
        let new = set.map(Arc::new);
        if let Some(set) = &new {
            self.sets.insert(uid, set.clone());
        }
        self.index.apply_set_change(&Change { old, new });
    }

    /// As `write_set`, for a revision.
    pub(super) fn write_revision(&mut self, uid: Uid, revision: Option<Revision>) {
        self.write_count += 1;
        let old = self.revisions.remove(&uid);
        let new = revision.map(Arc::new);
        if let Some(revision) = &new {
            self.revisions.insert(uid, revision.clone());
        }
        self.index.apply_revision_change(&Change { old, new });
    }
}
