//! Computes how long a set retains a server that turned Unhealthy before Ready, as Agones does.

use jiff::{SignedDuration, Timestamp};

/// The first non-zero delay, and the time after the first failure during which the delay is zero.
const MIN_DELAY: SignedDuration = SignedDuration::from_secs(10);
const MAX_DELAY: SignedDuration = SignedDuration::from_mins(5);
/// A failure that follows the previous one by more than this counts as the first.
const RESET_INTERVAL: SignedDuration = SignedDuration::from_mins(10);

#[derive(Clone, Debug, Default)]
pub struct Retention {
    /// A server is replaced this long after its failure.
    pub delay: SignedDuration,
    delay_changed_at: Timestamp,
    last_failure_at: Option<Timestamp>,
}

impl Retention {
    /// Doubles `delay` at most once in each delay, so servers that fail together count once.
    pub fn record_failure(&mut self, now: Timestamp) {
        let is_first_failure = self
            .last_failure_at
            .is_none_or(|failed_at| now.duration_since(failed_at) > RESET_INTERVAL);
        if is_first_failure {
            self.delay = SignedDuration::ZERO;
            self.delay_changed_at = now;
        } else if now.duration_since(self.delay_changed_at) >= self.delay.max(MIN_DELAY) {
            self.delay = (self.delay * 2).clamp(MIN_DELAY, MAX_DELAY);
            self.delay_changed_at = now;
        }
        self.last_failure_at = Some(now);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delay_doubles_once_per_delay_up_to_five_minutes_and_resets_after_ten() {
        let mut retention = Retention::default();
        for (failure_second, expected_delay_seconds) in [
            (0, 0),
            (9, 0),
            (10, 10),
            (19, 10),
            (20, 20),
            (39, 20),
            (40, 40),
            (80, 80),
            (160, 160),
            (320, 300),
            (920, 300),
            (1521, 0),
            (1531, 10),
        ] {
            retention.record_failure(Timestamp::from_second(failure_second).unwrap());
            assert_eq!(
                retention.delay.as_secs(),
                expected_delay_seconds,
                "failure at second {failure_second}"
            );
        }
    }
}
