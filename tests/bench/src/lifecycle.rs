//! The API writes for one GameServer, and the controller's downtime when the leader stops.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use dromos_e2e::{
    ClusterOptions, Namespace, SYSTEM_NAMESPACE, System, build_game_server, build_podless_server,
    get_name, get_state,
};
use futures::future::join_all;
use serde_json::json;

use crate::measure::{self, Bench};
use crate::report::Figure;

/// Events are written in the background, after the state that they report.
const SETTLE_DELAY: Duration = Duration::from_secs(3);
const PROBE_INTERVAL: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
pub struct Args {
    /// How many servers to count the writes of
    #[arg(long, default_value_t = 10)]
    servers: usize,
}

pub async fn run(args: Args, bench: &Bench) -> anyhow::Result<()> {
    let write_table = bench
        .report
        .table("API writes for one GameServer, from create to Ready");
    let downtime_table = bench
        .report
        .table("The pause in work when the leader stops");
    // Tuning changes no write.
    for system in bench.untuned_systems() {
        let ns = measure::start_cluster(system, ClusterOptions::default(), json!({})).await;
        for (row, count) in measure_writes_per_server(&ns, args.servers).await {
            write_table.record(row, system, Figure::Cost(count));
        }
        if system != System::Dromos {
            continue;
        }
        for stop_method in [StopMethod::Terminate, StopMethod::Kill, StopMethod::Suspend] {
            for _ in 0..bench.runs {
                downtime_table.record(
                    stop_method.label(),
                    system,
                    Figure::Time(measure_downtime(&ns, stop_method).await),
                );
            }
        }
    }
    Ok(())
}

async fn measure_writes_per_server(ns: &Namespace, count: usize) -> [(&'static str, f64); 5] {
    // The first server also sets the namespace up.
    ns.start_game(&build_game_server("first", &["READY"])).await;
    tokio::time::sleep(SETTLE_DELAY).await;
    let initial_write_count = ns.cluster.read_audit_log(&ns.name).len();
    let servers: Vec<_> = (0..count)
        .map(|index| build_game_server(&format!("counted-{index}"), &["READY"]))
        .collect();
    join_all(servers.iter().map(|server| ns.start_game(server))).await;
    tokio::time::sleep(SETTLE_DELAY).await;

    let mut writes = ns
        .cluster
        .read_audit_log(&ns.name)
        .split_off(initial_write_count);
    writes.retain(|write| write.is_from_system());
    let count_writes_to = |resource: &str| {
        writes
            .iter()
            .filter(|write| write.resource == resource)
            .count()
    };
    let rejected_count = writes.iter().filter(|write| write.code >= 300).count();
    let totals = [
        ("On the GameServer", count_writes_to("gameservers")),
        ("On the Pod", count_writes_to("pods")),
        ("Events", count_writes_to("events")),
        ("All", writes.len()),
        ("Of those, refused", rejected_count),
    ];
    totals.map(|(row, total)| (row, total as f64 / count as f64))
}

#[derive(Clone, Copy)]
enum StopMethod {
    Terminate,
    Kill,
    Suspend,
}

impl StopMethod {
    fn label(self) -> &'static str {
        match self {
            Self::Terminate => "Gets SIGTERM: its Pod is deleted",
            Self::Kill => "Gets SIGKILL, and the kubelet restarts it",
            Self::Suspend => "Falls silent (SIGSTOP), as when its node is lost",
        }
    }
}

/// Stops the leader, creates development servers every `PROBE_INTERVAL`, and returns the longest
/// time until one is Ready. Only a leader makes them Ready.
async fn measure_downtime(ns: &Namespace, stop_method: StopMethod) -> Duration {
    let leader = ns.cluster.wait_for_leader().await;
    let system_pods = ns.cluster.objects_in(SYSTEM_NAMESPACE, "v1", "Pod");
    let servers = ns.game_servers();
    let mut watch = servers.watch().await;
    let probe = build_podless_server("probe-");
    match stop_method {
        StopMethod::Terminate => system_pods.delete(get_name(&leader)).await,
        StopMethod::Kill => ns.cluster.send_signal(&leader, None, "KILL").await,
        StopMethod::Suspend => ns.cluster.send_signal(&leader, None, "STOP").await,
    }
    // A leader may keep working briefly after SIGTERM, so the probes continue for `SETTLE_DELAY`.
    let started_at = Instant::now();
    let mut pending_probes = HashMap::new();
    let mut max_latency = Duration::ZERO;
    let mut ticks = tokio::time::interval(PROBE_INTERVAL);
    while started_at.elapsed() < SETTLE_DELAY || !pending_probes.is_empty() {
        tokio::select! {
            _ = ticks.tick(), if started_at.elapsed() < SETTLE_DELAY => {
                let sent_at = Instant::now();
                pending_probes.insert(get_name(&servers.create(&probe).await).to_owned(), sent_at);
            }
            (_, server) = watch.next() => {
                if get_state(&server) == "Ready"
                    && let Some(sent_at) = pending_probes.remove(get_name(&server))
                {
                    max_latency = max_latency.max(sent_at.elapsed());
                }
            }
        }
    }
    // A fresh Pod has no restart back-off to carry into the next round.
    system_pods.delete_immediately(get_name(&leader)).await;
    tokio::time::sleep(SETTLE_DELAY).await;
    ns.cluster.wait_for_system_ready().await;
    max_latency
}
