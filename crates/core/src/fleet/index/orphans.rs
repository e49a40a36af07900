//! Tracks objects that lost their owner, in a restore from a backup or by `--cascade=orphan`.

use std::collections::{BTreeSet, HashMap};

use crate::model::{CacheEntry, Change, Key};

/// Objects of one kind that have no controller, by the key of the owner that their label names.
pub struct OrphanTracker {
    owner_label: &'static str,
    keys_by_owner: HashMap<Key, BTreeSet<Key>>,
}

impl OrphanTracker {
    pub fn new(owner_label: &'static str) -> Self {
        Self {
            owner_label,
            keys_by_owner: HashMap::new(),
        }
    }

    /// Returns the key of the owner that should adopt the object, if it is an orphan now.
    pub fn apply_change<T: CacheEntry>(&mut self, change: &Change<T>) -> Option<Key> {
        let key = &change.object().meta().key;
        if let Some(owner_key) = self.get_owner_key(change.old.as_deref())
            && let Some(orphan_keys) = self.keys_by_owner.get_mut(&owner_key)
        {
            orphan_keys.remove(key);
            if orphan_keys.is_empty() {
                self.keys_by_owner.remove(&owner_key);
            }
        }
        let owner_key = self.get_owner_key(change.new.as_deref())?;
        let orphan_keys = self.keys_by_owner.entry(owner_key.clone()).or_default();
        orphan_keys.insert(key.clone());
        Some(owner_key)
    }

    pub fn list_keys(&self, owner_key: &Key) -> Vec<Key> {
        match self.keys_by_owner.get(owner_key) {
            Some(orphan_keys) => orphan_keys.iter().cloned().collect(),
            None => Vec::new(),
        }
    }

    /// Returns `None` unless `object` is an orphan.
    fn get_owner_key(&self, object: Option<&impl CacheEntry>) -> Option<Key> {
        let meta = object?.meta();
        if meta.owner.is_some() || meta.is_deleting {
            return None;
        }
        let owner_name = meta.label(self.owner_label)?;
        Some(Key::new(meta.key.namespace.clone(), owner_name))
    }
}
