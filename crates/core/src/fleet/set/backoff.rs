//! Slows the replacement of servers that keep failing.
//!
//! A server that turned Unhealthy before Ready is retained as a replica, which delays its
//! replacement. After any other failure, the set delays its creates.

use jiff::{SignedDuration, Timestamp};

use super::retention::Retention;

/// An unused server that terminates within this time of becoming Ready counts as failed.
pub const MIN_READY_DURATION: SignedDuration = SignedDuration::from_secs(10);
const MAX_DELAY_SECONDS: i64 = 30;
const MAX_CREATES_PER_ATTEMPT: i64 = 16;

/// Counts rounds of failures, not servers: a node failure that terminates fifty servers is one
/// round, and causes no delay.
#[derive(Clone, Debug, Default)]
pub struct CreateBackoff {
    round_count: u32,
    round_started_at: Timestamp,
    next_attempt_at: Timestamp,
    pub retention: Retention,
    pub last_failure: Option<ServerFailure>,
}

#[derive(Clone, Debug)]
pub struct ServerFailure {
    pub failed_at: Timestamp,
    pub created_at: Timestamp,
    pub was_ready: bool,
    /// `Retention` delays this server's replacement, so `next_attempt_at` does not apply.
    pub is_retained: bool,
    pub message: String,
}

pub enum CreateLimit {
    /// This many servers may be created now.
    Allowed(i64),
    /// No server may be created before this time.
    BlockedUntil(Timestamp),
}

impl CreateBackoff {
    pub fn record_failure(&mut self, failure: ServerFailure) {
        if failure.created_at >= self.round_started_at {
            self.round_count += 1;
            self.round_started_at = failure.failed_at;
            self.schedule_next_attempt(failure.failed_at);
        }
        if failure.is_retained {
            self.retention.record_failure(failure.failed_at);
        }
        self.last_failure = Some(failure);
    }

    /// Records that a server is Ready or in use for the first time.
    pub fn record_first_ready(&mut self) {
        if self.is_retaining() {
            self.reset();
        } else {
            self.retention = Retention::default();
        }
    }

    /// Whether `retention` delays the replacement of the last failure. Servers that became Ready
    /// before that failure then do not reset the backoff.
    pub fn is_retaining(&self) -> bool {
        self.last_failure
            .as_ref()
            .is_some_and(|failure| failure.is_retained)
    }

    pub fn reset(&mut self) {
        *self = Self::default();
    }

    /// Whether replacements for failed servers have failed as well.
    pub fn is_failing(&self) -> bool {
        self.round_count >= 2
    }

    /// Returns how long a server must have been Ready to reset the backoff.
    pub fn get_required_ready_duration(&self) -> SignedDuration {
        match &self.last_failure {
            Some(failure) if failure.was_ready => MIN_READY_DURATION,
            _ => SignedDuration::ZERO,
        }
    }

    /// Returns how many of `missing_count` servers may be created: a tenth while the set fails.
    pub fn compute_create_limit(&self, missing_count: i64, now: Timestamp) -> CreateLimit {
        if !self.is_failing() || self.is_retaining() {
            return CreateLimit::Allowed(missing_count);
        }
        if now < self.next_attempt_at {
            return CreateLimit::BlockedUntil(self.next_attempt_at);
        }
        CreateLimit::Allowed((missing_count / 10).clamp(1, MAX_CREATES_PER_ATTEMPT))
    }

    /// The delay is 1 s, and doubles with each further round up to `MAX_DELAY_SECONDS`.
    pub fn schedule_next_attempt(&mut self, now: Timestamp) {
        let exponent = self.round_count.saturating_sub(1);
        let delay_seconds = 2i64.saturating_pow(exponent).min(MAX_DELAY_SECONDS);
        self.next_attempt_at = now + SignedDuration::from_secs(delay_seconds);
    }
}
