//! Allocation with Agones's sample plugin, which moves a session from a list to an annotation.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use axum::routing::get;
use dromos_e2e::{build_allocation, get_agones_source_path, merge_json, wait_until};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::clients::LoadResult;
use super::trial::{Args, IDLE_CALL_COUNT, IDLE_CALL_DELAY, SETTLE_DELAY, Trial};
use crate::measure::Bench;
use crate::report::Figure;

const LIST_NAME: &str = "sessions";
const SHARED_SERVER_COUNT: usize = 50;
const SESSIONS_PER_SERVER: usize = 10;
const SESSION_CALL_COUNT: usize = 400;

pub async fn run(args: Args, bench: &Bench) -> anyhow::Result<()> {
    let module = bytes::Bytes::from(std::fs::read(get_agones_source_path(
        "examples/allocation-wasm/plugin.wasm",
    ))?);
    for _ in 0..bench.runs {
        for &system in &bench.systems {
            let trial = Trial::start(system, &args, bench).await?;
            let module = module.clone();
            let router =
                axum::Router::new().route("/plugin.wasm", get(async move || module.clone()));
            trial.ns.serve_as_service("wasm", router).await;
            trial.measure_whole_servers_with_plugin().await;
            trial.measure_sessions().await;
        }
    }
    Ok(())
}

fn build_server_spec() -> Value {
    let sessions: Vec<_> = (0..SESSIONS_PER_SERVER)
        .map(|index| format!("session-{index}"))
        .collect();
    json!({"lists": {LIST_NAME: {"capacity": SESSIONS_PER_SERVER, "values": sessions}}})
}

impl Trial<'_> {
    fn build_plugin(&self) -> Value {
        let service = json!({
            "name": "wasm",
            "namespace": self.ns.name,
            "path": "/plugin.wasm",
            "port": 8000,
        });
        json!({
            "function": "allocate",
            "config": {"list": LIST_NAME},
            "from": {"url": {"service": service}},
        })
    }

    async fn measure_whole_servers_with_plugin(&self) {
        let Args {
            servers, callers, ..
        } = *self.args;
        let table = self.bench.report.table(format!(
            "Allocating {servers} whole servers with a plugin, {callers} callers"
        ));
        let service_request = merge_json(
            self.build_request("service"),
            json!({"wasm": self.build_plugin()}),
        );
        let api_request = merge_json(
            build_allocation("api"),
            json!({"spec": {"wasm": self.build_plugin()}}),
        );
        for (fleet, interface) in [
            ("service", "the allocator service"),
            ("api", "the Kubernetes API"),
        ] {
            self.create_ready_fleet(fleet, servers + IDLE_CALL_COUNT + 1, build_server_spec())
                .await;
            let allocate = async |index| match fleet {
                "api" => self.clients.create_allocation(&api_request).await,
                _ => self
                    .clients
                    .allocate_through_service(index, &service_request)
                    .await
                    .is_ok(),
            };
            let started_at = Instant::now();
            wait_until("the plugin to load", async || allocate(0).await).await;
            if fleet == "service" {
                table.record(
                    "The first call, which loads the module",
                    self.system,
                    Figure::Time(started_at.elapsed()),
                );
            }

            let cpu_before = self.ns.cluster.measure_system_usage().await.cpu_time;
            let load = LoadResult::measure(servers, callers, Duration::ZERO, &allocate).await;
            sleep(SETTLE_DELAY).await;
            let cpu_time = self.ns.cluster.measure_system_usage().await.cpu_time - cpu_before;
            let idle_load =
                LoadResult::measure(IDLE_CALL_COUNT, 1, IDLE_CALL_DELAY, &allocate).await;
            let rate = Figure::PerSecond(load.rate());
            table.charted().record(
                format!("Allocations with a plugin through {interface}"),
                self.system,
                rate,
            );
            for (row, figure) in [
                ("p99", Figure::Time(load.percentile(99))),
                (
                    "Own CPU for each",
                    Figure::Time(cpu_time / load.success_count as u32),
                ),
                (
                    "Calls that failed",
                    Figure::Plain((servers - load.success_count) as f64),
                ),
                (
                    "One call on an idle system",
                    Figure::Time(idle_load.percentile(50)),
                ),
            ] {
                table.record(format!("{row}, through {interface}"), self.system, figure);
            }
        }
    }

    async fn measure_sessions(&self) {
        self.create_ready_fleet("sessions", SHARED_SERVER_COUNT, build_server_spec())
            .await;
        let selectors = ["ALLOCATED", "READY"].map(|state| {
            let lists = json!({LIST_NAME: {"maxAvailable": SESSIONS_PER_SERVER - 1}});
            json!({
                "matchLabels": {"agones.dev/fleet": "sessions"},
                "gameServerState": state,
                "lists": lists,
            })
        });
        let request = json!({
            "namespace": self.ns.name,
            "gameServerSelectors": selectors,
            "wasm": self.build_plugin(),
        });
        let sessions = Mutex::new(HashSet::new());
        let allocate = async |index| {
            let Ok(response) = self
                .clients
                .get_connection(index)
                .allocate(&request, &[])
                .await
            else {
                return false;
            };
            sessions.lock().insert(format!(
                "{} {}",
                response["gameServerName"], response["metadata"]["annotations"]["session"]
            ));
            true
        };
        let load = LoadResult::measure(
            SESSION_CALL_COUNT,
            self.args.callers,
            Duration::ZERO,
            allocate,
        )
        .await;

        let title = format!(
            "{SESSION_CALL_COUNT} sessions on servers of {SESSIONS_PER_SERVER} with a plugin, \
             {} callers",
            self.args.callers
        );
        let table = self.bench.report.table(title);
        table.record(
            "Sessions granted",
            self.system,
            Figure::PerSecond(load.rate()),
        );
        table.record(
            "Granted",
            self.system,
            Figure::Plain(load.success_count as f64),
        );
        table.record(
            "Distinct sessions",
            self.system,
            Figure::Plain(sessions.lock().len() as f64),
        );
        table.record("p99", self.system, Figure::Time(load.percentile(99)));
    }
}
