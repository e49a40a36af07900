//! The arithmetic of the Buffer, Counter and List policies.

use std::sync::Arc;

use dromos_api::autoscaler::{BufferPolicy, CapacityPolicy};
use dromos_api::fleet::{AggregateStatus, IntOrPercent};
use dromos_api::{Counter, GameServerSpec, List, Map, PriorityKind};

use crate::model::Server;

/// The size that a policy recommends for a Fleet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DesiredSize {
    /// From 0 to `i32::MAX`.
    pub replicas: i64,
    /// The policy's bound, if it determined `replicas`.
    pub bound: Option<Bound>,
}

/// One of a policy's two limits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bound {
    /// `minReplicas` or `minCapacity`.
    Minimum,
    /// `maxReplicas` or `maxCapacity`.
    Maximum,
}

/// Why a Counter or List policy cannot compute a size.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum SizingError {
    /// The Fleet's template does not declare the policy's key.
    #[error("{kind:?} key {key} does not exist in the Fleet's template")]
    UnknownKey {
        /// Whether `key` names a counter or a list.
        kind: PriorityKind,
        /// The policy's key.
        key: String,
    },
    /// The counter or list with this key is full in a new server.
    #[error("cannot scale up, since a new server has no free capacity in {0}")]
    NoAvailableCapacity(String),
}

impl DesiredSize {
    /// Returns a size that no bound has determined.
    pub fn unbounded(replicas: i64) -> Self {
        Self::new(replicas.into(), None)
    }

    fn new(replicas: i128, bound: Option<Bound>) -> Self {
        Self {
            replicas: replicas.clamp(0, i32::MAX.into()) as i64,
            bound,
        }
    }
}

/// Returns how much must be available beside `used`. A percentage is of the sum of both.
fn resolve_buffer(used: i128, buffer_size: &IntOrPercent) -> i128 {
    match buffer_size {
        IntOrPercent::Number(number) => (*number).into(),
        IntOrPercent::Text(_) => {
            let used_percent = 100 - i128::from(buffer_size.percent().unwrap_or(0));
            let total = divide_rounding_up(used * 100, used_percent);
            total - used
        }
    }
}

/// A negative `dividend` counts as 0.
fn divide_rounding_up(dividend: i128, divisor: i128) -> i128 {
    (dividend.max(0) + divisor - 1) / divisor
}

/// Applies a Buffer policy. Each of `waiting_count` requests counts as one more Allocated server.
pub fn compute_buffer_size(
    policy: &BufferPolicy,
    totals: &AggregateStatus,
    waiting_count: i64,
) -> DesiredSize {
    let used_count = i128::from(totals.allocated_replicas + waiting_count);
    let replicas = used_count + resolve_buffer(used_count, &policy.buffer_size);
    let min_replicas = i128::from(policy.min_replicas);
    let max_replicas = i128::from(policy.max_replicas);
    if replicas > max_replicas {
        DesiredSize::new(max_replicas, Some(Bound::Maximum))
    } else if replicas < min_replicas {
        DesiredSize::new(min_replicas, Some(Bound::Minimum))
    } else {
        DesiredSize::new(replicas, None)
    }
}

/// The capacity of one counter or list, in one server or in a whole Fleet.
#[derive(Clone, Copy, Default)]
struct Capacity {
    total: i128,
    available: i128,
}

fn get_capacity(
    kind: PriorityKind,
    key: &str,
    counters: &Map<Counter>,
    lists: &Map<List>,
) -> Option<Capacity> {
    match kind {
        PriorityKind::Counter => counters.get(key).map(|counter| Capacity {
            total: counter.capacity.into(),
            available: counter.available().into(),
        }),
        PriorityKind::List => lists.get(key).map(|list| Capacity {
            total: list.capacity.into(),
            available: list.available().into(),
        }),
    }
}

/// A Counter or List policy, applied to a Fleet's present totals.
pub struct CapacitySizer<'a> {
    kind: PriorityKind,
    key: &'a str,
    min_capacity: i128,
    max_capacity: i128,
    /// The capacity that must be available.
    buffer: i128,
    replicas: i128,
    fleet: Capacity,
    new_server: Capacity,
}

