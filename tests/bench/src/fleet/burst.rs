//! A burst of allocations against a Buffer policy, on real Pods.

use std::time::{Duration, Instant};

use dromos_e2e::{
    Namespace, System, build_allocation, build_autoscaler, build_buffer_policy, build_fleet,
    get_state,
};
use futures::future::join_all;

use super::operations::{FLEET_NAME, create_empty_fleet, delete_fleet, wait_for_ready_replicas};
use crate::measure::percentile;
use crate::report::{Figure, Table};

const BUFFER_SIZE: usize = 5;
/// One default sync interval of the autoscaler, so that the burst's phase within it does not
/// matter.
const BURST_DURATION: Duration = Duration::from_secs(30);

pub async fn measure(ns: &Namespace, system: System, caller_count: u32, table: &Table) {
    let sync_interval_seconds = if system == System::TunedAgones {
        1
    } else {
        BURST_DURATION.as_secs() as u32
    };
    create_empty_fleet(ns, &build_fleet(FLEET_NAME, 0, &["READY"])).await;
    ns.create(&build_autoscaler(
        FLEET_NAME,
        build_buffer_policy(BUFFER_SIZE, 200),
        sync_interval_seconds,
    ))
    .await;
    wait_for_ready_replicas(ns, BUFFER_SIZE).await;

    let mut server_watch = ns.game_servers().watch().await;
    let call = async |index| {
        tokio::time::sleep(BURST_DURATION * index / caller_count).await;
        let response = ns
            .allocations()
            .try_create(&build_allocation(FLEET_NAME))
            .await;
        if response.is_ok_and(|response| get_state(&response) == "Allocated") {
            Some(Instant::now())
        } else {
            None
        }
    };
    let mut creation_times = Vec::new();
    let record_creations = async {
        loop {
            if let ("ADDED", _) = server_watch.next().await {
                creation_times.push(Instant::now());
            }
        }
    };
    let allocation_times: Vec<Instant> = tokio::select! {
        results = join_all((0..caller_count).map(call)) => results.into_iter().flatten().collect(),
        () = record_creations => unreachable!(),
    };
    let unallocated_count = f64::from(caller_count) - allocation_times.len() as f64;
    table.record(
        format!("Refused, of {caller_count} callers in {BURST_DURATION:?}"),
        system,
        Figure::Cost(unallocated_count),
    );
    let delays: Vec<_> = allocation_times
        .iter()
        .zip(&creation_times)
        .map(|(allocated_at, created_at)| created_at.duration_since(*allocated_at))
        .collect();
    if !delays.is_empty() {
        for (name, percent) in [("median", 50), ("longest", 100)] {
            let row = format!("From an allocation until its replacement is created, {name}");
            table.record(row, system, Figure::Time(percentile(&delays, percent)));
        }
    }
    ns.autoscalers().delete(FLEET_NAME).await;
    delete_fleet(ns).await;
}
