//! The sequential specification, and a depth-first search for an order of a history's calls that
//! satisfies it.
//!
//! Game calls keep their program order. An allocation and a state call, or two allocations, keep
//! their real-time order. The drops must equal the reported ones, and the last state must equal the
//! stored one.

use std::collections::{BTreeSet, HashSet};

use dromos_api::State;

use super::history::{
    AllocationCall, CAPACITY, GameCall, History, ServerState, StateCall, StateKind,
};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
struct Drops {
    counter_units: u64,
    values: BTreeSet<String>,
    ready_count: usize,
    reserve_count: usize,
}

/// The specification's state after a prefix of an order.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Node {
    server: ServerState,
    retry_keys: BTreeSet<usize>,
    allocation_count: usize,
    drops: Drops,
    next_game_index: usize,
    /// The indexes of the allocations that are not in the order yet.
    remaining_allocations: BTreeSet<usize>,
    /// The indexes of the state calls that must be dropped, since a later allocation precedes them.
    superseded_calls: BTreeSet<usize>,
}

pub fn has_valid_order(history: &History) -> bool {
    let reported = parse_reports(&history.reports);
    let may_be_allocated = |index: &usize| history.allocations[*index].is_allocated != Some(false);
    let mut stack = vec![Node {
        server: ServerState {
            state: State::Ready,
            epoch: 0,
            count: 0,
            values: BTreeSet::new(),
        },
        retry_keys: BTreeSet::new(),
        allocation_count: 0,
        drops: Drops::default(),
        next_game_index: 0,
        remaining_allocations: (0..history.allocations.len())
            .filter(may_be_allocated)
            .collect(),
        superseded_calls: BTreeSet::new(),
    }];
    let mut visited = HashSet::new();
    while let Some(node) = stack.pop() {
        let is_complete = node.next_game_index == history.game_calls.len()
            && node.remaining_allocations.is_empty();
        if is_complete && node.server == history.stored && node.drops == reported {
            return true;
        }
        if visited.insert(node.clone()) {
            stack.extend(list_successors(history, &node));
        }
    }
    false
}

fn parse_reports(reports: &[String]) -> Drops {
    let mut drops = Drops::default();
    for report in reports {
        let tokens: Vec<&str> = report.split(' ').collect();
        match tokens[..] {
            ["Ready", ..] => drops.ready_count += 1,
            ["Reserve", ..] => drops.reserve_count += 1,
            ["adding", value, "to", ..] => {
                drops.values.insert(value.trim_matches('"').into());
            }
            [amount, "of", "the", "change", ..] => {
                drops.counter_units += amount.parse::<i64>().unwrap().unsigned_abs()
            }
            _ => panic!("unexpected report: {report}"),
        }
    }
    drops
}

fn list_successors(history: &History, node: &Node) -> Vec<Node> {
    let mut successors = Vec::new();
    // The sidecar may merge consecutive counter changes into their sum. So each unit outside the
    // range is either dropped and reported, or offset by a later change before any other call reads
    // the count.
    let is_count_valid = (0..=CAPACITY).contains(&node.server.count);
    if !is_count_valid {
        let mut next = node.clone();
        next.server.count -= node.server.count.signum();
        next.drops.counter_units += 1;
        successors.push(next);
    }
    if let Some(call) = history.game_calls.get(node.next_game_index) {
        let next = Node {
            next_game_index: node.next_game_index + 1,
            ..node.clone()
        };
        if let GameCall::State(call) = call {
            successors.extend(drop_state_call(call, next.clone()));
            if is_count_valid && !node.superseded_calls.contains(&node.next_game_index) {
                successors.extend(apply_state_call(history, call, next));
            }
        } else {
            successors.push(apply_data_call(call, next));
        }
    }
    for index in &node.remaining_allocations {
        let call = &history.allocations[*index];
        let mut next = node.clone();
        next.remaining_allocations.remove(index);
        if call.is_allocated.is_none() {
            successors.push(next.clone());
        }
        if is_count_valid {
            successors.extend(apply_allocation(history, call, next));
        }
    }
    successors
}

