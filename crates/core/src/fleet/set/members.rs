//! A set's servers, and the counts, backoff and failure state derived from their transitions.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use dromos_api::State;
use jiff::{SignedDuration, Timestamp};

use super::backoff::{CreateBackoff, MIN_READY_DURATION, ServerFailure};
use super::counts::ReplicaCounts;
use super::lifetimes::LifetimeTracker;
use super::member::{Member, get_failure_reason, is_serving};
use super::stall::{StallCause, is_quota_message};
use crate::model::{Key, Server};

#[derive(Debug, Default)]
pub struct SetMembers {
    pub servers: HashMap<Key, Member>,
    pub counts: ReplicaCounts,
    pub backoff: CreateBackoff,
    pub lifetimes: LifetimeTracker,
    /// Upper bound on the active count, including create requests that are in flight or have an
    /// unknown outcome. Zero when there are none.
    pub expected_replicas: i64,
    /// The servers whose create requests have an unknown outcome.
    pub unconfirmed_creates: Vec<Key>,
    /// Why creates have kept failing, if the API server has not rejected them.
    pub create_failure: Option<String>,
    /// The progress deadline counts from no earlier than this.
    pub deadline_restarted_at: Option<Timestamp>,
    /// The time from creation to Ready of the server of `last_ready_at`.
    pub startup_duration: SignedDuration,
    /// A server has lacked node capacity or quota since `last_ready_at`.
    pub has_lacked_capacity: bool,
    /// Why the version failed in a rollout before any of its servers was Ready. It outlives those
    /// servers, so that the version does not take the fallback's capacity again.
    pub startup_failure: Option<StallCause>,
    /// The latest time at which a server was Ready or in use for the first time.
    last_ready_at: Option<Timestamp>,
    /// The servers that are starting and have never been Ready, ordered by creation time.
    starting_servers: BTreeSet<(Timestamp, Key)>,
}

impl SetMembers {
    /// Adds `server`, or replaces its previous version.
    pub fn upsert_server(&mut self, server: Arc<Server>, now: Timestamp) {
        self.counts.add_server(&server);
        let member = self
            .servers
            .entry(server.meta.key.clone())
            .or_insert_with(|| Member::new(server.clone(), now));
        let old_server = std::mem::replace(&mut member.server, server.clone());
        let is_new_member = Arc::ptr_eq(&old_server, &server);
        if !is_new_member {
            self.counts.remove_server(&old_server);
        }
        self.track_startup(&server, is_new_member, now);
        if old_server.status.state != server.status.state {
            self.record_transition(&old_server, now);
        }
    }

    pub fn remove_server(&mut self, key: &Key) {
        if let Some(member) = self.servers.remove(key) {
            self.counts.remove_server(&member.server);
            self.starting_servers
                .remove(&(member.server.meta.created_at, key.clone()));
        }
    }

    /// Records a create request that the API server rejected as a failure for the backoff.
    pub fn record_create_rejection(&mut self, message: String, now: Timestamp) {
        self.backoff.record_failure(ServerFailure {
            failed_at: now,
            created_at: now,
            was_ready: false,
            is_retained: false,
            message,
        });
    }

    fn track_startup(&mut self, server: &Server, is_new_member: bool, now: Timestamp) {
        let member = self
            .servers
            .get_mut(&server.meta.key)
            .expect("upsert_server has inserted the member");
        if member.first_ready_at.is_some() {
            return;
        }
        let starting_entry = (server.meta.created_at, server.meta.key.clone());
        if server.status.state.is_before_ready() && !server.is_terminating() {
            self.starting_servers.insert(starting_entry);
            return;
        }
        self.starting_servers.remove(&starting_entry);
        if is_serving(server) {
            member.first_ready_at = Some(now);
            self.last_ready_at = Some(now);
            self.has_lacked_capacity = false;
            self.startup_failure = None;
            self.backoff.record_first_ready();
            if !is_new_member {
                self.startup_duration = now.duration_since(server.meta.created_at);
            }
        } else if !server.is_terminating()
            && get_failure_reason(server).is_some_and(is_quota_message)
        {
            self.has_lacked_capacity = true;
        }
    }

    /// `old_server` is the previous version of a member whose state has changed.
    fn record_transition(&mut self, old_server: &Server, now: Timestamp) {
        let key = &old_server.meta.key;
        let member = self
            .servers
            .get_mut(key)
            .expect("upsert_server has inserted the member");
        let old_state = old_server.status.state;
        let new_state = member.server.status.state;
        let was_ready = old_state == State::Ready;
        let was_briefly_ready = was_ready && now < member.state_changed_at + MIN_READY_DURATION;
        member.state_changed_at = now;
        member.has_been_in_use |= new_state.is_in_use();

        let is_ready_enough =
            new_state == State::Ready && self.backoff.get_required_ready_duration().is_zero();
        let is_success = new_state.is_in_use() || is_ready_enough;
        let is_early_termination =
            new_state.is_final() && (old_state.is_before_ready() || was_briefly_ready);
        let is_exempt =
            member.is_removal_requested || member.has_been_in_use || old_server.meta.is_deleting;
        if is_success {
            if !self.backoff.is_retaining() {
                self.backoff.reset();
            }
        } else if is_early_termination && !is_exempt {
            let message = match get_failure_reason(&member.server) {
                Some(reason) => reason.to_owned(),
                None if was_ready => format!("a server became {new_state} just after Ready"),
                None => format!("a server became {new_state} before Ready"),
            };
            self.backoff.record_failure(ServerFailure {
                failed_at: now,
                created_at: member.first_seen_at,
                was_ready,
                is_retained: member.get_unhealthy_before_ready_time().is_some(),
                message,
            });
        }
        if new_state.is_final() && !old_state.is_final() {
            self.record_lifetime(key, now);
        }
    }

