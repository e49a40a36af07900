//! Shares the Fleet index between tasks, and delivers its notifications to queues and workers.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use dromos_core::fleet::{FleetIndex, Notification, Uid};
use dromos_core::model::{Autoscaler, CacheEntry, Change, Key};
use dromos_k8s::Cache;
use parking_lot::Mutex;
use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::{Notify, watch};

use super::queue_keys::{SetId, StatusTarget};

pub struct QueueSenders {
    pub sets: UnboundedSender<SetId>,
    pub fleets: UnboundedSender<Key>,
    pub statuses: UnboundedSender<StatusTarget>,
}

/// The lock order is a cache's lock, then `state`, then the lock inside `deleted_sets`. So the
/// closures of [`SharedIndex::read`] and [`SharedIndex::update`] must not call a cache.
pub struct SharedIndex {
    state: Mutex<LockedState>,
}

struct LockedState {
    index: FleetIndex,
    dispatcher: Dispatcher,
}

struct Dispatcher {
    senders: QueueSenders,
    /// The uids of deleted sets that still have servers.
    deleted_sets: watch::Sender<HashSet<Uid>>,
    /// By autoscaler uid. Each is notified when that autoscaler's Fleet changes.
    fleet_change_signals: HashMap<Uid, Arc<Notify>>,
}

impl SharedIndex {
    pub fn new(senders: QueueSenders, deleted_sets: watch::Sender<HashSet<Uid>>) -> Self {
        let state = LockedState {
            index: FleetIndex::default(),
            dispatcher: Dispatcher {
                senders,
                deleted_sets,
                fleet_change_signals: HashMap::new(),
            },
        };
        Self {
            state: Mutex::new(state),
        }
    }

    pub fn read<T>(&self, query: impl FnOnce(&FleetIndex) -> T) -> T {
        query(&self.state.lock().index)
    }

    /// Runs `mutation`, and delivers its notifications before it unlocks, which keeps their order.
    pub fn update<T>(&self, mutation: impl FnOnce(&mut FleetIndex) -> T) -> T {
        let mut state = self.state.lock();
        let LockedState { index, dispatcher } = &mut *state;
        let result = mutation(index);
        for notification in index.drain_notifications() {
            dispatcher.dispatch_notification(notification);
        }
        result
    }

    /// Calls `apply_change` for each change of `cache`, until this index is dropped.
    pub fn subscribe_to<T: CacheEntry>(
        self: &Arc<Self>,
        cache: &Cache<T>,
        apply_change: fn(&mut FleetIndex, &Change<T>),
    ) {
        let weak_index = Arc::downgrade(self);
        cache.add_listener(move |change| {
            let Some(shared_index) = weak_index.upgrade() else {
                return false;
            };
            shared_index.update(|index| apply_change(index, change));
            true
        });
    }

    /// Returns the signal for changes of the Fleet of `autoscaler`, or `None` if the autoscaler has
    /// been deleted or has changed its target since.
    pub fn get_fleet_change_signal(&self, autoscaler: &Autoscaler) -> Option<Arc<Notify>> {
        let mut state = self.state.lock();
        if !state.index.contains_autoscaler(autoscaler) {
            return None;
        }
        let signals = &mut state.dispatcher.fleet_change_signals;
        let signal = signals.entry(autoscaler.meta.uid.clone()).or_default();
        Some(signal.clone())
    }
}

impl Dispatcher {
    /// A send fails only after its queue is dropped, when the leader's work has ended.
    fn dispatch_notification(&mut self, notification: Notification) {
        match notification {
            Notification::ReconcileFleet(key) => {
                let _ = self.senders.fleets.send(key);
            }
            Notification::ReconcileSet(set) => {
                let _ = self.senders.sets.send(SetId::from_set(&set));
            }
            Notification::UpdateFleetStatus(key) => {
                let _ = self.senders.statuses.send(StatusTarget::Fleet(key));
            }
            Notification::UpdateSetStatus(set) => {
                let target = StatusTarget::Set(SetId::from_set(&set));
                let _ = self.senders.statuses.send(target);
            }
            Notification::WakeAutoscaler(uid) => {
                let signal = self.fleet_change_signals.entry(uid).or_default();
                signal.notify_one();
            }
            Notification::AutoscalerDetached(uid) => {
                self.fleet_change_signals.remove(&uid);
            }
            Notification::SetDeleted(uid) => {
                self.deleted_sets.send_if_modified(|uids| uids.insert(uid));
            }
            Notification::SetRemovedFromIndex(uid) => {
                self.deleted_sets.send_if_modified(|uids| uids.remove(&uid));
            }
        }
    }
}

impl Drop for Dispatcher {
    fn drop(&mut self) {
        self.deleted_sets.send_replace(HashSet::new());
    }
}
