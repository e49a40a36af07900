//! The part of a Fleet that `top` and `why` read.

use dromos_api::fleet::FleetStatus;
use dromos_api::{HasKind, Kind};
use serde::Deserialize;

use crate::model::Object;

/// A Fleet without its template. Unlike [`crate::model::Fleet`], it parses even if the template
/// does not, so that such a Fleet can still be listed and diagnosed.
pub type FleetOverview = Object<FleetSize, FleetStatus>;

/// The only field of a Fleet's spec that a [`FleetOverview`] has.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct FleetSize {
    /// The desired number of servers.
    pub replicas: i64,
}

impl HasKind for FleetSize {
    const KIND: Kind = Kind::FLEET;
}
