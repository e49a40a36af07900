//! The game's process, which is started and stopped as the kubelet would do it.

use std::ffi::{OsStr, OsString};
use std::io;
use std::process::ExitStatus;
use std::time::Duration;

use anyhow::Context;
use tokio::process::{Child, Command};
use tokio::time::{sleep, timeout};

use crate::sdk::Sdk;
use crate::serve::SdkServer;
use crate::signals::Signals;
use crate::stdout::print_line;

/// The time from Shutdown to SIGTERM. Most games exit by themselves after Shutdown, and the others
/// wait for the signal that a cluster sends.
const SHUTDOWN_SIGNAL_DELAY: Duration = Duration::from_secs(2);
/// The time from the sidecar's signal to SIGTERM. Ctrl-C reaches the game too, so it may not need
/// a second signal.
const FORWARD_SIGNAL_DELAY: Duration = Duration::from_millis(200);
/// The time from SIGTERM to SIGKILL.
const TERMINATION_GRACE_PERIOD: Duration = Duration::from_secs(10);

pub struct GameProcess {
    child: Child,
}

impl GameProcess {
    /// Starts `program` with the ports of `server` in its environment.
    pub fn start(
        program: &OsStr,
        arguments: &[OsString],
        server: &SdkServer,
    ) -> anyhow::Result<Self> {
        let child = Command::new(program)
            .args(arguments)
            .env(
                "AGONES_SDK_GRPC_PORT",
                server.grpc_address.port().to_string(),
            )
            .env(
                "AGONES_SDK_HTTP_PORT",
                server.http_address.port().to_string(),
            )
            .kill_on_drop(true)
            .spawn()
            .with_context(|| format!("cannot start {}", program.display()))?;
        Ok(Self { child })
    }

    /// Waits for the game to exit, and stops it after Shutdown, `run_timeout` or a signal. Returns
    /// the sidecar's exit code.
    pub async fn supervise(
        mut self,
        sdk: &Sdk,
        run_timeout: impl Future,
        signals: &mut Signals,
    ) -> io::Result<u8> {
        let start_health_checks = async {
            let health = sdk.store.read(|buffer| buffer.stored().spec.health);
            let delay_seconds = health.initial_delay_seconds.try_into().unwrap_or(0);
            sleep(Duration::from_secs(delay_seconds)).await;
            sdk.health.start_checks();
            std::future::pending().await
        };
        let wait_after_shutdown = async {
            sdk.lifecycle.shutdown_requested.cancelled().await;
            sleep(SHUTDOWN_SIGNAL_DELAY).await;
        };
        tokio::select! {
            status = self.child.wait() => return Ok(report_exit_status(status?)),
            () = start_health_checks => {}
            () = wait_after_shutdown => {}
            _ = run_timeout => {}
            () = signals.wait_for_signal() => {
                let _ = timeout(FORWARD_SIGNAL_DELAY, self.child.wait()).await;
            }
        }
        self.stop(signals).await
    }

    /// Sends SIGTERM, and SIGKILL after the grace period or another of the sidecar's `signals`.
    async fn stop(mut self, signals: &mut Signals) -> io::Result<u8> {
        print_line!("Stopping the game.");
        self.send_termination_signal()?;
        let wait_for_exit = timeout(TERMINATION_GRACE_PERIOD, self.child.wait());
        if let Some(Ok(status)) = signals.run_until_signal(wait_for_exit).await {
            let status = status?;
            // Being terminated by the sidecar's signal is not a failure of the game.
            let was_terminated = cfg!(windows) || status.code().is_none();
            return Ok(if was_terminated {
                0
            } else {
                report_exit_status(status)
            });
        }
        print_line!("The game did not stop, so it is killed.");
        self.child.kill().await?;
        Ok(1)
    }

    #[cfg(unix)]
    fn send_termination_signal(&mut self) -> io::Result<()> {
        use rustix::process::{Pid, Signal, kill_process};

        // A child that has exited has no id.
        if let Some(id) = self.child.id()
            && let Some(pid) = id.try_into().ok().and_then(Pid::from_raw)
        {
            kill_process(pid, Signal::TERM)?;
        }
        Ok(())
    }

    #[cfg(windows)]
    fn send_termination_signal(&mut self) -> io::Result<()> {
        self.child.start_kill()
    }
}

/// Prints `status`, and returns the sidecar's exit code for it.
fn report_exit_status(status: ExitStatus) -> u8 {
    let Some(code) = status.code() else {
        print_line!("The game was ended by {status}.");
        return 1;
    };
    print_line!("The game exited with code {code}.");
    code.try_into().unwrap_or(1)
}
