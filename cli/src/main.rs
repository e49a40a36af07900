//! The `dromos` binary: the operator's commands, and the roles that run in the cluster.

mod allocate;
mod check;
mod completion;
mod connection;
mod manifest;
mod name;
mod output;
mod ping;
mod process;
mod roles;
mod target;
mod top;
mod why;

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::ensure;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use target::Target;

/// The exit code that a shell reports for a process that SIGPIPE terminated.
const BROKEN_PIPE_EXIT_CODE: u8 = 141;

/// Dedicated game servers on Kubernetes
#[derive(Parser)]
#[command(name = "dromos", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    target: Target,
}

#[derive(Subcommand)]
enum Command {
    /// Show Fleets, server states, rollouts and the allocation rate
    Top(top::Top),
    /// Say why a server is not Ready, or a Fleet is short
    Why(why::Why),
    /// Allocate a game server
    Allocate(allocate::Allocate),
    /// Check manifests by the cluster's rules, with no cluster
    Check(check::Check),
    /// Remove every game server and all that Dromos made. `helm uninstall` runs it
    Uninstall(roles::Uninstall),
    /// Print a shell's completion script, as in `source <(dromos completion bash)`
    Completion(completion::Completion),
    #[command(flatten)]
    Role(Role),
}

// Only the chart runs these.
#[derive(Subcommand)]
enum Role {
    /// Runs game servers, fleets, autoscalers and the allocation engine. One replica leads.
    #[command(hide = true)]
    Controller(Box<roles::Controller>),
    /// Serves the admission webhooks and the GameServerAllocation API.
    #[command(hide = true)]
    Extensions(roles::Extensions),
    /// Serves allocations to matchmakers over gRPC and REST.
    #[command(hide = true)]
    Allocator(roles::Allocator),
    /// Responds over HTTP and UDP, so that players can measure their latency.
    #[command(hide = true)]
    Ping(ping::Ping),
    /// Stops Agones's controller and saves what its games and matchmakers rely on. `helm upgrade`
    /// runs it.
    #[command(hide = true)]
    TakeOver(roles::TakeOver),
    /// Compiles the Wasm module on standard input. The controller runs it as a child process.
    #[command(hide = true, name = dromos_plugins::COMPILER_COMMAND)]
    CompilePlugin,
}

fn main() -> ExitCode {
    match run_program() {
        Ok(exit_code) => exit_code,
        Err(error) if is_broken_pipe(&error) => BROKEN_PIPE_EXIT_CODE.into(),
        Err(error) => {
            eprintln!("error: {}", output::format_error(&error));
            ExitCode::FAILURE
        }
    }
}

fn is_broken_pipe(error: &anyhow::Error) -> bool {
    let io_error = error.downcast_ref::<io::Error>();
    io_error.is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

fn build_command() -> clap::Command {
    completion::add_target_candidates(Cli::command())
}

fn run_program() -> anyhow::Result<ExitCode> {
    let path = PathBuf::from(std::env::args_os().next().unwrap_or_default());
    let program = path.file_name().unwrap_or_default().to_string_lossy();
    if completion::try_complete(&program, build_command)? {
        return Ok(ExitCode::SUCCESS);
    }
    let usage_name = if program == "kubectl-dromos" {
        "kubectl dromos"
    } else {
        "dromos"
    };
    let cli = Cli::from_arg_matches(&build_command().bin_name(usage_name).get_matches())?;
    // The API server is the bottleneck, so more threads would only cost memory on a large node.
    tokio::runtime::Builder::new_multi_thread()
        .worker_threads(2)
        .enable_all()
        .build()?
        .block_on(cli.run())
}

impl Cli {
    async fn run(self) -> anyhow::Result<ExitCode> {
        match self.command {
            Command::Allocate(command) => return command.run(self.target).await,
            Command::Check(command) => return command.run(&self.target),
            Command::Top(command) => command.run(&self.target).await?,
            Command::Why(command) => command.run(&self.target).await?,
            Command::Uninstall(command) => command.run(&self.target).await?,
            Command::Completion(command) => command.run()?,
            Command::Role(role) => {
                // Ignoring the options could act on the wrong cluster.
                ensure!(
                    self.target == Target::default(),
                    "this runs in a Pod, and takes no cluster options"
                );
                role.run().await?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

impl Role {
    async fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Controller(role) => role.run().await,
            Self::Extensions(role) => role.run().await,
            Self::Allocator(role) => role.run().await,
            Self::Ping(role) => role.run().await,
            Self::TakeOver(role) => role.run().await,
            Self::CompilePlugin => Ok(dromos_plugins::run_compiler()?),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn command_definition_has_no_conflicts() {
        build_command().debug_assert();
    }
}
