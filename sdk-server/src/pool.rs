//! A byte limit, with LRU eviction, on data that is retained for clients which may never read it.

use std::sync::{Arc, Weak};
use std::time::Instant;

use parking_lot::Mutex;

/// Tracks values that its leases own. A value is freed with its last lease, or earlier by eviction.
pub struct Pool<T> {
    max_bytes: usize,
    /// Locked before any `Slot::content`.
    slots: Mutex<Vec<Weak<Slot<T>>>>,
}

struct Slot<T> {
    size_bytes: usize,
    /// `None` once it is evicted.
    content: Mutex<Option<Content<T>>>,
}

struct Content<T> {
    value: T,
    last_used_at: Instant,
}

/// A shared reference to a value that the pool may evict.
#[derive(Clone)]
pub struct Lease<T>(Arc<Slot<T>>);

impl<T: Clone> Lease<T> {
    /// Returns `None` if the value was evicted.
    pub fn get_value(&self) -> Option<T> {
        let mut content = self.0.content.lock();
        let content = content.as_mut()?;
        content.last_used_at = Instant::now();
        Some(content.value.clone())
    }
}

impl<T> Slot<T> {
    fn last_used_at(&self) -> Option<Instant> {
        Some(self.content.lock().as_ref()?.last_used_at)
    }
}

impl<T> Pool<T> {
    pub const fn new(max_bytes: usize) -> Self {
        Self {
            max_bytes,
            slots: Mutex::new(Vec::new()),
        }
    }

    /// Returns another lease on a value that satisfies `predicate`.
    pub fn find_lease(&self, predicate: impl Fn(&T) -> bool) -> Option<Lease<T>> {
        let is_match = |slot: &Arc<Slot<T>>| {
            let content = slot.content.lock();
            content
                .as_ref()
                .is_some_and(|content| predicate(&content.value))
        };
        let slots = self.slots.lock();
        slots
            .iter()
            .filter_map(Weak::upgrade)
            .find(is_match)
            .map(Lease)
    }

    /// Evicts the least recently used values until `value` fits or is the only one.
    pub fn insert_value(&self, value: T, size_bytes: usize) -> Lease<T> {
        let mut slots = self.slots.lock();
        let mut live_slots: Vec<_> = slots.iter().filter_map(Weak::upgrade).collect();
        let live_bytes: usize = live_slots.iter().map(|slot| slot.size_bytes).sum();
        let mut total_bytes = live_bytes + size_bytes;
        while total_bytes > self.max_bytes {
            let oldest = live_slots
                .iter()
                .enumerate()
                .min_by_key(|(_, slot)| slot.last_used_at());
            let Some((oldest_index, _)) = oldest else {
                break;
            };
            let evicted_slot = live_slots.remove(oldest_index);
            *evicted_slot.content.lock() = None;
            total_bytes -= evicted_slot.size_bytes;
        }

        let content = Content {
            value,
            last_used_at: Instant::now(),
        };
        let slot = Arc::new(Slot {
            size_bytes,
            content: Mutex::new(Some(content)),
        });
        live_slots.push(slot.clone());
        *slots = live_slots.iter().map(Arc::downgrade).collect();
        Lease(slot)
    }
}
