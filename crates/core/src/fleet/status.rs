//! Computes the statuses of Fleets and GameServerSets.

use dromos_api::fleet::{Condition, FleetStatus, SetStatus};
use dromos_api::names;

use super::conditions::ConditionBuilder;
use super::rollout::compute_target_size;
use super::set::counts::ReplicaCounts;
use super::set::stall::SetHealth;
use super::view::FleetView;
use crate::model::GameServerSet;

/// Returns the status of `set`, whose servers add up to `counts`.
pub fn compute_set_status(set: &GameServerSet, counts: &ReplicaCounts) -> SetStatus {
    SetStatus {
        aggregate: counts.compute_aggregate_status(&set.spec.template.spec),
        shutdown_replicas: counts.terminating,
        label_selector: format!("{}={}", names::SET_LABEL, set.meta.key.name),
    }
}

/// Returns the Fleet's status at the time of `view`.
pub fn compute_fleet_status(view: &FleetView) -> FleetStatus {
    FleetStatus {
        conditions: compute_conditions(view),
        ..compute_fleet_counts(view)
    }
}

/// Returns the Fleet's status without its conditions.
pub fn compute_fleet_counts(view: &FleetView) -> FleetStatus {
    let fleet = &view.fleet;
    let updated_replicas = match &view.current_set {
        Some(current_set) => current_set.counts.replica_count(),
        None => 0,
    };
    FleetStatus {
        aggregate: view
            .sum_counts()
            .compute_aggregate_status(&fleet.spec.template.spec),
        allocations: view.allocation_count,
        updated_replicas,
        label_selector: format!("{}={}", names::FLEET_LABEL, fleet.meta.key.name),
        observed_generation: fleet.meta.generation,
        conditions: Vec::new(),
    }
}

/// Reconciling and Stalled are the condition types that GitOps tools read from any kind.
fn compute_conditions(view: &FleetView) -> Vec<Condition> {
    let counts = view.sum_counts();
    let desired_ready = (view.replicas - counts.in_use_count()).max(0);
    let is_available = counts.ready >= compute_min_available(view, desired_ready);
    let has_desired_ready = (desired_ready..=compute_max_ready(view)).contains(&counts.ready);
    // An autoscaled Fleet under load always has some servers starting.
    let is_scaled = if view.is_autoscaled {
        is_available
    } else {
        has_desired_ready
    };

    let has_old_sets = !view.old_sets.is_empty();
    let has_old_idle_servers = view
        .old_sets
        .iter()
        .any(|old_set| old_set.counts.has_idle_servers());
    let is_rolled_out = view.current_set.is_some() && !has_old_idle_servers;
    let has_been_ready = view.has_current_template_been_ready();

    // The surge beside old servers in use is optional, so a lack of capacity for it is no stall.
    let lacks_only_surge = is_rolled_out && has_been_ready && has_desired_ready;
    let stall_cause = match view.get_stall_cause() {
        Some(cause) if lacks_only_surge && cause.health == SetHealth::InsufficientCapacity => None,
        cause => cause,
    };
    let is_stalled = stall_cause.is_some_and(|cause| cause.is_permanent);

    let is_converged = is_rolled_out && is_scaled && !is_stalled;
    let is_ready = is_converged && has_been_ready;
    let is_untested = is_converged && !has_been_ready && view.replicas == 0;
    let is_reconciling = !is_ready && !is_stalled && !is_untested;

    let (reason, message) = if is_ready {
        ("ServersReady", "the wanted servers are Ready")
    } else if is_untested {
        ("ScaledToZero", "")
    } else if let Some(cause) = stall_cause {
        (cause.reason, cause.message.as_str())
    } else if has_old_sets && !is_rolled_out {
        ("RollingOut", "idle servers of an older template remain")
    } else if has_old_sets && !has_been_ready {
        ("RollingOut", "no server of this template has been Ready")
    } else {
        ("Scaling", "servers are starting or being removed")
    };
    let stall_message = if is_stalled { message } else { "" };

    let builder = ConditionBuilder {
        stored: &view.fleet.status.conditions,
        generation: view.fleet.meta.generation,
        now: view.now,
    };
    let mut conditions = Vec::new();
    // Helm and Flux wait while Ready is False or Unknown, and at 0 replicas no server would ever
    // make it True.
    if !is_untested {
        conditions.push(builder.build("Ready", is_ready, reason, message));
    }
    conditions.push(build_available_condition(&builder, is_available));
    conditions.push(builder.build("Reconciling", is_reconciling, reason, ""));
    conditions.push(builder.build("Stalled", is_stalled, reason, stall_message));
    conditions
}

fn build_available_condition(builder: &ConditionBuilder, is_available: bool) -> Condition {
    if is_available {
        let message = "no more than maxUnavailable of the wanted Ready servers are missing";
        builder.build("Available", true, "EnoughReady", message)
    } else {
        let message = "more than maxUnavailable of the wanted Ready servers are missing";
        builder.build("Available", false, "TooFewReady", message)
    }
}

/// Returns `desired_ready` less `maxUnavailable`, but at least 1 unless `desired_ready` is 0.
fn compute_min_available(view: &FleetView, desired_ready: i64) -> i64 {
    let limits = view.fleet.spec.strategy.get_limits();
    let max_unavailable = limits.max_unavailable.scale_rounding_down(desired_ready);
    let lower_bound = desired_ready.min(1);
    (desired_ready - max_unavailable).max(lower_bound)
}

/// Returns the Ready count of a finished rollout, with the surge beside old servers in use.
fn compute_max_ready(view: &FleetView) -> i64 {
    let old_in_use_count = view
        .old_sets
        .iter()
        .map(|old_set| old_set.counts.in_use_count())
        .sum();
    let current_in_use_count = match &view.current_set {
        Some(current_set) => current_set.counts.in_use_count(),
        None => 0,
    };
    let strategy = &view.fleet.spec.strategy;
    let target_size = compute_target_size(view.replicas, strategy, old_in_use_count);
    (target_size - current_in_use_count).max(0)
}
