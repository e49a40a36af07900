//! The simulated game and its sidecar, around a real write buffer.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use serde_json::Value;

use super::api_server::ApiServer;
use super::history::{CAPACITY, GameCall, NEVER, StateCall, StateKind};
use crate::writes::buffer::WriteBuffer;
use crate::writes::error::{WriteError, WriteResult};
use crate::writes::mutation::{CounterChange, ListChange, Mutation};
use crate::writes::state::{StateChange, StateRules};

/// Keeps the search small, and the drops below the number that a Flush lists.
const MAX_GAME_CALLS: usize = 9;

/// A state call for which the buffer has produced no result yet.
struct PendingCall {
    /// Its index in `game_calls`.
    index: usize,
    /// How many allocations were stored at the call.
    stored_allocation_count: usize,
}

/// The uncached read of an undecided Ready.
#[derive(Clone, Copy)]
struct PendingRead {
    sequence: u64,
    /// The version that the read returns.
    version_index: usize,
}

pub struct Sidecar {
    pub buffer: WriteBuffer,
    pub game_calls: Vec<GameCall>,
    /// Each drop that a Flush reported.
    pub reports: Vec<String>,
    journal: Vec<u8>,
    /// The last version that the watch delivered.
    watch_index: usize,
    /// Any of these may arrive at any time, even after the process that sent it was killed.
    sent_patches: Vec<Value>,
    pending_read: Option<PendingRead>,
    /// By sequence number.
    pending_calls: BTreeMap<u64, PendingCall>,
    pending_flush_sequences: BTreeSet<u64>,
}

impl Sidecar {
    pub fn new(api: &ApiServer, writer_id: u64) -> Self {
        let mut buffer = create_buffer(api, writer_id);
        Self {
            journal: buffer.take_checkpoint(),
            buffer,
            game_calls: Vec::new(),
            reports: Vec::new(),
            watch_index: 0,
            sent_patches: Vec::new(),
            pending_read: None,
            pending_calls: BTreeMap::new(),
            pending_flush_sequences: BTreeSet::new(),
        }
    }

    pub fn has_pending_flush(&self) -> bool {
        !self.pending_flush_sequences.is_empty()
    }

    /// The game has one thread, so it makes no other call until this one returns.
    fn find_blocking_call(&mut self) -> Option<&mut StateCall> {
        match self.game_calls.last_mut() {
            Some(GameCall::State(call)) if call.returned_at == NEVER => Some(call),
            _ => None,
        }
    }

    pub fn make_random_call(&mut self, api: &ApiServer, rng: &mut Rng) {
        if self.find_blocking_call().is_some() || self.game_calls.len() == MAX_GAME_CALLS {
            return;
        }
        match rng.u8(..16) {
            0..4 => self.call_state(api, StateKind::Ready),
            4 => self.call_state(api, StateKind::ReadyIfSeen),
            5..7 => self.call_state(api, StateKind::Reserve),
            7 => self.call_state(api, StateKind::Allocate),
            8 => self.call_flush(api),
            9..12 => self.call_update_list(api, rng),
            _ => self.call_update_counter(api, rng),
        }
    }

    /// Adds a value, or removes one if the list is full.
    fn call_update_list(&mut self, api: &ApiServer, rng: &mut Rng) {
        let seats = &self.buffer.view().status.lists["seats"];
        let mut change = ListChange::default();
        if seats.available() > 0 {
            let value = format!("game-{}", api.time);
            change.add.push(value.clone());
            self.game_calls.push(GameCall::AddValue(value));
        } else {
            let value = rng.choice(&seats.values).unwrap();
            change.remove.push(value.clone());
            self.game_calls.push(GameCall::RemoveValue(value.clone()));
        }
        let mutation = Mutation::List("seats".into(), change);
        self.buffer.accept(mutation, api.now()).unwrap();
    }

    fn call_update_counter(&mut self, api: &ApiServer, rng: &mut Rng) {
        let room_count = self.buffer.view().status.counters["rooms"].count;
        let difference = rng.i64(0..=CAPACITY) - room_count;
        let change = CounterChange {
            difference,
            ..CounterChange::default()
        };
        let mutation = Mutation::Counter("rooms".into(), change);
        self.buffer.accept(mutation, api.now()).unwrap();
        self.game_calls.push(GameCall::AddCount(difference));
    }

    pub fn call_flush(&mut self, api: &ApiServer) {
        let sequence = self.buffer.accept_awaited(Mutation::Flush, api.now());
        self.pending_flush_sequences.insert(sequence.unwrap());
    }

    fn call_state(&mut self, api: &ApiServer, kind: StateKind) {
        let change = match kind {
            StateKind::Ready => StateChange::Ready,
            StateKind::ReadyIfSeen => StateChange::ReadyIfSeen,
            StateKind::Reserve => StateChange::Reserve { seconds: 0 },
            StateKind::Allocate => StateChange::Allocate {
                id: format!("own-{}", api.time),
            },
        };
        let observed_version = &self.buffer.stored().metadata.resource_version;
        let observed_index = observed_version.parse::<usize>().unwrap() - 1;
        let sequence = self
            .buffer
            .accept_awaited(Mutation::State(change), api.now());
        let pending = PendingCall {
            index: self.game_calls.len(),
            stored_allocation_count: api.allocation_count(),
        };
        self.pending_calls.insert(sequence.unwrap(), pending);
        self.game_calls.push(GameCall::State(StateCall {
            kind,
            started_at: api.time,
            returned_at: NEVER,
            completed_at: NEVER,
            is_stored: None,
            observed_allocation_count: api.versions[observed_index].allocation_count,
            may_drop: false,
        }));
    }

