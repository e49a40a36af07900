//! Consistent copies of a Fleet and its sets, so that no reconciler locks the index while writing.

use std::sync::Arc;

use dromos_api::fleet::ServerTemplate;
use jiff::Timestamp;

use super::revision::{Revision, TemplateHash};
use super::rollout::SetSnapshot;
use super::set::counts::ReplicaCounts;
use super::set::lifetimes::VersionFailure;
use super::set::stall::{SetHealth, StallCause};
use crate::model::{Fleet, GameServerSet};

/// A Fleet with its sets and revisions, at the time `now`.
pub struct FleetView {
    /// The cached Fleet.
    pub fleet: Arc<Fleet>,
    /// The hash of the Fleet's template.
    pub template_hash: TemplateHash,
    /// The maximum of `spec.replicas` and the sizes that the Fleet's autoscalers last requested.
    pub replicas: i64,
    /// The set that has the Fleet's template.
    pub current_set: Option<SetView>,
    /// The other sets, the newest first.
    pub old_sets: Vec<SetView>,
    pub(super) replicas_before_rollout: i64,
    pub(super) is_autoscaled: bool,
    /// Whether an old version that has been scaled to zero may be scaled up again.
    pub(super) may_fall_back: bool,
    pub(super) allocation_count: i64,
    /// The newest first.
    pub(super) revisions: Vec<Arc<Revision>>,
    pub(super) now: Timestamp,
    /// Why the API server rejected the creation of the current set.
    pub(super) set_rejection: Option<StallCause>,
}

/// A GameServerSet with the counts and the health of its servers.
pub struct SetView {
    /// The cached set.
    pub set: Arc<GameServerSet>,
    pub(crate) counts: ReplicaCounts,
    /// The hash of the Fleet template that the set was created from.
    pub(super) template_hash: TemplateHash,
    pub(super) stall_cause: Option<StallCause>,
    /// `Some` while the set's servers fail after Ready.
    pub(super) failure: Option<VersionFailure>,
    pub(super) has_been_ready: bool,
    pub(super) stuck_count: i64,
    pub(super) has_lacked_capacity: bool,
    pub(super) expected_replicas: i64,
}

impl FleetView {
    /// Sums the counts of all sets.
    pub(crate) fn sum_counts(&self) -> ReplicaCounts {
        let mut total_counts = ReplicaCounts::default();
        for set_view in self.iter_sets() {
            total_counts.merge(&set_view.counts);
        }
        total_counts
    }

    pub(super) fn iter_sets(&self) -> impl Iterator<Item = &SetView> {
        self.current_set.iter().chain(&self.old_sets)
    }

    /// Whether an old set has a non-zero size or an idle server.
    pub fn is_rolling_out(&self) -> bool {
        self.old_sets
            .iter()
            .any(|old_set| old_set.is_scaled_up() || old_set.counts.has_idle_servers())
    }

    /// Returns why the Fleet's template does not produce Ready servers.
    pub fn get_stall_cause(&self) -> Option<&StallCause> {
        match &self.current_set {
            Some(current_set) => current_set.stall_cause.as_ref(),
            None => self.set_rejection.as_ref(),
        }
    }

    /// Whether a server of the Fleet's template has been Ready. The template's revision preserves
    /// that across a failover.
    pub(super) fn has_current_template_been_ready(&self) -> bool {
        if let Some(current_set) = &self.current_set
            && current_set.has_been_ready
        {
            return true;
        }
        self.find_revision(&self.template_hash)
            .is_some_and(|revision| {
                revision.state.serving_since.is_some() || revision.state.is_stable
            })
    }

    pub(super) fn find_revision(&self, hash: &TemplateHash) -> Option<&Arc<Revision>> {
        self.revisions
            .iter()
            .find(|revision| revision.template_hash == *hash)
    }

    pub(super) fn find_old_set(&self, hash: &TemplateHash) -> Option<&SetView> {
        self.old_sets
            .iter()
            .find(|old_set| old_set.template_hash == *hash)
    }

    /// `hash` must be that of the Fleet's template or of an old set.
    pub(super) fn find_template(&self, hash: &TemplateHash) -> &ServerTemplate {
        match self.find_old_set(hash) {
            Some(old_set) if *hash != self.template_hash => &old_set.set.spec.template,
            _ => &self.fleet.spec.template,
        }
    }
}

impl SetView {
    /// Whether the set has no servers, not even terminating ones, and no pending creates.
    pub fn is_empty(&self) -> bool {
        self.counts == ReplicaCounts::default() && self.expected_replicas == 0
    }

    /// Whether `spec.replicas` is above zero.
    pub(super) fn is_scaled_up(&self) -> bool {
        self.set.spec.replicas > 0
    }

    pub(super) fn is_failing(&self) -> bool {
        self.health() == SetHealth::Failing
    }

    fn health(&self) -> SetHealth {
        match &self.stall_cause {
            Some(cause) => cause.health,
            None => SetHealth::Healthy,
        }
    }

    pub(super) fn to_snapshot(&self) -> SetSnapshot {
        SetSnapshot {
            replicas: self.set.spec.replicas.into(),
            active_count: self.counts.active_count().max(self.expected_replicas),
            ready_count: self.counts.ready,
            in_use_count: self.counts.in_use_count(),
            stuck_count: self.stuck_count,
            health: self.health(),
            has_been_ready: self.has_been_ready,
            has_lacked_capacity: self.has_lacked_capacity,
            fails_after_ready: self.failure.is_some(),
        }
    }
}
