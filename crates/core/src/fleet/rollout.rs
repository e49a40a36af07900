//! Computes `spec.replicas` for each of a Fleet's sets during a rollout.
//!
//! | Term | Meaning |
//! |---|---|
//! | in use | Allocated or Reserved. A rollout never removes such a server |
//! | idle | Starting, Ready or in Error |
//! | active | In use or idle. These count towards `replicas` and `maxSurge` |
//! | new set | The set that has the Fleet's template |
//! | fallback | The last old version that worked. It supplies the missing Ready servers |
//!
//! [`Rollout::compute_set_sizes`] lists the steps.

use dromos_api::fleet::{Strategy, StrategyKind};

use super::set::stall::SetHealth;

/// The state of one set that a rollout depends on.
#[derive(Clone, Copy, Debug, Default)]
pub struct SetSnapshot {
    /// The set's `spec.replicas`.
    pub replicas: i64,
    /// Servers that are active or are being created.
    pub active_count: i64,
    pub ready_count: i64,
    pub in_use_count: i64,
    /// Servers in Error, and those that have been starting for much longer than usual.
    pub stuck_count: i64,
    pub health: SetHealth,
    /// One of the set's servers has been Ready or in use.
    pub has_been_ready: bool,
    /// A server has lacked node capacity or quota since one last became Ready.
    pub has_lacked_capacity: bool,
    /// The set's Ready servers are expected to fail.
    pub fails_after_ready: bool,
}

impl SetSnapshot {
    /// Counts the idle servers that `replicas` allows beside those in use.
    fn count_idle_slots(&self) -> i64 {
        (self.replicas - self.in_use_count).max(0)
    }

    /// Counts the Ready servers that the set is not about to remove.
    fn count_remaining_ready(&self) -> i64 {
        self.ready_count.min(self.count_idle_slots())
    }

    /// Counts the servers that are starting and are expected to become Ready.
    fn count_expected_ready(&self) -> i64 {
        if !self.is_proven() {
            return 0;
        }
        let not_ready_count = self.active_count - self.in_use_count - self.ready_count;
        (not_ready_count - self.stuck_count).max(0)
    }

    fn is_failing(&self) -> bool {
        self.health == SetHealth::Failing
    }

    /// Whether the servers that the set starts can be expected to become Ready.
    fn is_proven(&self) -> bool {
        self.has_been_ready && !self.is_failing()
    }
}

/// The desired `spec.replicas` of each set.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SetSizes {
    pub new_size: i64,
    /// In the order of [`Rollout::old_sets`].
    pub old_sizes: Vec<i64>,
}

/// The inputs of the computation.
pub struct Rollout<'a> {
    /// The Fleet's desired size.
    pub replicas: i64,
    pub strategy: &'a Strategy,
    /// A user has raised `replicas` with the template's change, or since.
    pub is_scaled_up_by_user: bool,
    pub new_set: SetSnapshot,
    /// The newest first.
    pub old_sets: &'a [SetSnapshot],
    /// The index in `old_sets` of the version that may start servers instead of the new one.
    pub fallback_index: Option<usize>,
}

/// The strategy's limits, resolved to server counts.
struct RolloutLimits {
    /// `replicas` less every server in use. The surge beside old servers in use is additional,
    /// and is not guaranteed.
    desired_ready: i64,
    /// `desired_ready` less `max_unavailable`.
    min_ready: i64,
    max_unavailable: i64,
    max_surge: i64,
    /// `replicas` plus `max_surge`: the limit on the active servers of all sets.
    max_total: i64,
}

/// The idle servers that each set keeps or starts.
struct IdleCounts {
    new_set: i64,
    old_sets: Vec<i64>,
}

/// The running total of the Ready servers that are kept, as the sets are visited by preference.
#[derive(Default)]
struct KeptReady {
    total: i64,
}

impl KeptReady {
    /// Keeps Ready servers of `set` until `total` reaches `target_total`. Returns how many.
    fn keep_from(&mut self, set: &SetSnapshot, target_total: i64) -> i64 {
        let missing_count = target_total - self.total;
        let kept_count = set.count_remaining_ready().min(missing_count).max(0);
        self.total += kept_count;
        kept_count
    }
}

/// Returns the size of the new set once the old sets have no idle servers. Under RollingUpdate,
/// `maxSurge` covers the old servers that are in use.
pub fn compute_target_size(replicas: i64, strategy: &Strategy, old_in_use_count: i64) -> i64 {
    let max_surge = if strategy.kind == Some(StrategyKind::Recreate) {
        0
    } else {
        strategy.get_limits().max_surge.scale_rounding_up(replicas)
    };
    let available_slots = replicas + max_surge - old_in_use_count;
    available_slots.min(replicas).max(0)
}

