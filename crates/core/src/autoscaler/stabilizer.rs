//! Applies the scale-down delay and scale to zero to the sizes that a policy recommends.

use std::collections::VecDeque;
use std::time::Duration;

use dromos_api::autoscaler::{SCALE_DOWN_DELAY_ANNOTATION, SCALE_TO_ZERO_ANNOTATION};
use dromos_api::parse_duration;

use super::sizing::DesiredSize;
use crate::model::Meta;

/// The durations in an autoscaler's annotations.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct StabilizerSettings {
    scale_down_delay: Duration,
    scale_to_zero_after: Option<Duration>,
}

impl StabilizerSettings {
    /// Reads the annotations in `meta`. One that does not parse counts as absent.
    pub fn from_meta(meta: &Meta) -> Self {
        let parse_annotation = |key| parse_duration(meta.annotation(key)?).ok();
        Self {
            scale_down_delay: parse_annotation(SCALE_DOWN_DELAY_ANNOTATION).unwrap_or_default(),
            scale_to_zero_after: parse_annotation(SCALE_TO_ZERO_ANNOTATION),
        }
    }
}

struct TimedRecommendation {
    recommended_at: Duration,
    replicas: i64,
}

/// The recent recommendations and usage of one Fleet.
///
/// Each `now` is a monotonic time, measured from any one fixed instant.
pub struct Stabilizer {
    settings: StabilizerSettings,
    /// Those within `scale_down_delay`, each smaller and later than the previous one.
    recommendations: VecDeque<TimedRecommendation>,
    last_used_at: Option<Duration>,
    is_in_use: bool,
}

impl Stabilizer {
    /// The Fleet's `replicas` counts as recommended at `now`, so that a restart shortens no delay.
    pub fn new(settings: StabilizerSettings, replicas: i64, now: Duration) -> Self {
        let initial_recommendation = TimedRecommendation {
            recommended_at: now,
            replicas,
        };
        Self {
            settings,
            recommendations: VecDeque::from([initial_recommendation]),
            last_used_at: if replicas > 0 { Some(now) } else { None },
            is_in_use: false,
        }
    }

    /// Records whether a server is in use or has been requested.
    pub fn record_usage(&mut self, is_in_use: bool, now: Duration) {
        // A use that has just ended also counts until `now`.
        if is_in_use || self.is_in_use {
            self.last_used_at = Some(now);
        }
        self.is_in_use = is_in_use;
    }

    /// Records the policy's `size`, and returns the size to apply. That keeps `size.bound` only if
    /// its replica count is unchanged.
    pub fn stabilize(&mut self, size: DesiredSize, now: Duration) -> DesiredSize {
        let replicas = self.stabilize_replicas(size.replicas, now);
        if replicas == size.replicas {
            return size;
        }
        DesiredSize {
            replicas,
            bound: None,
        }
    }

    /// Returns 0 for an idle Fleet, and otherwise the highest recommendation within the delay.
    fn stabilize_replicas(&mut self, mut replicas: i64, now: Duration) -> i64 {
        if self.is_scaled_to_zero(now) {
            self.recommendations.clear();
            return 0;
        }
        // A webhook does not see waiting requests, and could keep a Fleet at zero despite them.
        if self.settings.scale_to_zero_after.is_some() {
            replicas = replicas.max(1);
        }
        self.recommendations.retain(|earlier| {
            let age = now.saturating_sub(earlier.recommended_at);
            earlier.replicas > replicas && age < self.settings.scale_down_delay
        });
        self.recommendations.push_back(TimedRecommendation {
            recommended_at: now,
            replicas,
        });
        self.recommendations[0].replicas
    }

    fn is_scaled_to_zero(&self, now: Duration) -> bool {
        let Some(idle_timeout) = self.settings.scale_to_zero_after else {
            return false;
        };
        if self.is_in_use {
            return false;
        }
        self.last_used_at
            .is_none_or(|used_at| now.saturating_sub(used_at) >= idle_timeout)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each step is a time in seconds, whether the Fleet is in use, and the recommended size.
    fn run_steps(
        settings: StabilizerSettings,
        initial_replicas: i64,
        steps: &[(u64, bool, i64)],
    ) -> Vec<i64> {
        let mut stabilizer = Stabilizer::new(settings, initial_replicas, Duration::ZERO);
        let mut sizes = Vec::new();
        for &(second, is_in_use, recommended_replicas) in steps {
            let now = Duration::from_secs(second);
            stabilizer.record_usage(is_in_use, now);
            sizes.push(stabilizer.stabilize_replicas(recommended_replicas, now));
        }
        sizes
    }

    #[test]
    fn recommendation_applies_immediately_without_delay() {
        let steps = [(0, false, 2), (0, false, 5), (1, false, 0)];
        assert_eq!(
            run_steps(StabilizerSettings::default(), 9, &steps),
            [2, 5, 0]
        );
    }

    #[test]
    fn size_is_maximum_recommendation_within_scale_down_delay() {
        let settings = StabilizerSettings {
            scale_down_delay: Duration::from_secs(60),
            ..StabilizerSettings::default()
        };
        let steps = [
            (0, true, 2),
            (30, true, 7),
            (60, true, 3),
            (90, true, 2),
            (91, true, 20),
        ];
        assert_eq!(run_steps(settings, 9, &steps), [9, 9, 7, 3, 20]);
    }

    #[test]
    fn idle_timeout_counts_from_end_of_last_use() {
        let settings = StabilizerSettings {
            scale_to_zero_after: Some(Duration::from_secs(60)),
            ..StabilizerSettings::default()
        };
        let steps = [
            (0, false, 2),
            (1, true, 0),
            (500, false, 2),
            (559, false, 2),
            (560, false, 2),
        ];
        assert_eq!(run_steps(settings, 0, &steps), [0, 1, 2, 2, 0]);
    }
}
