//! Limits the requests that wait for a server, since each occupies an API Priority and Fairness
//! seat in the API server until it ends.

use std::time::Duration;

use dromos_api::allocation::AllocationState;
use dromos_core::allocation::{AllocationError, AllocationResult, Request};

use crate::front_end::FrontEnd;
use crate::pool::SharedPool;

/// The limit for one namespace. The chart's priority level `dromos-allocation-requests` has more
/// seats than this.
const MAX_WAITING_REQUESTS: usize = 64;

pub struct WaitLimit(SharedPool);

impl WaitLimit {
    pub fn new() -> Self {
        Self(SharedPool::new(MAX_WAITING_REQUESTS))
    }

    /// Sends `request` to an engine. Past the limit, it is tried once without its `wait_timeout`.
    pub async fn allocate(
        &self,
        front_end: &FrontEnd,
        mut request: Request,
        body_bytes: usize,
    ) -> AllocationResult {
        let engine_client = &front_end.engine_client;
        if request.wait_timeout.is_zero() {
            return engine_client.allocate(request, body_bytes).await;
        }
        if let Some(_permit) = self.0.try_acquire(&request.namespace, 1) {
            return engine_client.allocate(request, body_bytes).await;
        }
        request.wait_timeout = Duration::ZERO;
        let status = engine_client.allocate(request, body_bytes).await?;
        if status.state != AllocationState::UnAllocated {
            return Ok(status);
        }
        front_end.counters.record_shed_request();
        Err(AllocationError::Unavailable(format!(
            "too many allocations are waiting for a server: at most {MAX_WAITING_REQUESTS} for \
             each namespace may wait through the Kubernetes API, and the allocator service \
             (agones-allocator) admits more"
        )))
    }
}
