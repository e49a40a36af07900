//! Running counts and capacity sums over a set's servers.

use dromos_api::fleet::{AggregateStatus, CapacityTotals, PlayerTotals};
use dromos_api::{GameServerSpec, Map, State};

use crate::model::Server;

/// The number of servers in each state, and the sums of their players, counters and lists.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ReplicaCounts {
    pub(crate) starting: i64,
    pub(crate) ready: i64,
    pub(crate) reserved: i64,
    pub(crate) allocated: i64,
    pub(crate) errored: i64,
    pub(crate) unhealthy: i64,
    pub(crate) terminating: i64,
    players: CapacitySum,
    /// Over every server that is not terminating.
    all_sums: KeyedSums,
    /// Over those that are not Unhealthy either.
    healthy_sums: KeyedSums,
}

#[derive(Clone, Debug, Default, PartialEq)]
struct KeyedSums {
    counters: Map<CapacitySum>,
    lists: Map<CapacitySum>,
}

/// Uses `i128`, so that no addition saturates and each can be subtracted again.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct CapacitySum {
    server_count: i128,
    count: i128,
    capacity: i128,
    allocated_count: i128,
    allocated_capacity: i128,
}

impl ReplicaCounts {
    pub(crate) fn add_server(&mut self, server: &Server) {
        self.apply_server(server, 1);
    }

    pub(crate) fn remove_server(&mut self, server: &Server) {
        self.apply_server(server, -1);
    }

    /// `sign` is 1 to add `server`, and -1 to subtract it.
    fn apply_server(&mut self, server: &Server, sign: i64) {
        if server.is_terminating() {
            self.terminating += sign;
            return;
        }
        let state = server.status.state;
        match state {
            State::Ready => self.ready += sign,
            State::Reserved => self.reserved += sign,
            State::Allocated => self.allocated += sign,
            State::Error => self.errored += sign,
            State::Unhealthy => self.unhealthy += sign,
            _ => self.starting += sign,
        }
        if let Some(players) = &server.status.players
            && (state == State::Ready || state.is_in_use())
        {
            let delta = CapacitySum::from_server(state, players.count, players.capacity, sign);
            self.players.add(delta);
        }
        self.all_sums.apply_server(server, sign);
        if state != State::Unhealthy {
            self.healthy_sums.apply_server(server, sign);
        }
    }

    pub(crate) fn merge(&mut self, other: &ReplicaCounts) {
        self.starting += other.starting;
        self.ready += other.ready;
        self.reserved += other.reserved;
        self.allocated += other.allocated;
        self.errored += other.errored;
        self.unhealthy += other.unhealthy;
        self.terminating += other.terminating;
        self.players.add(other.players);
        self.all_sums.merge(&other.all_sums);
        self.healthy_sums.merge(&other.healthy_sums);
    }

    /// The servers that are Allocated or Reserved.
    pub(crate) fn in_use_count(&self) -> i64 {
        self.allocated + self.reserved
    }

    /// The servers that are Ready or in use.
    pub(crate) fn serving_count(&self) -> i64 {
        self.ready + self.in_use_count()
    }

    /// The servers that count towards `spec.replicas`. One in Error does so until it is removed.
    pub(crate) fn active_count(&self) -> i64 {
        self.starting + self.serving_count() + self.errored
    }

    /// `status.replicas`, which includes Unhealthy servers.
    pub(crate) fn replica_count(&self) -> i64 {
        self.active_count() + self.unhealthy
    }

    /// Whether a server is starting, Ready or in Error.
    pub(crate) fn has_idle_servers(&self) -> bool {
        self.active_count() > self.in_use_count()
    }

    /// The counters and lists of `template` appear even when no server has them.
    pub(crate) fn compute_aggregate_status(&self, template: &GameServerSpec) -> AggregateStatus {
        self.build_status(self.replica_count(), &self.all_sums, template)
    }

    /// As `compute_aggregate_status`, without the Unhealthy servers, which cannot be allocated.
    pub(crate) fn compute_healthy_status(&self, template: &GameServerSpec) -> AggregateStatus {
        self.build_status(self.active_count(), &self.healthy_sums, template)
    }

    fn build_status(
        &self,
        replicas: i64,
        keyed_sums: &KeyedSums,
        template: &GameServerSpec,
    ) -> AggregateStatus {
        let players = self.players.to_totals();
        AggregateStatus {
            replicas,
            ready_replicas: self.ready,
            reserved_replicas: self.reserved,
            allocated_replicas: self.allocated,
            players: PlayerTotals {
                count: players.count,
                capacity: players.capacity,
            },
            counters: collect_totals(&keyed_sums.counters, &template.counters),
            lists: collect_totals(&keyed_sums.lists, &template.lists),
        }
    }
}

impl KeyedSums {
    fn apply_server(&mut self, server: &Server, sign: i64) {
        let state = server.status.state;
        for (key, counter) in &server.status.counters {
            let delta = CapacitySum::from_server(state, counter.count, counter.capacity, sign);
            add_to_entry(&mut self.counters, key, delta);
        }
        for (key, list) in &server.status.lists {
            let delta = CapacitySum::from_server(state, list.count(), list.capacity, sign);
            add_to_entry(&mut self.lists, key, delta);
        }
    }

    fn merge(&mut self, other: &KeyedSums) {
        for (key, sum) in &other.counters {
            add_to_entry(&mut self.counters, key, *sum);
        }
        for (key, sum) in &other.lists {
            add_to_entry(&mut self.lists, key, *sum);
        }
    }
}

/// Adds `delta` to `sums[key]`, and removes the entry once no server has `key`.
fn add_to_entry(sums: &mut Map<CapacitySum>, key: &str, delta: CapacitySum) {
    let Some(sum) = sums.get_mut(key) else {
        sums.insert(key.to_owned(), delta);
        return;
    };
    sum.add(delta);
    if sum.server_count == 0 {
        sums.remove(key);
    }
}

/// Converts `sums`, with zeros for the keys of `declared` that it lacks.
fn collect_totals<T>(sums: &Map<CapacitySum>, declared: &Map<T>) -> Map<CapacityTotals> {
    let mut totals = Map::new();
    for key in declared.keys() {
        totals.insert(key.clone(), CapacityTotals::default());
    }
    for (key, sum) in sums {
        totals.insert(key.clone(), sum.to_totals());
    }
    totals
}

impl CapacitySum {
    /// The contribution of one server in `state`, multiplied by `sign`.
    fn from_server(state: State, count: i64, capacity: i64, sign: i64) -> Self {
        let sign = i128::from(sign);
        let mut sum = Self {
            server_count: sign,
            count: sign * i128::from(count),
            capacity: sign * i128::from(capacity),
            ..Self::default()
        };
        if state == State::Allocated {
            sum.allocated_count = sum.count;
            sum.allocated_capacity = sum.capacity;
        }
        sum
    }

    fn add(&mut self, other: CapacitySum) {
        self.server_count += other.server_count;
        self.count += other.count;
        self.capacity += other.capacity;
        self.allocated_count += other.allocated_count;
        self.allocated_capacity += other.allocated_capacity;
    }

    fn to_totals(self) -> CapacityTotals {
        let clamp_to_i64 = |value: i128| i64::try_from(value.max(0)).unwrap_or(i64::MAX);
        CapacityTotals {
            count: clamp_to_i64(self.count),
            capacity: clamp_to_i64(self.capacity),
            allocated_count: clamp_to_i64(self.allocated_count),
            allocated_capacity: clamp_to_i64(self.allocated_capacity),
        }
    }
}
