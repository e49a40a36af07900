//! The token bucket.

use std::time::{Duration, Instant};

use dromos_core::rate_limit::TokenBucket;

#[test]
fn idle_bucket_allows_only_its_burst_and_then_one_per_interval() {
    let mut now = Instant::now();
    let mut bucket = TokenBucket::new(3, Duration::from_millis(500), now);
    now += Duration::from_secs(3600);
    let mut wait_millis = Vec::new();
    for _ in 0..5 {
        let wait = bucket.compute_wait(now);
        now += wait;
        bucket.consume(1, now);
        wait_millis.push(wait.as_millis());
    }
    assert_eq!(wait_millis, [0, 0, 0, 500, 500]);
}
