//! Time series of recent samples, for allocation rates and charts.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use super::snapshot::Snapshot;
use super::state_counts::StateCounts;
use crate::model::Key;

const MAX_SAMPLE_COUNT: usize = 300;
const RATE_WINDOW: Duration = Duration::from_secs(10);

/// The measurements of one sampling period.
pub struct Sample {
    /// The counts at the end of the period.
    pub counts: StateCounts,
    allocation_count: u32,
    period: Duration,
}

/// The most recent samples, oldest first.
#[derive(Default)]
pub struct TimeSeries(VecDeque<Sample>);

/// The time series of all servers, and of each row.
#[derive(Default)]
pub struct History {
    /// Covers all servers.
    pub total: TimeSeries,
    /// Has an entry for each row of the last recorded snapshot.
    pub rows: HashMap<Key, TimeSeries>,
}

impl History {
    /// Appends a sample of length `period` to each series, and sets `allocations_per_second` in
    /// each row of `snapshot`. `allocation_counts` is by row key.
    pub fn record(
        &mut self,
        snapshot: &mut Snapshot,
        allocation_counts: &HashMap<Key, u32>,
        period: Duration,
    ) {
        self.total.push(Sample {
            counts: snapshot.total,
            allocation_count: allocation_counts.values().sum(),
            period,
        });
        let mut previous_rows = std::mem::take(&mut self.rows);
        for row in &mut snapshot.rows {
            let key = row.key();
            let mut series = previous_rows.remove(&key).unwrap_or_default();
            series.push(Sample {
                counts: row.counts,
                allocation_count: allocation_counts.get(&key).copied().unwrap_or(0),
                period,
            });
            row.allocations_per_second = Some(series.allocation_rate());
            self.rows.insert(key, series);
        }
    }
}

impl Sample {
    /// Allocations per second during this sample's period.
    pub fn allocation_rate(&self) -> f64 {
        compute_rate(self.allocation_count, self.period)
    }
}

impl TimeSeries {
    fn push(&mut self, sample: Sample) {
        if self.0.len() == MAX_SAMPLE_COUNT {
            self.0.pop_front();
        }
        self.0.push_back(sample);
    }

    /// Allocations per second over the newest samples that cover `RATE_WINDOW`.
    pub fn allocation_rate(&self) -> f64 {
        let mut allocation_count = 0;
        let mut period = Duration::ZERO;
        for sample in self.0.iter().rev() {
            allocation_count += sample.allocation_count;
            period += sample.period;
            if period >= RATE_WINDOW {
                break;
            }
        }
        compute_rate(allocation_count, period)
    }

    /// Iterates over the newest `count` samples, oldest first.
    pub fn iter_newest(&self, count: usize) -> impl Iterator<Item = &Sample> {
        self.0.iter().skip(self.0.len().saturating_sub(count))
    }
}

/// Returns `count` per second of `period`, or 0 if `period` is zero.
fn compute_rate(count: u32, period: Duration) -> f64 {
    if period.is_zero() {
        0.0
    } else {
        f64::from(count) / period.as_secs_f64()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn build_series(allocation_counts: impl IntoIterator<Item = u32>) -> TimeSeries {
        let mut series = TimeSeries::default();
        for allocation_count in allocation_counts {
            series.push(Sample {
                counts: StateCounts::default(),
                allocation_count,
                period: Duration::from_secs(2),
            });
        }
        series
    }

    #[test]
    fn allocation_rate_covers_last_ten_seconds() {
        assert_eq!(build_series([]).allocation_rate(), 0.0);
        assert_eq!(build_series([3]).allocation_rate(), 1.5);
        assert_eq!(build_series([900, 0, 0, 10, 10, 10]).allocation_rate(), 3.0);
    }

    #[test]
    fn series_keeps_only_newest_samples() {
        let series = build_series(0..1000);
        assert_eq!(series.0.len(), MAX_SAMPLE_COUNT);
        let rates: Vec<f64> = series.iter_newest(2).map(Sample::allocation_rate).collect();
        assert_eq!(rates, [499.0, 499.5]);
    }
}
