//! The delay between retries of a request to the API server.

use std::time::Duration;

use dromos_core::backoff::compute_backoff_delay;

const MAX_RETRY_DELAY: Duration = Duration::from_secs(5);

/// Counts consecutive failures, for exponential backoff with jitter.
#[derive(Default)]
pub struct Backoff {
    failure_count: u32,
}

impl Backoff {
    /// Records a failure, and returns the delay before the next attempt.
    pub fn next_delay(&mut self) -> Duration {
        self.failure_count = self.failure_count.saturating_add(1);
        compute_backoff_delay(self.failure_count, MAX_RETRY_DELAY)
    }

    pub fn reset(&mut self) {
        self.failure_count = 0;
    }
}
