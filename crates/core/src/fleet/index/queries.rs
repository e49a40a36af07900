//! Reads views, counts and keys from the index.

use std::cmp::Reverse;
use std::sync::Arc;

use dromos_api::fleet::{AggregateStatus, FALLBACK_ANNOTATION, get_progress_deadline};
use jiff::{SignedDuration, Timestamp};

use super::state::FleetIndex;
use crate::fleet::ownership::{Uid, get_target_fleet_key};
use crate::fleet::set::counts::ReplicaCounts;
use crate::fleet::set::plan::is_idle;
use crate::fleet::set::stall::{SetHealth, StallCause};
use crate::fleet::set::stall_detection::detect_stall_cause;
use crate::fleet::view::{FleetView, SetView};
use crate::model::{Autoscaler, Fleet, GameServerSet, Key, Server};

/// The lower bound on how long a server must have been starting to count as stuck.
const MIN_STUCK_DURATION: SignedDuration = SignedDuration::from_secs(30);

/// The objects that have a Fleet's label and no controller.
pub struct FleetOrphans {
    /// The keys of GameServerSets.
    pub set_keys: Vec<Key>,
    /// The keys of ControllerRevisions.
    pub revision_keys: Vec<Key>,
}

/// What a Counter or List policy needs to evaluate a scale-down. It omits Unhealthy servers.
pub struct ScaleDownCandidates {
    pub(crate) totals: AggregateStatus,
    /// The idle servers, in the order in which a scale-down would remove them.
    pub(crate) servers: Vec<Arc<Server>>,
}

impl FleetIndex {
    /// Returns a copy of the state of the Fleet with `key` at the time `now`.
    pub fn build_fleet_view(&self, key: &Key, now: Timestamp) -> Option<FleetView> {
        let entry = self.fleets.get(key)?;
        let fleet = &entry.fleet;
        let mut set_views = self.build_set_views(fleet, now);
        set_views
            .sort_by_key(|view| Reverse((view.set.meta.created_at, view.set.meta.uid.clone())));
        let mut current_set = None;
        if let Some(index) = set_views
            .iter()
            .position(|view| entry.is_current_set(&view.set))
        {
            current_set = Some(set_views.remove(index));
        }
        let set_rejection = entry.set_rejection.clone().map(|message| StallCause {
            health: SetHealth::Failing,
            is_permanent: true,
            reason: "SetRefused",
            message,
        });
        let revisions = self.revisions_by_fleet.get(&fleet.meta.uid);
        Some(FleetView {
            fleet: fleet.clone(),
            template_hash: entry.template_hash.clone(),
            replicas: self.get_desired_replicas(fleet),
            current_set,
            old_sets: set_views,
            replicas_before_rollout: entry.replicas_before_rollout.into(),
            is_autoscaled: self.autoscalers.get_fleet_min_replicas(key).is_some(),
            may_fall_back: fleet.meta.annotation(FALLBACK_ANNOTATION) != Some("false"),
            allocation_count: entry.allocation_count,
            revisions: revisions.cloned().unwrap_or_default(),
            now,
            set_rejection,
        })
    }

    fn build_set_views(&self, fleet: &Fleet, now: Timestamp) -> Vec<SetView> {
        let progress_deadline = get_progress_deadline(&fleet.meta.annotations);
        let stuck_cutoff = now - self.compute_stuck_duration(fleet, progress_deadline);
        let has_several_sets = self.iter_owned_sets(fleet).count() > 1;
        let mut set_views = Vec::new();
        for (set, entry) in self.iter_owned_sets(fleet) {
            let members = &entry.members;
            let mut stall_cause =
                detect_stall_cause(members, &self.pod_failures, progress_deadline, now);
            let is_failing = stall_cause
                .as_ref()
                .is_some_and(|cause| cause.health == SetHealth::Failing);
            if has_several_sets && !is_failing && members.startup_failure.is_some() {
                stall_cause = members.startup_failure.clone();
            }
            set_views.push(SetView {
                set: set.clone(),
                counts: members.counts.clone(),
                template_hash: entry.get_source_template_hash(),
                stall_cause,
                failure: members.lifetimes.version_failure.clone(),
                has_been_ready: members.has_been_ready(),
                stuck_count: members.counts.errored + members.count_starting_since(stuck_cutoff),
                has_lacked_capacity: members.has_lacked_capacity,
                expected_replicas: members.expected_replicas,
            });
        }
        set_views
    }

