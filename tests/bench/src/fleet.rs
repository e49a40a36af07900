//! Scaling, rollouts and autoscaling.

mod burst;
mod operations;
mod pods;
mod simulated;

use dromos_e2e::ClusterOptions;
use serde_json::json;

use crate::measure::{self, Bench};
use crate::simulated_nodes::{self, SimulatedNodes};

/// A size of 0 skips its part.
#[derive(clap::Args)]
pub struct Args {
    /// How many real Pods to start
    #[arg(long, default_value_t = 40)]
    pods: usize,
    /// How many callers the burst has
    #[arg(long, default_value_t = 60)]
    callers: u32,
    /// How many servers to run on simulated nodes
    #[arg(long, default_value_t = 2000)]
    servers: usize,
}

pub async fn run(args: Args, bench: &Bench) -> anyhow::Result<()> {
    // The systems alternate, so that drift in the machine's speed affects them equally.
    for &system in (0..bench.runs).flat_map(|_| &bench.systems) {
        let options = ClusterOptions {
            has_audit_log: true,
            ..simulated_nodes::build_cluster_options()
        };
        let ns = measure::start_cluster(system, options, json!({})).await;
        if args.pods > 0 {
            let table = bench.report.table("A Fleet of real Pods");
            pods::measure(&ns, system, args.pods, &table).await;
        }
        if args.callers > 0 {
            let table = bench.report.table("A burst against a buffer of 5");
            burst::measure(&ns, system, args.callers, &table).await;
        }
        if args.servers > 0 {
            let _nodes = SimulatedNodes::start(&ns.cluster, args.servers).await;
            let table = bench.report.table("A Fleet on simulated nodes");
            simulated::measure(&ns, system, args.servers, &table).await;
        }
    }
    Ok(())
}
