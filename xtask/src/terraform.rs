//! Installs OpenTofu in the target directory, and runs the Terraform tests with mock providers.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::cluster;
use crate::command::{CommandExt, build_command, get_target_path};
use crate::steps::collect_errors;

/// The latest major versions on conda-forge. The modules' version constraints also accept google 8
/// and azurerm 5.
const CONDA_PACKAGES: &str = "opentofu=1 terraform-provider-google=7 terraform-provider-aws=6 \
    terraform-provider-azurerm=4 terraform-provider-helm=3";
/// Each example also tests its cloud's module.
const TESTED_DIRECTORIES: [&str; 5] = [
    "modules/layout",
    "modules/helm",
    "examples/gke",
    "examples/eks",
    "examples/aks",
];

pub fn install_tofu() -> Result<()> {
    let tofu_plugin_directory = get_target_path("tofu/plugins/registry.opentofu.org");
    if tofu_plugin_directory.exists() {
        return Ok(());
    }
    cluster::build_script_command("conda")
        .arg(get_target_path("tofu"))
        .args(CONDA_PACKAGES.split_whitespace())
        .capture_stdout()?;
    // The packages install the providers under Terraform's registry name, and OpenTofu searches
    // under its own.
    let terraform_plugin_directory = get_target_path("tofu/plugins/registry.terraform.io");
    std::fs::rename(terraform_plugin_directory, tofu_plugin_directory)?;
    Ok(())
}

fn build_tofu_command(args: &str) -> Command {
    let mut command = build_command(get_target_path("tofu/bin/tofu"), args);
    command.env("TF_CLI_CONFIG_FILE", "/dev/null");
    command
}

pub fn run_tests() -> Result<()> {
    // The tests run in a copy, so that a user's state, variables and lock files have no effect.
    let copy_directory = tempfile::tempdir()?;
    let find_args = "install -type f \
        ( -path */helm/dromos/* -o -name *.tf -o -name *.hcl -o -name *.yaml ) \
        -not -path */.terraform*";
    let file_paths = build_command("find", find_args).capture_stdout()?;
    build_command("cp", "--parents")
        .args(file_paths.lines())
        .arg(copy_directory.path())
        .run()?;

    let mut results =
        vec![build_tofu_command("fmt -check -diff -recursive install/terraform").run()];
    let terraform_directory = copy_directory.path().join("install/terraform");
    for directory in TESTED_DIRECTORIES {
        results.push(test_module(&terraform_directory.join(directory)));
    }
    collect_errors(results)
}

fn test_module(directory: &Path) -> Result<()> {
    build_tofu_command("init -plugin-dir")
        .arg(get_target_path("tofu/plugins"))
        .current_dir(directory)
        .capture_stdout()?;
    build_tofu_command("validate")
        .current_dir(directory)
        .run()?;
    build_tofu_command("test").current_dir(directory).run()
}
