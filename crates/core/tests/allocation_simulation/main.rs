//! A seeded simulation of the real picker and its patches: two replicas that both allocate, stale
//! caches, lost and delayed writes and responses, rejections, crashes, and games that also write.
//!
//! The environment variable `SEEDS` sets the number of runs, such as `SEEDS=10000`.

mod api_server;
mod invariants;
mod replica;
mod simulation;

use std::ops::Range;

use crate::invariants::{check_allocations, check_pending_requests, find_duplicate_allocations};
use crate::simulation::{Leadership, Simulation};

const DEFAULT_SEED_COUNT: u64 = 40;
const STEP_COUNT: usize = 400;

fn list_seeds() -> Range<u64> {
    match std::env::var("SEEDS") {
        Ok(text) => 0..text.parse().expect("SEEDS must be a number"),
        Err(_) => 0..DEFAULT_SEED_COUNT,
    }
}

/// Runs a simulation to its end, and checks the invariants that hold for any `leadership`.
fn run_simulation(seed: u64, leadership: Leadership) -> Simulation {
    println!("seed {seed}");
    let mut simulation = Simulation::new(seed, leadership);
    for _ in 0..STEP_COUNT {
        simulation.run_step();
    }
    simulation.drain_network();
    for replica in &simulation.replicas {
        check_pending_requests(&simulation.attempts, replica);
    }
    check_allocations(&simulation.attempts, &simulation.api_server);
    simulation
}

#[test]
fn retry_key_has_one_allocation_with_single_leader() {
    let mut allocation_count = 0;
    for seed in list_seeds() {
        let simulation = run_simulation(seed, Leadership::SingleLeader);
        let duplicates = find_duplicate_allocations(&simulation.attempts, &simulation.api_server);
        assert!(duplicates.is_empty(), "{duplicates:?}");
        allocation_count += simulation.api_server.allocations.len();
    }
    assert!(
        allocation_count > 400,
        "only {allocation_count} allocations were stored"
    );
}

#[test]
fn duplicate_allocation_is_reported_with_two_leaders() {
    let mut duplicate_count = 0;
    for seed in list_seeds() {
        let simulation = run_simulation(seed, Leadership::SplitBrain);
        for pair in find_duplicate_allocations(&simulation.attempts, &simulation.api_server) {
            let mut server_keys = pair.iter().map(|allocation| &allocation.server_key);
            let is_reported = server_keys.any(|key| simulation.reported_duplicates.contains(key));
            assert!(is_reported, "{pair:?}");
            duplicate_count += 1;
        }
    }
    assert!(duplicate_count > 0, "no seed produced a duplicate");
}
