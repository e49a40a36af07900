//! Allocation's rate, latency, cost and packing. The servers are development servers in Fleets, so
//! no Pod runs.

mod clients;
mod picker;
pub mod plugins;
mod trial;

use std::time::{Duration, Instant};

use dromos_e2e::{SYSTEM_NAMESPACE, System, get_state};
use futures::FutureExt;
use indexmap::IndexMap;
use serde_json::json;
use tokio::time::sleep;

use crate::measure::{self, Bench};
use crate::report::Figure;
use clients::LoadResult;
pub use trial::Args;
use trial::{IDLE_CALL_COUNT, IDLE_CALL_DELAY, SETTLE_DELAY, Trial, UNALLOCATED_CODE};

const PLAIN_PATCH_COLUMN: &str = "Plain patches";

pub async fn run(args: Args, bench: &Bench) -> anyhow::Result<()> {
    let mut systems = bench.systems.clone();
    if args.processor {
        systems.push(System::ProcessorAgones);
    }
    // Dromos runs first: its cluster also measures the plain-patch rate, which is every system's
    // baseline.
    systems.sort_by_key(|system| *system != System::Dromos);
    for _ in 0..bench.runs {
        let mut plain_patch_rate = None;
        for &system in &systems {
            let trial = Trial::start(system, &args, bench).await?;
            trial.measure_whole_servers(&mut plain_patch_rate).await;
            trial.measure_slots().await;
            if system == System::Dromos {
                trial.measure_latency_breakdown().await;
                trial.measure_failover().await;
            }
        }
    }
    picker::run(bench);
    Ok(())
}

