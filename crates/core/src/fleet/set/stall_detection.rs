//! Derives a set's stall cause from its servers, their Pods and the progress deadline.

use std::collections::HashMap;

use dromos_api::State;
use jiff::{SignedDuration, Timestamp};

use super::member::get_failure_reason;
use super::members::SetMembers;
use super::stall::{PodFailure, PodStage, SetHealth, StallCause, is_quota_message};
use crate::model::Key;

/// Limits the progress deadline of a version that has never been Ready and matches no node.
const NO_MATCHING_NODE_TIMEOUT: SignedDuration = SignedDuration::from_secs(60);
const UNSCHEDULABLE_REASON: &str = "Unschedulable";

/// `pod_failures` covers all sets, and is keyed by server.
pub fn detect_stall_cause(
    members: &SetMembers,
    pod_failures: &HashMap<Key, PodFailure>,
    progress_deadline: SignedDuration,
    now: Timestamp,
) -> Option<StallCause> {
    let reported_cause = find_reported_cause(members, pod_failures);
    if let Some(cause) = &reported_cause
        && cause.is_permanent
        && cause.health != SetHealth::Healthy
    {
        return reported_cause;
    }

    let has_been_ready = members.has_been_ready();
    let is_unschedulable = reported_cause
        .as_ref()
        .is_some_and(|cause| cause.reason == UNSCHEDULABLE_REASON);
    let mut timeout = progress_deadline;
    if is_unschedulable && !has_been_ready && !members.has_lacked_capacity {
        timeout = timeout.min(NO_MATCHING_NODE_TIMEOUT);
    }
    if members.get_time_without_progress(now) < timeout {
        return reported_cause;
    }

    let mut cause = reported_cause.unwrap_or_else(|| StallCause {
        health: SetHealth::Healthy,
        is_permanent: true,
        reason: "ProgressDeadlineExceeded",
        message: format!(
            "no server has become Ready in {progress_deadline:#}: does the game call Ready?"
        ),
    });
    cause.is_permanent = true;
    // Neither a full cluster nor one stuck server among Ready ones fails a version that has been
    // Ready.
    if !has_been_ready || (members.counts.ready == 0 && !is_unschedulable) {
        cause.health = SetHealth::Failing;
    }
    Some(cause)
}

/// Returns the cause that servers or Pods report, regardless of its duration.
fn find_reported_cause(
    members: &SetMembers,
    pod_failures: &HashMap<Key, PodFailure>,
) -> Option<StallCause> {
    if let Some(failure) = &members.lifetimes.version_failure {
        let message = &failure.message;
        return Some(build_cause(SetHealth::Failing, "ServersFailing", message));
    }
    if members.backoff.is_failing()
        && let Some(failure) = &members.backoff.last_failure
    {
        let message = &failure.message;
        return Some(build_cause(SetHealth::Failing, "ServersFailing", message));
    }

    // One bad node or one failed image pull does not fail a version that runs elsewhere.
    let health = if members.counts.serving_count() == 0 {
        SetHealth::Failing
    } else {
        SetHealth::Healthy
    };
    if let Some(message) = &members.create_failure {
        return Some(build_create_failed_cause(health, message));
    }
    if members.counts.errored > 0 {
        let first_errored = members
            .iter_in_state(State::Error)
            .min_by_key(|member| &member.server.meta.key)?;
        let message = get_failure_reason(&first_errored.server).unwrap_or_default();
        return Some(build_cause(health, "PodRefused", message));
    }

    let PodFailure { stage, message } = find_pod_failure(members, pod_failures)?;
    Some(match stage {
        PodStage::Creation => build_create_failed_cause(health, message),
        PodStage::Startup => build_cause(health, "CannotStart", message),
        PodStage::Scheduling => StallCause {
            health: SetHealth::InsufficientCapacity,
            is_permanent: false,
            reason: UNSCHEDULABLE_REASON,
            message: message.clone(),
        },
    })
}

/// Returns the failure with the lowest stage among the Pods of the set's starting servers.
fn find_pod_failure<'a>(
    members: &SetMembers,
    pod_failures: &'a HashMap<Key, PodFailure>,
) -> Option<&'a PodFailure> {
    if members.counts.starting == 0 {
        return None;
    }
    let is_starting_member = |key: &Key| {
        let member = members.servers.get(key);
        member.is_some_and(|member| member.server.status.state.is_before_ready())
    };
    let (_, failure) = pod_failures
        .iter()
        .filter(|(key, _)| is_starting_member(key))
        .min_by_key(|(key, failure)| (failure.stage, *key))?;
    Some(failure)
}

fn build_create_failed_cause(health: SetHealth, message: &str) -> StallCause {
    StallCause {
        is_permanent: true,
        ..build_cause(health, "CreateFailed", message)
    }
}

/// A `message` about an exceeded quota overrides `health` and `reason`.
fn build_cause(health: SetHealth, reason: &'static str, message: &str) -> StallCause {
    if is_quota_message(message) {
        return StallCause {
            health: SetHealth::InsufficientCapacity,
            is_permanent: true,
            reason: "QuotaExceeded",
            message: message.to_owned(),
        };
    }
    StallCause {
        health,
        is_permanent: health == SetHealth::Failing,
        reason,
        message: message.to_owned(),
    }
}
