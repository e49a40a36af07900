//! A client's connections, from `connect` to `close`.

use std::sync::Mutex;
use std::time::Duration;

use dromos_sdk::{Options, Pinger, Sdk};
use pyo3::prelude::*;
use tokio::runtime::Runtime;
use tokio_util::sync::CancellationToken;

use crate::call::Call;
use crate::errors::{build_not_connected_error, convert_sdk_error, parse_seconds};
use crate::process::{ProcessBound, RuntimeKind, lock_ignoring_poison};
use crate::watch::UpdateStream;

#[pyclass(frozen, module = "dromos._native")]
pub struct Client {
    options: Options,
    runtime_kind: RuntimeKind,
    // Locked only with the GIL held, and never across Python code.
    session: Mutex<Option<ProcessBound<Session>>>,
}

/// The state between `connect` and `close`.
struct Session {
    call_connection: Connection,
    /// For health and watch streams. Created on first use, so that a program with no streams starts
    /// no thread.
    stream_connection: Mutex<Option<Connection>>,
    pinger: Mutex<Option<Pinger>>,
    close_token: CancellationToken,
    watch_stop_token: CancellationToken,
}

#[derive(Clone)]
struct Connection {
    runtime: &'static Runtime,
    sdk: Sdk,
}

impl Client {
    fn create_connection(&self, py: Python<'_>, runtime_kind: RuntimeKind) -> PyResult<Connection> {
        let runtime = runtime_kind.get_runtime(py)?;
        let _context = runtime.enter();
        Ok(Connection {
            runtime,
            sdk: Sdk::connect_lazy(&self.options).map_err(convert_sdk_error)?,
        })
    }

    fn create_session(&self, py: Python<'_>) -> PyResult<ProcessBound<Session>> {
        let call_connection = self.create_connection(py, self.runtime_kind)?;
        let stream_connection = match self.runtime_kind {
            RuntimeKind::Background => Some(call_connection.clone()),
            RuntimeKind::Caller => None,
        };
        let close_token = CancellationToken::new();
        let watch_stop_token = close_token.child_token();
        Ok(ProcessBound::new(Session {
            call_connection,
            stream_connection: Mutex::new(stream_connection),
            pinger: Mutex::default(),
            close_token,
            watch_stop_token,
        }))
    }

    /// Runs `operation` on the session. Returns `None` if the client is not connected. A forked
    /// child gets a new session.
    fn with_session<T>(
        &self,
        py: Python<'_>,
        operation: impl FnOnce(&Session) -> PyResult<T>,
    ) -> PyResult<Option<T>> {
        let mut slot = lock_ignoring_poison(&self.session);
        let Some(session) = &mut *slot else {
            return Ok(None);
        };
        if let Some(session) = session.get() {
            return operation(session).map(Some);
        }
        *session = self.create_session(py)?;
        session.get().map(operation).transpose()
    }

    fn ensure_session(&self, py: Python<'_>) -> PyResult<()> {
        let mut session = lock_ignoring_poison(&self.session);
        if session.is_none() {
            *session = Some(self.create_session(py)?);
        }
        Ok(())
    }

    fn get_stream_connection(&self, py: Python<'_>, session: &Session) -> PyResult<Connection> {
        let mut slot = lock_ignoring_poison(&session.stream_connection);
        if let Some(connection) = &*slot {
            return Ok(connection.clone());
        }
        let connection = self.create_connection(py, RuntimeKind::Background)?;
        *slot = Some(connection.clone());
        Ok(connection)
    }