    fn record_lifetime(&mut self, key: &Key, now: Timestamp) {
        let member = &self.servers[key];
        let Some(first_ready_at) = member.first_ready_at else {
            return;
        };
        let state = member.server.status.state;
        let lifetime = now.duration_since(first_ready_at);
        if !member.is_version_failure(lifetime) {
            self.lifetimes.record_completion(lifetime, now);
            if member.has_been_in_use && state == State::Shutdown && !member.is_removal_requested {
                self.lifetimes.record_completed_match(first_ready_at, now);
            }
            return;
        }
        let cause = match get_failure_reason(&member.server) {
            Some(reason) => reason,
            None if state == State::Unhealthy => "the game missed its health pings",
            None => "the game called Shutdown",
        };
        let lifetime_seconds = lifetime.as_secs();
        let message = format!("servers end about {lifetime_seconds} s after Ready: {cause}");
        let live_ages =
            iter_first_ready_times(&self.servers).map(|ready_at| now.duration_since(ready_at));
        self.lifetimes
            .record_failure(lifetime, member.has_been_in_use, message, live_ages, now);
    }

    /// Whether any server of the set has been observed Ready or in use.
    pub fn has_been_ready(&self) -> bool {
        self.last_ready_at.is_some()
    }

    pub fn iter_non_terminating(&self) -> impl Iterator<Item = &Member> {
        self.servers
            .values()
            .filter(|member| !member.server.is_terminating())
    }

    /// Iterates over the members in `state` that are not terminating.
    pub fn iter_in_state(&self, state: State) -> impl Iterator<Item = &Member> {
        self.iter_non_terminating()
            .filter(move |member| member.server.status.state == state)
    }

    /// Counts the servers that were created at or before `cutoff` and have not been Ready yet.
    pub fn count_starting_since(&self, cutoff: Timestamp) -> i64 {
        self.starting_servers
            .iter()
            .take_while(|(created_at, _)| *created_at <= cutoff)
            .count() as i64
    }

    /// Returns how long a server has been starting while no other server has become Ready.
    pub fn get_time_without_progress(&self, now: Timestamp) -> SignedDuration {
        let Some(&(oldest_created_at, _)) = self.starting_servers.first() else {
            return SignedDuration::ZERO;
        };
        let waiting_since = match self.last_ready_at.max(self.deadline_restarted_at) {
            Some(last_progress_at) => last_progress_at.max(oldest_created_at),
            None => oldest_created_at,
        };
        now.duration_since(waiting_since)
    }

    /// Clears the version's failure if a server has lived long enough since.
    ///
    /// With `is_trial`, another version serves meanwhile. Only servers in use then clear a failure
    /// in matches.
    pub fn check_recovery(&mut self, is_trial: bool, now: Timestamp) {
        if is_trial && self.lifetimes.is_failing_in_matches() {
            let match_start_times = self
                .servers
                .values()
                .filter(|member| member.server.status.state.is_in_use())
                .map(|member| member.state_changed_at);
            self.lifetimes.check_recovery(match_start_times, now);
        } else {
            let first_ready_times = iter_first_ready_times(&self.servers);
            self.lifetimes.check_recovery(first_ready_times, now);
        }
    }

    /// Resets the backoff once a server has reached the required Ready duration after the last
    /// failure, or none of `replicas` is missing. Otherwise returns when a server will reach it.
    pub fn update_backoff(&mut self, replicas: i64, now: Timestamp) -> Option<Timestamp> {
        let failed_at = self.backoff.last_failure.as_ref()?.failed_at;
        let required_duration = self.backoff.get_required_ready_duration();
        let mut next_reset_at = None;
        if !self.backoff.is_retaining() {
            next_reset_at = self
                .iter_in_state(State::Ready)
                .map(|member| member.state_changed_at + required_duration)
                .filter(|reset_at| *reset_at > failed_at)
                .min();
        }
        let should_reset = match next_reset_at {
            Some(reset_at) => reset_at <= now,
            None => self.counts.serving_count() >= replicas,
        };
        if should_reset {
            self.backoff.reset();
            return None;
        }
        next_reset_at
    }
}

/// Iterates over `first_ready_at` of the servers that are Ready or in use now.
fn iter_first_ready_times(servers: &HashMap<Key, Member>) -> impl Iterator<Item = Timestamp> {
    servers
        .values()
        .filter(|member| is_serving(&member.server))
        .filter_map(|member| member.first_ready_at)
}
