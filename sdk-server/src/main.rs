//! The sidecar: one SDK service over two backends.
//!
//! ```text
//! serve (gRPC, REST) -> sdk -> store (writes::WriteBuffer) <- kubernetes: one watch, one writer
//!                                                          <- local: a file, the game's process
//! ```
//!
//! One process runs for each game server, so it uses one thread and never parses the Pod template.

mod format;
mod gameserver;
mod health;
mod journal;
mod kubernetes;
mod limits;
mod local;
mod options;
mod pool;
mod sdk;
mod serve;
mod signals;
mod snapshot;
mod stdout;
mod store;
mod writes;

use std::process::ExitCode;
use std::time::Duration;

use options::Options;
use signals::Signals;
use tokio::time::sleep;

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    match run(Options::from_process()).await {
        Ok(exit_code) => exit_code,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

async fn run(options: Options) -> anyhow::Result<ExitCode> {
    #[cfg(target_os = "linux")]
    if !options.is_local() {
        make_process_non_dumpable()?;
    }
    let mut signals = Signals::listen()?;
    if options.delay > 0 {
        let delay = sleep(Duration::from_secs(options.delay.into()));
        if signals.run_until_signal(delay).await.is_none() {
            return Ok(ExitCode::SUCCESS);
        }
    }
    if options.is_local() {
        Box::pin(local::run(options, signals)).await
    } else {
        anyhow::ensure!(
            options.local.game.is_empty(),
            "starting a game needs --local"
        );
        Box::pin(kubernetes::run(options, signals)).await
    }
}

/// Under `shareProcessNamespace`, a game with the same uid could otherwise read the service account
/// token in `/proc/PID/root`.
#[cfg(target_os = "linux")]
fn make_process_non_dumpable() -> anyhow::Result<()> {
    use anyhow::Context;
    use rustix::process::{DumpableBehavior, set_dumpable_behavior};

    set_dumpable_behavior(DumpableBehavior::NotDumpable)
        .context("cannot make the process non-dumpable")
}
