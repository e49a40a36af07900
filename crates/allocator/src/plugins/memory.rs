//! The memory pool that running plugins share, beyond a fixed amount for each call.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use dromos_core::fairness::FairPool;
use dromos_plugins::MemoryBudget;
use parking_lot::Mutex;

/// The memory that each call may use without counting against the pool.
const EXEMPT_BYTES_PER_CALL: usize = 8 << 20;
/// The limit for one namespace. See [`FairPool`] for the total.
const MAX_POOLED_BYTES: usize = 96 << 20;

pub struct MemoryPool(Arc<Mutex<FairPool>>);

/// One call's share of the pool, released on drop.
pub struct Reservation {
    pool: Arc<Mutex<FairPool>>,
    namespace: Arc<str>,
    reserved_bytes: usize,
    /// Set when the pool has denied the call more memory.
    pub was_denied: Arc<AtomicBool>,
}

impl MemoryPool {
    pub fn new() -> Self {
        Self(Arc::new(Mutex::new(FairPool::new(MAX_POOLED_BYTES))))
    }

    pub fn create_reservation(&self, namespace: Arc<str>) -> Reservation {
        Reservation {
            pool: self.0.clone(),
            namespace,
            reserved_bytes: 0,
            was_denied: Arc::default(),
        }
    }
}

impl MemoryBudget for Reservation {
    fn try_grow_to(&mut self, total_bytes: usize) -> bool {
        let missing_bytes = total_bytes.saturating_sub(EXEMPT_BYTES_PER_CALL + self.reserved_bytes);
        if missing_bytes > 0 && !self.pool.lock().try_acquire(&self.namespace, missing_bytes) {
            self.was_denied.store(true, Ordering::Relaxed);
            return false;
        }
        self.reserved_bytes += missing_bytes;
        true
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.pool
            .lock()
            .release(&self.namespace, self.reserved_bytes);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exhausted_namespace_affects_neither_small_calls_nor_other_namespaces() {
        let pool = MemoryPool::new();
        let try_reserve = |namespace: &str, mebibytes: usize| {
            let mut reservation = pool.create_reservation(namespace.into());
            let is_reserved = reservation.try_grow_to(mebibytes << 20);
            is_reserved.then_some(reservation)
        };
        let large_call = try_reserve("a", 64).unwrap();
        assert!(try_reserve("a", 64).is_none());
        assert!(try_reserve("a", 8).is_some() && try_reserve("b", 64).is_some());
        drop(large_call);
        assert!(try_reserve("a", 64).is_some());
    }
}
