//! The label sets of the Fleet and autoscaler metrics. Fields are exported in declaration order.

use dromos_server::metrics::{FleetReference, Labels};
use prometheus_client::encoding::EncodeLabelSet;

#[derive(PartialEq, Eq, PartialOrd, Ord, EncodeLabelSet)]
pub struct FleetLabels {
    pub name: String,
    pub namespace: String,
    pub r#type: String,
}

impl Labels for FleetLabels {}

#[derive(PartialEq, Eq, PartialOrd, Ord, EncodeLabelSet)]
pub struct CounterLabels {
    pub name: String,
    pub namespace: String,
    pub counter: String,
    pub r#type: &'static str,
}

impl Labels for CounterLabels {}

#[derive(PartialEq, Eq, PartialOrd, Ord, EncodeLabelSet)]
pub struct ListLabels {
    pub name: String,
    pub namespace: String,
    pub list: String,
    pub r#type: &'static str,
}

impl Labels for ListLabels {}

/// Used only for gauges of one scrape, which are exported even if the Fleet does not exist.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, EncodeLabelSet)]
pub struct AutoscalerLabels {
    pub name: String,
    pub fleet_name: String,
    pub namespace: String,
}

impl Labels for AutoscalerLabels {}

/// [`AutoscalerLabels`] with a `type`.
#[derive(PartialEq, Eq, PartialOrd, Ord, EncodeLabelSet)]
pub struct BufferLabels {
    pub name: String,
    pub fleet_name: String,
    pub namespace: String,
    pub r#type: &'static str,
}

impl Labels for BufferLabels {}

#[derive(PartialEq, Eq, PartialOrd, Ord, EncodeLabelSet)]
pub struct CreationLabels {
    /// Agones exports the size of a batch of creates here.
    pub name: &'static str,
    /// `none` or `error`.
    pub r#type: &'static str,
    pub fleet_name: String,
    pub namespace: String,
}

impl Labels for CreationLabels {
    fn fleet(&self) -> Option<FleetReference<'_>> {
        Some(FleetReference {
            namespace: Some(&self.namespace),
            name: &self.fleet_name,
        })
    }
}
