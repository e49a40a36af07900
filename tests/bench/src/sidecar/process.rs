//! Sidecars as plain processes, each with its own development server.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use dromos_e2e::{
    Namespace, ResourceClient, Sidecar, System, build_podless_server, get_agones_binary_path,
    get_build_directory, get_name, merge_json,
};
use serde_json::{Value, json};

use crate::measure::{Bench, percentile};
use crate::report::Figure;

/// Longer than either sidecar's rate limit, so that no write is delayed or batched.
const ROUND_DURATION: Duration = Duration::from_millis(600);
/// Memory-backed, as in a Pod. The sidecars run one at a time, and each ignores the journal of
/// another server.
const JOURNAL_DIRECTORY: &str = "/dev/shm/dromos-bench-journal";
const DIRECT_WRITE_COLUMN: &str = "Kubernetes alone";

pub fn get_binary_path(system: System) -> PathBuf {
    if system == System::Dromos {
        get_build_directory().join("sdk-server")
    } else {
        get_agones_binary_path("sdk-server")
    }
}

/// Creates a server with no Pod, with a counter `rooms` and a list `players`, and returns its name.
pub async fn create_server(ns: &Namespace, players: usize) -> String {
    let players: Vec<_> = (0..players)
        .map(|index| format!("player-{index:029}"))
        .collect();
    let overrides = json!({
        "spec": {
            "counters": {"rooms": {"count": 0, "capacity": 1_000_000_000}},
            "lists": {"players": {"capacity": 1000, "values": players}},
        },
    });
    let created = ns
        .create(&merge_json(build_podless_server("plain-"), overrides))
        .await;
    get_name(&ns.wait_for_state(get_name(&created), "Ready").await).to_owned()
}

pub async fn start_sidecar(ns: &Namespace, system: System, server_name: &str) -> Sidecar {
    let mut command = Sidecar::build_command(get_binary_path(system));
    command.env("KUBECONFIG", ns.cluster.kubeconfig()).envs([
        ("GAMESERVER_NAME", server_name),
        ("POD_NAMESPACE", &ns.name),
    ]);
    if system == System::Dromos {
        std::fs::create_dir_all(JOURNAL_DIRECTORY).expect("cannot create the journal directory");
        command.env("DROMOS_JOURNAL_DIRECTORY", JOURNAL_DIRECTORY);
    }
    if system == System::TunedAgones {
        command
            .arg("--requests-rate-limit=1ms")
            .env("LOG_LEVEL", "Error");
    }
    Sidecar::start_on(&mut command, Sidecar::find_free_ports()).await
}

/// Writes a label, through `sidecar` or else directly to the API server.
struct LabelWriter {
    column: &'static str,
    server_name: String,
    sidecar: Option<Sidecar>,
    /// The time from each write until a watch delivers it.
    latencies: Vec<Duration>,
}

impl LabelWriter {
    fn new(column: &'static str, server_name: String, sidecar: Option<Sidecar>) -> Self {
        Self {
            column,
            server_name,
            sidecar,
            latencies: Vec::new(),
        }
    }

    async fn write_label(&self, servers: &ResourceClient, value: &str) {
        if let Some(sidecar) = &self.sidecar {
            let request = format!(r#"PUT /metadata/label {{"key":"round","value":"{value}"}}"#);
            sidecar.send_command(&request).await.assert_success();
        } else {
            let patch = json!({"metadata": {"labels": {"agones.dev/sdk-round": value}}});
            servers.patch(&self.server_name, patch).await;
        }
    }
}

pub async fn measure_start_and_writes(ns: &Namespace, bench: &Bench, sample_count: u32) {
    let table = bench.report.table("The sidecar's start and writes");
    let mut writers = vec![LabelWriter::new(
        DIRECT_WRITE_COLUMN,
        create_server(ns, 3).await,
        None,
    )];
    for &system in &bench.systems {
        let server_name = create_server(ns, 3).await;
        let mut latencies = Vec::new();
        let mut sidecar = None;
        for _ in 0..sample_count {
            drop(sidecar.take());
            let started_at = Instant::now();
            sidecar = Some(start_sidecar(ns, system, &server_name).await);
            latencies.push(started_at.elapsed());
        }
        table.record(
            "Sidecar's start to first answer",
            system,
            Figure::Time(percentile(&latencies, 50)),
        );
        writers.push(LabelWriter::new(system.name(), server_name, sidecar));
    }

    let servers = ns.game_servers();
    let delay = ROUND_DURATION / writers.len() as u32;
    let mut watch = servers.watch().await;
    for round in 0..sample_count {
        for writer in &mut writers {
            tokio::time::sleep(delay).await;
            let value = round.to_string();
            let started_at = Instant::now();
            let write = writer.write_label(&servers, &value);
            let has_label = |object: &Value| {
                get_name(object) == writer.server_name
                    && object["metadata"]["labels"]["agones.dev/sdk-round"] == value
            };
            let observe_write = async {
                watch.wait_until("the label", has_label).await;
                started_at.elapsed()
            };
            let ((), latency) = tokio::join!(write, observe_write);
            writer.latencies.push(latency);
        }
    }
    let direct_write_median = percentile(&writers[0].latencies, 50);
    for LabelWriter {
        column, latencies, ..
    } in writers
    {
        let median = percentile(&latencies, 50);
        table.charted().record(
            "SetLabel until a watcher sees it",
            column,
            Figure::Time(median),
        );
        table.record(
            "The same, in plain API writes",
            column,
            Figure::Plain(median.div_duration_f64(direct_write_median)),
        );
    }
}
