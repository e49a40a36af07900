//! A token bucket. With tokio, pass `tokio::time::Instant::into_std` as the time.

use std::time::{Duration, Instant};

/// Allows `burst` operations at once, and then one per `interval`.
#[derive(Clone, Debug)]
pub struct TokenBucket {
    interval: Duration,
    burst: u32,
    /// When all consumed tokens will have been replenished.
    full_at: Instant,
}

impl TokenBucket {
    /// Returns a bucket that is full at `now`. `burst` must be at least 1.
    pub fn new(burst: u32, interval: Duration, now: Instant) -> Self {
        Self {
            interval,
            burst,
            full_at: now,
        }
    }

    /// Returns the time from `now` until a whole token is available.
    pub fn compute_wait(&self, now: Instant) -> Duration {
        let refill_duration = self.full_at.saturating_duration_since(now);
        refill_duration.saturating_sub(self.interval * (self.burst - 1))
    }

    /// Whether all consumed tokens have been replenished at `now`.
    pub fn is_full(&self, now: Instant) -> bool {
        self.full_at <= now
    }

    /// Consumes `token_count` tokens. Consuming more than are available lengthens the next wait.
    pub fn consume(&mut self, token_count: u32, now: Instant) {
        self.full_at = self.full_at.max(now) + self.interval * token_count;
    }
}
