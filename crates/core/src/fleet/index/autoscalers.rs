//! The autoscalers of each Fleet, and the sizes that they last requested.

use std::collections::HashMap;

use crate::fleet::ownership::Uid;
use crate::model::Key;

pub struct AutoscalerEntry {
    /// The size that the autoscaler last requested. The Fleet stays at least this large, even if
    /// another writer lowers `spec.replicas`.
    pub min_replicas: Option<i64>,
}

/// Keyed by the Fleet's key, which need not exist, and then by the autoscaler's uid.
#[derive(Default)]
pub struct AutoscalerTable {
    entries_by_fleet: HashMap<Key, HashMap<Uid, AutoscalerEntry>>,
}

impl AutoscalerTable {
    pub fn insert(&mut self, fleet_key: Key, uid: Uid, entry: AutoscalerEntry) {
        let entries = self.entries_by_fleet.entry(fleet_key).or_default();
        entries.insert(uid, entry);
    }

    pub fn remove(&mut self, fleet_key: &Key, uid: &Uid) {
        if let Some(entries) = self.entries_by_fleet.get_mut(fleet_key) {
            entries.remove(uid);
            if entries.is_empty() {
                self.entries_by_fleet.remove(fleet_key);
            }
        }
    }

    pub fn get(&self, fleet_key: &Key, uid: &Uid) -> Option<&AutoscalerEntry> {
        self.entries_by_fleet.get(fleet_key)?.get(uid)
    }

    pub fn get_mut(&mut self, fleet_key: &Key, uid: &Uid) -> Option<&mut AutoscalerEntry> {
        self.entries_by_fleet.get_mut(fleet_key)?.get_mut(uid)
    }

    pub fn iter_uids(&self, fleet_key: &Key) -> impl Iterator<Item = &Uid> {
        let entries = self.entries_by_fleet.get(fleet_key);
        entries.into_iter().flat_map(HashMap::keys)
    }

    /// Returns the highest `min_replicas` among the Fleet's autoscalers.
    pub fn get_fleet_min_replicas(&self, fleet_key: &Key) -> Option<i64> {
        self.entries_by_fleet
            .get(fleet_key)?
            .values()
            .filter_map(|entry| entry.min_replicas)
            .max()
    }
}
