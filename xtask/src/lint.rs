//! `cargo xtask lint`: runs the formatters in check mode, and the linters.

use anyhow::Result;

use crate::command::{CommandExt, build_cargo_command};
use crate::python::{build_venv_command, prepare_venv};
use crate::steps::{collect_errors, run_step};

pub fn run_linters() -> Result<()> {
    prepare_venv()?;
    collect_errors([
        run_step("rustfmt", || build_cargo_command("fmt --all --check").run()),
        run_step("ruff", run_ruff),
        run_step("mypy", || build_venv_command("mypy", "").run()),
        run_step("clippy", || {
            build_cargo_command("clippy --workspace --all-targets -- --deny warnings").run()
        }),
    ])
}

fn run_ruff() -> Result<()> {
    collect_errors([
        build_venv_command("ruff", "check").run(),
        build_venv_command("ruff", "format --check").run(),
    ])
}
