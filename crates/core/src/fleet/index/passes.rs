//! Starts reconcile passes, and records their decisions and results in the index.

use std::sync::Arc;
use std::time::Duration;

use dromos_api::fleet::EVICT_IDLE_ANNOTATION;
use jiff::Timestamp;

use super::notification::Notification;
use super::state::FleetIndex;
use crate::fleet::ownership::{Uid, get_owner_fleet_key, get_target_fleet_key};
use crate::fleet::set::plan::{RolloutOptions, SetPlan, plan_set};
use crate::fleet::view::FleetView;
use crate::model::{Autoscaler, GameServerSet, Key};

/// The failures among the create requests of one pass over a set.
#[derive(Debug, Default)]
pub struct CreateResults {
    /// The servers whose requests have an unknown outcome.
    pub unconfirmed_keys: Vec<Key>,
    /// The API server's message, if it rejected a request.
    pub rejection_message: Option<String>,
    /// The error, if all requests have kept failing without being rejected.
    pub persistent_failure: Option<String>,
}

impl FleetIndex {
    /// Applies the state changes that depend on `now`, and returns the view to plan from. Returns
    /// `None` if the Fleet is missing or is being deleted.
    pub fn begin_fleet_pass(&mut self, key: &Key, now: Timestamp) -> Option<FleetView> {
        let entry = self.fleets.get(key)?;
        if entry.fleet.meta.is_deleting {
            return None;
        }
        let set_uids = self.sets_by_fleet.get(&entry.fleet.meta.uid);
        for uid in set_uids.into_iter().flatten() {
            if let Some(set_entry) = self.sets.get_mut(uid) {
                set_entry.members.check_recovery(entry.is_trial, now);
            }
        }
        self.notifications
            .push(Notification::UpdateFleetStatus(key.clone()));
        self.restart_surge_deadline(key, now);
        let view = self.build_fleet_view(key, now)?;
        self.record_startup_failure(&view);
        Some(view)
    }

    /// Restarts the progress deadline of a current set that lacks capacity while every replica is
    /// in use. No old server can free capacity for the surge then. If that wait failed the new
    /// version, the fallback would take the capacity that the next completed match frees.
    fn restart_surge_deadline(&mut self, key: &Key, now: Timestamp) {
        let Some(entry) = self.fleets.get(key) else {
            return;
        };
        let in_use_count: i64 = self
            .iter_owned_sets(&entry.fleet)
            .map(|(_, set_entry)| set_entry.members.counts.in_use_count())
            .sum();
        if in_use_count >= self.get_desired_replicas(&entry.fleet)
            && let Some(set_uid) = &entry.current_set_uid
            && let Some(set_entry) = self.sets.get_mut(set_uid)
            && set_entry.members.has_lacked_capacity
        {
            set_entry.members.deadline_restarted_at = Some(now);
        }
    }

    /// Records the stall cause of a current set that fails in a rollout before it has been Ready.
    fn record_startup_failure(&mut self, view: &FleetView) {
        if let Some(current_set) = &view.current_set
            && current_set.is_failing()
            && !current_set.has_been_ready
            && !view.old_sets.is_empty()
            && let Some(set_entry) = self.sets.get_mut(&current_set.set.meta.uid)
        {
            set_entry.members.startup_failure = current_set.stall_cause.clone();
        }
    }

    /// Stores `FleetPlan::is_trial`, which the next passes over the Fleet and its sets read.
    pub fn set_trial_mode(&mut self, fleet_key: &Key, is_trial: bool) {
        if let Some(entry) = self.fleets.get_mut(fleet_key) {
            entry.is_trial = is_trial;
        }
    }

    /// Records why the Fleet's current set cannot be created, for its Stalled condition.
    pub fn record_set_rejection(&mut self, fleet_key: &Key, message: String) {
        if let Some(entry) = self.fleets.get_mut(fleet_key) {
            entry.set_rejection = Some(message);
        }
        self.notifications
            .push(Notification::UpdateFleetStatus(fleet_key.clone()));
    }