    /// A server is stuck once it has been starting for twice the longest of the sets' latest
    /// startups, but at least `MIN_STUCK_DURATION` and at most `progress_deadline`.
    fn compute_stuck_duration(
        &self,
        fleet: &Fleet,
        progress_deadline: SignedDuration,
    ) -> SignedDuration {
        let startup_duration = self
            .iter_owned_sets(fleet)
            .map(|(_, entry)| entry.members.startup_duration)
            .max()
            .unwrap_or_default();
        (startup_duration * 2)
            .max(MIN_STUCK_DURATION)
            .min(progress_deadline)
    }

    /// Returns the totals of `fleet`, and the servers that a scale-down may remove.
    pub fn list_scale_down_candidates(&self, fleet: &Fleet) -> ScaleDownCandidates {
        let mut counts = ReplicaCounts::default();
        let mut idle_servers = Vec::new();
        for (_, entry) in self.iter_owned_sets(fleet) {
            counts.merge(&entry.members.counts);
            for member in entry.members.iter_non_terminating() {
                if is_idle(&member.server) {
                    idle_servers.push(&member.server);
                }
            }
        }
        let spec = &fleet.spec;
        self.nodes
            .sort_for_removal(&mut idle_servers, spec.scheduling, &spec.priorities);
        ScaleDownCandidates {
            totals: counts.compute_healthy_status(&spec.template.spec),
            servers: idle_servers.into_iter().cloned().collect(),
        }
    }

    /// Returns the set with `uid`, unless it is being deleted.
    pub fn get_set(&self, uid: &Uid) -> Option<Arc<GameServerSet>> {
        let set = self.sets.get(uid)?.set.clone();
        set.filter(|set| !set.meta.is_deleting)
    }

    /// Returns the set with `uid`, even if it is being deleted, and the counts of its servers.
    pub fn get_set_with_counts(&self, uid: &Uid) -> Option<(Arc<GameServerSet>, ReplicaCounts)> {
        let entry = self.sets.get(uid)?;
        Some((entry.set.clone()?, entry.members.counts.clone()))
    }

    /// Returns the keys of the set's servers whose create requests have an unknown outcome.
    pub fn list_unconfirmed_creates(&self, set_uid: &Uid) -> Vec<Key> {
        self.sets
            .get(set_uid)
            .map_or_default(|entry| entry.members.unconfirmed_creates.clone())
    }

    /// Returns the sets and revisions that the Fleet with `fleet_key` should adopt.
    pub fn list_fleet_orphans(&self, fleet_key: &Key) -> FleetOrphans {
        FleetOrphans {
            set_keys: self.orphan_sets.list_keys(fleet_key),
            revision_keys: self.orphan_revisions.list_keys(fleet_key),
        }
    }

    /// Returns the keys of the servers that the set with `set_key` should adopt.
    pub fn list_orphan_servers(&self, set_key: &Key) -> Vec<Key> {
        self.orphan_servers.list_keys(set_key)
    }

    /// Whether `autoscaler` exists and still targets the Fleet that its spec names.
    pub fn contains_autoscaler(&self, autoscaler: &Autoscaler) -> bool {
        let fleet_key = get_target_fleet_key(autoscaler);
        let entry = self.autoscalers.get(&fleet_key, &autoscaler.meta.uid);
        entry.is_some()
    }

    /// Returns the size that `autoscaler` last requested.
    pub fn get_min_replicas(&self, autoscaler: &Autoscaler) -> Option<i64> {
        let fleet_key = get_target_fleet_key(autoscaler);
        let entry = self.autoscalers.get(&fleet_key, &autoscaler.meta.uid)?;
        entry.min_replicas
    }
}
