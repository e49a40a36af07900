//! The gauges that are computed from the caches for one scrape.

use std::collections::{HashMap, HashSet};
use std::marker::PhantomData;

use prometheus_client::metrics::gauge::Gauge;

use super::family::Families;
use super::labels::{FleetReference, Labels, NO_FLEET};

/// The name and help text of a gauge with the label set `L`.
pub struct GaugeDescriptor<L> {
    name: &'static str,
    help: &'static str,
    label_type: PhantomData<fn(L)>,
}

impl<L> GaugeDescriptor<L> {
    pub const fn new(name: &'static str, help: &'static str) -> Self {
        Self {
            name,
            help,
            label_type: PhantomData,
        }
    }
}

/// Collects gauges, and the names of the Fleets that exist, during one scrape.
#[derive(Default)]
pub struct Scrape {
    pub(super) gauges: Families,
    namespaces_by_fleet_name: HashMap<String, HashSet<String>>,
}

impl Scrape {
    /// Exports `value` for the series of `gauge` with `labels`, in this scrape only.
    pub fn set<L: Labels>(&mut self, gauge: &GaugeDescriptor<L>, labels: L, value: impl Into<i64>) {
        let family = self
            .gauges
            .get_or_insert::<L, Gauge>(gauge.name, gauge.help, Gauge::default);
        family.get(labels).set(value.into());
    }

    /// Retains the recorded series of this Fleet. Series that no reporter retains are removed.
    pub fn retain_fleet(&mut self, namespace: &str, name: &str) {
        let namespaces = self
            .namespaces_by_fleet_name
            .entry(name.into())
            .or_default();
        namespaces.insert(namespace.into());
    }

    pub(super) fn has_fleet(&self, fleet: FleetReference<'_>) -> bool {
        let namespaces = self.namespaces_by_fleet_name.get(fleet.name);
        match fleet.namespace {
            Some(namespace) => namespaces.is_some_and(|namespaces| namespaces.contains(namespace)),
            None => fleet.name == NO_FLEET || namespaces.is_some(),
        }
    }
}