    /// Journals the current step, and records the results that it produced.
    pub fn collect_results(&mut self, api: &ApiServer) {
        self.journal
            .extend(self.buffer.take_journal_line().unwrap_or_default());
        for (sequence, result) in self.buffer.take_notifications().completions {
            if let Some(pending) = self.pending_calls.remove(&sequence) {
                self.complete_state_call(api, pending, result);
                continue;
            }
            assert!(
                self.pending_flush_sequences.remove(&sequence),
                "no call awaits sequence {sequence}"
            );
            match result {
                Ok(()) => {}
                Err(WriteError::EarlierWritesDropped(drops)) => self.reports.extend(drops),
                Err(error) => panic!("unexpected Flush error: {error}"),
            }
        }
    }

    fn complete_state_call(&mut self, api: &ApiServer, pending: PendingCall, result: WriteResult) {
        let call = self.return_state_call(api, pending.index);
        // Only a plain Ready must account for the allocations that were stored before it.
        let known_allocation_count = if call.kind == StateKind::Ready {
            pending.stored_allocation_count
        } else {
            call.observed_allocation_count
        };
        call.may_drop |= api.allocation_count() > known_allocation_count;
        call.completed_at = api.time;
        call.is_stored = Some(result.is_ok());
    }

    /// Makes the state call at `index` return, unless it has timed out already.
    fn return_state_call(&mut self, api: &ApiServer, index: usize) -> &mut StateCall {
        let GameCall::State(call) = &mut self.game_calls[index] else {
            unreachable!("game call {index} is a state call")
        };
        call.returned_at = call.returned_at.min(api.time);
        call
    }

    pub fn observe_version(&mut self, api: &ApiServer, index: usize) {
        self.buffer.observe(api.parse_version(index), api.now());
    }

    pub fn advance_watch(&mut self, api: &ApiServer, rng: &mut Rng) {
        self.watch_index = api.latest_index().min(self.watch_index + rng.usize(1..3));
        self.observe_version(api, self.watch_index);
    }

    /// Starts the read of the first undecided Ready, or delivers its result.
    pub fn advance_read(&mut self, api: &ApiServer) {
        let Some(sequence) = self.buffer.find_undecided_after(0) else {
            return;
        };
        match self.pending_read {
            Some(read) if read.sequence == sequence => {
                let server = api.parse_version(read.version_index);
                self.buffer.decide_ready(sequence, Some(server), api.now());
            }
            _ => {
                self.pending_read = Some(PendingRead {
                    sequence,
                    version_index: api.latest_index(),
                })
            }
        }
    }

    /// A call and its read have the same timeout. ReadyIfSeen has none.
    pub fn time_out_state_call(&mut self, api: &ApiServer) {
        let undecided_sequence = self.buffer.find_undecided_after(0);
        let Some(call) = self.find_blocking_call() else {
            return;
        };
        if call.kind != StateKind::ReadyIfSeen {
            call.returned_at = api.time;
        }
        if let Some(sequence) = undecided_sequence {
            call.may_drop = true;
            self.buffer.decide_ready(sequence, None, api.now());
        }
    }

    pub fn send_patch(&mut self, api: &ApiServer) {
        if let Some(batch) = self.buffer.next_batch(api.now()) {
            self.sent_patches
                .push(serde_json::from_slice(&batch.patch).unwrap());
        }
    }

    pub fn deliver_patch(&mut self, api: &mut ApiServer, rng: &mut Rng) {
        let Some(index) = rng.choice(0..self.sent_patches.len()) else {
            return;
        };
        let patch = self.sent_patches.swap_remove(index);
        let resource_version = patch["metadata"]["resourceVersion"].as_str().unwrap();
        let is_response_lost = rng.u8(..3) == 0;
        let is_stored = api.store_patch(resource_version.parse().unwrap(), &patch);
        if is_stored && !is_response_lost {
            self.observe_version(api, api.latest_index());
        }
    }

    pub fn compact_journal(&mut self) {
        self.journal = self.buffer.take_checkpoint();
    }

    pub fn restart_process(&mut self, api: &ApiServer, rng: &mut Rng) {
        self.buffer = create_buffer(api, rng.u64(..));
        self.buffer.restore_journal(&self.journal, api.now());
        self.compact_journal();
        self.pending_read = None;
        self.pending_flush_sequences.clear();
        // Only a Flush can report the result of these calls now.
        for pending in std::mem::take(&mut self.pending_calls).into_values() {
            self.return_state_call(api, pending.index).may_drop = true;
        }
    }
}

fn create_buffer(api: &ApiServer, writer_id: u64) -> WriteBuffer {
    let rules = StateRules {
        can_write_ready: true,
        ..StateRules::default()
    };
    WriteBuffer::new(api.parse_version(api.latest_index()), rules, writer_id)
}