impl Rollout<'_> {
    /// Returns the size that each set should have now.
    pub fn compute_set_sizes(&self) -> SetSizes {
        let old_in_use_count: i64 = self.old_sets.iter().map(|set| set.in_use_count).sum();
        let target_size = compute_target_size(self.replicas, self.strategy, old_in_use_count);
        if self.strategy.kind == Some(StrategyKind::Recreate) || self.old_sets.is_empty() {
            return SetSizes {
                new_size: target_size,
                old_sizes: vec![0; self.old_sets.len()],
            };
        }

        // 1. Resolve `maxUnavailable` and `maxSurge` to server counts.
        let limits = self.compute_limits(old_in_use_count);

        // 2. Decide which sets supply the Ready servers that the Fleet must have.
        let idle_counts = self.distribute_idle_replicas(&limits);

        // 3. Shrink each old set to its share.
        let mut old_sizes = self.compute_old_sizes(&idle_counts.old_sets);

        // 4. Grow the new set into what the old sets leave of `max_total`.
        let surge_size = self.compute_surge_size(&limits, idle_counts.new_set, &old_sizes);

        // 5. Restrict a new set that fails, or that competes with the fallback for capacity.
        let max_new_size = self.compute_max_new_size(&limits, idle_counts.new_set);
        let new_size = surge_size.min(max_new_size).clamp(0, target_size);

        // 6. Let the fallback grow only as the other sets' servers terminate.
        if let Some(index) = self.fallback_index {
            let max_size = self.compute_max_fallback_size(&limits, index, new_size, &old_sizes);
            old_sizes[index] = old_sizes[index].min(max_size);
        }
        SetSizes {
            new_size,
            old_sizes,
        }
    }

    /// Whether the fallback replaces even the Ready servers of the new set.
    pub fn is_reversed(&self) -> bool {
        self.new_set.fails_after_ready && self.fallback_index.is_some()
    }

    /// Old Ready servers are removed for a new version only once it has been Ready, or when it
    /// needs their capacity.
    fn may_use_max_unavailable(&self) -> bool {
        let new_set = &self.new_set;
        !new_set.is_failing() && (new_set.has_been_ready || new_set.has_lacked_capacity)
    }

    /// `maxUnavailable` is a share of the desired Ready servers, and `maxSurge` of `replicas`.
    fn compute_limits(&self, old_in_use_count: i64) -> RolloutLimits {
        let rolling_update = self.strategy.get_limits();
        let in_use_count = old_in_use_count + self.new_set.in_use_count;
        let desired_ready = (self.replicas - in_use_count).max(0);
        let max_unavailable = rolling_update
            .max_unavailable
            .scale_rounding_down(desired_ready);
        let max_surge = rolling_update.max_surge.scale_rounding_up(self.replicas);
        RolloutLimits {
            desired_ready,
            min_ready: (desired_ready - max_unavailable).max(0),
            max_unavailable,
            max_surge,
            max_total: self.replicas + max_surge,
        }
    }

    /// Keeps existing Ready servers, those of the preferred sets first, and has the fallback start
    /// the ones that are still missing.
    fn distribute_idle_replicas(&self, limits: &RolloutLimits) -> IdleCounts {
        let required_ready = if self.may_use_max_unavailable() {
            limits.min_ready
        } else {
            limits.desired_ready
        };
        let mut idle_counts = IdleCounts {
            new_set: 0,
            old_sets: vec![0; self.old_sets.len()],
        };
        let mut kept_ready = KeptReady::default();
        let (reliable_indexes, unreliable_indexes) = self.partition_old_indexes();

        // First keep the Ready servers that are expected to stay Ready.
        if !self.is_reversed() {
            idle_counts.new_set = kept_ready.keep_from(&self.new_set, limits.desired_ready);
        }
        for index in reliable_indexes {
            let old_set = &self.old_sets[index];
            idle_counts.old_sets[index] = kept_ready.keep_from(old_set, required_ready);
        }
        let reliable_ready_count = kept_ready.total;

        // Ready servers that are expected to fail stay only until others replace them. With a
        // fallback they fill up only to `min_ready`, which frees capacity for the replacements.
        let unreliable_target = if self.fallback_index.is_some() {
            limits.min_ready
        } else {
            required_ready
        };
        if self.is_reversed() {
            idle_counts.new_set = kept_ready.keep_from(&self.new_set, unreliable_target);
        }
        for index in unreliable_indexes {
            let old_set = &self.old_sets[index];
            idle_counts.old_sets[index] = kept_ready.keep_from(old_set, unreliable_target);
        }

        // The fallback starts the servers that no reliable server, Ready or starting, covers.
        if let Some(index) = self.fallback_index {
            let covered_count = reliable_ready_count + self.new_set.count_expected_ready();
            let missing_count = required_ready - covered_count;
            let start_limit = self
                .compute_fallback_start_limit(&self.old_sets[index], idle_counts.old_sets[index]);
            idle_counts.old_sets[index] += missing_count.min(start_limit).max(0);
        }
        idle_counts
    }

    /// Splits the indexes of `old_sets` into the sets whose Ready servers are relied on, with the
    /// fallback first, and the other sets, which fail after Ready.
    fn partition_old_indexes(&self) -> (Vec<usize>, Vec<usize>) {
        let mut reliable_indexes = Vec::new();
        let mut unreliable_indexes = Vec::new();
        for (index, old_set) in self.old_sets.iter().enumerate() {
            if Some(index) == self.fallback_index {
                reliable_indexes.insert(0, index);
            } else if old_set.fails_after_ready {
                unreliable_indexes.push(index);
            } else {
                reliable_indexes.push(index);
            }
        }
        (reliable_indexes, unreliable_indexes)
    }

    /// Returns how many servers `fallback` may start beside its `kept_ready_count` Ready ones.
    fn compute_fallback_start_limit(&self, fallback: &SetSnapshot, kept_ready_count: i64) -> i64 {
        let is_new_set_impaired = self.new_set.is_failing() || self.new_set.stuck_count > 0;
        if fallback.is_failing() && !is_new_set_impaired {
            return 0;
        }

        // One pending Pod detects when capacity returns, and leaves most of it to the new set.
        let mut start_limit = i64::MAX;
        if fallback.has_lacked_capacity && self.may_use_max_unavailable() {
            start_limit = 1;
        }

        // A Fleet that a user scales up along with a template change grows in the new set, unless
        // that is impaired. Without `may_grow`, the fallback only refills its present size.
        let may_grow =
            is_new_set_impaired || (!self.new_set.has_been_ready && !self.is_scaled_up_by_user);
        if !may_grow {
            let unfilled_slots = fallback.count_idle_slots() - kept_ready_count;
            start_limit = start_limit.min(unfilled_slots);
        }
        start_limit
    }

    /// A set with no idle servers gets the size 0. Its servers in use remain, and are not replaced.
    fn compute_old_sizes(&self, idle_counts: &[i64]) -> Vec<i64> {
        let mut old_sizes = Vec::new();
        for (old_set, &idle_count) in self.old_sets.iter().zip(idle_counts) {
            if idle_count > 0 {
                old_sizes.push(old_set.in_use_count + idle_count);
            } else {
                old_sizes.push(0);
            }
        }
        old_sizes
    }

    /// Returns the size of the new set that `max_total` allows beside `old_sizes`.
    fn compute_surge_size(
        &self,
        limits: &RolloutLimits,
        kept_ready_count: i64,
        old_sizes: &[i64],
    ) -> i64 {
        // An old set occupies slots for its excess idle servers until it has removed them.
        let mut occupied_now = 0;
        let mut occupied_after_scale_down = 0;
        for (old_set, &size) in self.old_sets.iter().zip(old_sizes) {
            occupied_now += old_set.active_count.max(size);
            occupied_after_scale_down += old_set.in_use_count.max(size);
        }
        let available_now = limits.max_total - occupied_now;
        let available_after_scale_down = limits.max_total - occupied_after_scale_down;

        // The new set shrinks only if it will not fit even after that scale-down, and never below
        // the servers that it serves with. It grows only into slots that are free now.
        let serving_count = self.new_set.in_use_count + kept_ready_count;
        let max_kept_size = available_after_scale_down.max(serving_count);
        let kept_size = self.new_set.replicas.min(max_kept_size);
        kept_size.max(available_now)
    }

    /// Returns the limit that the fallback imposes on the new set's size, or `i64::MAX`.
    fn compute_max_new_size(&self, limits: &RolloutLimits, kept_ready_count: i64) -> i64 {
        let Some(fallback_index) = self.fallback_index else {
            return i64::MAX;
        };
        let fallback = &self.old_sets[fallback_index];
        let new_set = &self.new_set;
        let serving_count = new_set.in_use_count + kept_ready_count;

        if new_set.is_failing() && fallback.has_lacked_capacity && !fallback.is_failing() {
            // A further attempt would take the capacity that the fallback waits for.
            return serving_count;
        }
        if self.is_reversed() {
            // One trial server remains, by which the version can recover.
            return new_set.in_use_count + kept_ready_count.max(1);
        }

        let mut max_size = i64::MAX;
        if new_set.is_failing() {
            max_size = serving_count + limits.max_surge;
        }
        // Where capacity is short, each server that does not become Ready displaces a Ready one.
        let is_capacity_short = new_set.has_lacked_capacity || fallback.has_lacked_capacity;
        if is_capacity_short && !new_set.is_proven() {
            max_size = max_size.min(serving_count + limits.max_unavailable);
        }
        max_size
    }

    /// Returns what the other sets leave of `max_total`, but at least the fallback's present size.
    fn compute_max_fallback_size(
        &self,
        limits: &RolloutLimits,
        fallback_index: usize,
        new_size: i64,
        old_sizes: &[i64],
    ) -> i64 {
        let mut occupied_by_other_sets = self.new_set.active_count.max(new_size);
        for (index, old_set) in self.old_sets.iter().enumerate() {
            if index != fallback_index {
                occupied_by_other_sets += old_set.active_count.max(old_sizes[index]);
            }
        }
        let available_slots = limits.max_total - occupied_by_other_sets;
        available_slots.max(self.old_sets[fallback_index].replicas)
    }
}
