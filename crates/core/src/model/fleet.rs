//! Fleets, GameServerSets and FleetAutoscalers, which are few and so are cached whole.

use dromos_api::autoscaler::{AutoscalerSpec, AutoscalerStatus};
use dromos_api::fleet::{FleetSpec, FleetStatus, SetSpec, SetStatus};

use super::object::Object;

/// A cached Fleet.
pub type Fleet = Object<FleetSpec, FleetStatus>;
/// A cached GameServerSet.
pub type GameServerSet = Object<SetSpec, SetStatus>;
/// A cached FleetAutoscaler.
pub type Autoscaler = Object<AutoscalerSpec, AutoscalerStatus>;
