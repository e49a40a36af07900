//! The test cluster, and the script `tests/cluster/cluster` that runs it.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::command::{CommandExt, build_command, get_target_path};

/// The harness limits the number of active tests, so all of them may start concurrently.
pub const TEST_THREADS_ARG: &str = "--test-threads=512";

/// Builds a command for `tests/cluster/cluster`, which inherits `CLUSTER_DIR`.
pub fn build_script_command(args: &str) -> Command {
    build_command("tests/cluster/cluster", args)
}

/// Like [`build_script_command`], for the cluster whose state is in `state_directory`.
pub fn build_script_command_in(state_directory: &Path, args: &str) -> Command {
    let mut command = build_script_command(args);
    command.env("CLUSTER_DIR", state_directory);
    command
}

pub enum TestCluster {
    /// Run by `tests/cluster/cluster`, in its own network namespace.
    Isolated { state_directory: PathBuf },
    /// A disposable cluster that the user provides.
    External { kubeconfig: PathBuf },
}

impl TestCluster {
    pub fn install_chart(&self) -> Result<()> {
        let helm_args = "upgrade --install dromos install/helm/dromos --namespace agones-system \
            --create-namespace --values tests/cluster/values.yaml --wait";
        self.build_client_command("helm", helm_args)
            .capture_stdout()?;
        Ok(())
    }

    /// Sets the variables that point `test_command` at this cluster, and at the programs in
    /// `target/<build_name>`.
    pub fn configure_test_command(
        &self,
        test_command: &mut Command,
        build_name: &str,
    ) -> Result<()> {
        test_command
            .env("DROMOS_TEST_BUILD", get_target_path(build_name))
            .env_remove("DROMOS_TEST_CLUSTER");
        match self {
            Self::Isolated { state_directory } => {
                let search_path = build_script_command("path").capture_stdout()?;
                test_command
                    .env("DROMOS_TEST_CLUSTER", state_directory)
                    .env("PATH", search_path);
            }
            Self::External { kubeconfig } => {
                test_command.env("DROMOS_TEST_KUBECONFIG", kubeconfig);
            }
        }
        Ok(())
    }

    /// Builds a command for a Kubernetes client, such as helm, that connects to this cluster.
    fn build_client_command(&self, program: &str, args: &str) -> Command {
        match self {
            Self::Isolated { state_directory } => {
                build_script_command_in(state_directory, &format!("exec {program} {args}"))
            }
            Self::External { kubeconfig } => {
                let mut command = build_command(program, args);
                command.env("KUBECONFIG", kubeconfig);
                command
            }
        }
    }
}
