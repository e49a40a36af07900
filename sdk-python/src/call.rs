//! A pending SDK call, which Python runs either blocking or with a completion callback.

use std::sync::Mutex;
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use tokio::runtime::Runtime;
use tokio::task::AbortHandle;

use crate::process::{ProcessBound, get_callback_gate, lock_ignoring_poison};

/// The maximum delay before a blocking call handles a signal, such as Ctrl-C.
const SIGNAL_CHECK_INTERVAL: Duration = Duration::from_millis(100);

/// Converts a call's result to a Python object, which requires the GIL.
type ResultConverter = Box<dyn FnOnce(Python<'_>) -> PyResult<Py<PyAny>> + Send>;

/// A call that has not started. The blocking client calls `wait` on it, and the asyncio client
/// `start`.
#[pyclass(frozen, module = "dromos._native")]
pub struct Call {
    runtime: &'static Runtime,
    future: Mutex<Option<ProcessBound<BoxFuture<'static, ResultConverter>>>>,
}

impl Call {
    pub fn new<T>(
        runtime: &'static Runtime,
        future: impl Future<Output = PyResult<T>> + Send + 'static,
    ) -> Self
    where
        T: for<'py> IntoPyObject<'py> + Send + 'static,
    {
        let future =
            future.map(|result| -> ResultConverter { Box::new(|py| result?.into_py_any(py)) });
        Self {
            runtime,
            future: Mutex::new(Some(ProcessBound::new(future.boxed()))),
        }
    }

    fn take_future(&self) -> PyResult<BoxFuture<'static, ResultConverter>> {
        let future = lock_ignoring_poison(&self.future)
            .take()
            .and_then(ProcessBound::into_inner);
        future.ok_or_else(|| {
            PyRuntimeError::new_err("a call can run only once, in the process that created it")
        })
    }
}

#[pymethods]
impl Call {
    /// Runs the call without the GIL, and returns its result.
    fn wait(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        let mut future = self.take_future()?;
        loop {
            let poll_with_timeout =
                async { tokio::time::timeout(SIGNAL_CHECK_INTERVAL, &mut future).await };
            if let Ok(convert_result) = py.detach(|| self.runtime.block_on(poll_with_timeout)) {
                return convert_result(py);
            }
            // A signal handler is Python code, which may fork.
            let suspended = ProcessBound::new(future);
            py.check_signals()?;
            *lock_ignoring_poison(&self.future) = Some(suspended);
            future = self.take_future()?;
        }
    }

    /// Runs the call on the background thread, which then calls `on_complete(result, error)`.
    fn start(&self, py: Python<'_>, on_complete: Py<PyAny>) -> PyResult<CallHandle> {
        let future = self.take_future()?;
        let callback_gate = get_callback_gate(py)?;
        let task = self.runtime.spawn(async move {
            let convert_result = future.await;
            // The guard is kept during the callback, so that `stop_callbacks` waits for it.
            let is_allowed = lock_ignoring_poison(callback_gate);
            if *is_allowed {
                Python::try_attach(move |py| {
                    let (result, error) = match convert_result(py) {
                        Ok(result) => (Some(result), None),
                        Err(error) => (None, Some(error)),
                    };
                    // This fails only if the event loop is closed, and then no task awaits the
                    // result.
                    let _ = on_complete.call1(py, (result, error));
                });
            }
        });
        Ok(CallHandle(ProcessBound::new(task.abort_handle())))
    }
}

/// Cancels a call that runs on the background thread.
#[pyclass(frozen, module = "dromos._native")]
pub struct CallHandle(ProcessBound<AbortHandle>);

#[pymethods]
impl CallHandle {
    fn cancel(&self) {
        if let Some(task) = self.0.get() {
            task.abort();
        }
    }
}
