//! An LRU cache of compiled modules, keyed by their source.

use std::cmp::Reverse;
use std::num::NonZeroUsize;

use indexmap::IndexMap;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ModuleKey {
    pub namespace: String,
    pub url: String,
    /// The expected SHA-256 of the module, in lowercase.
    pub hash: String,
    pub ca_bundle: Option<Vec<u8>>,
}

/// When it is full, it evicts the least recently used entry of the namespace with the most entries.
pub struct ModuleCache<T> {
    capacity: NonZeroUsize,
    /// The least recently used entry is first.
    entries: IndexMap<ModuleKey, T>,
}

impl<T> ModuleCache<T> {
    pub fn new(capacity: NonZeroUsize) -> Self {
        Self {
            capacity,
            entries: IndexMap::new(),
        }
    }

    pub fn get(&mut self, key: &ModuleKey) -> Option<&T> {
        let index = self.entries.get_index_of(key)?;
        let last_index = self.entries.len() - 1;
        self.entries.move_index(index, last_index);
        Some(&self.entries[last_index])
    }

    pub fn insert(&mut self, key: ModuleKey, module: T) {
        self.entries.insert(key, module);
        if self.entries.len() <= self.capacity.get() {
            return;
        }
        let count_entries = |namespace: &str| {
            self.entries
                .keys()
                .filter(|key| key.namespace == namespace)
                .count()
        };
        let indexed_keys = self.entries.keys().enumerate();
        // Of equal keys, `min_by_key` returns the first, which is the least recently used.
        let victim = indexed_keys.min_by_key(|(_, key)| Reverse(count_entries(&key.namespace)));
        if let Some((index, _)) = victim {
            self.entries.shift_remove_index(index);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn build_key(namespace: &str, index: usize) -> ModuleKey {
        ModuleKey {
            namespace: namespace.into(),
            url: index.to_string(),
            hash: String::new(),
            ca_bundle: None,
        }
    }

    #[test]
    fn largest_namespace_loses_its_least_recently_used_module() {
        let mut cache = ModuleCache::new(NonZeroUsize::new(3).unwrap());
        cache.insert(build_key("quiet", 0), 0);
        cache.insert(build_key("busy", 0), 0);
        for index in 1..20 {
            cache.insert(build_key("busy", index), index);
            assert_eq!(cache.get(&build_key("busy", 0)), Some(&0));
        }
        assert_eq!(cache.get(&build_key("quiet", 0)), Some(&0));
        assert_eq!(cache.get(&build_key("busy", 19)), Some(&19));
        assert_eq!(cache.get(&build_key("busy", 18)), None);
    }
}
