//! Checks the responses that callers received against the allocations that were stored.

use dromos_api::State;
use dromos_api::allocation::AllocationState;
use dromos_core::allocation::{AllocationError, AllocationResult, Request};

use crate::api_server::{Allocation, FakeApiServer};
use crate::replica::Replica;

/// One request of one caller. A retry is a separate attempt with the same retry key.
pub struct Attempt {
    pub request: Request,
    /// Whether the request matches only Ready servers.
    pub is_exclusive: bool,
    /// `None` while the request is pending, and if its caller disconnected.
    pub result: Option<AllocationResult>,
}

/// Checks the result of `attempts[attempt_index]`, immediately after `replica` has sent it.
pub fn check_result(
    attempts: &[Attempt],
    attempt_index: usize,
    replica: &Replica,
    api_server: &FakeApiServer,
) {
    let attempt = &attempts[attempt_index];
    let Some(Ok(status)) = &attempt.result else {
        return;
    };
    match status.state {
        AllocationState::Allocated => {
            let is_stored = api_server.allocations.iter().any(|allocation| {
                let belongs_to_attempt = allocation.attempt_index == attempt_index
                    || have_same_key(&attempts[allocation.attempt_index], attempt);
                belongs_to_attempt && *allocation.server_key.name == status.game_server_name
            });
            assert!(is_stored, "Allocated was sent before it was stored");
        }
        AllocationState::UnAllocated => assert!(
            !replica.has_matching_server(&attempt.request),
            "UnAllocated was sent while a cached server matches"
        ),
        AllocationState::Contention => {}
    }
}

/// Checks that each request that is still pending on an idle `replica` has a reason to wait.
pub fn check_pending_requests(attempts: &[Attempt], replica: &Replica) {
    for &attempt_index in replica.pending_attempts.values() {
        let attempt = &attempts[attempt_index];
        let request = &attempt.request;
        let waits_for_server =
            !request.wait_timeout.is_zero() && !replica.has_matching_server(request);
        let shares_retry_key = replica.pending_attempts.values().any(|&other_index| {
            other_index != attempt_index && have_same_key(&attempts[other_index], attempt)
        });
        assert!(
            waits_for_server || shares_retry_key,
            "attempt {attempt_index} is pending without a cause"
        );
    }
}

/// Checks that each attempt has at most one allocation, and none if its result implies so.
pub fn check_allocations(attempts: &[Attempt], api_server: &FakeApiServer) {
    for (attempt_index, attempt) in attempts.iter().enumerate() {
        let allocations: Vec<_> = api_server
            .allocations
            .iter()
            .filter(|allocation| allocation.attempt_index == attempt_index)
            .collect();
        for allocation in &allocations {
            assert!(
                !attempt.is_exclusive || allocation.previous_state == State::Ready,
                "an exclusive request got a server that was not Ready"
            );
        }

        // A deleted server loses its write IDs, and its allocation is unusable.
        let allocation_count = allocations
            .iter()
            .filter(|allocation| api_server.servers.contains_key(&allocation.server_key))
            .count();
        let may_have_allocation = match &attempt.result {
            Some(Ok(status)) => status.is_allocated(),
            Some(Err(error)) => matches!(error, AllocationError::Indeterminate(_)),
            None => true,
        };
        assert!(
            allocation_count <= usize::from(may_have_allocation),
            "{allocations:?} were stored, and the result was {:?}",
            attempt.result
        );
    }
}

/// Returns the pairs of active allocations under one retry key.
pub fn find_duplicate_allocations<'a>(
    attempts: &[Attempt],
    api_server: &'a FakeApiServer,
) -> Vec<[&'a Allocation; 2]> {
    let allocations = api_server.allocations.iter();
    let active: Vec<_> = allocations
        .filter(|allocation| allocation.is_active)
        .collect();
    let mut duplicates = Vec::new();
    for (index, &later) in active.iter().enumerate() {
        for &earlier in &active[..index] {
            let earlier_attempt = &attempts[earlier.attempt_index];
            if have_same_key(earlier_attempt, &attempts[later.attempt_index]) {
                duplicates.push([earlier, later]);
            }
        }
    }
    duplicates
}

fn have_same_key(first: &Attempt, second: &Attempt) -> bool {
    first.request.retry_key.is_some() && first.request.retry_key == second.request.retry_key
}
