//! Chooses the version that a Fleet falls back to, and decides what its revisions should record.

use std::sync::Arc;

use dromos_api::fleet::StrategyKind;
use jiff::{SignedDuration, Timestamp};

use super::revision::{Revision, RevisionManifest, RevisionPatch, RevisionState, TemplateHash};
use super::set::lifetimes::VersionFailure;
use super::set::stall::SetHealth;
use super::view::{FleetView, SetView};

/// A version that has served for this long is stable.
const MIN_STABLE_DURATION: SignedDuration = SignedDuration::from_mins(10);
const MAX_REVISION_COUNT: usize = 10;

/// The desired state of one ControllerRevision.
#[derive(Clone, Debug)]
pub struct RevisionRecord {
    /// The cached revision, or `None` if it must be created.
    pub stored: Option<Arc<Revision>>,
    pub(super) number: i64,
    pub(super) state: RevisionState,
    pub(super) template_hash: TemplateHash,
}

impl RevisionRecord {
    /// Builds the ControllerRevision to create. `view` is the one that the record was planned from.
    pub fn build_manifest(&self, view: &FleetView) -> RevisionManifest {
        let hash = &self.template_hash;
        let template = view.find_template(hash);
        RevisionManifest::new(&view.fleet, template, hash, self.number, &self.state)
    }

    /// Builds the patch that brings `stored` up to date.
    pub fn build_patch(&self) -> RevisionPatch {
        RevisionPatch::new(self.number, &self.state)
    }

    fn is_up_to_date(&self) -> bool {
        self.stored
            .as_ref()
            .is_some_and(|stored| stored.number == self.number && stored.state == self.state)
    }

    fn has_served_without_failure(&self) -> bool {
        self.state.serving_since.is_some() && self.state.failure.is_none()
    }
}

/// The desired revisions of a Fleet, and its fallback version.
pub struct HistoryPlan {
    /// The newest first, which is that of the Fleet's template.
    records: Vec<RevisionRecord>,
    /// The revisions to delete, because the history exceeds its limit.
    pub expired_revisions: Vec<Arc<Revision>>,
    /// The older version that may start servers now.
    pub(super) fallback_hash: Option<TemplateHash>,
    /// When a version becomes stable, if nothing changes until then.
    pub(super) recheck_at: Option<Timestamp>,
}

impl HistoryPlan {
    /// Iterates over the records that differ from what is stored, the oldest first.
    pub fn iter_changed_records(&self) -> impl Iterator<Item = &RevisionRecord> {
        self.records
            .iter()
            .rev()
            .filter(|record| !record.is_up_to_date())
    }
}

pub fn plan_history(view: &FleetView) -> HistoryPlan {
    let mut records = collect_stored_records(view);
    move_current_record_to_front(view, &mut records);
    let (current_record, old_records) = records
        .split_first_mut()
        .expect("the Fleet's template has a record");
    for record in old_records.iter_mut() {
        record_old_set_failure(view, record);
    }
    let candidate_hash = find_last_working_version(view, old_records);
    let mut recheck_at = update_current_state(view, &mut current_record.state);

    let candidate_record = old_records
        .iter_mut()
        .find(|record| Some(&record.template_hash) == candidate_hash.as_ref());
    let candidate_set = candidate_hash
        .as_ref()
        .and_then(|hash| view.find_old_set(hash));
    if let Some(record) = candidate_record
        && let Some(set_view) = candidate_set
    {
        // If a stable version fails in the same way, the cause is not the template.
        if record.state.is_stable
            && fails_as_quickly(&set_view.failure, &current_record.state.failure)
        {
            current_record.state.is_stable = true;
            current_record.state.failure = None;
        }
        if let Some(stable_at) = update_fallback_state(set_view, &mut record.state, view.now) {
            recheck_at = Some(stable_at);
        }
    }

    let needs_fallback = is_fallback_needed(view, &current_record.state, candidate_set);
    let expired_revisions = extract_expired_revisions(&mut records, candidate_hash.as_ref());
    HistoryPlan {
        records,
        expired_revisions,
        fallback_hash: if needs_fallback { candidate_hash } else { None },
        recheck_at,
    }
}

