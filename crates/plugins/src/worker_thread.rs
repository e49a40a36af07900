//! Runs Wasm on a low-priority thread, and interrupts it at a timeout or when its caller is
//! dropped.

use std::time::Duration;

use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use crate::engine::ENGINE;
use crate::error::PluginError;

const INTERRUPT_INTERVAL: Duration = Duration::from_millis(10);

/// `work` must check its token at each epoch of the engine. The epoch advances only while some
/// work is being interrupted.
pub async fn run_interruptibly<T: Send + 'static>(
    timeout: Duration,
    work: impl FnOnce(CancellationToken) -> T + Send + 'static,
) -> Result<T, PluginError> {
    let interrupt = CancellationToken::new();
    let _interrupt_on_drop = interrupt.clone().drop_guard();
    let work_interrupt = interrupt.clone();
    let (sender, mut receiver) = oneshot::channel();
    let run_work = move || {
        lower_priority();
        _ = sender.send(work(work_interrupt));
    };
    std::thread::Builder::new()
        .name("wasm".into())
        .spawn(run_work)
        .map_err(PluginError::SpawnThread)?;
    let supervisor = tokio::spawn(async move {
        let completion = interrupt.run_until_cancelled(&mut receiver);
        if let Ok(Some(result)) = tokio::time::timeout(timeout, completion).await {
            return result;
        }
        interrupt.cancel();
        // One increment could be missed by a thread that is setting its next epoch deadline.
        loop {
            ENGINE.increment_epoch();
            if let Ok(result) = tokio::time::timeout(INTERRUPT_INTERVAL, &mut receiver).await {
                return result;
            }
        }
    });
    match supervisor.await {
        Ok(Ok(output)) => Ok(output),
        _ => Err(PluginError::ThreadLost),
    }
}

/// Lowers the calling thread's scheduling priority. Only Linux has a nice value for each thread.
pub fn lower_priority() {
    #[cfg(target_os = "linux")]
    {
        const NICE_INCREMENT: i32 = 10;
        _ = rustix::process::nice(NICE_INCREMENT);
    }
}
