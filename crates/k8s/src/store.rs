//! The newest known version of each object, from watch events, lists and write responses that
//! arrive in any order.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use crate::parse_errors::ParseErrors;
use dromos_core::model::{CacheEntry, Change, Key, Meta, ResourceVersion};

/// Returns whether to keep the listener.
pub(crate) type Listener<T> = Box<dyn FnMut(&Change<T>) -> bool + Send>;

/// The progress of the watch of one namespace, or of all.
#[derive(Default)]
struct WatchProgress {
    version: ResourceVersion,
    is_watch_active: bool,
    /// During a list: the keys that it returned, and those that write responses stored meanwhile.
    relist: Option<Relist>,
}

#[derive(Default)]
struct Relist {
    listed: HashSet<Key>,
    written: HashSet<Key>,
}

pub(crate) struct Store<T> {
    pub objects: HashMap<Key, Arc<T>>,
    /// By namespace; the empty name stands for all.
    watches: HashMap<Arc<str>, WatchProgress>,
    listeners: Vec<Listener<T>>,
    pub parse_errors: ParseErrors,
}

impl<T: CacheEntry> Store<T> {
    pub fn new(namespaces: &[Arc<str>]) -> Self {
        let watches = namespaces
            .iter()
            .map(|namespace| (namespace.clone(), WatchProgress::default()))
            .collect();
        Self {
            objects: HashMap::new(),
            watches,
            listeners: Vec::new(),
            parse_errors: ParseErrors::default(),
        }
    }

    pub fn add_listener(&mut self, mut listener: Listener<T>) {
        for object in self.objects.values() {
            let change = Change {
                old: None,
                new: Some(object.clone()),
            };
            if !listener(&change) {
                return;
            }
        }
        self.listeners.push(listener);
    }

    pub fn set_watch_active(&mut self, namespace: &str, is_watch_active: bool) {
        if let Some(progress) = self.watches.get_mut(namespace) {
            progress.is_watch_active = is_watch_active;
        }
    }

    pub fn is_watch_active(&self) -> bool {
        self.watches
            .values()
            .all(|progress| progress.is_watch_active)
    }

    /// Records a watch event, and returns whether it is newer than the cached object: a write's
    /// response may have delivered it already.
    pub fn record_watch_event(&mut self, namespace: &str, meta: &Meta) -> bool {
        if let Some(progress) = self.watches.get_mut(namespace) {
            progress.version = meta.resource_version;
        }
        self.objects
            .get(&meta.key)
            .is_none_or(|cached| cached.meta().resource_version < meta.resource_version)
    }

    /// Caches a write's response, unless the watch is past it: the object may have been deleted
    /// since.
    pub fn apply_response(&mut self, object: Arc<T>) {
        let meta = object.meta();
        let scope = if self.watches.contains_key("") {
            ""
        } else {
            &*meta.key.namespace
        };
        let Some(progress) = self
            .watches
            .get_mut(scope)
            .filter(|progress| progress.version < meta.resource_version)
        else {
            return;
        };
        if self
            .objects
            .get(&meta.key)
            .is_none_or(|cached| cached.meta().resource_version < meta.resource_version)
        {
            if let Some(relist) = &mut progress.relist {
                relist.written.insert(meta.key.clone());
            }
            self.insert(object);
        }
    }

    pub fn begin_list(&mut self, namespace: &str) {
        if let Some(progress) = self.watches.get_mut(namespace) {
            progress.relist = Some(Relist::default());
        }
    }

    /// Records a listed object, and returns whether it must be inserted. A list overrides all but
    /// responses that came since it began, even with a lower version, as after a restore of etcd.
    pub fn record_listed(&mut self, namespace: &str, meta: &Meta) -> bool {
        let Some(relist) = self
            .watches
            .get_mut(namespace)
            .and_then(|progress| progress.relist.as_mut())
        else {
            return false;
        };
        relist.listed.insert(meta.key.clone());
        self.objects.get(&meta.key).is_none_or(|cached| {
            if relist.written.contains(&meta.key) {
                cached.meta().resource_version < meta.resource_version
            } else {
                cached.meta().resource_version != meta.resource_version
            }
        })
    }

    /// Removes the objects that the list, made at `version`, did not contain.
    pub fn end_list(&mut self, namespace: &str, version: ResourceVersion) {
        let Some(progress) = self.watches.get_mut(namespace) else {
            return;
        };
        progress.version = version;
        progress.is_watch_active = true;
        let Relist { listed, written } = progress.relist.take().unwrap_or_default();
        let is_deleted = |meta: &&Meta| {
            (namespace.is_empty() || *meta.key.namespace == *namespace)
                && !listed.contains(&meta.key)
                && !(written.contains(&meta.key) && meta.resource_version > version)
        };
        let metas = self.objects.values().map(|object| object.meta());
        for key in Vec::from_iter(metas.filter(is_deleted).map(|meta| meta.key.clone())) {
            self.remove(&key);
        }
    }