impl Trial<'_> {
    async fn measure_whole_servers(&self, plain_patch_rate: &mut Option<f64>) {
        let Args {
            servers, callers, ..
        } = *self.args;
        let clients = &self.clients;
        let system = self.system;
        let load_table = self.bench.report.table(format!(
            "Allocating {servers} whole servers, {callers} callers"
        ));
        let idle_table = self
            .bench
            .report
            .table("One allocation on an idle system, median");
        let request = self.build_request("service");
        let replicas = servers + IDLE_CALL_COUNT;
        let call_service = async |call_index| {
            clients
                .allocate_through_service(call_index, &request)
                .await
                .is_ok()
        };
        let call_api = async |_| clients.allocate_through_api("api").await;

        let mut plain_patch_loads = None;
        if system == System::Dromos {
            self.create_ready_fleet("plain", replicas, json!({})).await;
            let plain_servers = self.list_servers("plain").await;
            let load = LoadResult::measure(servers, callers, Duration::ZERO, async |index| {
                clients.send_plain_patch(&plain_servers[index]).await
            })
            .await;
            sleep(SETTLE_DELAY).await;
            let idle_load =
                LoadResult::measure(IDLE_CALL_COUNT, 1, IDLE_CALL_DELAY, async |index| {
                    clients
                        .send_plain_patch(&plain_servers[servers + index])
                        .await
                });
            *plain_patch_rate = Some(load.rate());
            plain_patch_loads = Some((load, idle_load.await));
        }
        for (fleet, interface) in [
            ("service", "the allocator service"),
            ("api", "the Kubernetes API"),
        ] {
            self.create_ready_fleet(fleet, replicas, json!({})).await;
            let call = async |index| {
                if fleet == "api" {
                    call_api(index).await
                } else {
                    call_service(index).await
                }
            };
            let cpu_before = self.ns.cluster.measure_system_usage().await.cpu_time;
            let load = LoadResult::measure(servers, callers, Duration::ZERO, &call).await;
            sleep(SETTLE_DELAY).await;
            let cpu_time = self.ns.cluster.measure_system_usage().await.cpu_time - cpu_before;
            let idle_load = LoadResult::measure(IDLE_CALL_COUNT, 1, IDLE_CALL_DELAY, &call).await;

            let rate_row = format!("Allocations through {interface}");
            let p99_row = format!("p99 through {interface}");
            let idle_row = format!("Through {interface}");
            load_table
                .charted()
                .record(&rate_row, system, Figure::PerSecond(load.rate()));
            if let Some(plain_patch_rate) = plain_patch_rate {
                let percentage = Figure::Gain(100.0 * load.rate() / *plain_patch_rate);
                load_table.record(
                    format!("Per cent of the plain-patch rate, through {interface}"),
                    system,
                    percentage,
                );
            }
            load_table.record(&p99_row, system, Figure::Time(load.percentile(99)));
            load_table.record(
                format!("Own CPU for each, through {interface}"),
                system,
                Figure::Time(cpu_time / load.success_count as u32),
            );
            load_table.record(
                format!("Calls that failed, through {interface}"),
                system,
                Figure::Plain((servers - load.success_count) as f64),
            );
            idle_table.record(&idle_row, system, Figure::Time(idle_load.percentile(50)));
            if let Some((load, idle_load)) = &plain_patch_loads {
                load_table.record(rate_row, PLAIN_PATCH_COLUMN, Figure::PerSecond(load.rate()));
                load_table.record(
                    p99_row,
                    PLAIN_PATCH_COLUMN,
                    Figure::Time(load.percentile(99)),
                );
                idle_table.record(
                    idle_row,
                    PLAIN_PATCH_COLUMN,
                    Figure::Time(idle_load.percentile(50)),
                );
            }
        }
    }

    /// Measures the parts of one allocation's latency. The kinds of call are interleaved, so that
    /// drift in the machine's speed affects them equally.
    async fn measure_latency_breakdown(&self) {
        const ROUND_COUNT: usize = 50;
        self.create_ready_fleet("parts-plain", ROUND_COUNT, json!({}))
            .await;
        self.create_ready_fleet("parts", 2 * ROUND_COUNT, json!({}))
            .await;
        let clients = &self.clients;
        let matching_request = self.build_request("parts");
        let unmatched_request = self.build_request("absent");
        let mut latencies_by_row = IndexMap::<_, Vec<_>>::new();
        for server in self.list_servers("parts-plain").await {
            // Each future returns whether it got the expected response.
            let calls = [
                (
                    "A plain patch",
                    clients.send_plain_patch(&server).boxed_local(),
                ),
                (
                    "An invalid request: the way through the API server and back",
                    clients
                        .allocate_through_api("not a label")
                        .map(|is_allocated| !is_allocated)
                        .boxed_local(),
                ),
                (
                    "A grant through the Kubernetes API",
                    clients.allocate_through_api("parts").boxed_local(),
                ),
                (
                    "A grant through the allocator service",
                    clients
                        .allocate_through_service(0, &matching_request)
                        .map(|response| response.is_ok())
                        .boxed_local(),
                ),
                (
                    "None available, through the allocator service",
                    clients
                        .allocate_through_service(0, &unmatched_request)
                        .map(|response| response == Err(UNALLOCATED_CODE))
                        .boxed_local(),
                ),
            ];
            for (row, call) in calls {
                sleep(IDLE_CALL_DELAY / 3).await;
                let started_at = Instant::now();
                assert!(call.await, "{row}");
                latencies_by_row
                    .entry(row)
                    .or_default()
                    .push(started_at.elapsed());
            }
        }
        let table = self
            .bench
            .report
            .table("Where one allocation's time goes, median");
        for (row, latencies) in latencies_by_row {
            table.record(
                row,
                self.system,
                Figure::Time(measure::percentile(&latencies, 50)),
            );
        }
    }

    async fn measure_slots(&self) {
        self.create_ready_fleet(
            "slots",
            20,
            json!({"counters": {"rooms": {"capacity": 50}}}),
        )
        .await;
        let selectors = ["ALLOCATED", "READY"].map(|state| {
            let labels = json!({"agones.dev/fleet": "slots"});
            json!({
                "matchLabels": labels,
                "gameServerState": state,
                "counters": {"rooms": {"minAvailable": 1}},
            })
        });
        let counters = json!({"rooms": {"action": "Increment", "amount": 1}});
        let request = json!({
            "namespace": self.ns.name,
            "gameServerSelectors": selectors,
            "counters": counters,
        });
        let call = async |call_index| {
            self.clients
                .allocate_through_service(call_index, &request)
                .await
                .is_ok()
        };
        let load = LoadResult::measure(800, self.args.callers, Duration::ZERO, call).await;
        let allocated_server_count = self
            .list_servers("slots")
            .await
            .iter()
            .filter(|server| get_state(server) == "Allocated")
            .count();

        let table = self.bench.report.table(format!(
            "800 slots on 20 servers of 50, {} callers",
            self.args.callers
        ));
        table.charted().record(
            "Slots granted on shared servers",
            self.system,
            Figure::PerSecond(load.rate()),
        );
        table.record(
            "Granted",
            self.system,
            Figure::Plain(load.success_count as f64),
        );
        table.record(
            "Servers in use",
            self.system,
            Figure::Plain(allocated_server_count as f64),
        );
        table.record("p99", self.system, Figure::Time(load.percentile(99)));
    }

    /// Calls arrive every 10 ms, whether or not the earlier ones have completed.
    async fn measure_failover(&self) {
        let cluster = &self.ns.cluster;
        let deployments = cluster.objects_in(SYSTEM_NAMESPACE, "apps/v1", "Deployment");
        deployments
            .patch("agones-controller/scale", json!({"spec": {"replicas": 2}}))
            .await;
        let request = json!({
            "namespace": self.ns.name,
            "gameServerSelectors": [{"gameServerState": "ALLOCATED"}],
        });
        let table = self
            .bench
            .report
            .table("The longest gap between grants when the leader stops");
        for (signal, row) in [
            ("TERM", "Told to stop"),
            ("KILL", "Killed"),
            ("STOP", "Frozen, as when its node is lost"),
        ] {
            cluster.wait_for_system_ready().await;
            sleep(SETTLE_DELAY).await;
            let leader = cluster.wait_for_leader().await;
            let calls = futures::future::join_all((0..300).map(async |call_index| {
                sleep(Duration::from_millis(10) * call_index).await;
                self.clients
                    .allocate_through_service(0, &request)
                    .await
                    .ok()
                    .map(|()| Instant::now())
            }));
            let stop_leader = async {
                sleep(Duration::from_millis(500)).await;
                cluster.send_signal(&leader, None, signal).await;
            };
            let (results, ()) = tokio::join!(calls, stop_leader);
            let mut success_times: Vec<Instant> = results.into_iter().flatten().collect();
            success_times.sort();
            let gap = success_times
                .windows(2)
                .map(|pair| pair[1] - pair[0])
                .max()
                .expect("fewer than two calls succeeded");
            table.record(row, self.system, Figure::Time(gap));
            table.record(
                format!("{row}: calls without a key that failed, of 300"),
                self.system,
                Figure::Plain((300 - success_times.len()) as f64),
            );
        }
    }
}
