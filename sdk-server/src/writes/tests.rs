//! Seeded simulations of a game, an allocator and a network that delays, repeats and loses
//! messages, and a check of the journal's format.

use std::collections::HashMap;

use dromos_api::State;
use fastrand::Rng;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::*;
use crate::gameserver::GameServer;

const SEED_COUNT: u64 = 300;
const NOW: Timestamp = Timestamp::UNIX_EPOCH;
/// Admission rejects every patch that contains this text.
const DENIED_TEXT: &str = "denied";

struct Simulation {
    rng: Rng,
    buffer: WriteBuffer,
    /// The versions that the API server has stored. A version's `resourceVersion` is its index.
    versions: Vec<Value>,
    /// Any of these may arrive at any time, and more than once.
    sent_batches: Vec<Batch>,
}

impl Simulation {
    fn new(seed: u64, room_count: i64) -> Self {
        let server = json!({
            "metadata": {"resourceVersion": "0"},
            "status": {
                "state": "Ready",
                "address": "a",
                "players": {"capacity": 3},
                "counters": {"rooms": {"count": room_count, "capacity": 2 * room_count}},
                "lists": {"seats": {"capacity": 4}},
            },
        });
        Self {
            rng: Rng::with_seed(seed),
            buffer: WriteBuffer::new(parse_server(&server), build_rules(), seed),
            versions: vec![server],
            sent_batches: Vec::new(),
        }
    }

    fn get_stored_server(&self) -> GameServer {
        parse_server(self.versions.last().unwrap())
    }

    fn store_patch(&mut self, patch: &Value) {
        let mut server = self.versions.last().unwrap().clone();
        json_patch::merge(&mut server, patch);
        server["metadata"]["resourceVersion"] = self.versions.len().to_string().into();
        self.versions.push(server);
    }

    fn accept_mutation(&mut self, mutation: Mutation) {
        self.buffer.accept(mutation, NOW).unwrap();
    }

    /// Returns the sequence number of the Flush.
    fn call_flush(&mut self) -> u64 {
        self.buffer.accept_awaited(Mutation::Flush, NOW).unwrap()
    }

    fn deliver_batch(&mut self, index: usize) {
        let batch = &self.sent_batches[index];
        let text = str::from_utf8(&batch.patch).unwrap();
        let patch: Value = serde_json::from_str(text).unwrap();
        let stored_version = self.get_stored_server().metadata.resource_version;
        if patch["metadata"]["resourceVersion"] != stored_version {
            return;
        }
        // The writer waits only for the response to its latest patch.
        let is_awaited = index + 1 == self.sent_batches.len();
        if !text.contains(DENIED_TEXT) {
            self.store_patch(&patch);
        } else if is_awaited {
            self.buffer.record_rejection(batch, "HTTP 403".into(), NOW);
        }
    }

    /// Sends a patch, delivers one, or delivers a watch event.
    fn run_network_step(&mut self) {
        match self.rng.u8(..3) {
            0 => self.sent_batches.extend(self.buffer.next_batch(NOW)),
            1 if !self.sent_batches.is_empty() => {
                let index = pick_recent_index(&mut self.rng, self.sent_batches.len());
                self.deliver_batch(index);
            }
            _ => {
                let index = pick_recent_index(&mut self.rng, self.versions.len());
                self.buffer
                    .observe(parse_server(&self.versions[index]), NOW);
            }
        }
    }

    /// Runs a reliable network until nothing is pending.
    fn drain_writes(&mut self) {
        for _ in 0..1000 {
            self.buffer.observe(self.get_stored_server(), NOW);
            // Every uncached read fails here, so Ready is conditional on the last observed
            // allocation. `model` covers successful reads.
            while let Some(sequence) = self.buffer.find_undecided_after(0) {
                self.buffer.decide_ready(sequence, None, NOW);
            }
            if let Some(batch) = self.buffer.next_batch(NOW) {
                self.sent_batches.push(batch);
                self.deliver_batch(self.sent_batches.len() - 1);
            } else if !self.buffer.has_pending_writes() {
                return;
            }
        }
        panic!("writes are still pending after 1000 steps");
    }

    /// Stores an allocation that increments the counter `rooms`.
    fn allocate_server(&mut self) {
        let room_count = self.get_stored_server().status.counters["rooms"].count + 1;
        let allocation_id = format!("foreign-{}", self.versions.len());
        self.store_patch(&json!({
            "metadata": {"annotations": {"agones.dev/last-allocated": allocation_id}},
            "status": {"state": "Allocated", "counters": {"rooms": {"count": room_count}}},
        }));
    }
}

/// One of the last three indexes below `length`.
fn pick_recent_index(rng: &mut Rng, length: usize) -> usize {
    length - 1 - rng.usize(..length.min(3))
}

fn build_rules() -> StateRules {
    StateRules {
        can_write_ready: true,
        ..StateRules::default()
    }
}

fn parse_server(server: &Value) -> GameServer {
    serde::Deserialize::deserialize(server).unwrap()
}

