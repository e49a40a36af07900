//! Label sets, and how a series refers to a Fleet.

use std::fmt;

use prometheus_client::encoding::{EncodeLabelSet, LabelSetEncoder};

/// The `fleet_name` of a server without a Fleet, and of a request that got no server.
pub const NO_FLEET: &str = "none";

/// The labels of a series. Derive `EncodeLabelSet` and the other supertraits on a struct.
pub trait Labels: EncodeLabelSet + Ord + Send + Sync + 'static {
    /// Returns the Fleet whose deletion ends this series, if the labels have `fleet_name`.
    fn fleet(&self) -> Option<FleetReference<'_>> {
        None
    }
}

/// The `namespace` and `fleet_name` labels of a series.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FleetReference<'a> {
    /// `None` if the series has no such label. It then belongs to every Fleet named `name`.
    pub namespace: Option<&'a str>,
    pub name: &'a str,
}

/// The label set of a metric that has one series.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct NoLabels;

impl EncodeLabelSet for NoLabels {
    fn encode(&self, _encoder: &mut LabelSetEncoder<'_>) -> fmt::Result {
        Ok(())
    }
}

impl Labels for NoLabels {}

/// The `work` label of `dromos_shed_total`: what was dropped or rejected under load.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr, strum::VariantArray,
)]
#[strum(serialize_all = "snake_case")]
pub enum ShedWork {
    Allocation,
    NormalEvent,
    WarningEvent,
}

impl EncodeLabelSet for ShedWork {
    fn encode(&self, encoder: &mut LabelSetEncoder<'_>) -> fmt::Result {
        [("work", <&str>::from(self))].encode(encoder)
    }
}

impl Labels for ShedWork {}
