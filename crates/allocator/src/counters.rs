//! The counters that the engine and both front ends export.

use dromos_server::metrics::{Counter, NoLabels, Registry, ShedWork};

/// Clones share the counters.
#[derive(Clone)]
pub struct Counters {
    shed_requests: Counter,
    undelivered_allocations: Counter,
}

impl Counters {
    /// Registers the counters at zero, since Prometheus sees no increase in a first sample.
    pub fn register(registry: &Registry) -> Self {
        let undelivered_allocations = registry.register_counter(
            "dromos_undelivered_allocations",
            "Allocations with no retry key that were stored after their caller disconnected or \
             timed out.",
        );
        Self {
            shed_requests: registry.get_shed_counter(ShedWork::Allocation),
            undelivered_allocations: undelivered_allocations.get(NoLabels),
        }
    }

    /// Counts a request that was rejected for overload.
    pub fn record_shed_request(&self) {
        self.shed_requests.inc();
    }

    pub fn record_undelivered_allocation(&self) {
        self.undelivered_allocations.inc();
    }
}