    pub fn insert(&mut self, object: Arc<T>) {
        let meta = object.meta();
        if self
            .objects
            .get(&meta.key)
            .is_some_and(|cached| cached.meta().uid != meta.uid)
        {
            self.remove(&meta.key);
        }
        let old = self.objects.insert(meta.key.clone(), object.clone());
        self.notify_listeners(Change {
            old,
            new: Some(object),
        });
    }

    pub fn remove(&mut self, key: &Key) {
        if let Some(old) = self.objects.remove(key) {
            self.notify_listeners(Change {
                old: Some(old),
                new: None,
            });
        }
    }

    /// For a watch's deletion: a response may have brought a later object of the same name.
    pub fn remove_unless_replaced(&mut self, deleted: &Meta) {
        if self
            .objects
            .get(&deleted.key)
            .is_some_and(|cached| cached.meta().resource_version <= deleted.resource_version)
        {
            self.remove(&deleted.key);
        }
    }

    fn notify_listeners(&mut self, change: Change<T>) {
        self.listeners.retain_mut(|listener| listener(&change));
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use dromos_core::model::Server;

    /// An API server's history, a watch that lags behind it, and write responses that are delayed
    /// arbitrarily.
    #[derive(Default)]
    struct Simulation {
        stored: HashMap<Key, Meta>,
        history: Vec<(Meta, bool)>,
        delivered_event_count: usize,
        responses: Vec<Meta>,
    }

    fn build_server(meta: Meta) -> Arc<Server> {
        Arc::new(Server {
            meta,
            ..Server::default()
        })
    }

    impl Simulation {
        fn write(&mut self, name: usize, is_delete: bool) {
            let key = Key::new("games", name.to_string());
            let version = self.history.len() as ResourceVersion + 1;
            let uid = self
                .stored
                .remove(&key)
                .map_or_else(|| version.to_string().into(), |old| old.uid);
            let meta = Meta {
                key: key.clone(),
                uid,
                resource_version: version,
                ..Meta::default()
            };
            self.history.push((meta.clone(), is_delete));
            if !is_delete {
                self.responses.push(meta.clone());
                self.stored.insert(key, meta);
            }
        }

        fn deliver_watch_event(&mut self, store: &mut Store<Server>) {
            let Some((meta, is_delete)) = self.history.get(self.delivered_event_count).cloned()
            else {
                return;
            };
            self.delivered_event_count += 1;
            match (store.record_watch_event("", &meta), is_delete) {
                (_, true) => store.remove_unless_replaced(&meta),
                (true, false) => store.insert(build_server(meta)),
                (false, false) => {}
            }
        }

        fn deliver_response(&mut self, store: &mut Store<Server>, choice: usize) {
            if !self.responses.is_empty() {
                store.apply_response(build_server(
                    self.responses.swap_remove(choice % self.responses.len()),
                ));
            }
        }

        fn relist(&mut self, store: &mut Store<Server>, choice: usize) {
            store.begin_list("");
            self.deliver_response(store, choice);
            let snapshot = self.stored.clone();
            self.delivered_event_count = self.history.len();
            self.write(choice % 3, false);
            self.deliver_response(store, self.responses.len() - 1);
            for meta in snapshot.into_values() {
                if store.record_listed("", &meta) {
                    store.insert(build_server(meta));
                }
            }
            store.end_list("", self.delivered_event_count as ResourceVersion);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..Default::default()
        })]

        #[test]
        fn store_is_monotonic_and_converges(
            steps in prop::collection::vec((0..9, 0usize..99), 1..60),
        ) {
            let mut simulation = Simulation::default();
            let mut store = Store::<Server>::new(&["".into()]);
            store.add_listener(Box::new(|change| {
                if let (Some(old), Some(new)) = (&change.old, &change.new) {
                    assert!(old.meta.resource_version < new.meta.resource_version);
                    assert_eq!(old.meta.uid, new.meta.uid);
                }
                true
            }));
            for (step, choice) in steps {
                match step {
                    0..=3 => simulation.write(choice % 3, step == 3),
                    4 | 5 => simulation.deliver_watch_event(&mut store),
                    6 | 7 => simulation.deliver_response(&mut store, choice),
                    _ => simulation.relist(&mut store, choice),
                }
            }
            for _ in 0..simulation.history.len() {
                simulation.deliver_watch_event(&mut store);
            }
            for _ in 0..simulation.responses.len() {
                simulation.deliver_response(&mut store, 0);
            }
            let cached: HashMap<_, _> = store
                .objects
                .iter()
                .map(|(key, cached)| (key.clone(), cached.meta.clone()))
                .collect();
            prop_assert_eq!(cached, simulation.stored);
        }
    }
}
