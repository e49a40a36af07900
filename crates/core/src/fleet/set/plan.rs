//! Plans the writes of one reconcile pass over a GameServerSet.

use std::cmp::Reverse;
use std::sync::Arc;

use dromos_api::fleet::{Overflow, RollingUpdate, SetSpec};
use dromos_api::{Map, State, reserved};
use jiff::{SignedDuration, Timestamp};

use super::backoff::CreateLimit;
use super::member::Member;
use super::members::SetMembers;
use super::nodes::NodeStates;
use crate::model::Server;

/// Applies separately to creates, shutdowns and overflow patches.
const MAX_WRITES_PER_PASS: usize = 64;
/// Limits the total template size of one pass's creates, and so the memory of their requests.
const MAX_CREATE_BYTES: usize = 2 << 20;
const MAX_STARTING_SERVERS: i64 = 5000;
/// A server in Error is kept for this long, so that it can be inspected.
const ERROR_RETENTION: SignedDuration = SignedDuration::from_secs(30);

/// The settings that a set takes from its Fleet, in addition to its own spec.
#[derive(Clone, Debug, Default)]
pub struct RolloutOptions {
    /// A rollout relies on Ready servers being removed last.
    pub is_rolling_out: bool,
    /// New servers only test whether a failed version has recovered.
    pub is_trial: bool,
    /// Whether idle servers are evicted from cordoned nodes too, and not only from nodes that are
    /// not Ready or are being removed.
    pub evicts_from_cordoned_nodes: bool,
    pub limits: RollingUpdate,
}

/// The servers to create, shut down and mark in one pass over a set.
#[derive(Debug, Default)]
pub struct SetPlan {
    /// How many servers to create.
    pub create_count: i64,
    /// Whether the new servers get the trial annotation.
    pub is_trial: bool,
    /// Each must be shut down only if it is still at this `resourceVersion`.
    pub servers_to_remove: Vec<Arc<Server>>,
    /// The servers that get the labels and annotations in `overflow`.
    pub servers_to_mark: Vec<Arc<Server>>,
    /// The set's `allocationOverflow`, without reserved keys.
    pub overflow: Overflow,
    /// When to plan again, if no object changes sooner.
    pub recheck_at: Option<Timestamp>,
}

impl SetPlan {
    /// Keeps the earlier of `recheck_at` and `time`.
    fn schedule_recheck(&mut self, time: Timestamp) {
        if self.recheck_at.is_none_or(|scheduled| time < scheduled) {
            self.recheck_at = Some(time);
        }
    }
}

/// Plans a pass, and records its pending creates and removals in `members`.
pub fn plan_set(
    spec: &SetSpec,
    template_bytes: usize,
    options: &RolloutOptions,
    members: &mut SetMembers,
    nodes: &NodeStates,
    now: Timestamp,
) -> SetPlan {
    let replicas = i64::from(spec.replicas);
    let backoff_reset_at = members.update_backoff(replicas, now);
    let planner = SetPlanner {
        spec,
        options,
        members,
        nodes,
        now,
    };
    let mut plan = planner.build_plan();
    if let Some(reset_at) = backoff_reset_at {
        plan.schedule_recheck(reset_at);
    }
    let max_create_count = (MAX_CREATE_BYTES / template_bytes.max(1)).max(1);
    plan.create_count = plan.create_count.min(max_create_count as i64);

    let active_count = members.counts.active_count();
    if active_count >= replicas {
        members.create_failure = None;
    }
    if plan.create_count > 0 {
        members.expected_replicas = active_count + plan.create_count;
        members.backoff.schedule_next_attempt(now);
    }
    for server in &plan.servers_to_remove {
        if let Some(member) = members.servers.get_mut(&server.meta.key) {
            member.is_removal_requested = true;
        }
    }
    plan
}

struct SetPlanner<'a> {
    spec: &'a SetSpec,
    options: &'a RolloutOptions,
    members: &'a SetMembers,
    nodes: &'a NodeStates,
    now: Timestamp,
}

