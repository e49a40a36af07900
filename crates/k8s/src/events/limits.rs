//! Rate limiting of Normal Events, and deduplication of Warning Events.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::{Duration, Instant};

use dromos_api::Kind;
use dromos_core::rate_limit::TokenBucket;

/// The token bucket for the Normal Events of each kind.
const NORMAL_BURST: u32 = 25;
const NORMAL_INTERVAL: Duration = Duration::from_millis(200);
/// Equal warnings about one object are written once in this time.
const WARNING_DEDUP_WINDOW: Duration = Duration::from_mins(10);
const MAX_TRACKED_WARNING_COUNT: usize = 20_000;
/// Failures of one operation on one object are reported once they have persisted for this long.
const MIN_FAILURE_DURATION: Duration = Duration::from_secs(5);
/// A failure that follows the previous one by more than this starts a new series. It exceeds every
/// retry delay.
const MAX_FAILURE_INTERVAL: Duration = Duration::from_mins(2);
/// How often the entries that no longer affect a limit are removed.
const PRUNE_INTERVAL: Duration = Duration::from_mins(1);

struct FailureSeries {
    first_at: Instant,
    latest_at: Instant,
}

#[derive(Default)]
pub struct Limits {
    /// By kind and namespace.
    normal_buckets: HashMap<(Kind, Arc<str>), TokenBucket>,
    /// When each warning was last written, by the hash of its uid, reason and cause.
    warned_at: HashMap<u64, Instant>,
    /// By the hash of the uid and the operation.
    failures: HashMap<u64, FailureSeries>,
    pruned_at: Option<Instant>,
    hasher: RandomState,
}

impl Limits {
    /// Returns whether the series of failures has persisted for `MIN_FAILURE_DURATION`.
    pub fn record_failure(&mut self, uid: &str, operation: &str, now: Instant) -> bool {
        self.prune(now);
        let hash = self.hasher.hash_one((uid, operation));
        let series = self.failures.entry(hash).or_insert(FailureSeries {
            first_at: now,
            latest_at: now,
        });
        if now > series.latest_at + MAX_FAILURE_INTERVAL {
            series.first_at = now;
        }
        series.latest_at = now;
        now >= series.first_at + MIN_FAILURE_DURATION
    }

    /// Returns whether a Normal Event may be written, and if so counts it.
    pub fn admit_normal(&mut self, kind: Kind, namespace: &Arc<str>, now: Instant) -> bool {
        self.prune(now);
        let key = (kind, namespace.clone());
        // A partly replenished token is enough.
        let is_exhausted = |bucket: &TokenBucket| bucket.compute_wait(now) >= NORMAL_INTERVAL;
        if self.normal_buckets.get(&key).is_some_and(is_exhausted) {
            return false;
        }
        // Active namespaces share the rate equally, so an Event costs one token for each of them.
        let mut active_namespace_count = 1;
        for ((other_kind, other_namespace), bucket) in &self.normal_buckets {
            if *other_kind == kind && other_namespace != namespace && !bucket.is_full(now) {
                active_namespace_count += 1;
            }
        }
        let bucket = self
            .normal_buckets
            .entry(key)
            .or_insert_with(|| TokenBucket::new(NORMAL_BURST, NORMAL_INTERVAL, now));
        bucket.consume(active_namespace_count, now);
        true
    }

    /// Returns whether a warning is not a duplicate, and if so tracks it.
    pub fn admit_warning(&mut self, uid: &str, reason: &str, cause: &str, now: Instant) -> bool {
        let hash = self.hasher.hash_one((uid, reason, cause));
        if let Some(warned_at) = self.warned_at.get(&hash)
            && now < *warned_at + WARNING_DEDUP_WINDOW
        {
            return false;
        }
        if self.warned_at.len() >= MAX_TRACKED_WARNING_COUNT {
            self.warned_at.clear();
        }
        self.warned_at.insert(hash, now);
        true
    }

    fn prune(&mut self, now: Instant) {
        if self
            .pruned_at
            .is_some_and(|pruned_at| now < pruned_at + PRUNE_INTERVAL)
        {
            return;
        }
        self.pruned_at = Some(now);
        self.normal_buckets.retain(|_, bucket| !bucket.is_full(now));
        self.failures
            .retain(|_, series| now <= series.latest_at + MAX_FAILURE_INTERVAL);
    }
}
