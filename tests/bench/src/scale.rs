//! The resource usage of many servers: on the real API server with simulated nodes, and then on an
//! in-memory fake API server.

mod common;
mod fake_api;
mod in_memory;
mod outage;

use std::time::{Duration, Instant};

use dromos_e2e::{
    Namespace, ResourceUsage, SYSTEM_NAMESPACE, System, build_allocation, build_fleet,
    build_podless_server, get_name, get_state, list_process_ids, merge_json,
    wait_until_with_timeout,
};
use serde_json::json;
use tokio::time::sleep;

use crate::measure::{self, Bench};
use crate::report::{Figure, Table};
use crate::simulated_nodes::{self, SimulatedNodes};
use common::{
    ALLOCATION_COUNT, FLEET_NAME, IDLE_DURATION, WAIT_TIMEOUT, measure_allocation_latency,
};

#[derive(clap::Args)]
pub struct Args {
    /// The sizes that one Fleet grows through, such as 2000,20000. Agones stops at the first
    #[arg(long, value_delimiter = ',', default_value = "2000")]
    servers: Vec<usize>,
    /// How many sidecars go through an API server restart at the last size; 0 skips that
    #[arg(long, default_value_t = 2000)]
    sidecars: usize,
    /// The sizes for the in-memory API server; 0 skips that
    #[arg(long, value_delimiter = ',', default_value = "2000,20000,200000")]
    in_memory: Vec<usize>,
}

pub async fn run(args: Args, bench: &Bench) -> anyhow::Result<()> {
    anyhow::ensure!(
        args.servers.is_sorted(),
        "--servers must be in ascending order"
    );
    let min_server_count = 2 * ALLOCATION_COUNT * bench.runs as usize;
    anyhow::ensure!(
        args.servers[0] >= min_server_count,
        "--servers must be at least {min_server_count}, to have enough to allocate"
    );
    for &system in &bench.systems {
        let sizes = if system == System::Dromos {
            &args.servers[..]
        } else {
            &args.servers[..1]
        };
        let values = json!({"agones": {"ping": {"install": false}}});
        let ns =
            measure::start_cluster(system, simulated_nodes::build_cluster_options(), values).await;
        let nodes = SimulatedNodes::start(&ns.cluster, sizes[sizes.len() - 1]).await;
        // Packed would have the scheduler read every Pod for each one that it schedules.
        let spec = json!({
            "scheduling": "Distributed",
            "template": {"spec": simulated_nodes::build_server_spec()},
        });
        let health_disabled =
            json!({"spec": {"template": {"spec": {"health": {"disabled": true}}}}});
        ns.create(&merge_json(
            merge_json(build_fleet(FLEET_NAME, 0, &[]), json!({"spec": spec})),
            health_disabled,
        ))
        .await;
        for &size in sizes {
            let table = bench
                .report
                .table(format!("{size} servers on simulated nodes"));
            measure_scale_up(&ns, system, size, &table).await;
            for _ in 0..bench.runs {
                measure_idle_usage(&ns, system, size, &table).await;
                measure_allocation_latency(system, &table, async || {
                    get_state(&ns.create(&build_allocation(FLEET_NAME)).await) == "Allocated"
                })
                .await;
            }
            if system == System::Dromos {
                for _ in 0..bench.runs {
                    table.record(
                        "Restart of all controllers, until they work",
                        system,
                        Figure::Time(measure_restart(&ns).await),
                    );
                }
            }
        }
        drop(nodes);
        if system == System::Dromos {
            let templates = in_memory::ObjectTemplates::fetch(&ns).await;
            if args.sidecars > 0 {
                outage::measure(&ns, args.sidecars, sizes[sizes.len() - 1], bench).await;
            }
            drop(ns);
            for &size in args.in_memory.iter().filter(|size| **size > 0) {
                for _ in 0..bench.runs {
                    in_memory::measure(
                        &templates,
                        size,
                        &bench.report.table("On an API held in memory"),
                    )
                    .await?;
                }
            }
        }
    }
    Ok(())
}

