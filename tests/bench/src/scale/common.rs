//! The constants and measurements that the scale benchmarks share.

use std::time::{Duration, Instant};

use dromos_e2e::Namespace;
use serde_json::Value;

use crate::measure::percentile;
use crate::report::{Column, Figure, Table};

pub const FLEET_NAME: &str = "scale";
pub const WAIT_TIMEOUT: Duration = Duration::from_secs(1800);
pub const IDLE_DURATION: Duration = Duration::from_secs(4);
pub const ALLOCATION_COUNT: usize = 100;
/// Limits the measurement for a system that allocates slowly.
const MAX_MEASUREMENT_DURATION: Duration = Duration::from_secs(4);

/// Measures sequential allocations. `call` returns whether it got a server.
pub async fn measure_allocation_latency(
    column: impl Column + Copy,
    table: &Table,
    call: impl AsyncFn() -> bool,
) {
    let started_at = Instant::now();
    let mut latencies = Vec::new();
    while latencies.len() < ALLOCATION_COUNT && started_at.elapsed() < MAX_MEASUREMENT_DURATION {
        let sent_at = Instant::now();
        assert!(call().await, "an allocation failed");
        latencies.push(sent_at.elapsed());
    }
    table.record(
        "One allocation, median",
        column,
        Figure::Time(percentile(&latencies, 50)),
    );
    table.record(
        "One allocation, p99",
        column,
        Figure::Time(percentile(&latencies, 99)),
    );
}

/// Lists the Fleet's first `count` servers.
pub async fn list_first_servers(ns: &Namespace, count: usize) -> Vec<Value> {
    let path = format!(
        "{}?labelSelector=agones.dev/fleet%3D{FLEET_NAME}&limit={count}",
        ns.game_servers().path()
    );
    let mut page = ns
        .cluster
        .request("GET", &path, &Value::Null)
        .await
        .expect("cannot list the servers");
    serde_json::from_value(page["items"].take()).expect("invalid list items")
}
