//! `dromos check`: finds what a cluster would reject in manifests, without a cluster.

mod images;
mod kustomization;
mod metadata;
mod report;
mod rules;
mod schema;
mod spelling;
mod values;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, ensure};

use self::report::Report;
use self::rules::Rules;
use crate::manifest;
use crate::output::{Format, print_lines};
use crate::target::Target;

const MANIFEST_EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];

#[derive(clap::Args)]
pub struct Check {
    /// YAML or JSON files, directories of them, or - for the standard input
    #[arg(value_name = "FILE", required_unless_present = "filename")]
    files: Vec<PathBuf>,
    /// The same, as kubectl takes it
    #[arg(short, long, value_name = "FILE")]
    filename: Vec<PathBuf>,
    /// The install's Helm values, for its port ranges, namespaces, list size and plugin sources.
    /// May be repeated
    #[arg(long, value_name = "FILE")]
    values: Vec<PathBuf>,
    /// Print the report as data
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

impl Check {
    pub fn run(self, target: &Target) -> anyhow::Result<ExitCode> {
        let rules = Rules::new(
            values::read_settings(&self.values)?,
            target.namespace.clone(),
        );
        let mut files = Vec::new();
        for path in self.files.iter().chain(&self.filename) {
            find_files(path, &mut files)?;
        }
        let report = check_files(&files, &rules)?;
        // An empty pipe most often means that the command before it failed.
        ensure!(!report.is_empty(), "there are no objects to check");
        match self.output {
            Some(format) => format.print(&report)?,
            None => print_lines(report.render_lines())?,
        }
        Ok(if report.has_errors() {
            ExitCode::FAILURE
        } else {
            ExitCode::SUCCESS
        })
    }
}

fn check_files(files: &[PathBuf], rules: &Rules) -> anyhow::Result<Report> {
    let kustomize_inputs = kustomization::find_kustomize_inputs(files)?;
    let mut report = Report::default();
    for path in files {
        let file = path.display().to_string();
        let mut input = manifest::open_input(path)?;
        if kustomize_inputs.contains(path) {
            report.add_skipped("Kustomization");
            continue;
        }
        for result in manifest::read_manifests(&mut input) {
            match result {
                Ok(manifest) => match rules.validate_object(&manifest.object) {
                    Some(errors) => report.add_checked(&file, &manifest, errors),
                    None => report.add_skipped(manifest.kind()),
                },
                Err(error) => report.add_parse_error(&file, error),
            }
        }
    }
    Ok(report)
}

/// Adds `path` to `files`, or if it is a directory, the manifests under it. The search skips hidden
/// entries and symbolic links to directories.
fn find_files(path: &Path, files: &mut Vec<PathBuf>) -> anyhow::Result<()> {
    if !path.is_dir() {
        files.push(path.into());
        return Ok(());
    }
    let mut entries: Vec<_> = path
        .read_dir()
        .and_then(|entries| entries.collect())
        .with_context(|| format!("cannot read {}", path.display()))?;
    entries.retain(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    entries.sort_by_key(|entry| entry.file_name());
    for entry in entries {
        let path = entry.path();
        if entry.file_type()?.is_dir() || is_manifest_file(&path) {
            find_files(&path, files)?;
        }
    }
    Ok(())
}

fn is_manifest_file(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    path.is_file()
        && MANIFEST_EXTENSIONS
            .iter()
            .any(|known| extension.eq_ignore_ascii_case(known))
}
