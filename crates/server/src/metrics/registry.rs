//! The metrics of one role, and their rendering as OpenMetrics text.

use std::fmt;
use std::sync::{Arc, Weak};
use std::time::Instant;

use parking_lot::Mutex;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, text};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use strum::VariantArray;

use super::family::{Families, Family};
use super::labels::{Labels, ShedWork};
use super::scrape::Scrape;

/// The media type of the text that [`Registry::render`] returns.
pub const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type ScrapeCallback = dyn Fn(&mut Scrape) + Send + Sync;

/// Clones share the metrics. Registering a name again returns the existing family.
#[derive(Clone)]
pub struct Registry {
    families: Arc<Mutex<Families>>,
    callbacks: Arc<Mutex<Vec<Weak<ScrapeCallback>>>>,
}

/// Keeps a callback of [`Registry::on_scrape`] registered until it is dropped.
#[must_use]
pub struct Reporter {
    _callback: Arc<ScrapeCallback>,
}

impl Default for Registry {
    fn default() -> Self {
        let registry = Self {
            families: Arc::default(),
            callbacks: Arc::default(),
        };
        // Prometheus sees no increase in a counter's first sample, so these start at zero.
        for work in ShedWork::VARIANTS {
            registry.get_shed_counter(*work);
        }
        registry
    }
}

impl Registry {
    /// `name` omits the suffix `_total`.
    pub fn register_counter<L: Labels>(
        &self,
        name: &'static str,
        help: &'static str,
    ) -> Family<L, Counter> {
        self.families
            .lock()
            .get_or_insert(name, help, Counter::default)
            .clone()
    }

    pub fn register_gauge<L: Labels>(
        &self,
        name: &'static str,
        help: &'static str,
    ) -> Family<L, Gauge> {
        self.families
            .lock()
            .get_or_insert(name, help, Gauge::default)
            .clone()
    }

    /// `build_histogram` sets the buckets of each series.
    pub fn register_histogram<L: Labels>(
        &self,
        name: &'static str,
        help: &'static str,
        build_histogram: fn() -> Histogram,
    ) -> Family<L, Histogram> {
        self.families
            .lock()
            .get_or_insert(name, help, build_histogram)
            .clone()
    }

    /// Returns the series of `dromos_shed_total` for `work`.
    pub fn get_shed_counter(&self, work: ShedWork) -> Counter {
        let help = "Work that was dropped or rejected under load.";
        self.register_counter("dromos_shed", help).get(work)
    }

    /// Calls `callback` at the start of each scrape, until the returned value is dropped.
    pub fn on_scrape(&self, callback: impl Fn(&mut Scrape) + Send + Sync + 'static) -> Reporter {
        let callback: Arc<ScrapeCallback> = Arc::new(callback);
        let mut callbacks = self.callbacks.lock();
        callbacks.retain(|callback| callback.strong_count() > 0);
        callbacks.push(Arc::downgrade(&callback));
        Reporter {
            _callback: callback,
        }
    }

    /// Returns all metrics as OpenMetrics text. It reads every cached server, so it may block.
    pub fn render(&self) -> Result<String, fmt::Error> {
        let callbacks: Vec<_> = self
            .callbacks
            .lock()
            .iter()
            .filter_map(Weak::upgrade)
            .collect();
        let mut scrape = Scrape::default();
        for callback in callbacks {
            callback(&mut scrape);
        }
        let recorded = self.families.lock().clone();
        for family in recorded.iter() {
            family.retain_fleets(&|fleet| scrape.has_fleet(fleet), Instant::now());
        }

        let mut registry = prometheus_client::registry::Registry::default();
        registry.register_collector(Box::new(scrape.gauges));
        registry.register_collector(Box::new(recorded));
        let mut page = String::new();
        text::encode(&mut page, &registry)?;
        Ok(page)
    }
}

impl Collector for Families {
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> fmt::Result {
        self.iter()
            .try_for_each(|family| family.encode(&mut encoder))
    }
}

impl fmt::Debug for Families {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Families").finish_non_exhaustive()
    }
}

/// Returns a histogram with Agones's buckets for request latency, in seconds.
pub fn build_latency_histogram() -> Histogram {
    Histogram::new([
        0.0, 0.01, 0.025, 0.05, 0.075, 0.1, 0.25, 0.5, 0.75, 1.0, 2.0, 3.0,
    ])
}
