//! The sidecar's memory in a Pod, and its startup, writes and calls as a process on a real API
//! server.

mod calls;
mod in_pod;
mod process;

use std::time::Duration;

use dromos_e2e::{ClusterOptions, System};
use serde_json::json;

use crate::measure::{self, Bench};
use crate::report::Figure;

#[derive(clap::Args)]
pub struct Args {
    /// How long to watch idle sidecars in Pods; 0 skips that
    #[arg(long, default_value_t = 20)]
    idle_seconds: u64,
    /// How many starts and isolated writes make one run's median
    #[arg(long, default_value_t = 9, value_parser = clap::value_parser!(u32).range(1..))]
    samples: u32,
    /// How long to repeat each kind of call
    #[arg(long, default_value_t = 700)]
    call_milliseconds: u64,
    /// How many callers repeat it at once
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=64))]
    callers: u32,
}

pub async fn run(args: Args, bench: &Bench) -> anyhow::Result<()> {
    let size_table = bench.report.table("The sidecar's size");
    let idle_duration = Duration::from_secs(args.idle_seconds);
    let start_cluster = async |system| {
        measure::start_cluster(
            system,
            ClusterOptions {
                has_audit_log: false,
                ..Default::default()
            },
            json!({}),
        )
        .await
    };

    let ns = start_cluster(System::Dromos).await;
    for system in bench.untuned_systems() {
        size_table.record(
            "Sidecar binary, stripped",
            system,
            Figure::Bytes(process::get_binary_path(system).metadata()?.len()),
        );
    }
    if !idle_duration.is_zero() && bench.systems.contains(&System::Dromos) {
        in_pod::measure(&ns, System::Dromos, idle_duration, bench.runs, &size_table).await;
    }
    for _ in 0..bench.runs {
        process::measure_start_and_writes(&ns, bench, args.samples).await;
        calls::measure(
            &ns,
            bench,
            Duration::from_millis(args.call_milliseconds),
            args.callers,
        )
        .await?;
    }
    drop(ns);
    // Tuning does not change an idle sidecar.
    if !idle_duration.is_zero() && bench.systems.contains(&System::Agones) {
        in_pod::measure(
            &start_cluster(System::Agones).await,
            System::Agones,
            idle_duration,
            bench.runs,
            &size_table,
        )
        .await;
    }
    Ok(())
}
