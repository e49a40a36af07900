//! Matches, allocations, rollouts and scaling on a dedicated cluster, under a sequence of injected
//! faults.
//!
//! `SOAK_SEED` fixes the order and duration of the faults and the workload's choices; timing still
//! varies. `SOAK_MINUTES` repeats the faults for that long. Without it, each is injected once.

mod checks;
mod context;
mod faults;
mod matches;
mod matchmaker;
mod memory;
mod operator;
mod proxy;

use std::time::Duration;

use dromos_e2e::{Cluster, ClusterOptions, System};
use fastrand::Rng;
use futures::future::join_all;
use serde_json::json;

use crate::context::Soak;
use crate::matches::{LOBBY_CALLER_COUNT, MATCH_CONCURRENCY};
use crate::proxy::FaultProxy;

fn read_integer_variable(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| {
        text.parse()
            .unwrap_or_else(|_| panic!("{name} must be a non-negative integer"))
    })
}

#[tokio::test]
async fn injected_faults_preserve_matches_and_acknowledged_writes() {
    let seed = read_integer_variable("SOAK_SEED", 1);
    let duration = Duration::from_secs(60 * read_integer_variable("SOAK_MINUTES", 0));
    let cluster = Cluster::start(ClusterOptions {
        has_audit_log: false,
        ..ClusterOptions::default()
    })
    .await;
    cluster.enter_network();
    let proxy = FaultProxy::start(&cluster).await;
    // The small port range forces ports to be reused.
    let values =
        json!({"gameservers": {"maxPort": 7049}, "agones": {"allocator": {"replicas": 2}}});
    cluster.install(System::Dromos, values).await;
    let soak = Soak::new(&cluster, proxy).await;
    soak.log_message(&format!("seed {seed}"));
    operator::create_fleets(&soak).await;

    let mut rng = Rng::with_seed(seed);
    let fault_task = faults::inject_faults(&soak, rng.fork(), duration);
    let match_tasks: Vec<_> = (0..MATCH_CONCURRENCY)
        .map(|_| matches::play_matches(&soak, rng.fork()))
        .collect();
    let lobby_tasks: Vec<_> = (0..LOBBY_CALLER_COUNT)
        .map(|_| matches::allocate_lobby_seats(&soak, rng.fork()))
        .collect();
    let (memory, ..) = tokio::join!(
        fault_task,
        join_all(match_tasks),
        join_all(lobby_tasks),
        matches::increment_lobby_score(&soak, rng.fork()),
        operator::roll_and_scale(&soak, rng.fork()),
        checks::monitor_port_uniqueness(&soak),
    );
    checks::check_allocations_are_stored_once(&soak).await;
    checks::wait_for_fleet_convergence(&soak).await;
    checks::check_deletion_completes(&soak).await;

    soak.log_message("done");
    for (label, count) in soak.counts.borrow().iter() {
        println!("{count:7}  {label}");
    }
    matchmaker::print_latencies(&soak.allocations.borrow());
    memory.assert_no_growth();
}