fn build_label_change(key: &str, value: Option<usize>) -> Mutation {
    let labels = vec![(key.into(), value.map(|value| value.to_string()))];
    Mutation::Metadata(MetadataChange {
        labels,
        annotations: Vec::new(),
    })
}

fn build_rooms_increment(difference: i64) -> Mutation {
    let change = CounterChange {
        difference,
        ..CounterChange::default()
    };
    Mutation::Counter("rooms".into(), change)
}

/// Returns a random mutation, or `None` if the SDK service would reject it on `view`.
fn generate_mutation(rng: &mut Rng, view: &GameServer) -> Option<Mutation> {
    let key = rng.char('a'..='e').to_string();
    let other_key = rng.char('a'..='e').to_string();
    let target = if rng.bool() {
        ListTarget::Players
    } else {
        ListTarget::List("seats".into())
    };
    let mut generate_optional = |max: i64| rng.bool().then(|| rng.i64(0..=max));
    let capacity = generate_optional(8);
    let count = generate_optional(8);
    let list_capacity = generate_optional(4);
    let mutation = match rng.u8(..7) {
        0 => build_label_change(&key, rng.bool().then(|| rng.usize(..3))),
        1 => Mutation::Metadata(MetadataChange {
            labels: vec![(key, None), (other_key, Some("x".into()))],
            annotations: vec![],
        }),
        2 => {
            let mut rooms = view.status.counters["rooms"];
            rooms.set_capacity(capacity.unwrap_or(rooms.capacity));
            let base_count = count.unwrap_or(rooms.count);
            if base_count > rooms.capacity {
                return None;
            }
            let difference = rng.i64(0..=rooms.capacity) - base_count;
            Mutation::Counter(
                "rooms".into(),
                CounterChange {
                    capacity,
                    count,
                    difference,
                },
            )
        }
        3 => {
            let remove = if rng.bool() { vec![key] } else { vec![] };
            let add = if rng.bool() { vec![other_key] } else { vec![] };
            Mutation::List(
                "seats".into(),
                ListChange {
                    capacity: list_capacity,
                    remove,
                    add,
                },
            )
        }
        4 => Mutation::PlayerCapacity(list_capacity?),
        _ if target.contains(&view.status, &key) => Mutation::Remove(target, key),
        _ => Mutation::Add(target, key),
    };
    Some(mutation)
}

#[test]
fn merged_and_repeated_patches_equal_sequential_application() {
    for seed in 0..SEED_COUNT {
        let mut simulation = Simulation::new(seed, 4);
        let mut expected = simulation.get_stored_server();
        // The seed sets the share of network steps: none, 1/2, 1/3 or 1/4.
        let max_draw = (seed % 4) as u8;
        for _ in 0..100 {
            if simulation.rng.u8(..=max_draw) == 1 {
                simulation.run_network_step();
            } else if let Some(mutation) = generate_mutation(&mut simulation.rng, &expected)
                && mutation.apply(&mut expected, &build_rules(), NOW).is_ok()
            {
                simulation.accept_mutation(mutation);
                assert_eq!(
                    simulation.buffer.view().status,
                    expected.status,
                    "seed {seed}"
                );
            }
        }
        simulation.drain_writes();
        let stored = simulation.get_stored_server();
        assert_eq!(stored.status, expected.status, "seed {seed}");
        assert_eq!(
            stored.metadata.labels, expected.metadata.labels,
            "seed {seed}"
        );
    }
}

#[test]
fn increments_commit_once_and_flush_reports_each_rejection() {
    const LAST_STEP: usize = 150;
    for seed in 0..SEED_COUNT {
        let mut expected_room_count = 1000;
        let mut simulation = Simulation::new(seed, expected_room_count);
        let mut last_step_label = None;
        // The value of `last_step_label` at each pending Flush, by sequence number.
        let mut pending_flushes = HashMap::new();
        let mut denied_count = 0;
        let mut flush_errors = String::new();
        for step in 0..=LAST_STEP {
            match simulation.rng.u8(..12) {
                _ if step == LAST_STEP => {
                    pending_flushes.insert(simulation.call_flush(), last_step_label);
                    simulation.drain_writes();
                }
                0 | 1 => {
                    simulation.accept_mutation(build_rooms_increment(2));
                    expected_room_count += 2;
                }
                2 => {
                    simulation.allocate_server();
                    expected_room_count += 1;
                }
                3 => {
                    last_step_label = Some(step);
                    simulation.accept_mutation(build_label_change("step", last_step_label));
                }
                4 => {
                    pending_flushes.insert(simulation.call_flush(), last_step_label);
                }
                5 if denied_count < 5 => {
                    let key = format!("{DENIED_TEXT}{step}");
                    simulation.accept_mutation(build_label_change(&key, Some(0)));
                    denied_count += 1;
                }
                _ => simulation.run_network_step(),
            }

            let labels = simulation.get_stored_server().metadata.labels;
            let stored_step_label = labels.get("step").map(|step| step.parse().unwrap());
            for (sequence, result) in simulation.buffer.take_notifications().completions {
                let step_label_at_flush = pending_flushes.remove(&sequence).unwrap();
                assert!(stored_step_label >= step_label_at_flush, "seed {seed}");
                if let Err(error) = result {
                    flush_errors += &error.to_string();
                }
            }
        }

        let room_count = simulation.get_stored_server().status.counters["rooms"].count;
        assert_eq!(room_count, expected_room_count, "seed {seed}");
        assert!(pending_flushes.is_empty(), "seed {seed}");
        for text in [DENIED_TEXT, "was dropped"] {
            assert_eq!(
                flush_errors.matches(text).count(),
                denied_count,
                "seed {seed}"
            );
        }
    }
}

