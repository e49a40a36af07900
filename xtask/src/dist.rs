//! `cargo xtask dist`: builds the files of a release, all with the workspace's version.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::json;
use tempfile::TempDir;

use crate::command::{CommandExt, build_cargo_command, build_command, get_target_path};
use crate::steps::run_step;
use crate::{cluster, images, python};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const CRATES: [&str; 2] = ["dromos-proto", "dromos-sdk"];
const NAMESPACE: &str = "agones-system";

struct Architecture {
    /// The name in image platforms, such as `linux/amd64`.
    name: &'static str,
    tuple: &'static str,
    /// The C compiler and linker of a cross build.
    compiler: &'static str,
}

const ARCHITECTURES: [Architecture; 2] = [
    Architecture {
        name: "amd64",
        tuple: "x86_64-unknown-linux-gnu",
        compiler: "x86_64-linux-gnu-gcc",
    },
    Architecture {
        name: "arm64",
        tuple: "aarch64-unknown-linux-gnu",
        compiler: "aarch64-linux-gnu-gcc",
    },
];

impl Architecture {
    fn has_toolchain(&self, host_tuple: &str) -> Result<bool> {
        let rustc_args = format!("--print target-libdir --target {}", self.tuple);
        let library_directory = build_command("rustc", &rustc_args).capture_stdout()?;
        if self.tuple == host_tuple {
            return Ok(true);
        }
        let has_standard_library = Path::new(&library_directory).exists();
        Ok(has_standard_library && build_command(self.compiler, "--version").succeeds())
    }

    /// Returns the name and value of the variable that sets cargo's linker, for a cross build only.
    fn get_linker_variable(&self, host_tuple: &str) -> Option<(String, &'static str)> {
        if self.tuple == host_tuple {
            return None;
        }
        let target_name = self.tuple.replace('-', "_").to_uppercase();
        Some((format!("CARGO_TARGET_{target_name}_LINKER"), self.compiler))
    }
}

pub fn build_release(registry: &str) -> Result<()> {
    let host_tuple = images::get_host_tuple()?;
    let releases_directory = get_target_path("releases");
    fs::create_dir_all(&releases_directory)?;
    // Renamed at the end, so that a failed build is never mistaken for a complete release.
    let staging_directory = TempDir::new_in(&releases_directory)?;
    let output_directory = staging_directory.path();

    run_step("The chart and manifests", || {
        package_chart(output_directory, registry)
    })?;
    run_step("The crates", || package_crates(output_directory))?;
    python::prepare_venv()?;
    let mut skip_messages = Vec::new();
    for architecture in &ARCHITECTURES {
        let Architecture {
            name,
            tuple,
            compiler,
        } = architecture;
        if !architecture.has_toolchain(&host_tuple)? {
            skip_messages.push(format!(
                "SKIPPED {name}: it needs `rustup target add {tuple}` and {compiler}"
            ));
            continue;
        }
        run_step(&format!("The programs and images for {name}"), || {
            build_programs_and_images(output_directory, architecture, &host_tuple, registry)
        })?;
        run_step(&format!("The wheel for {name}"), || {
            build_wheel(output_directory, architecture, &host_tuple)
        })?;
    }
    ensure!(
        skip_messages.len() < ARCHITECTURES.len(),
        "{}",
        skip_messages.join("\n")
    );
    write_checksums(output_directory)?;

    let release_directory = releases_directory.join(VERSION);
    if release_directory.exists() {
        fs::remove_dir_all(&release_directory)?;
    }
    fs::rename(output_directory, &release_directory)?;
    for message in &skip_messages {
        eprintln!("{message}");
    }
    eprintln!("The release is in {}", release_directory.display());
    Ok(())
}

