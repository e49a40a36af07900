//! The global flags, cluster startup and percentiles that all benchmarks share.

use std::time::Duration;

use dromos_e2e::{Cluster, ClusterOptions, Namespace, System};
use serde_json::Value;

use crate::report::Report;

#[derive(Clone, clap::Args)]
pub struct Bench {
    /// How many times to measure each figure
    #[arg(long, global = true, default_value_t = 3)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    pub runs: u32,
    /// The systems to measure
    #[arg(long, global = true, value_delimiter = ',')]
    #[arg(default_value = "dromos,agones,tuned", value_parser = parse_system)]
    pub systems: Vec<System>,
    #[arg(skip)]
    pub report: Report,
}

impl Bench {
    /// The selected systems except tuned Agones, for figures that tuning does not change.
    pub fn untuned_systems(&self) -> impl Iterator<Item = System> {
        self.systems
            .iter()
            .copied()
            .filter(|system| *system != System::TunedAgones)
    }
}

fn parse_system(name: &str) -> anyhow::Result<System> {
    match name {
        "dromos" => Ok(System::Dromos),
        "agones" => Ok(System::Agones),
        "tuned" => Ok(System::TunedAgones),
        _ => anyhow::bail!("the systems are dromos, agones and tuned"),
    }
}

/// Starts a cluster with `system` installed, and moves the calling thread into its network. The
/// cluster stops when the returned namespace is dropped.
pub async fn start_cluster(
    system: System,
    options: ClusterOptions,
    mut values: Value,
) -> Namespace {
    eprintln!("Starting a cluster with {}", system.name());
    // With a higher `pod_weight`, a CPU-bound system would starve the API server, which has a
    // dedicated machine in real clusters.
    let cluster = Cluster::start(ClusterOptions {
        pod_weight: 1,
        ..options
    })
    .await;
    cluster.enter_network();
    if system == System::Dromos {
        // The benchmarks delete Fleets that have Allocated servers.
        values["agones"]["deletionGuard"] = false.into();
    }
    cluster.install(system, values).await;
    cluster.default_namespace()
}

/// The nearest-rank percentile; 50 gives the median.
pub fn percentile(samples: &[Duration], percent: usize) -> Duration {
    let mut sorted = samples.to_vec();
    sorted.sort_unstable();
    sorted[(sorted.len() * percent).div_ceil(100).max(1) - 1]
}