impl<'a> CapacitySizer<'a> {
    /// Each of `waiting_count` requests adds 1 to the allocated count of the policy's key.
    pub fn new(
        kind: PriorityKind,
        policy: &'a CapacityPolicy,
        template: &GameServerSpec,
        totals: &AggregateStatus,
        waiting_count: i64,
    ) -> Result<Self, SizingError> {
        let key = &policy.key;
        let Some(new_server) = get_capacity(kind, key, &template.counters, &template.lists) else {
            let key = key.clone();
            return Err(SizingError::UnknownKey { kind, key });
        };
        let totals_by_key = match kind {
            PriorityKind::Counter => &totals.counters,
            PriorityKind::List => &totals.lists,
        };
        let key_totals = totals_by_key.get(key).copied().unwrap_or_default();
        let total_capacity = i128::from(key_totals.capacity);
        let used_count = i128::from(key_totals.count) + i128::from(waiting_count);
        let allocated_count = i128::from(key_totals.allocated_count) + i128::from(waiting_count);
        Ok(Self {
            kind,
            key,
            min_capacity: policy.min_capacity.into(),
            max_capacity: policy.max_capacity.into(),
            buffer: resolve_buffer(allocated_count, &policy.buffer_size),
            replicas: totals.replicas.into(),
            fleet: Capacity {
                total: total_capacity,
                available: total_capacity - used_count,
            },
            new_server,
        })
    }

    /// Returns the size, if the Fleet is below its buffer or its minimum and not above its maximum.
    pub fn compute_scale_up(&self) -> Result<Option<DesiredSize>, SizingError> {
        let minimum_deficit = self.min_capacity - self.fleet.total;
        let buffer_deficit = self.buffer - self.fleet.available;
        let has_deficit = minimum_deficit > 0 || buffer_deficit > 0;
        if !has_deficit || self.fleet.total > self.max_capacity {
            return Ok(None);
        }
        let new_server = self.new_server;
        if new_server.total <= 0 || (new_server.available <= 0 && minimum_deficit <= 0) {
            return Err(SizingError::NoAvailableCapacity(self.key.to_owned()));
        }

        let servers_for_buffer = if new_server.available > 0 {
            divide_rounding_up(buffer_deficit, new_server.available)
        } else {
            0
        };
        let servers_for_minimum = divide_rounding_up(minimum_deficit, new_server.total);
        let servers_within_maximum = (self.max_capacity - self.fleet.total) / new_server.total;
        let capped_count = servers_for_buffer.min(servers_within_maximum);
        let (added_count, bound) = if capped_count < servers_for_minimum {
            (servers_for_minimum, Some(Bound::Minimum))
        } else if capped_count < servers_for_buffer {
            (capped_count, Some(Bound::Maximum))
        } else {
            (capped_count, None)
        };
        Ok(Some(DesiredSize::new(self.replicas + added_count, bound)))
    }

    /// Returns the size after removing as many of `candidates`, in order, as the policy allows. At
    /// least one server remains.
    ///
    /// A Fleet that has more than its buffer keeps the buffer, even above the maximum. Any other
    /// Fleet shrinks to the maximum.
    pub fn compute_scale_down(&self, candidates: &[Arc<Server>]) -> DesiredSize {
        let has_surplus = self.fleet.available > self.buffer;
        let max_removal_count = (self.replicas - 1).max(0) as usize;
        let mut replicas = self.replicas;
        let mut remaining = self.fleet;
        let mut bound = None;
        for server in candidates.iter().take(max_removal_count) {
            let status = &server.status;
            let removed = get_capacity(self.kind, self.key, &status.counters, &status.lists)
                .unwrap_or_default();
            let after_removal = Capacity {
                total: remaining.total - removed.total,
                available: remaining.available - removed.available,
            };
            let should_remove = if has_surplus {
                after_removal.available >= self.buffer
            } else {
                remaining.total > self.max_capacity
            };
            if !should_remove {
                break;
            }
            if after_removal.total < self.min_capacity {
                bound = Some(Bound::Minimum);
                break;
            }
            replicas -= 1;
            remaining = after_removal;
        }
        if !has_surplus && self.fleet.total > self.max_capacity {
            bound = Some(Bound::Maximum);
        }
        DesiredSize::new(replicas.max(1), bound)
    }
}

#[cfg(test)]
mod tests;
