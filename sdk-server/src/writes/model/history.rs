//! The calls of the game and the matchmakers, with their results. Times are step numbers.

use std::collections::BTreeSet;

use dromos_api::State;

/// The capacity of the counter and of the list.
pub const CAPACITY: i64 = 3;
/// The end time of a call that has not ended.
pub const NEVER: usize = usize::MAX;

#[derive(Debug)]
pub struct History {
    /// The accepted calls, in program order.
    pub game_calls: Vec<GameCall>,
    pub allocations: Vec<AllocationCall>,
    /// Each drop that a Flush reported.
    pub reports: Vec<String>,
    pub stored: ServerState,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ServerState {
    pub state: State,
    pub epoch: u64,
    pub count: i64,
    pub values: BTreeSet<String>,
}

#[derive(Debug)]
pub enum GameCall {
    AddCount(i64),
    AddValue(String),
    RemoveValue(String),
    State(StateCall),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StateKind {
    Ready,
    ReadyIfSeen,
    Reserve,
    Allocate,
}

#[derive(Debug)]
pub struct StateCall {
    pub kind: StateKind,
    pub started_at: usize,
    /// When the call returned: with its result, at its timeout, or because of a restart.
    pub returned_at: usize,
    /// When the write buffer produced the result. After a restart it produces none.
    pub completed_at: usize,
    pub is_stored: Option<bool>,
    /// How many allocations the sidecar had observed at the call.
    pub observed_allocation_count: usize,
    /// A drop is allowed: the call raced with an allocation, or could not observe an earlier one.
    pub may_drop: bool,
}

#[derive(Debug)]
pub struct AllocationCall {
    pub retry_key: Option<usize>,
    /// The value that it adds to the list. Without one it increments the counter.
    pub value: Option<String>,
    pub started_at: usize,
    /// A retry is served from the allocator's cache, so it is as old as the cached version.
    pub cached_at: usize,
    pub returned_at: usize,
    /// `None` if the result is indeterminate.
    pub is_allocated: Option<bool>,
}
