//! Applies the changes of each cache to the index.

use std::cmp::Reverse;
use std::sync::Arc;

use dromos_api::{Kind, State, size};
use jiff::Timestamp;

use super::autoscalers::AutoscalerEntry;
use super::entries::FleetEntry;
use super::notification::Notification;
use super::state::FleetIndex;
use crate::fleet::ownership::{Uid, get_owner, get_owner_fleet_key, get_target_fleet_key};
use crate::fleet::revision::{Revision, hash_template};
use crate::fleet::set::stall::{PodFailure, PodStage};
use crate::model::{Autoscaler, Change, Fleet, GameServerSet, Key, Node, Pod, Server};

/// Identifies the Fleet that owns a set.
#[derive(PartialEq)]
struct OwnerFleet {
    uid: Uid,
    key: Key,
}

impl FleetIndex {
    /// Applies a change of the Fleet cache.
    pub fn apply_fleet_change(&mut self, change: &Change<Fleet>) {
        let key = &change.object().meta.key;
        if let Some(fleet) = &change.new {
            self.upsert_fleet(change.old.as_deref(), fleet);
        } else {
            self.fleets.remove(key);
        }
        self.notify_fleet(key);
    }

    fn upsert_fleet(&mut self, old_fleet: Option<&Fleet>, fleet: &Arc<Fleet>) {
        let key = &fleet.meta.key;
        let entry = self
            .fleets
            .entry(key.clone())
            .or_insert_with(|| FleetEntry::new(fleet.clone()));
        entry.fleet = fleet.clone();
        if old_fleet.is_none_or(|old_fleet| old_fleet.spec.template != fleet.spec.template) {
            entry.template_hash = hash_template(&fleet.spec.template);
            entry.is_trial = false;
            entry.replicas_before_rollout = old_fleet.unwrap_or(fleet).spec.replicas;
            self.select_current_set(key);
        }
        let notifications: Vec<_> = self
            .iter_owned_sets(fleet)
            .map(|(set, _)| Notification::ReconcileSet(set.clone()))
            .collect();
        self.notifications.extend(notifications);
    }

    /// Applies a change of the GameServerSet cache.
    pub fn apply_set_change(&mut self, change: &Change<GameServerSet>) {
        let uid = &change.object().meta.uid;
        let entry = self.sets.entry(uid.clone()).or_default();
        entry.set = change.new.clone();
        // A set's template is immutable.
        if change.old.is_none()
            && let Some(set) = &change.new
        {
            entry.own_template_hash = hash_template(&set.spec.template);
            entry.template_bytes = size::count_json_bytes(&set.spec.template);
        }
        if change.new.as_ref().is_none_or(|set| set.meta.is_deleting) {
            self.notifications
                .push(Notification::SetDeleted(uid.clone()));
        }
        if let Some(fleet_key) = self.orphan_sets.apply_change(change) {
            self.notify_fleet(&fleet_key);
        }
        let old_owner = change.old.as_deref().and_then(get_owner_fleet);
        let new_owner = change.new.as_deref().and_then(get_owner_fleet);
        if old_owner != new_owner {
            self.reassign_set(uid, old_owner, new_owner);
        }
        self.notify_set(uid);
        self.remove_unused_set_entry(uid);
    }

    fn reassign_set(
        &mut self,
        uid: &Uid,
        old_owner: Option<OwnerFleet>,
        new_owner: Option<OwnerFleet>,
    ) {
        if let Some(owner) = &old_owner
            && let Some(set_uids) = self.sets_by_fleet.get_mut(&owner.uid)
        {
            set_uids.retain(|set_uid| set_uid != uid);
            if set_uids.is_empty() {
                self.sets_by_fleet.remove(&owner.uid);
            }
        }
        if let Some(owner) = &new_owner {
            let set_uids = self.sets_by_fleet.entry(owner.uid.clone()).or_default();
            set_uids.push(uid.clone());
        }
        for owner in [old_owner, new_owner].into_iter().flatten() {
            self.select_current_set(&owner.key);
            self.notify_fleet(&owner.key);
        }
    }

