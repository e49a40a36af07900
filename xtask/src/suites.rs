//! Compiles the workspace's test executables, and runs them as cargo would.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use serde::Deserialize;

use crate::command::{CommandExt, build_cargo_command, build_command, get_target_path};
use crate::steps::run_step;

/// The test target in `tests/e2e` whose tests share one installation of the chart.
pub const SHARED_SUITE_NAME: &str = "cluster";

/// A compiled test executable.
pub struct TestSuite {
    pub name: String,
    executable: PathBuf,
    package_directory: PathBuf,
}

impl TestSuite {
    /// False for `tests/bench`, whose only test executable has its unit tests.
    pub fn needs_cluster(&self) -> bool {
        self.package_directory.ends_with("tests/e2e")
    }

    /// Sets cargo's working directory and `CARGO_MANIFEST_DIR`, and `SDK_SERVER` so that the SDK's
    /// tests do not build the sidecar again.
    pub fn build_command(&self) -> Command {
        let mut command = build_command(&self.executable, "");
        command
            .current_dir(&self.package_directory)
            .env("CARGO_MANIFEST_DIR", &self.package_directory)
            .env("SDK_SERVER", get_sidecar_path());
        command
    }

    /// Runs `command`, from [`Self::build_command`], as a step that is named after this suite.
    pub fn run_as_step(&self, command: &mut Command) -> Result<()> {
        let package_name = self.package_directory.file_name().unwrap_or_default();
        let step_name = format!("Rust tests: {}, {}", package_name.display(), self.name);
        run_step(&step_name, || command.run())
    }
}

/// A `compiler-artifact` message of cargo.
#[derive(Deserialize)]
struct Artifact {
    manifest_path: PathBuf,
    target: ArtifactTarget,
    profile: ArtifactProfile,
    executable: Option<PathBuf>,
}

#[derive(Deserialize)]
struct ArtifactTarget {
    name: String,
}

#[derive(Deserialize)]
struct ArtifactProfile {
    test: bool,
}

/// Builds all programs and tests with one cargo command. Selecting packages would rebuild their
/// dependencies with other features.
pub fn compile_suites() -> Result<Vec<TestSuite>> {
    let args = "build --workspace --bins --tests --locked --message-format json-render-diagnostics";
    let messages = build_cargo_command(args).capture_stdout()?;
    let mut suites: Vec<_> = messages.lines().filter_map(parse_suite).collect();
    suites.sort_by_key(|suite| (suite.package_directory.clone(), suite.name.clone()));
    Ok(suites)
}

/// Returns `None` unless `message` reports a test executable.
fn parse_suite(message: &str) -> Option<TestSuite> {
    let artifact: Artifact = serde_json::from_str(message).ok()?;
    if !artifact.profile.test {
        return None;
    }
    Some(TestSuite {
        name: artifact.target.name,
        executable: artifact.executable?,
        package_directory: artifact.manifest_path.parent()?.into(),
    })
}

/// Returns the path of the sidecar that [`compile_suites`] builds.
pub fn get_sidecar_path() -> PathBuf {
    get_target_path("debug/sdk-server")
}

pub fn find_shared_suite(suites: &[TestSuite]) -> Result<&TestSuite> {
    let suite = suites.iter().find(|suite| suite.name == SHARED_SUITE_NAME);
    suite.with_context(|| format!("cargo built no test target `{SHARED_SUITE_NAME}` in tests/e2e"))
}
