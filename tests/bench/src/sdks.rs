//! The Python package beside the official one, and an allocation through each Dromos client.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use dromos_e2e::{
    AllocatorClientConfig, ClusterOptions, CommandOutput, Sidecar, System, build_podless_fleet,
    get_agones_source_path, get_build_directory, get_project_path,
};
use dromos_sdk::allocator::{AllocationRequest, Allocator, in_fleet};
use serde_json::json;
use tokio::process::Command;

use crate::measure::{self, Bench, percentile};
use crate::report::Figure;

#[derive(clap::Args)]
pub struct Args {
    /// How long to repeat each Python call
    #[arg(long, default_value_t = 1.0)]
    seconds: f64,
    /// How many servers each client allocates in a run, one at a time; 0 skips that part
    #[arg(long, default_value_t = 100)]
    allocations: usize,
}

pub async fn run(args: Args, bench: &Bench) -> Result<()> {
    let python = install_packages().await;
    measure_packages(&python, args.seconds, bench).await?;
    if args.allocations > 0 && bench.systems.contains(&System::Dromos) {
        measure_allocation_clients(&python, args.allocations, bench).await?;
    }
    Ok(())
}

/// Installs the packages in a separate virtual environment, since that of the tests has a debug
/// build. Returns its interpreter.
async fn install_packages() -> PathBuf {
    eprintln!("Building the Python package");
    let venv_directory = get_build_directory().with_file_name("bench-venv");
    CommandOutput::capture(
        Command::new("python3")
            .args(["-m", "venv"])
            .arg(&venv_directory),
        "",
    )
    .await
    .assert_success();
    let mut pip = Command::new(venv_directory.join("bin/pip"));
    pip.args([
        "install",
        "./sdk-python",
        "--requirement",
        "tests/bench/python/requirements.txt",
    ]);
    CommandOutput::capture(pip.current_dir(get_project_path("")), "")
        .await
        .assert_success();
    venv_directory.join("bin/python")
}

/// Both packages call Dromos's sidecar, so that only the package differs.
async fn measure_packages(python: &Path, seconds: f64, bench: &Bench) -> Result<()> {
    let table = bench.report.table("The Python package");
    let sidecar = Sidecar::start(
        Sidecar::build_command(get_build_directory().join("sdk-server")).arg("--local"),
    )
    .await;
    let bytecode_directory = tempfile::tempdir()?;
    // Run 0 only fills the caches of bytecode and files.
    for run in 0..=bench.runs {
        for system in bench.untuned_systems() {
            let mut script = Command::new(python);
            script
                .arg(get_project_path("tests/bench/python/sdk.py"))
                .env_clear()
                .env("PYTHONPYCACHEPREFIX", bytecode_directory.path());
            script
                .env("AGONES_SDK_GRPC_HOST", "127.0.0.1")
                .env("AGONES_SDK_GRPC_PORT", sidecar.grpc_port.to_string());
            match system {
                System::Dromos => script.arg("dromos"),
                _ => script
                    .arg("agones")
                    .env("PYTHONPATH", get_agones_source_path("sdks/python")),
            };
            let output = CommandOutput::capture(script.arg(seconds.to_string()), "")
                .await
                .assert_success();
            if run == 0 {
                continue;
            }
            for line in output.lines() {
                let (row, figure) =
                    parse_figure(line).with_context(|| format!("cannot parse {line:?}"))?;
                let in_chart = row.contains("get_game_server") || row.contains("Python game");
                if in_chart {
                    table.charted().record(row, system, figure)
                } else {
                    table.record(row, system, figure)
                }
            }
        }
    }
    Ok(())
}

fn parse_figure(line: &str) -> Result<(&str, Figure)> {
    let fields: Vec<&str> = line.split('\t').collect();
    match fields[..] {
        ["time", row, seconds] => {
            Ok((row, Figure::Time(Duration::from_secs_f64(seconds.parse()?))))
        }
        ["bytes", row, bytes] => Ok((row, Figure::Bytes(bytes.parse()?))),
        ["rate", row, rate] => Ok((row, Figure::PerSecond(rate.parse()?))),
        _ => bail!("expected a unit (time, bytes or rate), a row and a value, separated by tabs"),
    }
}

async fn measure_allocation_clients(python: &Path, count: usize, bench: &Bench) -> Result<()> {
    let table = bench
        .report
        .table("One allocation at a time, through our clients");
    let ns = measure::start_cluster(
        System::Dromos,
        ClusterOptions {
            has_audit_log: false,
            ..Default::default()
        },
        json!({}),
    )
    .await;
    // Each client's first call also connects, and is excluded.
    let call_count = count + 1;
    let server_count = 3 * call_count * bench.runs as usize;
    ns.fleets()
        .create(&build_podless_fleet("clients", server_count, "192.0.2.1"))
        .await;
    ns.fleets()
        .wait_until("clients", "Ready", |fleet| {
            fleet["status"]["readyReplicas"] == server_count
        })
        .await;
    let config = ns.cluster.create_allocator_client_config().await;
    for _ in 0..bench.runs {
        for (client, latencies) in [
            ("Rust", measure_rust_client(&config, call_count).await?),
            (
                "Python",
                measure_python_client(python, &config, "blocking", call_count).await?,
            ),
            (
                "Python with asyncio",
                measure_python_client(python, &config, "asyncio", call_count).await?,
            ),
        ] {
            for (name, percent) in [("median", 50), ("p99", 99)] {
                table.record(
                    format!("{client}, {name}"),
                    System::Dromos,
                    Figure::Time(percentile(&latencies[1..], percent)),
                );
            }
        }
    }
    Ok(())
}

async fn measure_rust_client(
    config: &AllocatorClientConfig,
    call_count: usize,
) -> Result<Vec<Duration>> {
    let allocator = Allocator::new(config.options())?;
    let request = AllocationRequest {
        namespace: "default".into(),
        game_server_selectors: vec![in_fleet("clients")],
        ..Default::default()
    };
    let mut latencies = Vec::new();
    for _ in 0..call_count {
        let started_at = Instant::now();
        allocator.allocate(request.clone()).await?;
        latencies.push(started_at.elapsed());
    }
    Ok(latencies)
}

async fn measure_python_client(
    python: &Path,
    config: &AllocatorClientConfig,
    style: &str,
    call_count: usize,
) -> Result<Vec<Duration>> {
    let mut script = Command::new(python);
    script
        .arg(get_project_path("tests/bench/python/allocate.py"))
        .arg(&config.endpoint)
        .arg(config.certificate_directory.path());
    let output = CommandOutput::capture(script.args([style, &call_count.to_string()]), "")
        .await
        .assert_success();
    output
        .lines()
        .map(|line| Ok(Duration::from_secs_f64(line.parse()?)))
        .collect()
}
