//! Per-process state, which a child created by `fork` must not use or drop.

use std::sync::{Mutex, MutexGuard, PoisonError};

use pyo3::prelude::*;
use tokio::runtime::{Builder, Runtime};

/// A value that a forked child can neither access nor drop. The child shares the parent's sockets
/// and has none of its threads, so either could corrupt the parent's connections or deadlock.
pub struct ProcessBound<T> {
    value: Option<T>,
    owner_pid: u32,
}

impl<T> ProcessBound<T> {
    pub fn new(value: T) -> Self {
        Self {
            value: Some(value),
            owner_pid: std::process::id(),
        }
    }

    /// Returns `None` in a forked child.
    pub fn get(&self) -> Option<&T> {
        if self.is_owner_process() {
            self.value.as_ref()
        } else {
            None
        }
    }

    pub fn into_inner(mut self) -> Option<T> {
        if self.is_owner_process() {
            self.value.take()
        } else {
            None
        }
    }

    fn is_owner_process(&self) -> bool {
        self.owner_pid == std::process::id()
    }
}

impl<T> Drop for ProcessBound<T> {
    fn drop(&mut self) {
        if !self.is_owner_process() {
            std::mem::forget(self.value.take());
        }
    }
}

/// A static that each process initializes on first use and never drops.
struct PerProcess<T: 'static>(Mutex<Option<ProcessBound<&'static T>>>);

impl<T> PerProcess<T> {
    const fn new() -> Self {
        Self(Mutex::new(None))
    }

    /// Takes the lock only with the GIL held, so no `fork` can happen meanwhile.
    fn get_or_try_init(
        &self,
        _py: Python<'_>,
        initialize: impl FnOnce() -> std::io::Result<T>,
    ) -> PyResult<&'static T> {
        let mut slot = lock_ignoring_poison(&self.0);
        if let Some(value) = slot.as_ref().and_then(ProcessBound::get) {
            return Ok(value);
        }
        let value: &'static T = Box::leak(Box::new(initialize()?));
        *slot = Some(ProcessBound::new(value));
        Ok(value)
    }
}

/// Selects the thread that polls a connection.
#[derive(Clone, Copy, PartialEq)]
pub enum RuntimeKind {
    /// The thread that waits for a call. It has the lowest latency, but makes no progress between
    /// calls.
    Caller,
    /// One thread for the whole process, for streams and asyncio.
    Background,
}

impl RuntimeKind {
    pub fn get_runtime(self, py: Python<'_>) -> PyResult<&'static Runtime> {
        static CALLER: PerProcess<Runtime> = PerProcess::new();
        static BACKGROUND: PerProcess<Runtime> = PerProcess::new();
        match self {
            Self::Caller => CALLER.get_or_try_init(py, || {
                Builder::new_current_thread()
                    .enable_io()
                    .enable_time()
                    .build()
            }),
            Self::Background => BACKGROUND.get_or_try_init(py, || {
                Builder::new_multi_thread()
                    .worker_threads(1)
                    .thread_name("dromos")
                    .enable_io()
                    .enable_time()
                    .build()
            }),
        }
    }
}

/// Returns the flag that allows the background thread to run Python code. That thread holds the
/// lock while it does. An exiting interpreter terminates any thread that is in Python code by
/// unwinding it, which aborts the process when it reaches a Rust frame.
pub fn get_callback_gate(py: Python<'_>) -> PyResult<&'static Mutex<bool>> {
    static CALLBACK_GATE: PerProcess<Mutex<bool>> = PerProcess::new();
    CALLBACK_GATE.get_or_try_init(py, || Ok(Mutex::new(true)))
}

/// Waits for a running callback to return, and prevents further callbacks.
#[pyfunction]
pub fn stop_callbacks(py: Python<'_>) -> PyResult<()> {
    let callback_gate = get_callback_gate(py)?;
    py.detach(|| *lock_ignoring_poison(callback_gate) = false);
    Ok(())
}

pub fn lock_ignoring_poison<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
