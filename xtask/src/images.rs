//! Builds the programs and their image archives, either optimized or from a debug build.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::command::{
    CommandExt, build_cargo_command, build_command, get_target_path, install_if_missing,
};
use crate::{cluster, glibc};

pub struct Program {
    pub file_name: &'static str,
    pub image_name: &'static str,
    pub dockerfile: Option<&'static str>,
}

pub const PROGRAMS: [Program; 3] = [
    Program {
        file_name: "dromos",
        image_name: "dromos",
        dockerfile: Some("Dockerfile"),
    },
    Program {
        file_name: "sdk-server",
        image_name: "dromos-sdk",
        dockerfile: Some("Dockerfile.sdk"),
    },
    Program {
        file_name: "example-game",
        image_name: "example-game",
        dockerfile: None,
    },
];
const PACKAGE_ARGS: &str =
    "--package dromos-cli --package dromos-sdk-server --package dromos-example-game";
const TEST_GAME_SOURCE: &str = "tests/e2e/src/bin/test-game.rs";

/// Without PIE no page is relocated, so all copies of a program on a node share its memory.
const STATIC_RUSTFLAGS: &str = "-C target-feature=+crt-static -C relocation-model=static";

pub fn get_host_tuple() -> Result<String> {
    build_command("rustc", "--print host-tuple").capture_stdout()
}

/// Returns the directory that contains the programs. For a cross build, `linker` is the name and
/// value of the variable that selects the linker.
pub fn compile_static_programs(tuple: &str, linker: Option<(String, &str)>) -> Result<PathBuf> {
    ensure!(
        cfg!(target_os = "linux"),
        "the images contain Linux programs: build them on Linux"
    );
    let c_compiler = linker.as_ref().map_or("cc", |(_, compiler)| compiler);
    glibc::check_version(c_compiler)?;
    // With an explicit `--target`, RUSTFLAGS does not apply to build scripts and proc macros.
    build_cargo_command(&format!(
        "build --profile dist --target {tuple} {PACKAGE_ARGS}"
    ))
    .env("RUSTFLAGS", STATIC_RUSTFLAGS)
    .envs(linker)
    .run()?;
    Ok(get_target_path(tuple).join("dist"))
}

/// Builds with buildah, or with Docker if buildah is missing. Both must accept `flags`.
pub fn build_archive_from_dockerfile(
    archive: &Path,
    tag: &str,
    context: &Path,
    dockerfile: &Path,
    flags: &str,
) -> Result<()> {
    let run_build = |tool: &str, destination: &str| -> Result<()> {
        build_command(tool, &format!("build --quiet {flags} --tag"))
            .arg(destination)
            .arg("--file")
            .arg(std::path::absolute(dockerfile)?)
            .arg(context)
            .capture_stdout()?;
        Ok(())
    };
    let mut buildah_probe = build_command("buildah", "--version");
    if !buildah_probe.succeeds() && build_command("docker", "info").succeeds() {
        run_build("docker", tag)?;
        return build_command("docker", "save --output")
            .arg(archive)
            .arg(tag)
            .run();
    }
    install_if_missing(&mut buildah_probe, "buildah").context("no Docker engine is running")?;
    let destination = format!("docker-archive:{}:{tag}", archive.display());
    run_build("buildah", &destination)
}

/// Builds the optimized static programs and their images in `target/dist`.
pub fn build_dist_images() -> Result<()> {
    let program_directory = compile_static_programs(&get_host_tuple()?, None)?;
    let builder = ImageBuilder::new("dist")?;
    for program in &PROGRAMS {
        let root = builder.create_root_directory(program.image_name)?;
        fs::copy(
            program_directory.join(program.file_name),
            root.join(program.file_name),
        )?;
        builder.build_program_image(program, &root, "")?;
    }
    builder.build_test_game_image()
}

