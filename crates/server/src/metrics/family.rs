//! The series of one metric. Unlike prometheus-client's `Family`, it bounds their number and
//! removes those of deleted Fleets.

use std::any::Any;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric};
use prometheus_client::metrics::TypedMetric;

use super::labels::{FleetReference, Labels, NO_FLEET};

/// Further series of one metric are not exported.
const MAX_SERIES_COUNT: usize = 20_000;
/// How long a series with [`Retention::UntilIdle`] is exported after its last use.
const IDLE_TIMEOUT: Duration = Duration::from_hours(1);

/// Returns whether a Fleet exists.
pub(super) type FleetFilter<'a> = &'a dyn Fn(FleetReference<'_>) -> bool;

/// How long a series with a `fleet_name` label is exported.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Retention {
    WhileFleetExists,
    /// Also until it has been unused for an hour. For a Fleet that this process does not report.
    UntilIdle,
}

struct Series<M> {
    metric: M,
    /// Until this time, the series is exported even if its Fleet is not found.
    retained_until: Option<Instant>,
}

/// A metric of type `M` for each value of the label set `L`. Clones share the series.
pub struct Family<L, M> {
    /// A counter's name omits `_total`.
    name: &'static str,
    help: &'static str,
    create_metric: fn() -> M,
    series: Arc<Mutex<BTreeMap<L, Series<M>>>>,
}

impl<L, M> Clone for Family<L, M> {
    fn clone(&self) -> Self {
        Self {
            series: self.series.clone(),
            ..*self
        }
    }
}

impl<L: Labels, M: Clone> Family<L, M> {
    pub(super) fn new(name: &'static str, help: &'static str, create_metric: fn() -> M) -> Self {
        Self {
            name,
            help,
            create_metric,
            series: Arc::default(),
        }
    }

    /// Returns a handle to the series with `labels`, and creates the series if needed.
    /// On a hot path with fixed labels, keep the handle.
    pub fn get(&self, labels: L) -> M {
        let has_no_fleet = labels.fleet().is_some_and(|fleet| fleet.name == NO_FLEET);
        let retention = if has_no_fleet {
            Retention::UntilIdle
        } else {
            Retention::WhileFleetExists
        };
        self.get_with_retention(labels, retention)
    }

    /// Like [`Family::get`], with a `retention` that the caller chooses.
    pub fn get_with_retention(&self, labels: L, retention: Retention) -> M {
        let mut all_series = self.series.lock();
        if all_series.len() >= MAX_SERIES_COUNT && !all_series.contains_key(&labels) {
            return (self.create_metric)();
        }
        let series = all_series.entry(labels).or_insert_with(|| Series {
            metric: (self.create_metric)(),
            retained_until: None,
        });
        if retention == Retention::UntilIdle {
            series.retained_until = Some(Instant::now() + IDLE_TIMEOUT);
        }
        series.metric.clone()
    }
}

/// A [`Family`] with its type parameters erased.
pub(super) trait AnyFamily: Any + Send + Sync {
    fn encode(&self, encoder: &mut DescriptorEncoder<'_>) -> fmt::Result;

    /// Removes the series whose Fleet does not exist, unless their [`Retention`] lasts past `now`.
    fn retain_fleets(&self, has_fleet: FleetFilter<'_>, now: Instant);
}

impl<L: Labels, M: EncodeMetric + TypedMetric + Send + 'static> AnyFamily for Family<L, M> {
    fn encode(&self, encoder: &mut DescriptorEncoder<'_>) -> fmt::Result {
        let all_series = self.series.lock();
        if all_series.is_empty() {
            return Ok(());
        }
        let mut encoder = encoder.encode_descriptor(self.name, self.help, None, M::TYPE)?;
        for (labels, series) in all_series.iter() {
            series.metric.encode(encoder.encode_family(labels)?)?;
        }
        Ok(())
    }

    fn retain_fleets(&self, has_fleet: FleetFilter<'_>, now: Instant) {
        self.series.lock().retain(|labels, series| {
            let is_retained = series.retained_until.is_some_and(|until| now < until);
            is_retained || labels.fleet().is_none_or(has_fleet)
        });
    }
}

/// Families by their names.
#[derive(Clone, Default)]
pub(super) struct Families(BTreeMap<&'static str, Arc<dyn AnyFamily>>);

impl Families {
    /// Returns the family `name`, and adds it if needed. Panics if it exists with other types.
    pub fn get_or_insert<L, M>(
        &mut self,
        name: &'static str,
        help: &'static str,
        create_metric: fn() -> M,
    ) -> &Family<L, M>
    where
        L: Labels,
        M: Clone + EncodeMetric + TypedMetric + Send + 'static,
    {
        let family = self
            .0
            .entry(name)
            .or_insert_with(|| Arc::new(Family::<L, M>::new(name, help, create_metric)));
        let family: &dyn Any = &**family;
        family
            .downcast_ref()
            .expect("each metric name has one label set and one type")
    }

    pub fn iter(&self) -> impl Iterator<Item = &dyn AnyFamily> {
        self.0.values().map(Arc::as_ref)
    }
}

#[cfg(test)]
mod tests {
    use prometheus_client::encoding::EncodeLabelSet;
    use prometheus_client::metrics::counter::Counter;

    use super::*;

    #[derive(PartialEq, Eq, PartialOrd, Ord, EncodeLabelSet)]
    struct TestLabels {
        namespace: Option<&'static str>,
        fleet_name: Option<&'static str>,
    }

    impl Labels for TestLabels {
        fn fleet(&self) -> Option<FleetReference<'_>> {
            Some(FleetReference {
                namespace: self.namespace,
                name: self.fleet_name?,
            })
        }
    }

    #[test]
    fn series_without_reported_fleet_expire_when_idle() {
        let family = Family::<TestLabels, Counter>::new("test", "", Counter::default);
        let build_labels = |namespace, fleet_name| TestLabels {
            namespace,
            fleet_name,
        };
        family.get_with_retention(build_labels(None, Some("remote")), Retention::UntilIdle);
        family.get(build_labels(Some("a"), Some(NO_FLEET)));
        family.get(build_labels(Some("a"), Some("f")));
        family.get(build_labels(Some("b"), Some("f")));
        family.get(build_labels(None, None));
        let count_retained_series = |now| {
            family.retain_fleets(
                &|fleet| fleet.namespace == Some("a") && fleet.name == "f",
                now,
            );
            family.series.lock().len()
        };
        assert_eq!(count_retained_series(Instant::now()), 4);
        assert_eq!(count_retained_series(Instant::now() + IDLE_TIMEOUT), 2);
    }
}
