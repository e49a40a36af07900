//! Plans the writes of one reconcile pass over a Fleet.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::history::{HistoryPlan, plan_history};
use super::revision::Revision;
use super::rollout::{Rollout, SetSizes, SetSnapshot};
use super::set::stall::SetHealth;
use super::view::{FleetView, SetView};

/// While servers are starting or a failed version may recover, the plan depends on the time.
const RECHECK_INTERVAL: SignedDuration = SignedDuration::from_secs(2);

/// The desired revisions and set sizes of a Fleet.
pub struct FleetPlan {
    /// The revisions to store and to delete.
    pub history: HistoryPlan,
    /// The size of the set that has the Fleet's template.
    pub current_size: i64,
    /// The current set's servers only test whether its version has recovered.
    pub is_trial: bool,
    /// The sizes of [`FleetView::old_sets`], in that order.
    pub old_sizes: Vec<i64>,
    /// The fallback's revision and size, if its set was deleted and must be created again.
    pub set_to_restore: Option<(Arc<Revision>, i64)>,
    /// When to plan again, if no object changes sooner.
    pub recheck_at: Option<Timestamp>,
}

/// Chooses the fallback version, and computes the size of each set.
pub fn plan_fleet(view: &FleetView) -> FleetPlan {
    let history = plan_history(view);
    let mut old_sets: Vec<_> = view.old_sets.iter().map(SetView::to_snapshot).collect();
    let mut fallback_index = None;
    let mut revision_without_set = None;
    if let Some(fallback_hash) = &history.fallback_hash {
        fallback_index = view
            .old_sets
            .iter()
            .position(|old_set| old_set.template_hash == *fallback_hash);
        if fallback_index.is_none() {
            // The fallback's set has been deleted, so an empty snapshot represents it.
            revision_without_set = view.find_revision(fallback_hash).cloned();
            fallback_index = Some(old_sets.len());
            old_sets.push(SetSnapshot::default());
        }
    }

    let rollout = Rollout {
        replicas: view.replicas,
        strategy: &view.fleet.spec.strategy,
        is_scaled_up_by_user: !view.is_autoscaled && view.replicas > view.replicas_before_rollout,
        new_set: build_new_set_snapshot(view),
        old_sets: &old_sets,
        fallback_index,
    };
    let SetSizes {
        new_size,
        mut old_sizes,
    } = rollout.compute_set_sizes();

    let mut set_to_restore = None;
    if old_sizes.len() > view.old_sets.len()
        && let Some(fallback_size) = old_sizes.pop()
        && fallback_size > 0
        && let Some(revision) = revision_without_set
    {
        set_to_restore = Some((revision, fallback_size));
    }

    let depends_on_time = view
        .iter_sets()
        .any(|set_view| set_view.counts.starting > 0 || set_view.failure.is_some());
    let recheck_at = if depends_on_time {
        Some(view.now + RECHECK_INTERVAL)
    } else {
        history.recheck_at
    };
    FleetPlan {
        history,
        current_size: new_size,
        is_trial: rollout.is_reversed(),
        old_sizes,
        set_to_restore,
        recheck_at,
    }
}

fn build_new_set_snapshot(view: &FleetView) -> SetSnapshot {
    let mut snapshot = match &view.current_set {
        Some(current_set) => current_set.to_snapshot(),
        None if view.set_rejection.is_some() => SetSnapshot {
            health: SetHealth::Failing,
            ..SetSnapshot::default()
        },
        None => SetSnapshot::default(),
    };
    if !view.may_fall_back {
        snapshot.fails_after_ready = false;
    }
    snapshot
}
