//! A front end's concurrency limits, each shared fairly between namespaces.

use dromos_core::fairness::FairPool;
use parking_lot::Mutex;

/// A thread-safe [`FairPool`] whose tenants are namespaces.
pub struct SharedPool(Mutex<FairPool<String>>);

/// An amount acquired from a [`SharedPool`], which is released on drop.
pub struct PoolPermit<'a> {
    pool: &'a SharedPool,
    namespace: String,
    amount: usize,
}

impl SharedPool {
    /// `limit` is the amount that a namespace can acquire while no other uses the pool.
    pub fn new(limit: usize) -> Self {
        Self(Mutex::new(FairPool::new(limit)))
    }

    /// An `amount` of zero always succeeds, and takes no lock.
    pub fn try_acquire(&self, namespace: &str, amount: usize) -> Option<PoolPermit<'_>> {
        let namespace = namespace.to_owned();
        if amount > 0 && !self.0.lock().try_acquire(&namespace, amount) {
            return None;
        }
        Some(PoolPermit {
            pool: self,
            namespace,
            amount,
        })
    }
}

impl Drop for PoolPermit<'_> {
    fn drop(&mut self) {
        if self.amount > 0 {
            self.pool.0.lock().release(&self.namespace, self.amount);
        }
    }
}