    /// Plans a pass over the set with `uid`. The caller must first have fetched the servers of
    /// [`FleetIndex::list_unconfirmed_creates`].
    pub fn begin_set_pass(
        &mut self,
        uid: &Uid,
        now: Timestamp,
    ) -> Option<(Arc<GameServerSet>, SetPlan)> {
        let set = self.get_set(uid)?;
        let options = self.build_rollout_options(&set).unwrap_or_default();
        let entry = self.sets.get_mut(uid)?;
        let members = &mut entry.members;
        let previous_expected_replicas = members.expected_replicas;
        let was_failing = members.backoff.is_failing();
        members.unconfirmed_creates.clear();
        members.expected_replicas = 0;
        let plan = plan_set(
            &set.spec,
            entry.template_bytes,
            &options,
            members,
            &self.nodes,
            now,
        );
        if members.expected_replicas != previous_expected_replicas
            || members.backoff.is_failing() != was_failing
        {
            self.notify_owner_fleet(&set);
        }
        Some((set, plan))
    }

    /// Returns `None` for a set that has no Fleet.
    fn build_rollout_options(&self, set: &GameServerSet) -> Option<RolloutOptions> {
        let entry = self.fleets.get(&get_owner_fleet_key(set)?)?;
        let fleet = &entry.fleet;
        let is_rolling_out = self
            .iter_owned_sets(fleet)
            .any(|(owned_set, _)| !entry.is_current_set(owned_set) && owned_set.spec.replicas > 0);
        let evict_idle_annotation = fleet.meta.annotation(EVICT_IDLE_ANNOTATION);
        Some(RolloutOptions {
            is_rolling_out,
            is_trial: entry.is_trial && entry.is_current_set(set),
            evicts_from_cordoned_nodes: evict_idle_annotation == Some("true"),
            limits: fleet.spec.strategy.get_limits(),
        })
    }

    /// Records that the create requests of a pass over the set with `set_uid` have completed.
    pub fn record_create_results(&mut self, set_uid: &Uid, results: CreateResults, now: Timestamp) {
        let Some(entry) = self.sets.get_mut(set_uid) else {
            return;
        };
        let members = &mut entry.members;
        members.create_failure = results.persistent_failure;
        members.unconfirmed_creates = results.unconfirmed_keys;
        if members.unconfirmed_creates.is_empty() {
            members.expected_replicas = 0;
        }
        if let Some(message) = results.rejection_message {
            members.record_create_rejection(message, now);
        }
        if let Some(set) = entry.set.clone() {
            self.notify_owner_fleet(&set);
        }
    }

    /// Stores the size that `autoscaler` requests, which its Fleet follows at once. Returns the
    /// highest size that any of that Fleet's autoscalers requests.
    pub fn set_min_replicas(
        &mut self,
        autoscaler: &Autoscaler,
        min_replicas: Option<i64>,
    ) -> Option<i64> {
        let fleet_key = get_target_fleet_key(autoscaler);
        let entry = self.autoscalers.get_mut(&fleet_key, &autoscaler.meta.uid)?;
        if entry.min_replicas != min_replicas {
            entry.min_replicas = min_replicas;
            self.notify_fleet(&fleet_key);
        }
        self.autoscalers.get_fleet_min_replicas(&fleet_key)
    }

    /// Returns the remaining delay if the Fleet's status was written within `min_interval`, and
    /// otherwise records a write. `now` is a monotonic time, measured from any fixed instant.
    pub fn acquire_fleet_status_slot(
        &mut self,
        key: &Key,
        min_interval: Duration,
        now: Duration,
    ) -> Option<Duration> {
        let entry = self.fleets.get_mut(key)?;
        entry.status_throttle.acquire_write_slot(min_interval, now)
    }

    /// As [`FleetIndex::acquire_fleet_status_slot`], for the set with `uid`.
    pub fn acquire_set_status_slot(
        &mut self,
        uid: &Uid,
        min_interval: Duration,
        now: Duration,
    ) -> Option<Duration> {
        let entry = self.sets.get_mut(uid)?;
        entry.status_throttle.acquire_write_slot(min_interval, now)
    }
}
