//! The native part of a GameServer watch, for the blocking and the asyncio client.

use std::pin::Pin;
use std::sync::Arc;

use dromos_sdk::errors::{Error, Result};
use dromos_sdk::{GameServer, Sdk};
use futures::stream::{self, BoxStream, Peekable};
use futures::{FutureExt, StreamExt, TryStreamExt};
use pyo3::prelude::*;
use tokio::runtime::Runtime;
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;

use crate::call::Call;
use crate::errors::{NotConnectedError, convert_sdk_error, parse_seconds};
use crate::messages::GameServerMessage;
use crate::process::ProcessBound;

/// A watch. Waiting and taking are separate steps, so that a cancelled wait loses no update.
#[pyclass(frozen, module = "dromos._native")]
pub struct UpdateStream(ProcessBound<WatchState>);

struct WatchState {
    runtime: &'static Runtime,
    /// `None` after the watch is stopped.
    source: Arc<Mutex<Option<UpdateSource>>>,
    stop_token: CancellationToken,
}

struct UpdateSource {
    sdk: Sdk,
    stream: Peekable<BoxStream<'static, Result<GameServer>>>,
}

impl UpdateSource {
    fn new(sdk: Sdk) -> Self {
        let mut watch_sdk = sdk.clone();
        let open_stream = async move {
            let updates = watch_sdk.watch_gameserver().await?;
            Result::Ok(updates.map_err(Error::from))
        };
        Self {
            sdk,
            stream: stream::once(open_stream).try_flatten().boxed().peekable(),
        }
    }
}

impl UpdateStream {
    pub fn new(runtime: &'static Runtime, sdk: Sdk, stop_token: CancellationToken) -> Self {
        let source = Arc::new(Mutex::new(Some(UpdateSource::new(sdk))));
        let task_source = source.clone();
        let stopped = stop_token.clone().cancelled_owned();
        // Closes the gRPC stream when the watch is stopped.
        runtime.spawn(async move {
            stopped.await;
            *task_source.lock().await = None;
        });
        Self(ProcessBound::new(WatchState {
            runtime,
            source,
            stop_token,
        }))
    }

    fn state(&self) -> PyResult<&WatchState> {
        self.0.get().ok_or_else(|| {
            NotConnectedError::new_err("a watch does not survive fork: open a new one")
        })
    }

    /// Wraps `future` in a call that returns false if the watch is stopped first.
    fn create_stoppable_call(
        &self,
        future: impl Future<Output = bool> + Send + 'static,
    ) -> PyResult<Call> {
        let state = self.state()?;
        let future = state.stop_token.clone().run_until_cancelled_owned(future);
        Ok(Call::new(
            state.runtime,
            future.map(|result| Ok(result.unwrap_or(false))),
        ))
    }
}

#[pymethods]
impl UpdateStream {
    /// The call returns true once an update is available, and false if the watch has ended.
    fn wait_for_update(&self) -> PyResult<Call> {
        let source = self.state()?.source.clone();
        self.create_stoppable_call(async move {
            match &mut *source.lock().await {
                Some(source) => Pin::new(&mut source.stream).peek().await.is_some(),
                None => false,
            }
        })
    }

    /// Returns the next update if one has arrived. Never blocks.
    fn take_update(&self) -> PyResult<Option<GameServerMessage>> {
        let state = self.state()?;
        let _context = state.runtime.enter();
        if state.stop_token.is_cancelled() {
            return Ok(None);
        }
        let Ok(mut source) = state.source.try_lock() else {
            return Ok(None);
        };
        let Some(source) = source.as_mut() else {
            return Ok(None);
        };
        let update = source.stream.next().now_or_never().flatten();
        let server = update.transpose().map_err(convert_sdk_error)?;
        Ok(server.map(GameServerMessage))
    }

    /// Restarts the watch from the current GameServer, after `retry_interval` seconds.
    fn reopen(&self, retry_interval: f64) -> PyResult<Call> {
        let delay = parse_seconds("retry_interval", Some(retry_interval))?;
        let source = self.state()?.source.clone();
        self.create_stoppable_call(async move {
            tokio::time::sleep(delay).await;
            let mut source = source.lock().await;
            *source = source
                .take()
                .map(|previous| UpdateSource::new(previous.sdk));
            source.is_some()
        })
    }

    fn stop(&self) {
        if let Some(state) = self.0.get() {
            state.stop_token.cancel();
        }
    }
}

impl Drop for UpdateStream {
    fn drop(&mut self) {
        self.stop();
    }
}