    /// Wraps the future that `create_future` returns. The call raises `NotConnectedError` if the
    /// client is closed before it completes.
    pub fn create_call<T, CallFuture>(
        &self,
        py: Python<'_>,
        create_future: impl FnOnce(Sdk) -> CallFuture,
    ) -> PyResult<Call>
    where
        T: for<'py> IntoPyObject<'py> + Send + 'static,
        CallFuture: Future<Output = dromos_sdk::errors::Result<T>> + Send + 'static,
    {
        let call = self.with_session(py, |session| {
            let future = create_future(session.call_connection.sdk.clone());
            let cancellable = session
                .close_token
                .clone()
                .run_until_cancelled_owned(future);
            Ok(Call::new(session.call_connection.runtime, async {
                let result = cancellable.await.ok_or_else(build_not_connected_error)?;
                result.map_err(convert_sdk_error)
            }))
        });
        call?.ok_or_else(build_not_connected_error)
    }
}

#[pymethods]
impl Client {
    #[new]
    fn new(host: String, port: u16, call_timeout: Option<f64>, is_async: bool) -> PyResult<Self> {
        let options = Options {
            host,
            port,
            timeout: parse_seconds("call_timeout", call_timeout)?,
        };
        let runtime_kind = if is_async {
            RuntimeKind::Background
        } else {
            RuntimeKind::Caller
        };
        Ok(Self {
            options,
            runtime_kind,
            session: Mutex::default(),
        })
    }

    fn connect(&self, py: Python<'_>, timeout: Option<f64>) -> PyResult<Call> {
        let timeout = parse_seconds("timeout", timeout)?;
        self.ensure_session(py)?;
        self.create_call(py, |sdk| async move {
            sdk.with_timeout(timeout).get_gameserver().await?;
            Ok(())
        })
    }

    fn require_connection(&self, py: Python<'_>) -> PyResult<()> {
        self.with_session(py, |_| Ok(()))?
            .ok_or_else(build_not_connected_error)
    }

    /// Cancels calls and watches, delivers the last pings, and closes the sockets.
    fn close(&self, py: Python<'_>) -> PyResult<Call> {
        let session = lock_ignoring_poison(&self.session)
            .take()
            .and_then(ProcessBound::into_inner);
        let mut pinger = None;
        if let Some(session) = session {
            session.close_token.cancel();
            pinger = lock_ignoring_poison(&session.pinger).take();
        }
        Ok(Call::new(self.runtime_kind.get_runtime(py)?, async {
            if let Some(pinger) = pinger {
                pinger.finish().await;
            }
            // Polls the runtime, so that a connection on `RuntimeKind::Caller` closes its socket
            // now rather than during a later call.
            tokio::time::sleep(Duration::from_millis(1)).await;
            Ok(())
        }))
    }

    /// For interpreter exit: stops watches and delivers the last pings. Later exit handlers can
    /// still make calls.
    fn close_streams(&self, py: Python<'_>) -> PyResult<()> {
        let pinger = self.with_session(py, |session| {
            session.watch_stop_token.cancel();
            Ok(lock_ignoring_poison(&session.pinger).take())
        });
        if let Some(pinger) = pinger?.flatten() {
            let runtime = RuntimeKind::Background.get_runtime(py)?;
            py.detach(|| runtime.block_on(pinger.finish()));
        }
        Ok(())
    }

    fn send_health_ping(&self, py: Python<'_>) -> PyResult<()> {
        self.with_session(py, |session| {
            let mut pinger = lock_ignoring_poison(&session.pinger);
            if pinger.is_none() {
                let Connection { runtime, sdk } = self.get_stream_connection(py, session)?;
                let _context = runtime.enter();
                *pinger = Some(sdk.pinger());
            }
            if let Some(pinger) = &*pinger {
                pinger.ping();
            }
            Ok(())
        })?;
        Ok(())
    }

    fn open_watch(&self, py: Python<'_>) -> PyResult<UpdateStream> {
        let updates = self.with_session(py, |session| {
            let Connection { runtime, sdk } = self.get_stream_connection(py, session)?;
            Ok(UpdateStream::new(
                runtime,
                sdk,
                session.watch_stop_token.child_token(),
            ))
        });
        updates?.ok_or_else(build_not_connected_error)
    }
}