    /// Applies a change of the ControllerRevision cache.
    pub fn apply_revision_change(&mut self, change: &Change<Revision>) {
        if let Some(fleet_key) = self.orphan_revisions.apply_change(change) {
            self.notify_fleet(&fleet_key);
        }
        if let Some(old_revision) = &change.old
            && let Some(owner) = get_owner(&old_revision.meta, Kind::FLEET)
            && let Some(revisions) = self.revisions_by_fleet.get_mut(&owner.uid)
        {
            revisions.retain(|revision| revision.meta.uid != old_revision.meta.uid);
            if revisions.is_empty() {
                self.revisions_by_fleet.remove(&owner.uid);
            }
        }
        if let Some(new_revision) = &change.new
            && let Some(owner) = get_owner(&new_revision.meta, Kind::FLEET)
        {
            let revisions = self
                .revisions_by_fleet
                .entry(owner.uid.clone())
                .or_default();
            revisions.push(new_revision.clone());
            revisions.sort_by_key(|revision| Reverse((revision.number, revision.meta.uid.clone())));
        }
        let meta = &change.object().meta;
        if let Some(owner) = &meta.owner {
            let fleet_key = Key::new(meta.key.namespace.clone(), owner.name.clone());
            self.restore_version_failure(&fleet_key);
            self.notify_fleet(&fleet_key);
        }
    }

    /// Applies a change of the FleetAutoscaler cache.
    pub fn apply_autoscaler_change(&mut self, change: &Change<Autoscaler>) {
        let Autoscaler { meta, status, .. } = &**change.object();
        let old_target = change.old.as_deref().and_then(get_active_target);
        let new_target = change.new.as_deref().and_then(get_active_target);
        if old_target == new_target {
            return;
        }
        if let Some(fleet_key) = old_target {
            self.autoscalers.remove(&fleet_key, &meta.uid);
            self.notifications
                .push(Notification::AutoscalerDetached(meta.uid.clone()));
            self.notify_fleet(&fleet_key);
        }
        if let Some(fleet_key) = new_target {
            // A new leader keeps the previous leader's minimum until the policy has run.
            let min_replicas = if change.old.is_none() && !status.last_applied_policy.is_empty() {
                Some(status.desired_replicas)
            } else {
                None
            };
            let entry = AutoscalerEntry { min_replicas };
            self.autoscalers.insert(fleet_key, meta.uid.clone(), entry);
        }
    }

    /// Applies a change of the GameServer cache, observed at `now`.
    pub fn apply_server_change(&mut self, change: &Change<Server>, now: Timestamp) {
        let key = &change.object().meta.key;
        if change.new.is_none() {
            self.pod_failures.remove(key);
        }
        if let Some(set_key) = self.orphan_servers.apply_change(change)
            && let Some(set_uid) = self.find_set_uid(&set_key)
        {
            self.notify_set(&set_uid);
        }
        self.nodes.apply_server_change(change);

        let old_set_uid = change.old.as_deref().and_then(get_owner_set_uid);
        let new_set_uid = change.new.as_deref().and_then(get_owner_set_uid);
        if let Some(set_uid) = old_set_uid
            && old_set_uid != new_set_uid
        {
            if let Some(entry) = self.sets.get_mut(set_uid) {
                entry.members.remove_server(key);
            }
            self.notify_set(set_uid);
            self.remove_unused_set_entry(set_uid);
        }
        if let Some(set_uid) = new_set_uid
            && let Some(server) = &change.new
        {
            let entry = self.sets.entry(set_uid.clone()).or_default();
            entry.members.upsert_server(server.clone(), now);
            if is_allocation(change)
                && let Some(fleet_key) = entry.set.as_deref().and_then(get_owner_fleet_key)
                && let Some(fleet_entry) = self.fleets.get_mut(&fleet_key)
            {
                fleet_entry.allocation_count += 1;
            }
            self.notify_set(set_uid);
        }
    }

    /// Applies a change of the Pod cache.
    pub fn apply_pod_change(&mut self, change: &Change<Pod>) {
        let failure = change.new.as_deref().and_then(get_pod_failure);
        self.set_pod_failure(&change.object().meta.key, failure);
    }

    /// Records that the Pod of the server with `server_key` could not be created.
    pub fn record_pod_create_failure(&mut self, server_key: &Key, message: String) {
        let failure = PodFailure {
            stage: PodStage::Creation,
            message,
        };
        self.set_pod_failure(server_key, Some(failure));
    }

