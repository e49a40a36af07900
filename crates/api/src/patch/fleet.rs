//! The merge patches of Fleets, GameServerSets and FleetAutoscalers.

use serde::Serialize;

use super::generic::{Patch, Patchable, Replacement};
use crate::autoscaler::{AutoscalerSpec, AutoscalerStatus};
use crate::fleet::{FleetSpec, FleetStatus, Overflow, SetSpec, SetStatus};
use crate::{Priority, Scheduling};

/// A merge patch of a Fleet.
pub type FleetPatch = Patch<FleetSpecPatch, Replacement<FleetStatus>>;
/// A merge patch of a GameServerSet.
pub type SetPatch = Patch<SetSpecPatch, Replacement<SetStatus>>;
/// A merge patch of a FleetAutoscaler, whose status always has every field.
pub type AutoscalerPatch = Patch<(), AutoscalerStatus>;

impl Patchable for FleetSpec {
    type Patch = FleetPatch;
}

impl Patchable for SetSpec {
    type Patch = SetPatch;
}

impl Patchable for AutoscalerSpec {
    type Patch = AutoscalerPatch;
}

/// Changes to a Fleet's `spec`.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct FleetSpecPatch {
    /// The desired number of servers.
    pub replicas: i64,
}

/// Changes to a GameServerSet's `spec`.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct SetSpecPatch {
    /// The desired number of servers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replicas: Option<i64>,
    /// Replaces the fields that the set copies from its Fleet.
    #[serde(flatten)]
    pub settings: Option<Replacement<SetSettings>>,
}

/// The fields of a GameServerSet's `spec` that follow its Fleet's without a rollout.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SetSettings {
    /// `spec.scheduling`.
    pub scheduling: Scheduling,
    /// `spec.priorities`.
    pub priorities: Vec<Priority>,
    /// `spec.allocationOverflow`.
    pub allocation_overflow: Option<Overflow>,
}
