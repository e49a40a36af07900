//! Shell completion, for `dromos` and for `kubectl dromos`. The shell runs this program for each
//! completion request.

use std::ffi::OsString;
use std::time::Duration;

use anyhow::Context;
use clap::builder::PossibleValuesParser;
use clap::{Args, Command, FromArgMatches};
use clap_complete::env::Shells;
use clap_complete::{ArgValueCandidates, CompleteEnv, CompletionCandidate};
use dromos_api::Kind;
use dromos_core::model::RawObject;

use crate::output::{escape_text, print_lines};
use crate::target::Target;

const COMPLETE_VARIABLE: &str = "DROMOS_COMPLETE";
/// kubectl runs a program of this name to complete a plugin's arguments.
const KUBECTL_COMPLETER: &str = "kubectl_complete-dromos";
/// Cobra's directive that disables the fallback to file names.
const NO_FILES_DIRECTIVE: &str = ":4";
/// The same, and no space is appended to the completed argument.
const NO_FILES_NO_SPACE_DIRECTIVE: &str = ":6";
const COMPLETION_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(clap::Args)]
pub struct Completion {
    #[arg(value_parser = PossibleValuesParser::new(Shells::builtins().names()))]
    shell: String,
}

impl Completion {
    pub fn run(self) -> anyhow::Result<()> {
        let shells = Shells::builtins();
        let shell = shells.completer(&self.shell).context("unknown shell")?;
        Ok(shell.write_registration(
            COMPLETE_VARIABLE,
            "dromos",
            "dromos",
            "dromos",
            &mut std::io::stdout(),
        )?)
    }
}

/// Adds candidates to the arguments of [`Target`], which cannot name them without an import cycle.
pub fn add_target_candidates(command: Command) -> Command {
    command.mut_args(|arg| match arg.get_id().as_str() {
        "namespace" => arg.add(ArgValueCandidates::new(list_namespaces)),
        "context" => arg.add(ArgValueCandidates::new(list_contexts)),
        _ => arg,
    })
}

/// Prints the candidates and returns true, if a shell or kubectl started `program` to complete an
/// argument.
pub fn try_complete(program: &str, build_command: fn() -> Command) -> anyhow::Result<bool> {
    let mut args: Vec<OsString> = std::env::args_os().collect();
    let current_directory = std::env::current_dir().ok();
    if program != KUBECTL_COMPLETER {
        let completer = CompleteEnv::with_factory(build_command).var(COMPLETE_VARIABLE);
        return Ok(completer.try_complete(args, current_directory.as_deref())?);
    }
    if args.len() < 2 {
        args.resize(2, OsString::new());
    }
    let last_index = args.len() - 1;
    let candidates = clap_complete::engine::complete(
        &mut build_command(),
        args,
        last_index,
        current_directory.as_deref(),
    )?;
    let mut lines: Vec<_> = candidates
        .iter()
        .map(|candidate| candidate.get_value().to_string_lossy())
        .collect();
    // The user continues the path after a directory's name.
    let has_directory = lines.iter().any(|value| value.ends_with('/'));
    let directive = if has_directory {
        NO_FILES_NO_SPACE_DIRECTIVE
    } else {
        NO_FILES_DIRECTIVE
    };
    lines.push(directive.into());
    print_lines(lines)?;
    Ok(true)
}

fn list_contexts() -> Vec<CompletionCandidate> {
    let contexts = parse_partial_target()
        .read_kubeconfig()
        .map_or_default(|config| config.contexts);
    contexts
        .into_iter()
        .map(|context| context.name)
        .filter(|name| escape_text(name) == *name)
        .map(CompletionCandidate::from)
        .collect()
}

fn list_namespaces() -> Vec<CompletionCandidate> {
    list_names(&[Kind::NAMESPACE])
}

pub fn list_fleets() -> Vec<CompletionCandidate> {
    list_names(&[Kind::FLEET])
}

pub fn list_fleets_and_servers() -> Vec<CompletionCandidate> {
    list_names(&[Kind::FLEET, Kind::GAME_SERVER])
}

/// Returns no names after an error or `COMPLETION_TIMEOUT`, since completion cannot show an error.
fn list_names(kinds: &[Kind]) -> Vec<CompletionCandidate> {
    let Ok(runtime) = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
    else {
        return Vec::new();
    };
    let fetch = async { tokio::time::timeout(COMPLETION_TIMEOUT, fetch_names(kinds)).await? };
    runtime.block_on(fetch).unwrap_or_default()
}

async fn fetch_names(kinds: &[Kind]) -> anyhow::Result<Vec<CompletionCandidate>> {
    let connection = parse_partial_target().connect().await?;
    let mut names = Vec::new();
    for kind in kinds {
        let objects: Vec<RawObject> = connection.list_objects(*kind, Default::default()).await?;
        for object in objects {
            names.push(CompletionCandidate::new(&*object.meta.key.name));
        }
    }
    Ok(names)
}

/// Extracts the cluster options from the command line that is being completed, which does not
/// parse as a whole yet.
fn parse_partial_target() -> Target {
    // bash splits `--context=a` into three arguments.
    let args: Vec<String> = std::env::args_os()
        .map(|arg| arg.to_string_lossy().into_owned())
        .filter(|arg| arg != "=")
        .collect();
    let build_parser = || Target::augment_args(Command::new("").no_binary_name(true));
    let mut target_args = Vec::new();
    for start in 0..args.len() {
        // An option and its value are one argument or two.
        for length in [1, 2] {
            if let Some(option) = args.get(start..start + length)
                && option[0] != "--"
                && build_parser().try_get_matches_from(option).is_ok()
            {
                target_args.extend(option);
                break;
            }
        }
    }
    build_parser()
        .try_get_matches_from(target_args)
        .and_then(|matches| Target::from_arg_matches(&matches))
        .unwrap_or_default()
}
