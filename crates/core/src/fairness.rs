//! Sharing a bounded resource between tenants, which are usually namespaces, so that none can
//! starve another.

use std::collections::{HashMap, VecDeque};
use std::hash::Hash;
use std::sync::Arc;

/// A tenant is guaranteed `limit` divided by this.
const GUARANTEE_DIVISOR: usize = 32;
/// The reserve holds this many guarantees.
const RESERVED_GUARANTEE_COUNT: usize = 16;

/// Counts the units of a resource that each tenant uses.
///
/// A tenant may use as much of a pool of `2 × limit` as stays free. So one alone gets `limit`, and
/// if it never releases any, the next gets half of that, and so on. Each is also guaranteed `limit
/// / 32`, at least 1, from a reserve of 16 such shares. For a `limit` of 32 or more, the total
/// never exceeds `2.5 × limit`.
#[derive(Debug)]
pub struct FairPool<T = Arc<str>> {
    limit: usize,
    usage: HashMap<T, usize>,
    total_usage: usize,
}

impl<T: Clone + Eq + Hash> FairPool<T> {
    /// `limit` is what a tenant may use when it is alone.
    pub fn new(limit: usize) -> Self {
        Self {
            limit,
            usage: HashMap::new(),
            total_usage: 0,
        }
    }

    /// Whether [`FairPool::try_acquire`] would succeed.
    pub fn can_acquire(&self, tenant: &T, amount: usize) -> bool {
        let tenant_usage = self.get_usage(tenant) + amount;
        let total_usage = self.total_usage + amount;
        let pool_size = 2 * self.limit;
        if tenant_usage + total_usage <= pool_size {
            return true;
        }
        let guarantee = (self.limit / GUARANTEE_DIVISOR).max(1);
        tenant_usage <= guarantee && total_usage <= pool_size + RESERVED_GUARANTEE_COUNT * guarantee
    }

    /// Returns whether `amount` was added to the usage of `tenant`.
    pub fn try_acquire(&mut self, tenant: &T, amount: usize) -> bool {
        if !self.can_acquire(tenant, amount) {
            return false;
        }
        *self.usage.entry(tenant.clone()).or_default() += amount;
        self.total_usage += amount;
        true
    }

    /// Releases an `amount` that [`FairPool::try_acquire`] added.
    pub fn release(&mut self, tenant: &T, amount: usize) {
        let Some(usage) = self.usage.get_mut(tenant) else {
            return;
        };
        *usage -= amount;
        self.total_usage -= amount;
        if *usage == 0 {
            self.usage.remove(tenant);
        }
    }

    /// Returns the units that `tenant` uses.
    pub fn get_usage(&self, tenant: &T) -> usize {
        self.usage.get(tenant).copied().unwrap_or(0)
    }
}

/// Items that wait for a slot in a [`FairPool`]: first in, first out for each tenant, and round
/// robin between them.
#[derive(Debug)]
pub struct FairQueue<Item, T = Arc<str>> {
    slots: FairPool<T>,
    items: HashMap<T, VecDeque<Item>>,
    /// The tenants that have items, the next to be served first.
    rotation: VecDeque<T>,
    item_count: usize,
}

impl<Item, T: Clone + Eq + Hash> FairQueue<Item, T> {
    /// `slot_limit` is how many slots a tenant gets when it is alone.
    pub fn new(slot_limit: usize) -> Self {
        Self {
            slots: FairPool::new(slot_limit),
            items: HashMap::new(),
            rotation: VecDeque::new(),
            item_count: 0,
        }
    }

    /// Appends `item` to the queue of `tenant`.
    pub fn push(&mut self, tenant: T, item: Item) {
        let items = self.items.entry(tenant.clone()).or_default();
        if items.is_empty() {
            self.rotation.push_back(tenant);
        }
        items.push_back(item);
        self.item_count += 1;
    }

    /// Whether [`FairQueue::pop`] would return an item.
    pub fn has_eligible_item(&self) -> bool {
        self.rotation
            .iter()
            .any(|tenant| self.slots.can_acquire(tenant, 1))
    }

    /// Returns the next item whose tenant gets a slot. The slot is in use until
    /// [`FairQueue::release`].
    pub fn pop(&mut self) -> Option<(T, Item)> {
        let index = self
            .rotation
            .iter()
            .position(|tenant| self.slots.try_acquire(tenant, 1))?;
        let tenant = self
            .rotation
            .remove(index)
            .expect("the index is in the rotation");
        let items = self
            .items
            .get_mut(&tenant)
            .expect("a tenant in the rotation has a queue");
        let item = items
            .pop_front()
            .expect("a tenant in the rotation has an item");
        if items.is_empty() {
            self.items.remove(&tenant);
        } else {
            self.rotation.push_back(tenant.clone());
        }
        self.item_count -= 1;
        Some((tenant, item))
    }

    /// Frees a slot that [`FairQueue::pop`] assigned to `tenant`.
    pub fn release(&mut self, tenant: &T) {
        self.slots.release(tenant, 1);
    }

    /// The number of items that wait.
    pub fn len(&self) -> usize {
        self.item_count
    }

    /// Whether no item waits.
    pub fn is_empty(&self) -> bool {
        self.item_count == 0
    }
}