#[test]
fn state_changes_keep_write_order_and_undo_no_unobserved_allocation_or_shutdown() {
    for seed in 0..SEED_COUNT {
        let mut simulation = Simulation::new(seed, 1000);
        // The allocations that the sidecar had observed at a call to Ready or Reserve.
        let mut released_ids = Vec::new();
        let mut result_label = None;
        for step in 0..150 {
            let state = simulation.get_stored_server().status.state;
            match simulation.rng.u8(..12) {
                0 => {
                    released_ids
                        .extend(simulation.buffer.stored().allocation_id().map(String::from));
                    let change = if simulation.rng.bool() {
                        StateChange::Ready
                    } else {
                        StateChange::Reserve { seconds: 0 }
                    };
                    simulation.accept_mutation(Mutation::State(change));
                }
                1 if matches!(state, State::Ready | State::Allocated) => {
                    simulation.allocate_server()
                }
                2 if result_label.is_none() && step > 100 => {
                    simulation.accept_mutation(build_label_change("result", Some(step)));
                    simulation.accept_mutation(Mutation::State(StateChange::Shutdown));
                    result_label = Some(step.to_string());
                }
                _ => simulation.run_network_step(),
            }
        }
        simulation.drain_writes();

        let versions: Vec<_> = simulation.versions.iter().map(parse_server).collect();
        for [before, after] in versions.array_windows() {
            if let Some(id) = before.allocation_id()
                && matches!(after.status.state, State::Ready | State::Reserved)
            {
                let is_released = released_ids.iter().any(|released_id| *released_id == id);
                assert!(is_released, "seed {seed}: allocation {id} was undone");
            }
            if before.status.state == State::Shutdown {
                assert_eq!(after.status.state, State::Shutdown, "seed {seed}");
            }
            if after.status.state == State::Shutdown {
                assert_eq!(
                    after.metadata.labels.get("result"),
                    result_label.as_ref(),
                    "seed {seed}"
                );
            }
        }
        let is_shut_down = simulation.get_stored_server().status.state == State::Shutdown;
        assert_eq!(is_shut_down, result_label.is_some(), "seed {seed}");
    }
}

#[test]
fn flush_without_waiter_leaves_drops_to_next_flush() {
    let mut simulation = Simulation::new(0, 4);
    simulation.accept_mutation(build_label_change(DENIED_TEXT, Some(0)));
    let cancelled_sequence = simulation.call_flush();
    simulation.buffer.cancel_wait(cancelled_sequence);
    simulation.drain_writes();

    let awaited_sequence = simulation.call_flush();
    let completions = simulation.buffer.take_notifications().completions;
    let [(sequence, Err(WriteError::EarlierWritesDropped(drops)))] = &completions[..] else {
        panic!("expected one failed Flush: {completions:?}");
    };
    assert_eq!(*sequence, awaited_sequence);
    assert_eq!(drops.len(), 1);
}

#[test]
fn journal_format_is_stable() {
    let mutations = [
        json!({"Metadata": {"labels": [["a", "1"]], "annotations": [["b", null]]}}),
        json!({"Counter": ["rooms", {"capacity": 9, "count": null, "difference": 1}]}),
        json!({"List": ["seats", {"capacity": null, "remove": ["a"], "add": ["b"]}]}),
        json!({"Add": ["Players", "ann"]}),
        json!({"Remove": [{"List": "seats"}, "c"]}),
        json!({"PlayerCapacity": 5}),
        json!({"State": {"Allocate": {"id": "x"}}}),
    ];
    let entries: Vec<Value> = (1..).zip(mutations).map(|(sequence, mutation)| {
        json!({"sequence": sequence, "intent": mutation, "is_blocked": false})
    }).collect();
    let checkpoint = json!({
        "header": {"uid": "", "writer_id": "ab/"},
        "last_sequence": 7,
        "put": entries,
        "report": {"listed": [[0, "text"]], "unlisted": 2},
    });
    let mut buffer = Simulation::new(0, 4).buffer;
    buffer.restore_journal(format!("{checkpoint}\n").as_bytes(), NOW);
    let rewritten: Value = serde_json::from_slice(&buffer.take_checkpoint()).unwrap();
    assert_eq!(rewritten, checkpoint);
}