fn build_programs_and_images(
    output_directory: &Path,
    architecture: &Architecture,
    host_tuple: &str,
    registry: &str,
) -> Result<()> {
    let linker_variable = architecture.get_linker_variable(host_tuple);
    let program_directory = images::compile_static_programs(architecture.tuple, linker_variable)?;
    let architecture_name = architecture.name;
    for program in &images::PROGRAMS {
        let images::Program {
            file_name,
            image_name,
            dockerfile,
        } = program;
        let Some(dockerfile) = dockerfile else {
            continue;
        };
        let executable = program_directory.join(file_name);
        let release_file_name = format!("{file_name}-{VERSION}-linux-{architecture_name}");
        fs::copy(&executable, output_directory.join(release_file_name))?;

        let build_context = tempfile::tempdir()?;
        fs::copy(&executable, build_context.path().join(file_name))?;
        let archive_name = format!("{image_name}-{VERSION}-{architecture_name}.image.tar");
        images::build_archive_from_dockerfile(
            &output_directory.join(archive_name),
            &format!("{registry}/{image_name}:{VERSION}"),
            build_context.path(),
            Path::new(dockerfile),
            &format!("--platform linux/{architecture_name}"),
        )?;
    }
    Ok(())
}

fn build_wheel(
    output_directory: &Path,
    architecture: &Architecture,
    host_tuple: &str,
) -> Result<()> {
    let maturin_args = "build --locked --manifest-path sdk-python/Cargo.toml";
    python::build_venv_command("maturin", maturin_args)
        .args(["--target", architecture.tuple, "--out"])
        .arg(output_directory)
        .envs(architecture.get_linker_variable(host_tuple))
        .run()
}

fn write_checksums(output_directory: &Path) -> Result<()> {
    let mut file_names = Vec::new();
    for entry in fs::read_dir(output_directory)? {
        file_names.push(entry?.file_name());
    }
    file_names.sort();
    let checksums = build_command("sha256sum", "")
        .args(file_names)
        .current_dir(output_directory)
        .capture_stdout()?;
    fs::write(output_directory.join("SHA256SUMS"), checksums + "\n")?;
    Ok(())
}

/// `cargo package` verifies each crate by building it from its archive, as a user would.
fn package_crates(output_directory: &Path) -> Result<()> {
    build_cargo_command("package --locked --allow-dirty")
        .args(CRATES.map(|name| format!("--package={name}")))
        .run()?;
    for name in CRATES {
        let file_name = format!("{name}-{VERSION}.crate");
        let archive = get_target_path("package").join(&file_name);
        fs::copy(archive, output_directory.join(&file_name))
            .with_context(|| format!("cargo did not produce {file_name}"))?;
    }
    Ok(())
}

/// Writes the chart's archive, and the plain manifests that it renders.
fn package_chart(output_directory: &Path, registry: &str) -> Result<()> {
    let helm = install_helm()?;
    build_command(&helm, "package install/helm/dromos --destination")
        .arg(output_directory)
        .capture_stdout()?;
    let render_chart = |flags: &str| {
        // Without Helm the hooks would run immediately, and one of them uninstalls Dromos.
        let helm_args = format!("template dromos --no-hooks --namespace {NAMESPACE} {flags}");
        build_command(&helm, &helm_args)
            .arg(output_directory.join(format!("dromos-{VERSION}.tgz")))
            .arg("--set-literal")
            .arg(format!("agones.image.registry={registry}"))
            .capture_stdout()
    };
    // `kubectl delete -f` follows this order: deleting the CRDs deletes the servers, and the
    // deletion guard then allows the rest. Helm puts the webhook configurations after every object
    // that they protect.
    let definitions = render_chart("--show-only templates/definitions.yaml")?;
    let namespace =
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAMESPACE}});
    let other_objects = render_chart("--set agones.crds.install=false")?;
    let manifests = format!("{definitions}\n---\n{namespace}\n{other_objects}\n");
    fs::write(
        output_directory.join(format!("dromos-{VERSION}.yaml")),
        manifests,
    )?;
    Ok(())
}

/// Installs helm in the target directory if necessary, and returns its path.
fn install_helm() -> Result<PathBuf> {
    let helm = get_target_path("helm/bin/helm");
    if !helm.exists() {
        cluster::build_script_command("conda")
            .arg(get_target_path("helm"))
            .arg("kubernetes-helm")
            .capture_stdout()?;
    }
    Ok(helm)
}
