//! `cargo xtask dev` and `dev-test`: the edit and test cycle on a long-running test cluster.

use anyhow::{Result, ensure};

use crate::cluster::{TEST_THREADS_ARG, TestCluster, build_script_command};
use crate::command::{CommandExt, build_cargo_command, get_target_path};
use crate::suites::SHARED_SUITE_NAME;
use crate::{images, python};

/// Installs or upgrades a debug build on the cluster in `CLUSTER_DIR`, starting it if necessary.
pub fn install_debug_build(should_compile: bool, include_python: bool) -> Result<()> {
    images::build_dev_images(should_compile)?;
    if include_python {
        python::prepare_venv()?;
        python::install_package()?;
        python::build_example_image("dev")?;
    }
    if !is_cluster_running() {
        build_script_command("up").run()?;
    }
    build_script_command("load")
        .arg(get_target_path("dev/images"))
        .run()?;
    // The tag does not change, so only new Pods use the new images.
    build_script_command("exec kubectl delete pods --all --namespace agones-system")
        .capture_stdout()?;
    get_dev_cluster()?.install_chart()?;
    eprintln!(
        "Dromos is running. Try `tests/cluster/cluster exec kubectl get pods -A`; \
         stop it with `tests/cluster/cluster down`."
    );
    Ok(())
}

/// Runs the test target `suite_name` of `tests/e2e`, and passes `test_args` to it.
pub fn run_selected_tests(suite_name: &str, test_args: &[String]) -> Result<()> {
    let mut command = build_cargo_command("test --package dromos-e2e --test");
    command.arg(suite_name).arg("--").args(test_args);
    if suite_name == SHARED_SUITE_NAME {
        ensure!(
            is_cluster_running(),
            "no cluster is running in CLUSTER_DIR: run `cargo xtask dev` first"
        );
        let has_thread_count = test_args
            .iter()
            .any(|arg| arg.starts_with("--test-threads"));
        if !has_thread_count {
            command.arg(TEST_THREADS_ARG);
        }
    }
    get_dev_cluster()?.configure_test_command(&mut command, "dev")?;
    command.run()
}

fn is_cluster_running() -> bool {
    build_script_command("running").succeeds()
}

fn get_dev_cluster() -> Result<TestCluster> {
    let state_directory = build_script_command("directory").capture_stdout()?.into();
    Ok(TestCluster::Isolated { state_directory })
}