fn apply_data_call(call: &GameCall, mut node: Node) -> Node {
    let server = &mut node.server;
    match call {
        GameCall::AddCount(difference) => server.count += difference,
        GameCall::AddValue(value) if (server.values.len() as i64) < CAPACITY => {
            server.values.insert(value.clone());
        }
        GameCall::AddValue(value) => {
            node.drops.values.insert(value.clone());
        }
        GameCall::RemoveValue(value) => {
            server.values.remove(value);
        }
        GameCall::State(_) => unreachable!("a state call is not a data call"),
    }
    node
}

fn drop_state_call(call: &StateCall, mut node: Node) -> Option<Node> {
    if !call.may_drop || call.is_stored == Some(true) {
        return None;
    }
    match call.kind {
        // Its caller got the error.
        StateKind::ReadyIfSeen if call.is_stored.is_some() => {}
        StateKind::Ready | StateKind::ReadyIfSeen => node.drops.ready_count += 1,
        StateKind::Reserve => node.drops.reserve_count += 1,
        StateKind::Allocate => return None,
    }
    Some(node)
}

fn apply_state_call(history: &History, call: &StateCall, mut node: Node) -> Option<Node> {
    let has_unobserved_allocation = node.server.state == State::Allocated
        && node.allocation_count > call.observed_allocation_count;
    let is_conditional = matches!(call.kind, StateKind::ReadyIfSeen | StateKind::Reserve);
    if call.is_stored == Some(false)
        || (is_conditional && has_unobserved_allocation)
        || has_remaining_allocation_before(history, &node, call.started_at)
    {
        return None;
    }
    node.server.state = match call.kind {
        StateKind::Ready | StateKind::ReadyIfSeen => {
            node.server.epoch += u64::from(node.server.state.is_in_use());
            node.retry_keys.clear();
            State::Ready
        }
        StateKind::Reserve => State::Reserved,
        StateKind::Allocate => State::Allocated,
    };
    Some(node)
}

fn apply_allocation(history: &History, call: &AllocationCall, mut node: Node) -> Option<Node> {
    let is_retry = call
        .retry_key
        .is_some_and(|key| node.retry_keys.contains(&key));
    let started_at = if is_retry {
        call.started_at.min(call.cached_at)
    } else {
        call.started_at
    };
    if has_remaining_allocation_before(history, &node, started_at) {
        return None;
    }
    let later_calls = history
        .game_calls
        .iter()
        .enumerate()
        .skip(node.next_game_index);
    for (index, game_call) in later_calls {
        let GameCall::State(state_call) = game_call else {
            continue;
        };
        // A call that returned at its timeout may be stored later, but it must never undo a later
        // allocation.
        let ends_allocation = !is_retry && state_call.kind != StateKind::Allocate;
        let ended_at = if ends_allocation {
            state_call.returned_at
        } else {
            state_call.completed_at
        };
        if ended_at < started_at {
            node.superseded_calls.insert(index);
        }
    }
    if is_retry {
        return Some(node);
    }
    let server = &mut node.server;
    let used_count = if call.value.is_some() {
        server.values.len() as i64
    } else {
        server.count
    };
    if !matches!(server.state, State::Ready | State::Allocated) || used_count == CAPACITY {
        return None;
    }
    match &call.value {
        Some(value) => {
            server.values.insert(value.clone());
        }
        None => server.count += 1,
    }
    server.state = State::Allocated;
    node.retry_keys.extend(call.retry_key);
    node.allocation_count += 1;
    Some(node)
}

fn has_remaining_allocation_before(history: &History, node: &Node, time: usize) -> bool {
    node.remaining_allocations
        .iter()
        .any(|index| history.allocations[*index].returned_at < time)
}
