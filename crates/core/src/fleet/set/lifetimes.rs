//! Detects, from the lifetimes of its servers, a version that fails after Ready.

use std::collections::VecDeque;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

/// Older terminations are ignored, and so is the failure of a server with a longer lifetime.
const OBSERVATION_WINDOW: SignedDuration = SignedDuration::from_mins(10);
const MIN_FAILURE_COUNT: usize = 2;
const MAX_RECORDED_FAILURES: usize = 1000;
/// Small, so that a long record of completed matches does not hide a new series of failures.
const MAX_RECORDED_COMPLETIONS: usize = 32;
/// Servers that became Ready together have ages that differ by less than this.
const AGE_TOLERANCE: SignedDuration = SignedDuration::from_secs(1);
const RECOVERY_MARGIN: SignedDuration = SignedDuration::from_secs(10);
const MAX_RECOVERY_DURATION: SignedDuration = SignedDuration::from_hours(1);

/// A version's failure, as its ControllerRevision stores it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct VersionFailure {
    pub detected_at: Timestamp,
    /// `Some` if servers fail after Ready: the lifetime that a later server must reach for the
    /// version to count as recovered.
    #[serde(rename = "probation")]
    pub recovery_duration: Option<SignedDuration>,
    /// Only servers that had been Allocated or Reserved failed.
    #[serde(default)]
    pub is_in_matches: bool,
    pub message: String,
}

#[derive(Clone, Copy, Debug)]
struct Termination {
    terminated_at: Timestamp,
    /// Measured from when the server was first Ready or in use.
    lifetime: SignedDuration,
    is_idle_failure: bool,
}

#[derive(Clone, Copy, Debug)]
struct Recovery {
    recovered_at: Timestamp,
    /// The `recovery_duration` of the failure that was cleared.
    duration: SignedDuration,
}

#[derive(Debug, Default)]
pub struct LifetimeTracker {
    failures: VecDeque<Termination>,
    completions: VecDeque<Termination>,
    pub version_failure: Option<VersionFailure>,
    last_recovery: Option<Recovery>,
}

impl LifetimeTracker {
    /// Whether the version has failed, and only in servers that had been in use.
    pub fn is_failing_in_matches(&self) -> bool {
        self.version_failure
            .as_ref()
            .is_some_and(|failure| failure.is_in_matches)
    }

    /// Records a server that terminated for a reason other than a failure of its version.
    pub fn record_completion(&mut self, lifetime: SignedDuration, now: Timestamp) {
        let termination = Termination {
            terminated_at: now,
            lifetime,
            is_idle_failure: false,
        };
        push_termination(&mut self.completions, MAX_RECORDED_COMPLETIONS, termination);
    }

    /// Clears a failure in matches if the server that completed a match became Ready after it, and
    /// lived for its `recovery_duration`.
    pub fn record_completed_match(&mut self, first_ready_at: Timestamp, now: Timestamp) {
        if self.is_failing_in_matches() {
            self.check_recovery(std::iter::once(first_ready_at), now);
        }
    }

    /// Records a failed server. `live_ages` are the ages of the servers that are still running.
    ///
    /// The version fails once more servers have failed than have outlived the median lifetime of
    /// the failed ones, so rare crashes in a large set never count.
    pub fn record_failure(
        &mut self,
        lifetime: SignedDuration,
        has_been_in_use: bool,
        message: String,
        live_ages: impl Iterator<Item = SignedDuration>,
        now: Timestamp,
    ) {
        if lifetime > OBSERVATION_WINDOW || self.version_failure.is_some() {
            return;
        }
        let termination = Termination {
            terminated_at: now,
            lifetime,
            is_idle_failure: !has_been_in_use,
        };
        push_termination(&mut self.failures, MAX_RECORDED_FAILURES, termination);
        let failure_count = self.failures.len();
        if failure_count < MIN_FAILURE_COUNT {
            return;
        }

        let mut lifetimes: Vec<_> = self.failures.iter().map(|entry| entry.lifetime).collect();
        lifetimes.sort_unstable();
        let median_lifetime = lifetimes[(failure_count - 1) / 2];
        let max_lifetime = lifetimes[failure_count - 1];
        let completed_lifetimes = self
            .completions
            .iter()
            .filter(|completion| now < completion.terminated_at + OBSERVATION_WINDOW)
            .map(|completion| completion.lifetime);
        let survivor_count = live_ages
            .chain(completed_lifetimes)
            .filter(|age| *age + AGE_TOLERANCE >= median_lifetime)
            .count();
        if failure_count > survivor_count {
            self.version_failure = Some(VersionFailure {
                detected_at: now,
                recovery_duration: Some(self.compute_recovery_duration(max_lifetime, now)),
                is_in_matches: !self.failures.iter().any(|entry| entry.is_idle_failure),
                message,
            });
        }
    }

    /// Restores a `failure` that an earlier leader stored, unless the version has recovered since.
    pub fn restore_failure(&mut self, failure: &VersionFailure) {
        let has_recovered = self
            .last_recovery
            .is_some_and(|recovery| failure.detected_at <= recovery.recovered_at);
        if self.version_failure.is_none() && failure.recovery_duration.is_some() && !has_recovered {
            self.version_failure = Some(failure.clone());
        }
    }

    /// Clears the failure if one of the servers' `start_times` is not before its detection, and is
    /// at least its `recovery_duration` before `now`.
    pub fn check_recovery(
        &mut self,
        mut start_times: impl Iterator<Item = Timestamp>,
        now: Timestamp,
    ) {
        let Some(failure) = &self.version_failure else {
            return;
        };
        let Some(duration) = failure.recovery_duration else {
            return;
        };
        let has_recovered = start_times.any(|started_at| {
            started_at >= failure.detected_at && now.duration_since(started_at) >= duration
        });
        if has_recovered {
            *self = Self {
                last_recovery: Some(Recovery {
                    recovered_at: now,
                    duration,
                }),
                ..Self::default()
            };
        }
    }

    /// A failure soon after a recovery doubles the duration, so an unreliable version is allocated
    /// less and less often.
    fn compute_recovery_duration(
        &self,
        max_lifetime: SignedDuration,
        now: Timestamp,
    ) -> SignedDuration {
        let mut duration =
            SignedDuration::from_secs(max_lifetime.as_secs() * 3 / 2) + RECOVERY_MARGIN;
        if let Some(recovery) = self.last_recovery
            && now < recovery.recovered_at + OBSERVATION_WINDOW
        {
            duration = duration.max(recovery.duration.saturating_mul(2));
        }
        duration.min(MAX_RECOVERY_DURATION)
    }
}

/// Appends `termination`, and evicts the entries beyond `max_count` or `OBSERVATION_WINDOW`.
fn push_termination(
    terminations: &mut VecDeque<Termination>,
    max_count: usize,
    termination: Termination,
) {
    while let Some(oldest) = terminations.front() {
        let is_expired = termination.terminated_at >= oldest.terminated_at + OBSERVATION_WINDOW;
        if !is_expired && terminations.len() < max_count {
            break;
        }
        terminations.pop_front();
    }
    terminations.push_back(termination);
}
