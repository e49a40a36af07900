//! Polling for a condition.

use std::fmt::Display;
use std::time::{Duration, Instant};

/// Long, since tests share a small machine. No test asserts on speed.
pub const TEST_TIMEOUT: Duration = Duration::from_secs(120);
const MIN_POLL_INTERVAL: Duration = Duration::from_millis(50);
const MAX_POLL_INTERVAL: Duration = Duration::from_secs(1);
const ASSERT_INTERVAL: Duration = Duration::from_millis(500);

/// The result of one poll: a `bool`, an `Option`, or a `Result` whose error describes the observed
/// state.
pub trait Outcome {
    type Value;
    fn into_result(self) -> Result<Self::Value, String>;
}

impl Outcome for bool {
    type Value = ();
    fn into_result(self) -> Result<(), String> {
        self.then_some(()).into_result()
    }
}

impl<T> Outcome for Option<T> {
    type Value = T;
    fn into_result(self) -> Result<T, String> {
        self.ok_or_else(|| "the condition was false".into())
    }
}

impl<T, E: Display> Outcome for Result<T, E> {
    type Value = T;
    fn into_result(self) -> Result<T, String> {
        self.map_err(|error| error.to_string())
    }
}

/// Calls `poll` until it succeeds, and panics with `description` after [`TEST_TIMEOUT`].
pub async fn wait_until<O: Outcome>(description: &str, poll: impl AsyncFnMut() -> O) -> O::Value {
    wait_until_with_timeout(TEST_TIMEOUT, description, poll).await
}

/// Like [`wait_until`], with another `timeout`.
pub async fn wait_until_with_timeout<O: Outcome>(
    timeout: Duration,
    description: &str,
    mut poll: impl AsyncFnMut() -> O,
) -> O::Value {
    let started_at = Instant::now();
    loop {
        match poll().await.into_result() {
            Ok(value) => return value,
            Err(observed) => assert!(
                started_at.elapsed() < timeout,
                "timed out after {timeout:?} waiting for {description}; last poll: {observed}"
            ),
        }
        let interval = (started_at.elapsed() / 8).clamp(MIN_POLL_INTERVAL, MAX_POLL_INTERVAL);
        tokio::time::sleep(interval).await;
    }
}

/// Panics unless every call of `poll` during `duration` succeeds.
pub async fn assert_holds_for<O: Outcome>(
    duration: Duration,
    description: &str,
    mut poll: impl AsyncFnMut() -> O,
) {
    let started_at = Instant::now();
    while started_at.elapsed() < duration {
        if let Err(observed) = poll().await.into_result() {
            let elapsed = started_at.elapsed();
            panic!("expected {description} for {duration:?}, but after {elapsed:?}: {observed}");
        }
        tokio::time::sleep(ASSERT_INTERVAL).await;
    }
}
