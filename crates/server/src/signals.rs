//! Graceful shutdown on SIGTERM and SIGINT.

use std::io;
use std::time::Duration;

use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::probes::Readiness;

/// Returns a token that is cancelled `drain_delay` after SIGTERM or SIGINT. `readiness` is cleared
/// immediately, so the Pod leaves its Service's endpoints first.
pub fn cancel_on_signal(
    readiness: &Readiness,
    drain_delay: Duration,
) -> io::Result<CancellationToken> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let shutdown = CancellationToken::new();
    let task_shutdown = shutdown.clone();
    let readiness = readiness.clone();
    tokio::spawn(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        tracing::info!("stopping");
        readiness.set(false);
        tokio::time::sleep(drain_delay).await;
        task_shutdown.cancel();
    });
    Ok(shutdown)
}
