//! Benchmarks of Dromos beside Agones. Each area starts the clusters that it needs and records
//! figures.

mod allocation;
mod fleet;
mod lifecycle;
mod measure;
mod report;
mod scale;
mod sdks;
mod sidecar;
mod simulated_nodes;

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use clap::{CommandFactory, Parser, Subcommand};

use crate::measure::Bench;
use crate::report::Report;

/// Measures the built programs (`cargo xtask images`) beside Agones, which AGONES_SOURCE and
/// AGONES_BIN name.
#[derive(Parser)]
struct Options {
    #[command(flatten)]
    bench: Bench,
    /// The directory for each area's samples, and for the tables and chart of all its samples
    #[arg(
        long = "out",
        value_name = "OUT",
        global = true,
        default_value = "target/bench"
    )]
    output_directory: PathBuf,
    #[command(subcommand)]
    task: Task,
}

#[derive(Subcommand)]
enum Task {
    /// Every area, at its default sizes
    All,
    /// Only write the tables and chart again
    Report,
    #[command(flatten)]
    Area(Area),
}

#[derive(Parser)]
enum Area {
    /// The sidecar's size, start and calls
    Sidecar(sidecar::Args),
    /// The Python package beside the official one, and our allocation clients
    Sdks(sdks::Args),
    /// Allocation's rate, latency and packing
    Allocation(allocation::Args),
    /// Allocation with Agones's sample Wasm plugin
    Plugins(allocation::Args),
    /// Scaling, rollouts and autoscaling
    Fleet(fleet::Args),
    /// API writes from create to Ready, and the downtime when the leader stops
    Lifecycle(lifecycle::Args),
    /// Memory, CPU, restarts and allocation with thousands of servers
    Scale(scale::Args),
}

impl Area {
    // One thread, so that entering a cluster's network moves every task into it.
    #[tokio::main(flavor = "current_thread")]
    async fn run(self, bench: &Bench) -> Result<()> {
        match self {
            Self::Sidecar(args) => sidecar::run(args, bench).await,
            Self::Sdks(args) => sdks::run(args, bench).await,
            Self::Allocation(args) => allocation::run(args, bench).await,
            Self::Plugins(args) => allocation::plugins::run(args, bench).await,
            Self::Fleet(args) => fleet::run(args, bench).await,
            Self::Lifecycle(args) => lifecycle::run(args, bench).await,
            Self::Scale(args) => scale::run(args, bench).await,
        }
    }
}

fn main() -> Result<()> {
    let Options {
        bench,
        output_directory,
        task,
    } = Options::parse();
    let area_names: Vec<String> = Area::command()
        .get_subcommands()
        .map(|area| area.get_name().to_owned())
        .collect();
    let areas = match task {
        Task::All => area_names
            .iter()
            .map(|name| (name.clone(), Area::parse_from(["", name])))
            .collect(),
        Task::Area(area) => {
            let matches = Options::command().get_matches();
            let name = matches.subcommand_name().context("no area was given")?;
            vec![(name.to_owned(), area)]
        }
        Task::Report => Vec::new(),
    };
    fs::create_dir_all(&output_directory)
        .with_context(|| format!("cannot create {}", output_directory.display()))?;
    let get_samples_path = |name: &str| output_directory.join(name).with_extension("json");

    let mut failures = Vec::new();
    for (name, area) in areas {
        let bench = Bench {
            report: Report::default(),
            ..bench.clone()
        };
        // A separate thread confines the area's network namespace and panics to that area.
        let result = std::thread::scope(|scope| scope.spawn(|| area.run(&bench)).join());
        let result = result.unwrap_or_else(|_| Err(anyhow!("the benchmark panicked")));
        if let Err(error) = result {
            failures.push(format!("{name} is incomplete: {error:#}"));
        }
        print!("{}", bench.report.render_markdown());
        bench.report.save(&get_samples_path(&name))?;
    }

    let combined_report = Report::default();
    for name in &area_names {
        let file = get_samples_path(name);
        if file.exists() {
            combined_report.load_samples(&file)?;
        }
    }
    fs::write(
        output_directory.join("performance.md"),
        combined_report.render_markdown(),
    )?;
    fs::write(
        output_directory.join("performance.svg"),
        combined_report.render_svg(),
    )?;
    eprintln!(
        "\nThe tables and chart are in {}",
        output_directory.display()
    );
    ensure!(failures.is_empty(), "{}", failures.join("\n"));
    Ok(())
}
