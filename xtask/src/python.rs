//! A virtual environment in the target directory, with the Python tools and the `dromos` package.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result};

use crate::command::{CommandExt, build_command, get_target_path, install_if_missing};
use crate::images::ImageBuilder;

pub fn build_venv_command(program: &str, args: &str) -> Command {
    let mut command = build_command(get_target_path("venv/bin").join(program), args);
    command.env("PYO3_PYTHON", get_target_path("venv/bin/python"));
    command
}

/// Creates the virtual environment if necessary, and installs `xtask/requirements.txt`.
pub fn prepare_venv() -> Result<()> {
    if !get_target_path("venv/bin/pip").exists() {
        install_if_missing(
            build_command("python3", "-c").arg("import ensurepip"),
            "python3 python3-venv",
        )?;
        build_command("python3", "-m venv")
            .arg(get_target_path("venv"))
            .run()?;
    }
    build_venv_command(
        "pip",
        "install --quiet --disable-pip-version-check --requirement xtask/requirements.txt",
    )
    .run()
}

/// Builds the wheel and installs it, as a user would.
pub fn install_package() -> Result<()> {
    let wheel_directory = tempfile::tempdir()?;
    let maturin_args =
        "build --manifest-path sdk-python/Cargo.toml --profile dev --compatibility linux --out";
    build_venv_command("maturin", maturin_args)
        .arg(wheel_directory.path())
        .run()?;
    let wheel = fs::read_dir(wheel_directory.path())?
        .next()
        .context("maturin produced no wheel")??;
    build_venv_command(
        "pip",
        "install --quiet --disable-pip-version-check --force-reinstall --no-index",
    )
    .arg(wheel.path())
    .run()
}

/// Builds the Python example's image in `target/<build_name>`. It uses this machine's Python,
/// because the test cluster cannot reach a registry.
pub fn build_example_image(build_name: &str) -> Result<()> {
    let builder = ImageBuilder::new(build_name)?;
    let root = builder.create_root_directory("python")?;
    build_venv_command("python", "tests/compat/python_rootfs.py")
        .arg(&root)
        .run()?;
    builder.build_image_from_root(
        "example-game-python",
        &root,
        &["/usr/local/bin/python3", "-u", "/game.py"],
    )
}