    fn set_pod_failure(&mut self, server_key: &Key, failure: Option<PodFailure>) {
        if self.pod_failures.get(server_key) == failure.as_ref() {
            return;
        }
        self.pod_failures.remove(server_key);
        let owner_set = self
            .sets
            .iter_mut()
            .find(|(_, entry)| entry.members.servers.contains_key(server_key));
        let Some((set_uid, entry)) = owner_set else {
            return;
        };
        if let Some(failure) = failure {
            entry.members.has_lacked_capacity |= failure.is_capacity_shortage();
            self.pod_failures.insert(server_key.clone(), failure);
        }
        let set_uid = set_uid.clone();
        self.notify_set(&set_uid);
    }

    /// Applies a change of the Node cache, observed at `now`.
    pub fn apply_node_change(&mut self, change: &Change<Node>, now: Timestamp) {
        let has_become_unavailable = self.nodes.apply_node_change(change, now);
        if has_become_unavailable {
            let sets = self.sets.values().filter_map(|entry| entry.set.clone());
            self.notifications
                .extend(sets.map(Notification::ReconcileSet));
        }
    }

    fn find_set_uid(&self, set_key: &Key) -> Option<Uid> {
        let mut sets = self.sets.values().filter_map(|entry| entry.set.as_ref());
        let set = sets.find(|set| set.meta.key == *set_key)?;
        Some(set.meta.uid.clone())
    }

    /// Makes the oldest set that has the Fleet's template its current set.
    fn select_current_set(&mut self, fleet_key: &Key) {
        let Some(entry) = self.fleets.get(fleet_key) else {
            return;
        };
        let current_set_uid = self
            .iter_owned_sets(&entry.fleet)
            .filter(|(_, set_entry)| set_entry.matches_template(&entry.template_hash))
            .map(|(set, _)| &set.meta)
            .min_by_key(|meta| (meta.created_at, &meta.key))
            .map(|meta| meta.uid.clone());
        if let Some(entry) = self.fleets.get_mut(fleet_key) {
            entry.current_set_uid = current_set_uid;
            entry.set_rejection = None;
        }
        self.restore_version_failure(fleet_key);
    }

    /// Copies the failure in the newest revision to the current set, so it survives a failover.
    fn restore_version_failure(&mut self, fleet_key: &Key) {
        if let Some(entry) = self.fleets.get(fleet_key)
            && let Some(revisions) = self.revisions_by_fleet.get(&entry.fleet.meta.uid)
            && let Some(newest_revision) = revisions.first()
            && newest_revision.template_hash == entry.template_hash
            && let Some(failure) = &newest_revision.state.failure
            && let Some(set_uid) = &entry.current_set_uid
            && let Some(set_entry) = self.sets.get_mut(set_uid)
        {
            set_entry.members.lifetimes.restore_failure(failure);
        }
    }

    /// Removes the entry of a set that neither exists nor has servers.
    fn remove_unused_set_entry(&mut self, uid: &Uid) {
        if let Some(entry) = self.sets.get(uid)
            && entry.set.is_none()
            && entry.members.servers.is_empty()
        {
            self.sets.remove(uid);
            self.notifications
                .push(Notification::SetRemovedFromIndex(uid.clone()));
        }
    }
}

/// A set that is being deleted belongs to no Fleet.
fn get_owner_fleet(set: &GameServerSet) -> Option<OwnerFleet> {
    if set.meta.is_deleting {
        return None;
    }
    Some(OwnerFleet {
        uid: get_owner(&set.meta, Kind::FLEET)?.uid.clone(),
        key: get_owner_fleet_key(set)?,
    })
}

/// An autoscaler that is being deleted targets no Fleet.
fn get_active_target(autoscaler: &Autoscaler) -> Option<Key> {
    if autoscaler.meta.is_deleting {
        return None;
    }
    Some(get_target_fleet_key(autoscaler))
}

fn get_owner_set_uid(server: &Server) -> Option<&Uid> {
    get_owner(&server.meta, Kind::SET).map(|owner| &owner.uid)
}

/// Whether `change` moves a known server to Allocated.
fn is_allocation(change: &Change<Server>) -> bool {
    let (Some(old_server), Some(new_server)) = (&change.old, &change.new) else {
        return false;
    };
    old_server.status.state != State::Allocated && new_server.status.state == State::Allocated
}

fn get_pod_failure(pod: &Pod) -> Option<PodFailure> {
    if pod.meta.is_deleting {
        return None;
    }
    let message = pod.failure_message.clone()?;
    let stage = if pod.node.is_empty() {
        PodStage::Scheduling
    } else {
        PodStage::Startup
    };
    Some(PodFailure { stage, message })
}