impl SetPlanner<'_> {
    fn build_plan(&self) -> SetPlan {
        let mut overflow = self.spec.allocation_overflow.clone().unwrap_or_default();
        // Admission does not check an `allocationOverflow` that is stored already.
        for entries in [&mut overflow.labels, &mut overflow.annotations] {
            entries.retain(|key, _| !reserved::is_reserved_key(key));
        }
        let mut plan = SetPlan {
            servers_to_mark: self.select_overflow_servers(&overflow),
            overflow,
            is_trial: self.options.is_trial,
            ..SetPlan::default()
        };

        let free_slots = i64::from(self.spec.replicas) - self.members.counts.active_count();
        let retained_count = self.plan_unhealthy_servers(&mut plan, free_slots);
        if free_slots < 0 {
            // The removal order puts servers in Error first, so they need no separate step.
            let surplus_servers = self.select_surplus_servers(-free_slots);
            plan.servers_to_remove.extend(surplus_servers);
        } else {
            plan.servers_to_remove
                .extend(self.select_servers_to_evict());
            self.plan_errored_servers(&mut plan);
        }
        plan.servers_to_remove.truncate(MAX_WRITES_PER_PASS);
        self.plan_creates(&mut plan, free_slots - retained_count);
        plan
    }

    fn plan_creates(&self, plan: &mut SetPlan, missing_count: i64) {
        if missing_count <= 0 {
            return;
        }
        let backoff = &self.members.backoff;
        match backoff.compute_create_limit(missing_count, self.now) {
            CreateLimit::Allowed(allowed_count) => {
                let starting_slots = MAX_STARTING_SERVERS - self.members.counts.starting;
                plan.create_count = allowed_count
                    .min(starting_slots)
                    .clamp(0, MAX_WRITES_PER_PASS as i64);
            }
            CreateLimit::BlockedUntil(next_attempt_at) => plan.schedule_recheck(next_attempt_at),
        }
    }

    /// Removes the Unhealthy servers that are not retained, and returns how many are retained. That
    /// is at most `free_slots`, so a scale-down removes them before any other server.
    fn plan_unhealthy_servers(&self, plan: &mut SetPlan, free_slots: i64) -> i64 {
        if self.members.counts.unhealthy == 0 {
            return 0;
        }
        let mut unhealthy_servers: Vec<_> = self
            .members
            .iter_in_state(State::Unhealthy)
            .map(|member| (self.get_retention_end(member), &member.server))
            .collect();
        unhealthy_servers.sort_by_key(|(retention_end, server)| (*retention_end, &server.meta.key));
        let mut retained_count = 0;
        for (retention_end, server) in unhealthy_servers {
            if retention_end > self.now && retained_count < free_slots {
                retained_count += 1;
                plan.schedule_recheck(retention_end);
            } else {
                plan.servers_to_remove.push(server.clone());
            }
        }
        retained_count
    }

    /// Returns when an Unhealthy server is due for replacement.
    fn get_retention_end(&self, member: &Member) -> Timestamp {
        if member.is_removal_requested || self.is_on_unavailable_node(member) {
            return self.now;
        }
        match member.get_unhealthy_before_ready_time() {
            Some(failed_at) => failed_at + self.members.backoff.retention.delay,
            None => self.now,
        }
    }

    fn plan_errored_servers(&self, plan: &mut SetPlan) {
        if self.members.counts.errored == 0 {
            return;
        }
        for member in self.members.iter_in_state(State::Error) {
            let removal_time = member.get_error_time() + ERROR_RETENTION;
            if removal_time <= self.now {
                plan.servers_to_remove.push(member.server.clone());
            } else {
                plan.schedule_recheck(removal_time);
            }
        }
    }

    fn select_surplus_servers(&self, surplus_count: i64) -> Vec<Arc<Server>> {
        if !self.members.counts.has_idle_servers() {
            return Vec::new();
        }
        let mut idle_servers = self.list_in_removal_order(|member| is_idle(&member.server));
        if self.options.is_rolling_out {
            // Servers in Error come first, then starting ones from the newest, then Ready ones. The
            // oldest starting servers are the nearest to Ready, or show that the version is stuck.
            idle_servers.sort_by_key(|server| {
                let state = server.status.state;
                let starting_rank = if state.is_before_ready() {
                    Some(Reverse(server.meta.created_at))
                } else {
                    None
                };
                (state == State::Ready, starting_rank)
            });
        }
        take_batch(idle_servers, surplus_count)
    }

    /// Selects the starting servers on unavailable nodes, and as many of the Ready ones there as
    /// `maxUnavailable` allows.
    fn select_servers_to_evict(&self) -> Vec<Arc<Server>> {
        let nodes = self.nodes;
        let has_cordoned_nodes =
            self.options.evicts_from_cordoned_nodes && !nodes.cordoned_at.is_empty();
        if !has_cordoned_nodes
            && nodes.not_ready_at.is_empty()
            && nodes.removal_announced_at.is_empty()
        {
            return Vec::new();
        }
        let candidates = self.list_in_removal_order(|member| {
            member.server.status.state <= State::Ready && self.is_on_unavailable_node(member)
        });
        let (ready_servers, starting_servers): (Vec<_>, Vec<_>) = candidates
            .into_iter()
            .partition(|server| server.status.state == State::Ready);

        let counts = &self.members.counts;
        let limits = &self.options.limits;
        let desired_ready = i64::from(self.spec.replicas) - counts.in_use_count();
        let min_ready = desired_ready - limits.max_unavailable.scale_rounding_down(desired_ready);
        let mut selected_servers = take_batch(starting_servers, i64::MAX);
        selected_servers.extend(take_batch(ready_servers, counts.ready - min_ready));
        selected_servers
    }

    /// Whether the server's node became unavailable after the server was first observed. A server
    /// that was scheduled to an unavailable node tolerates that, and so would its replacement.
    fn is_on_unavailable_node(&self, member: &Member) -> bool {
        let node_name = &member.server.status.node_name;
        let cordoned_at = if self.options.evicts_from_cordoned_nodes {
            self.nodes.cordoned_at.get(node_name)
        } else {
            None
        };
        let not_ready_at = self.nodes.not_ready_at.get(node_name);
        let removal_announced_at = self.nodes.removal_announced_at.get(node_name);
        [cordoned_at, not_ready_at, removal_announced_at]
            .into_iter()
            .flatten()
            .any(|unavailable_at| member.first_seen_at <= *unavailable_at)
    }

    /// Selects Allocated servers to mark, until as many are marked as exceed `spec.replicas`.
    fn select_overflow_servers(&self, overflow: &Overflow) -> Vec<Arc<Server>> {
        let allocated_count = self.members.counts.allocated;
        let excess_count = allocated_count - i64::from(self.spec.replicas);
        if excess_count <= 0 || *overflow == Overflow::default() {
            return Vec::new();
        }
        let unmarked_servers = self.list_in_removal_order(|member| {
            member.server.status.state == State::Allocated && !is_marked(&member.server, overflow)
        });
        let marked_count = allocated_count - unmarked_servers.len() as i64;
        take_batch(unmarked_servers, excess_count - marked_count)
    }

    fn list_in_removal_order(&self, predicate: impl Fn(&Member) -> bool) -> Vec<&Arc<Server>> {
        let mut servers: Vec<_> = self
            .members
            .iter_non_terminating()
            .filter(|member| predicate(member))
            .map(|member| &member.server)
            .collect();
        self.nodes
            .sort_for_removal(&mut servers, self.spec.scheduling, &self.spec.priorities);
        servers
    }
}

/// Whether a scale-down may remove `server`.
pub fn is_idle(server: &Server) -> bool {
    server.status.state <= State::Ready || server.status.state == State::Error
}

/// Returns the first `count` of `servers`, and at most `MAX_WRITES_PER_PASS`.
fn take_batch(servers: Vec<&Arc<Server>>, count: i64) -> Vec<Arc<Server>> {
    let batch_size = count.clamp(0, MAX_WRITES_PER_PASS as i64) as usize;
    servers.into_iter().take(batch_size).cloned().collect()
}

fn is_marked(server: &Server, overflow: &Overflow) -> bool {
    contains_entries(&server.meta.labels, &overflow.labels)
        && contains_entries(&server.meta.annotations, &overflow.annotations)
}

fn contains_entries(existing: &Map, required: &Map) -> bool {
    required
        .iter()
        .all(|(key, value)| existing.get(key) == Some(value))
}
