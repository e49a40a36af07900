//! Builds and runs external commands. Relative paths start at the repository's root.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

/// Splits `args` at whitespace. Add paths and user input with [`Command::arg`].
pub fn build_command(program: impl AsRef<OsStr>, args: &str) -> Command {
    let mut command = Command::new(program);
    command.args(args.split_whitespace()).stdin(Stdio::null());
    // These variables describe xtask's own package, and would rerun the build scripts that watch
    // them.
    for (name, _) in std::env::vars_os() {
        let name_text = name.to_string_lossy();
        if name_text.starts_with("CARGO_PKG_") || name_text.starts_with("CARGO_MANIFEST_") {
            command.env_remove(&name);
        }
    }
    command
}

pub fn build_cargo_command(args: &str) -> Command {
    build_command("cargo", args)
}

/// Returns the absolute form of `relative_path` in cargo's target directory.
pub fn get_target_path(relative_path: &str) -> PathBuf {
    let directory = std::env::var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into());
    std::path::absolute(directory)
        .expect("the current directory exists")
        .join(relative_path)
}

/// Runs a command to completion. A nonzero exit status is an error that quotes the command line.
pub trait CommandExt {
    /// Inherits stdout and stderr.
    fn run(&mut self) -> Result<()>;
    /// Inherits stderr, and returns the trimmed stdout.
    fn capture_stdout(&mut self) -> Result<String>;
    /// Whether the command starts and exits with 0. Discards its output.
    fn succeeds(&mut self) -> bool;
}

impl CommandExt for Command {
    fn run(&mut self) -> Result<()> {
        self.stdout(Stdio::inherit()).capture_stdout()?;
        Ok(())
    }

    fn capture_stdout(&mut self) -> Result<String> {
        let command_line = format_command_line(self);
        let output = self
            .stderr(Stdio::inherit())
            .output()
            .with_context(|| format!("cannot start `{command_line}`"))?;
        ensure!(
            output.status.success(),
            "`{command_line}` failed: {}",
            output.status
        );
        Ok(String::from_utf8_lossy(&output.stdout).trim().into())
    }

    fn succeeds(&mut self) -> bool {
        self.output().is_ok_and(|output| output.status.success())
    }
}

fn format_command_line(command: &Command) -> String {
    let mut parts = vec![command.get_program().to_string_lossy()];
    parts.extend(command.get_args().map(OsStr::to_string_lossy));
    parts.join(" ")
}

/// Installs the Debian `packages` if `probe` fails. Without apt-get or root, the error names them.
pub fn install_if_missing(probe: &mut Command, packages: &str) -> Result<()> {
    if probe.succeeds() {
        return Ok(());
    }
    let can_install = build_command("apt-get", "--version").succeeds()
        && build_command("id", "-u").capture_stdout()? == "0";
    ensure!(
        can_install,
        "{} is missing: install {packages} (Debian package names)",
        probe.get_program().display()
    );
    build_command("apt-get", "update -qq").run()?;
    let install_args = format!("install -y -qq --no-install-recommends {packages}");
    build_command("apt-get", &install_args)
        .env("DEBIAN_FRONTEND", "noninteractive")
        .capture_stdout()?;
    Ok(())
}
