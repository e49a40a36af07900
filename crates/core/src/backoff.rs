//! Exponential backoff with jitter.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};

/// The upper bound of the delay after the first failure.
const INITIAL_DELAY: Duration = Duration::from_millis(100);
/// After this many doublings, the delay has reached any `max_delay` in use.
const MAX_DOUBLINGS: u32 = 32;

/// Returns the delay after `failure_count` consecutive failures.
///
/// It is random, between half of a bound and the bound. The bound doubles from 100 ms to
/// `max_delay`.
pub fn compute_backoff_delay(failure_count: u32, max_delay: Duration) -> Duration {
    // backon's jitter adds up to 100%, so it is given half of each bound.
    let mut delays = ExponentialBuilder::new()
        .with_min_delay(INITIAL_DELAY / 2)
        .with_max_delay(max_delay / 2)
        .with_jitter()
        .without_max_times()
        .build();
    let doubling_count = failure_count.saturating_sub(1).min(MAX_DOUBLINGS);
    delays
        .nth(doubling_count as usize)
        .expect("the sequence is infinite")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delay_doubles_up_to_the_maximum() {
        for (failure_count, bound_millis) in
            [(1, 100), (2, 200), (4, 800), (7, 5000), (u32::MAX, 5000)]
        {
            let millis = compute_backoff_delay(failure_count, Duration::from_secs(5)).as_millis();
            assert!(
                (bound_millis / 2 - 1..=bound_millis).contains(&millis),
                "{failure_count}: {millis}"
            );
        }
    }
}
