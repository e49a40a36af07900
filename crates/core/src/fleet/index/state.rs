//! The tables of the index, and the notifications that its updates accumulate.

use std::collections::HashMap;
use std::sync::Arc;

use dromos_api::names;

use super::autoscalers::AutoscalerTable;
use super::entries::{FleetEntry, SetEntry};
use super::notification::Notification;
use super::orphans::OrphanTracker;
use crate::fleet::ownership::{Uid, get_owner_fleet_key};
use crate::fleet::revision::Revision;
use crate::fleet::set::nodes::NodeStates;
use crate::fleet::set::stall::PodFailure;
use crate::model::{Fleet, GameServerSet, Key};

/// Fleets, their sets, revisions and autoscalers, and running counts of their servers.
///
/// Call [`FleetIndex::drain_notifications`] after every method that takes `&mut self`.
pub struct FleetIndex {
    pub(super) fleets: HashMap<Key, FleetEntry>,
    pub(super) sets: HashMap<Uid, SetEntry>,
    /// Set uids by Fleet uid. The caches are independent, so either may be observed first.
    pub(super) sets_by_fleet: HashMap<Uid, Vec<Uid>>,
    /// By Fleet uid, the newest first.
    pub(super) revisions_by_fleet: HashMap<Uid, Vec<Arc<Revision>>>,
    pub(super) autoscalers: AutoscalerTable,
    pub(super) orphan_sets: OrphanTracker,
    pub(super) orphan_revisions: OrphanTracker,
    pub(super) orphan_servers: OrphanTracker,
    /// By server key.
    pub(super) pod_failures: HashMap<Key, PodFailure>,
    pub(super) nodes: NodeStates,
    pub(super) notifications: Vec<Notification>,
}

impl Default for FleetIndex {
    fn default() -> Self {
        Self {
            fleets: HashMap::new(),
            sets: HashMap::new(),
            sets_by_fleet: HashMap::new(),
            revisions_by_fleet: HashMap::new(),
            autoscalers: AutoscalerTable::default(),
            orphan_sets: OrphanTracker::new(names::FLEET_LABEL),
            orphan_revisions: OrphanTracker::new(names::FLEET_LABEL),
            orphan_servers: OrphanTracker::new(names::SET_LABEL),
            pod_failures: HashMap::new(),
            nodes: NodeStates::default(),
            notifications: Vec::new(),
        }
    }
}

impl FleetIndex {
    /// Removes and returns the accumulated notifications, the oldest first.
    pub fn drain_notifications(&mut self) -> impl Iterator<Item = Notification> {
        self.notifications.drain(..)
    }

    /// Requests a reconcile and a status update of the set, and then of its Fleet.
    pub(super) fn notify_set(&mut self, uid: &Uid) {
        let Some(set) = self.sets.get(uid).and_then(|entry| entry.set.clone()) else {
            return;
        };
        self.notifications.extend([
            Notification::ReconcileSet(set.clone()),
            Notification::UpdateSetStatus(set.clone()),
        ]);
        self.notify_owner_fleet(&set);
    }

    pub(super) fn notify_owner_fleet(&mut self, set: &GameServerSet) {
        if let Some(fleet_key) = get_owner_fleet_key(set) {
            self.notify_fleet(&fleet_key);
        }
    }

    /// Requests a reconcile and a status update of the Fleet, and wakes its autoscalers.
    pub(super) fn notify_fleet(&mut self, key: &Key) {
        self.notifications.extend([
            Notification::ReconcileFleet(key.clone()),
            Notification::UpdateFleetStatus(key.clone()),
        ]);
        for uid in self.autoscalers.iter_uids(key) {
            self.notifications
                .push(Notification::WakeAutoscaler(uid.clone()));
        }
    }

    /// Iterates over the sets that `fleet` owns, except those that are being deleted.
    pub(super) fn iter_owned_sets(
        &self,
        fleet: &Fleet,
    ) -> impl Iterator<Item = (&Arc<GameServerSet>, &SetEntry)> {
        let set_uids = self.sets_by_fleet.get(&fleet.meta.uid);
        set_uids.into_iter().flatten().filter_map(|uid| {
            let entry = self.sets.get(uid)?;
            Some((entry.set.as_ref()?, entry))
        })
    }

    /// Returns the maximum of `spec.replicas` and the sizes that autoscalers last requested.
    pub(super) fn get_desired_replicas(&self, fleet: &Fleet) -> i64 {
        let min_replicas = self.autoscalers.get_fleet_min_replicas(&fleet.meta.key);
        i64::from(fleet.spec.replicas).max(min_replicas.unwrap_or(0))
    }
}