/// Builds images of the debug programs in `target/dev`. They include their shared libraries, which
/// avoids linking the programs again.
pub fn build_dev_images(should_compile: bool) -> Result<()> {
    if should_compile {
        build_cargo_command(&format!("build {PACKAGE_ARGS}")).run()?;
    }
    let builder = ImageBuilder::new("dev")?;
    for program in &PROGRAMS {
        let root = builder.create_root_directory(program.image_name)?;
        let stripped_program = root.join(program.file_name);
        build_command("strip", "-o")
            .arg(&stripped_program)
            .arg(get_target_path("debug").join(program.file_name))
            .run()?;
        let ldd_output = build_command("ldd", "")
            .arg(&stripped_program)
            .capture_stdout()?;
        let library_paths: Vec<_> = ldd_output
            .split_whitespace()
            .filter(|token| token.starts_with('/'))
            .collect();
        build_command("cp", "--parents --dereference")
            .args(&library_paths)
            .arg(&root)
            .run()?;
        let copy_instructions: String = library_paths
            .iter()
            .map(|path| format!("COPY .{path} {path}\n"))
            .collect();
        builder.build_program_image(program, &root, &copy_instructions)?;
    }
    builder.build_test_game_image()
}

/// Writes files in a staging directory and renames them into the output directory, so that a
/// running test never reads a partial file.
pub struct ImageBuilder {
    output_directory: PathBuf,
    staging_directory: TempDir,
}

impl ImageBuilder {
    /// The output directory is `target/<build_name>`.
    pub fn new(build_name: &str) -> Result<Self> {
        let output_directory = get_target_path(build_name);
        fs::create_dir_all(output_directory.join("images"))?;
        Ok(Self {
            staging_directory: TempDir::new_in(&output_directory)?,
            output_directory,
        })
    }

    /// Creates an empty directory for an image's root file system.
    pub fn create_root_directory(&self, directory_name: &str) -> Result<PathBuf> {
        let root = self.staging_directory.path().join(directory_name);
        fs::create_dir(&root)?;
        Ok(root)
    }

    /// Builds an image that contains the files in `root`, without a Dockerfile.
    pub fn build_image_from_root(
        &self,
        image_name: &str,
        root: &Path,
        entrypoint: &[&str],
    ) -> Result<()> {
        self.write_archive(image_name, |archive, tag| {
            cluster::build_script_command("archive")
                .arg(tag)
                .arg(root)
                .args(entrypoint)
                .stdout(File::create(archive)?)
                .capture_stdout()?;
            Ok(())
        })
    }

    /// Builds the image of the program in `root`, from its Dockerfile followed by
    /// `extra_instructions`. Then moves the program to the output directory.
    fn build_program_image(
        &self,
        program: &Program,
        root: &Path,
        extra_instructions: &str,
    ) -> Result<()> {
        if let Some(dockerfile) = program.dockerfile {
            let extended_dockerfile = self.staging_directory.path().join(dockerfile);
            let instructions = fs::read_to_string(dockerfile)? + extra_instructions;
            fs::write(&extended_dockerfile, instructions)?;
            self.write_archive(program.image_name, |archive, tag| {
                build_archive_from_dockerfile(archive, tag, root, &extended_dockerfile, "")
            })?;
        } else {
            let entrypoint = format!("/{}", program.file_name);
            self.build_image_from_root(program.image_name, root, &[&entrypoint])?;
        }
        self.move_to_output(&root.join(program.file_name), program.file_name)
    }

    fn build_test_game_image(&self) -> Result<()> {
        let root = self.create_root_directory("test-game")?;
        let program = root.join("test-game");
        let rustc_args =
            format!("--edition 2024 -C strip=symbols {STATIC_RUSTFLAGS} {TEST_GAME_SOURCE} -o");
        build_command("rustc", &rustc_args).arg(&program).run()?;
        self.build_image_from_root("dromos-test-game", &root, &["/test-game"])?;
        self.move_to_output(&program, "test-game")
    }

    /// Calls `write` with a staging path and the image's tag, and moves the result to `images/`.
    fn write_archive(
        &self,
        image_name: &str,
        write: impl FnOnce(&Path, &str) -> Result<()>,
    ) -> Result<()> {
        let archive = self.staging_directory.path().join("image.tar");
        write(&archive, &format!("local/{image_name}:dev"))?;
        self.move_to_output(&archive, &format!("images/{image_name}.tar"))
    }

    fn move_to_output(&self, source: &Path, relative_path: &str) -> Result<()> {
        fs::rename(source, self.output_directory.join(relative_path))
            .with_context(|| format!("cannot write {relative_path}"))
    }
}