async fn measure_scale_up(ns: &Namespace, system: System, size: usize, table: &Table) {
    let initial_size = ns.fleets().get(FLEET_NAME).await["spec"]["replicas"]
        .as_u64()
        .unwrap_or(0);
    let started_at = Instant::now();
    let initial_cpu_time = ns.cluster.measure_system_usage().await.cpu_time;
    ns.fleets()
        .patch(FLEET_NAME, json!({"spec": {"replicas": size}}))
        .await;
    wait_until_with_timeout(WAIT_TIMEOUT, "the Fleet to grow", async || {
        let status = ns.fleets().get(FLEET_NAME).await["status"].take();
        let running_count: u64 = ["readyReplicas", "allocatedReplicas"]
            .iter()
            .filter_map(|count| status[count].as_u64())
            .sum();
        if running_count == size as u64 {
            Ok(())
        } else {
            Err(status)
        }
    })
    .await;
    let added_count = size as f64 - initial_size as f64;
    table.record(
        "Growing to it: servers made Ready",
        system,
        Figure::PerSecond(added_count / started_at.elapsed().as_secs_f64()),
    );
    let cpu_time = ns
        .cluster
        .measure_system_usage()
        .await
        .cpu_time
        .saturating_sub(initial_cpu_time);
    table.record(
        "Growing to it: own CPU for each",
        system,
        Figure::Time(cpu_time.div_f64(added_count)),
    );
    sleep(IDLE_DURATION).await;
}

async fn measure_idle_usage(ns: &Namespace, system: System, size: usize, table: &Table) {
    let before = ns.cluster.measure_system_usage().await;
    let started_at = Instant::now();
    sleep(IDLE_DURATION).await;
    let after = ns.cluster.measure_system_usage().await;
    let cores = after
        .cpu_time
        .saturating_sub(before.cpu_time)
        .div_duration_f64(started_at.elapsed());
    table.charted().record(
        format!("Resident memory of all Pods at {size} servers"),
        system,
        Figure::Bytes(after.resident_bytes),
    );
    let controllers = ns.cluster.list_system_pods("controller").await;
    let max_resident_bytes = controllers
        .iter()
        .map(|pod| ResourceUsage::measure_pod(pod, None).resident_bytes)
        .max();
    table.record(
        "Of that, the leading controller",
        system,
        Figure::Bytes(max_resident_bytes.expect("no controller Pod exists")),
    );
    table.record("CPU at rest", system, Figure::Cores(cores));

    for (row, name) in [
        ("The API server's memory", "process_resident_memory_bytes"),
        ("etcd's size", "apiserver_storage_size_bytes"),
    ] {
        table.record(
            row,
            system,
            Figure::Bytes(ns.cluster.read_api_server_metric(name, &[]).await as u64),
        );
    }
}

/// Measures the time from the deletion of every controller Pod until a new one makes a development
/// server Ready.
async fn measure_restart(ns: &Namespace) -> Duration {
    let pods = ns.cluster.objects_in(SYSTEM_NAMESPACE, "v1", "Pod");
    let old_pods = ns.cluster.list_system_pods("controller").await;
    let started_at = Instant::now();
    futures::future::join_all(old_pods.iter().map(|pod| pods.delete(get_name(pod)))).await;
    while old_pods
        .iter()
        .any(|pod| !list_process_ids(pod, None).is_empty())
    {
        sleep(Duration::from_millis(100)).await;
    }
    let mut watch = ns.game_servers().watch().await;
    let probe = ns.create(&build_podless_server("probe-")).await;
    watch
        .wait_until("the probe", |server| {
            get_name(server) == get_name(&probe) && get_state(server) == "Ready"
        })
        .await;
    let restart_duration = started_at.elapsed();
    ns.cluster.wait_for_system_ready().await;
    restart_duration
}
