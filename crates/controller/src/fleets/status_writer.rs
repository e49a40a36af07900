//! Writes the statuses of Fleets and sets when they change, at a bounded rate.

use std::sync::Arc;
use std::time::Duration;

use dromos_api::Kind;
use dromos_api::fleet::{FleetStatus, SetStatus};
use dromos_api::patch::{FleetPatch, Replacement, SetPatch};
use dromos_core::fleet::{
    FleetView, Uid, compute_fleet_status, compute_set_status, find_true_condition,
};
use dromos_core::model::Key;
use dromos_k8s::Action;

use super::context::FleetContext;
use super::queue_keys::StatusTarget;

pub const STATUS_OPERATION: &str = "write its status";
const WRITE_INTERVAL: Duration = Duration::from_secs(1);
/// Applies to the write that completes a scale-up or scale-down, since users and tools wait for it.
const FINAL_WRITE_INTERVAL: Duration = Duration::from_millis(100);

pub async fn write_status(context: Arc<FleetContext>, target: StatusTarget) -> Action {
    match target {
        StatusTarget::Fleet(key) => write_fleet_status(&context, &key).await,
        StatusTarget::Set(set_id) => write_set_status(&context, &set_id.uid).await,
    }
}

async fn write_fleet_status(context: &FleetContext, key: &Key) -> Action {
    let Some(view) = context.build_fleet_view(key) else {
        return Action::AwaitChange;
    };
    let stored_status = &view.fleet.status;
    let status = compute_fleet_status(&view);
    if *stored_status == status {
        return Action::AwaitChange;
    }
    let interval = get_write_interval(is_ready(&status) && !is_ready(stored_status));
    let delay = context.index.update(|index| {
        index.acquire_fleet_status_slot(key, interval, context.get_monotonic_time())
    });
    if let Some(delay) = delay {
        return Action::RequeueAfter(delay);
    }
    emit_stall_event(context, &view, &status);
    let patch = FleetPatch::from_status(Replacement::new(stored_status, &status));
    match context.fleets.write_status(key, &patch).await {
        Ok(_) => Action::AwaitChange,
        Err(error) => {
            context.handle_failure(Kind::FLEET, &view.fleet.meta, STATUS_OPERATION, &error)
        }
    }
}

/// Records a Warning if `new_status` is Stalled for a reason that the stored status does not have.
fn emit_stall_event(context: &FleetContext, view: &FleetView, new_status: &FleetStatus) {
    let Some(cause) = view.get_stall_cause() else {
        return;
    };
    let is_stalled = find_true_condition(&new_status.conditions, "Stalled").is_some();
    let stored_stall = find_true_condition(&view.fleet.status.conditions, "Stalled");
    if is_stalled && stored_stall.is_none_or(|condition| condition.reason != cause.reason) {
        let events = &context.controller.events;
        events.record_warning(Kind::FLEET, &view.fleet.meta, cause.reason, &cause.message);
    }
}

async fn write_set_status(context: &FleetContext, uid: &Uid) -> Action {
    let Some((set, counts)) = context.index.read(|index| index.get_set_with_counts(uid)) else {
        return Action::AwaitChange;
    };
    let status = compute_set_status(&set, &counts);
    if set.status == status {
        return Action::AwaitChange;
    }
    let replicas = i64::from(set.spec.replicas);
    let is_final_write = count_serving_replicas(&status) == replicas
        && count_serving_replicas(&set.status) != replicas;
    let interval = get_write_interval(is_final_write);
    let delay = context
        .index
        .update(|index| index.acquire_set_status_slot(uid, interval, context.get_monotonic_time()));
    if let Some(delay) = delay {
        return Action::RequeueAfter(delay);
    }
    let patch = SetPatch::from_status(Replacement::new(&set.status, &status));
    match context.sets.write_status(&set.meta.key, &patch).await {
        Ok(_) => Action::AwaitChange,
        Err(error) => context.handle_failure(Kind::SET, &set.meta, STATUS_OPERATION, &error),
    }
}

fn get_write_interval(is_final_write: bool) -> Duration {
    if is_final_write {
        FINAL_WRITE_INTERVAL
    } else {
        WRITE_INTERVAL
    }
}

fn is_ready(status: &FleetStatus) -> bool {
    find_true_condition(&status.conditions, "Ready").is_some()
}

fn count_serving_replicas(status: &SetStatus) -> i64 {
    let totals = &status.aggregate;
    totals.ready_replicas + totals.reserved_replicas + totals.allocated_replicas
}