/// Whether both versions fail after Ready, and the old one's servers live at most twice as long.
fn fails_as_quickly(
    old_failure: &Option<VersionFailure>,
    current_failure: &Option<VersionFailure>,
) -> bool {
    if let Some(old_failure) = old_failure
        && let Some(current_failure) = current_failure
        && let Some(old_duration) = old_failure.recovery_duration
        && let Some(current_duration) = current_failure.recovery_duration
    {
        return old_duration <= current_duration.saturating_mul(2);
    }
    false
}

/// Returns a record for each stored revision, the newest first.
///
/// A Fleet that has sets and no revisions, as after a restore from a backup, gets a stable record
/// for the largest old set.
fn collect_stored_records(view: &FleetView) -> Vec<RevisionRecord> {
    let mut records = Vec::new();
    for revision in &view.revisions {
        records.push(RevisionRecord {
            stored: Some(revision.clone()),
            template_hash: revision.template_hash.clone(),
            number: revision.number,
            state: revision.state.clone(),
        });
    }
    if !records.is_empty() {
        return records;
    }
    let largest_set = view
        .old_sets
        .iter()
        .filter(|old_set| old_set.is_scaled_up() && old_set.has_been_ready)
        .max_by_key(|old_set| old_set.counts.serving_count());
    if let Some(largest_set) = largest_set {
        records.push(RevisionRecord {
            stored: None,
            template_hash: largest_set.template_hash.clone(),
            number: 1,
            state: RevisionState {
                serving_since: Some(view.now),
                is_stable: true,
                failure: None,
            },
        });
    }
    records
}

/// Makes the record of the Fleet's template the first and highest-numbered, adding it if needed.
fn move_current_record_to_front(view: &FleetView, records: &mut Vec<RevisionRecord>) {
    let highest_number = records.first().map_or(0, |newest| newest.number);
    let next_number = highest_number.saturating_add(1);
    let current_index = records
        .iter()
        .position(|record| record.template_hash == view.template_hash);
    let current_record = match current_index {
        Some(0) => return,
        Some(index) => {
            // A rollback resets the state, unless this version has served without interruption.
            let was_replaced = records[..index]
                .iter()
                .any(RevisionRecord::has_served_without_failure);
            let mut record = records.remove(index);
            record.number = next_number;
            if was_replaced || record.state.failure.is_some() {
                record.state = RevisionState::default();
            }
            record
        }
        None => RevisionRecord {
            stored: None,
            template_hash: view.template_hash.clone(),
            number: next_number,
            state: RevisionState::default(),
        },
    };
    records.insert(0, current_record);
}

/// The recorded failure outlives the set, so the version is not chosen as the fallback again.
fn record_old_set_failure(view: &FleetView, record: &mut RevisionRecord) {
    if record.state.is_stable || record.state.failure.is_some() {
        return;
    }
    if let Some(old_set) = view.find_old_set(&record.template_hash)
        && let Some(cause) = &old_set.stall_cause
        && cause.health == SetHealth::Failing
    {
        record.state.failure = Some(VersionFailure {
            detected_at: view.now,
            recovery_duration: None,
            is_in_matches: false,
            message: cause.message.clone(),
        });
    }
}

/// Returns the newest version that has served the whole Fleet and has not failed. If that one is
/// scaled to zero, a set that has replaced its servers takes precedence.
fn find_last_working_version(
    view: &FleetView,
    old_records: &[RevisionRecord],
) -> Option<TemplateHash> {
    let last_served_hash = old_records
        .iter()
        .find(|record| record.has_served_without_failure())
        .map(|record| &record.template_hash);
    if let Some(hash) = last_served_hash
        && view.find_old_set(hash).is_some_and(SetView::is_scaled_up)
    {
        return Some(hash.clone());
    }

    let has_recorded_failure = |old_set: &SetView| {
        old_records.iter().any(|record| {
            record.template_hash == old_set.template_hash && record.state.failure.is_some()
        })
    };
    let healthy_sets: Vec<&SetView> = view
        .old_sets
        .iter()
        .filter(|old_set| old_set.is_scaled_up())
        .filter(|old_set| !old_set.is_failing() && !has_recorded_failure(old_set))
        .collect();
    if let Some(proven_set) = healthy_sets.iter().find(|old_set| old_set.has_been_ready) {
        return Some(proven_set.template_hash.clone());
    }
    if view.may_fall_back && last_served_hash.is_some() {
        return last_served_hash.cloned();
    }
    let newest_set = healthy_sets.first()?;
    Some(newest_set.template_hash.clone())
}

