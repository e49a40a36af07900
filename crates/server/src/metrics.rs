//! Prometheus metrics with typed labels, in a [`Registry`] that each role creates and passes on.
//!
//! Metrics named `agones_` have Agones's names, labels and buckets, so that its dashboards work.
//! Counters and histograms are recorded in a [`Family`] as events occur. Gauges that describe
//! objects are computed in [`Registry::on_scrape`], so that none outlives its object.

mod family;
mod labels;
mod registry;
mod scrape;

pub use family::{Family, Retention};
pub use labels::{FleetReference, Labels, NO_FLEET, NoLabels, ShedWork};
pub use prometheus_client::metrics::counter::Counter;
pub use prometheus_client::metrics::gauge::Gauge;
pub use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
pub use registry::{CONTENT_TYPE, Registry, Reporter, build_latency_histogram};
pub use scrape::{GaugeDescriptor, Scrape};
