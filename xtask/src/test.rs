//! `cargo xtask test`: runs every test, in an order that keeps two cores busy and runs nothing else
//! during the cluster tests.

use std::path::PathBuf;
use std::thread;

use anyhow::{Context, Result, ensure};

use crate::cluster::{
    TEST_THREADS_ARG, TestCluster, build_script_command, build_script_command_in,
};
use crate::command::{
    CommandExt, build_cargo_command, build_command, get_target_path, install_if_missing,
};
use crate::steps::{collect_errors, run_in_parallel, run_step};
use crate::suites::{
    SHARED_SUITE_NAME, TestSuite, compile_suites, find_shared_suite, get_sidecar_path,
};
use crate::{demo, images, python, terraform};

/// Selects the tests that need only a cluster's API server and its nodes' ports.
const PORTABLE_TEST_FILTERS: [&str; 4] = [
    "examples::",
    "gameserver::validation",
    "gameserver::namespaces",
    "gameserver::termination",
];

const EXTERNAL_CLUSTER_HELP: &str = "To use a disposable cluster instead, set \
    DROMOS_TEST_KUBECONFIG to its kubeconfig and DROMOS_TEST_LOAD to a command that loads an image \
    archive into it, such as `kind load image-archive`.";

/// For each optional group of tests, whether this machine has its tools, or why not.
struct Prerequisites {
    isolated_cluster: Result<()>,
    third_party_clients: Result<()>,
    terraform: Result<()>,
}

impl Prerequisites {
    fn install() -> Result<Self> {
        python::prepare_venv()?;
        Ok(Self {
            third_party_clients: install_client_tools(),
            terraform: terraform::install_tofu(),
            isolated_cluster: install_cluster_tools(),
        })
    }

    /// Describes each group of tests that cannot run, with the reason.
    fn describe_skipped_tests(&self, has_external_cluster: bool) -> Vec<String> {
        let mut descriptions = Vec::new();
        if let Err(error) = &self.third_party_clients {
            descriptions.push(format!("the tests of third-party clients: {error}"));
        }
        if let Err(error) = &self.terraform {
            descriptions.push(format!("the Terraform tests: {error}"));
        }
        if has_external_cluster {
            descriptions.push(
                "the tests that need the isolated cluster: DROMOS_TEST_KUBECONFIG is set".into(),
            );
        } else if let Err(error) = &self.isolated_cluster {
            descriptions.push(format!(
                "the chart and cluster tests: {error} (the cause is above). {EXTERNAL_CLUSTER_HELP}"
            ));
        }
        descriptions
    }
}

fn install_client_tools() -> Result<()> {
    let mut protoc_probe = build_command("protoc", "--version");
    install_if_missing(&mut protoc_probe, "protobuf-compiler libprotobuf-dev")?;
    build_command("npm", "--version")
        .capture_stdout()
        .context("install Node.js 26")?;
    Ok(())
}

fn install_cluster_tools() -> Result<()> {
    build_script_command("prepare").capture_stdout()?;
    // The chart's tests run its Argo CD health checks in Lua.
    install_if_missing(&mut build_command("lua5.1", "-v"), "lua5.1")
}

pub fn run_all_tests(no_skip: bool, is_optimized: bool) -> Result<()> {
    let (suites, prerequisites) = run_in_parallel(
        || run_step("Compile the tests", compile_suites),
        || run_step("Install tools", Prerequisites::install),
    );
    let suites = suites?;
    let prerequisites = prerequisites?;
    let external_kubeconfig = std::env::var_os("DROMOS_TEST_KUBECONFIG")
        .map(std::path::absolute)
        .transpose()?;
    let skipped_tests = prerequisites.describe_skipped_tests(external_kubeconfig.is_some());
    ensure!(
        !no_skip || skipped_tests.is_empty(),
        "this machine cannot run {}",
        skipped_tests.join("\nnor ")
    );

    let (cluster_suites, local_suites): (Vec<_>, Vec<_>) =
        suites.into_iter().partition(TestSuite::needs_cluster);
    let has_cluster = external_kubeconfig.is_some() || prerequisites.isolated_cluster.is_ok();
    let test_terraform_and_build_images = || {
        let mut terraform_result = Ok(());
        if prerequisites.terraform.is_ok() {
            terraform_result = run_step("Terraform, with mock providers", terraform::run_tests);
        }
        let mut images_result = Ok(());
        if has_cluster {
            images_result = run_step("Build the images", || build_images(is_optimized));
        }
        (terraform_result, images_result)
    };
    let (local_result, (terraform_result, images_result)) = run_in_parallel(
        || run_local_tests(&local_suites, &prerequisites),
        test_terraform_and_build_images,
    );

    let build_name = if is_optimized { "dist" } else { "dev" };
    let cluster_result = images_result.and_then(|()| match external_kubeconfig {
        Some(kubeconfig) => run_on_external_cluster(&cluster_suites, build_name, kubeconfig),
        None if has_cluster => run_on_isolated_cluster(&cluster_suites, build_name),
        None => Ok(()),
    });
    for description in &skipped_tests {
        eprintln!("SKIPPED {description}");
    }
    collect_errors([local_result, cluster_result, terraform_result])?;
    eprintln!("All tests that ran have passed.");
    Ok(())
}