/// Updates the `state` of the Fleet's template. Returns when that version will be stable.
fn update_current_state(view: &FleetView, state: &mut RevisionState) -> Option<Timestamp> {
    let current_set = view.current_set.as_ref()?;
    if state.is_stable {
        return None;
    }
    state.failure = current_set.failure.clone();
    if view.old_sets.iter().any(SetView::is_scaled_up) {
        state.serving_since = None;
    } else if state.serving_since.is_none() && is_serving(current_set) {
        state.serving_since = Some(view.now);
    }
    let stable_at = state.serving_since?.checked_add(MIN_STABLE_DURATION).ok()?;
    if view.now < stable_at {
        return Some(stable_at);
    }
    state.is_stable = !current_set.is_failing();
    None
}

/// A version also becomes stable by serving as the fallback. Returns when it will be stable.
fn update_fallback_state(
    fallback: &SetView,
    state: &mut RevisionState,
    now: Timestamp,
) -> Option<Timestamp> {
    if state.is_stable || !fallback.is_scaled_up() || !is_serving(fallback) {
        return None;
    }
    let serving_since = *state.serving_since.get_or_insert(now);
    // A set that was restored from its revision is newer than `serving_since`.
    let counted_from = serving_since.max(fallback.set.meta.created_at);
    let stable_at = counted_from.checked_add(MIN_STABLE_DURATION).ok()?;
    if now < stable_at {
        return Some(stable_at);
    }
    state.is_stable = true;
    None
}

fn is_serving(set_view: &SetView) -> bool {
    set_view.counts.serving_count() > 0 && !set_view.is_failing()
}

/// An old version that has no servers is restored only when the Fleet's template fails, and never
/// once that template is stable.
fn is_fallback_needed(
    view: &FleetView,
    current_state: &RevisionState,
    fallback: Option<&SetView>,
) -> bool {
    if current_state.is_stable || view.fleet.spec.strategy.kind == Some(StrategyKind::Recreate) {
        return false;
    }
    if fallback.is_some_and(SetView::is_scaled_up) {
        return true;
    }
    if !view.may_fall_back {
        return false;
    }
    // A set whose servers are all in use has the size 0, and remains the fallback until a server
    // of the new version has been Ready.
    let has_servers_in_use = fallback.is_some_and(|old_set| old_set.counts.in_use_count() > 0);
    if has_servers_in_use && !view.has_current_template_been_ready() {
        return true;
    }
    let is_stalled = view
        .get_stall_cause()
        .is_some_and(|cause| cause.is_permanent && cause.health != SetHealth::InsufficientCapacity);
    let is_stuck = view.current_set.as_ref().is_some_and(|current_set| {
        let is_blocked = current_set.stall_cause.is_some() && !current_set.has_been_ready;
        is_blocked || current_set.stuck_count > 0
    });
    is_stalled || (is_stuck && current_state.serving_since.is_none())
}

/// Removes the records beyond `MAX_REVISION_COUNT`, except those of `last_working_hash` and of the
/// newest stable version. Returns their stored revisions.
fn extract_expired_revisions(
    records: &mut Vec<RevisionRecord>,
    last_working_hash: Option<&TemplateHash>,
) -> Vec<Arc<Revision>> {
    if records.len() <= MAX_REVISION_COUNT {
        return Vec::new();
    }
    let newest_stable_hash = records
        .iter()
        .find(|record| record.state.is_stable)
        .map(|record| record.template_hash.clone());
    let is_expired = |record: &mut RevisionRecord| {
        let hash = Some(&record.template_hash);
        hash != last_working_hash && hash != newest_stable_hash.as_ref()
    };
    records
        .extract_if(MAX_REVISION_COUNT.., is_expired)
        .filter_map(|record| record.stored)
        .collect()
}
