//! Updates a FleetAutoscaler's status from the results of its policy.

use dromos_api::autoscaler::AutoscalerStatus;
use jiff::Timestamp;

use super::load::FleetLoad;
use super::sizing::DesiredSize;
use crate::fleet::ConditionBuilder;

/// The outcome of one evaluation, as the Ready condition reports it.
pub enum PolicyState<'a> {
    /// A policy returned a size.
    Applied {
        /// The value for `lastAppliedPolicy`.
        policy_name: String,
        /// The errors of the chain entries that were skipped.
        message: &'a str,
    },
    /// No schedule is active, so no policy applies.
    NoActiveSchedule,
    /// The policy failed with this message.
    Failed(&'a str),
    /// The Fleet does not exist, as this message states.
    FleetMissing(&'a str),
}

/// Whether a bound determined `size`, and `status` does not report that yet.
pub fn is_newly_limited(status: &AutoscalerStatus, size: DesiredSize) -> bool {
    let is_reported = status.scaling_limited && status.desired_replicas == size.replicas;
    size.bound.is_some() && !is_reported
}

/// Sets `currentReplicas`, `desiredReplicas` and `scalingLimited`.
pub fn update_status_size(status: &mut AutoscalerStatus, load: &FleetLoad, size: DesiredSize) {
    status.current_replicas = load.view.sum_counts().replica_count();
    status.desired_replicas = size.replicas;
    status.scaling_limited = size.bound.is_some();
}

/// Sets the Ready condition, `ableToScale`, `lastAppliedPolicy` and `observedGeneration`. A failure
/// also clears the fields that [`update_status_size`] sets.
pub fn update_status_state(
    status: &mut AutoscalerStatus,
    state: PolicyState<'_>,
    generation: i64,
    now: Timestamp,
) {
    let (is_able_to_scale, reason, message) = match state {
        PolicyState::Applied { message, .. } => (true, "PolicyApplied", message),
        PolicyState::NoActiveSchedule => (true, "NoActiveSchedule", "no schedule is active"),
        PolicyState::Failed(message) => (false, "PolicyFailed", message),
        PolicyState::FleetMissing(message) => (false, "FailedGetFleet", message),
    };
    let builder = ConditionBuilder {
        stored: &status.conditions,
        generation,
        now,
    };
    status.conditions = vec![builder.build("Ready", is_able_to_scale, reason, message)];
    status.able_to_scale = is_able_to_scale;
    status.observed_generation = generation;
    status.last_applied_policy = match state {
        PolicyState::Applied { policy_name, .. } => policy_name,
        _ => String::new(),
    };
    if !is_able_to_scale {
        status.current_replicas = 0;
        status.desired_replicas = 0;
        status.scaling_limited = false;
    }
}