fn build_images(is_optimized: bool) -> Result<()> {
    if is_optimized {
        images::build_dist_images()
    } else {
        // `compile_suites` has already built the debug programs.
        images::build_dev_images(false)
    }
}

/// Runs the tests that need no cluster.
fn run_local_tests(suites: &[TestSuite], prerequisites: &Prerequisites) -> Result<()> {
    let mut results = Vec::new();
    for suite in suites {
        // Most of these tests wait on timers and sockets, so they get more threads than there are
        // cores.
        results.push(suite.run_as_step(suite.build_command().arg("--test-threads=8")));
    }
    results.push(run_step("The demo", demo::run_match));
    results.push(run_step("Rust doc tests", || {
        build_cargo_command("test --workspace --doc").run()
    }));
    results.push(run_step("Python tests", || run_python_tests(prerequisites)));
    collect_errors(results)
}

fn run_python_tests(prerequisites: &Prerequisites) -> Result<()> {
    python::install_package()?;
    let mut pytest = python::build_venv_command("pytest", "sdk-python/tests");
    if prerequisites.third_party_clients.is_ok() {
        pytest.arg("tests/compat");
    }
    pytest.env("SDK_SERVER", get_sidecar_path()).run()
}

fn run_on_isolated_cluster(suites: &[TestSuite], build_name: &str) -> Result<()> {
    python::build_example_image(build_name)?;
    let temp_directory = tempfile::TempDir::with_prefix("dromos-")?;
    let state_directory = temp_directory.path().join("state");
    let cluster = TestCluster::Isolated {
        state_directory: state_directory.clone(),
    };
    let run_suite = |suite: &TestSuite| {
        let mut command = suite.build_command();
        cluster.configure_test_command(&mut command, build_name)?;
        suite.run_as_step(command.arg(TEST_THREADS_ARG))
    };
    let start_result = run_step("Start the cluster and install the chart", || {
        build_script_command_in(&state_directory, "up").run()?;
        build_script_command_in(&state_directory, "load")
            .arg(get_target_path(build_name).join("images"))
            .run()?;
        cluster.install_chart()
    });
    let shared_suite_result = start_result.and_then(|()| run_suite(find_shared_suite(suites)?));
    let stop_result = build_script_command_in(&state_directory, "down").run();

    let mut results = vec![shared_suite_result, stop_result];
    // The other suites start their own clusters and are mostly idle, so they run concurrently.
    thread::scope(|scope| {
        let mut threads = Vec::new();
        for suite in suites {
            if suite.name != SHARED_SUITE_NAME {
                threads.push(scope.spawn(|| run_suite(suite)));
            }
        }
        for thread in threads {
            results.push(thread.join().expect("a step panicked"));
        }
    });
    collect_errors(results)
}

fn run_on_external_cluster(
    suites: &[TestSuite],
    build_name: &str,
    kubeconfig: PathBuf,
) -> Result<()> {
    let load_command = std::env::var("DROMOS_TEST_LOAD").context(EXTERNAL_CLUSTER_HELP)?;
    python::build_example_image(build_name)?;
    for archive in std::fs::read_dir(get_target_path(build_name).join("images"))? {
        build_command("sh", "-c")
            .args([&format!("{load_command} \"$1\""), "load"])
            .arg(archive?.path())
            .run()?;
    }
    let cluster = TestCluster::External { kubeconfig };
    cluster.install_chart()?;
    let suite = find_shared_suite(suites)?;
    let mut command = suite.build_command();
    cluster.configure_test_command(&mut command, build_name)?;
    suite.run_as_step(command.arg(TEST_THREADS_ARG).args(PORTABLE_TEST_FILTERS))
}
