//! The project's development tasks. Each installs the tools that it needs.

mod cluster;
mod command;
mod demo;
mod dev;
mod dist;
mod glibc;
mod images;
mod known_values;
mod lint;
mod python;
mod steps;
mod suites;
mod terraform;
mod test;

use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use crate::command::{CommandExt, build_cargo_command};

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Play one match with the local sidecar and the example game; needs no cluster
    Demo,
    /// Run every test: Rust, Python, and those on a real cluster
    Test {
        /// Fail if this machine cannot run some of them
        #[arg(long)]
        no_skip: bool,
        /// Use optimized programs in the images, not debug builds (about 15 more CPU minutes)
        #[arg(long)]
        optimized: bool,
    },
    /// Run rustfmt, clippy, ruff and mypy
    Lint,
    /// Build the static programs into target/dist, and their images into target/dist/images
    Images,
    /// Build the files of a release in target/releases
    Dist {
        /// Where the images will be pushed, for their tags and the plain manifests
        #[arg(long, default_value = "localhost")]
        registry: String,
    },
    /// Validate the Terraform modules and test them with mock providers
    Terraform,
    /// Write the chart's CRDs from the Rust types
    Crds {
        /// Only fail if they are out of date
        #[arg(long)]
        check: bool,
    },
    /// Write the chart's list of known values from its schema
    KnownValues {
        /// Only fail if it is out of date
        #[arg(long)]
        check: bool,
    },
    /// Install or upgrade a debug build on the test cluster in CLUSTER_DIR, starting it if
    /// necessary
    Dev {
        /// Use the programs in target/debug without rebuilding them
        #[arg(long)]
        no_build: bool,
        /// Also build the Python package and its example's image
        #[arg(long)]
        python: bool,
    },
    /// Run selected tests against what `dev` installed
    DevTest {
        /// The test target in tests/e2e/tests
        #[arg(long, default_value = "cluster")]
        test: String,
        /// Substrings of test names
        filters: Vec<String>,
        /// Options for the test executable
        #[arg(last = true)]
        options: Vec<String>,
    },
}

fn main() -> ExitCode {
    if let Err(error) = run_task(Task::parse()) {
        eprintln!("error: {error:#}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn run_task(task: Task) -> Result<()> {
    std::env::set_current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(".."))?;
    match task {
        Task::Demo => demo::build_and_run_match(),
        Task::Test { no_skip, optimized } => test::run_all_tests(no_skip, optimized),
        Task::Lint => lint::run_linters(),
        Task::Images => images::build_dist_images(),
        Task::Dist { registry } => dist::build_release(&registry),
        Task::Terraform => {
            terraform::install_tofu()?;
            terraform::run_tests()
        }
        Task::Crds { check } => write_crds(check),
        Task::KnownValues { check } => known_values::write_known_values(check),
        Task::Dev { no_build, python } => dev::install_debug_build(!no_build, python),
        Task::DevTest {
            test,
            filters,
            options,
        } => dev::run_selected_tests(&test, &[filters, options].concat()),
    }
}

/// The test `crds` generates the files, so that xtask itself does not depend on `dromos-api`.
fn write_crds(check_only: bool) -> Result<()> {
    let mut command = build_cargo_command("test --quiet --package xtask --test crds");
    if !check_only {
        command.env("WRITE_CRDS", "1");
    }
    command.run()
}
