//! Tests of requests with a plugin, concurrent with other requests and other writers.

use std::time::Duration;

use dromos_api::Map;
use dromos_api::allocation::Reason;
use dromos_core::allocation::{AllocationError, Edit, RequestId};
use dromos_core::model::Server;
use serde_json::{Value, json};

use crate::harness::{Harness, build_keyed_request, build_room_spec};

/// Returns a spec with the selectors of [`build_room_spec`], and a plugin in place of its action.
fn build_room_plugin_spec(function: &str) -> Value {
    json!({"selectors": build_room_spec()["selectors"], "wasm": {"function": function}})
}

/// Submits a request for any Ready server, with a plugin.
fn submit_plugin_request(harness: &mut Harness) -> RequestId {
    harness.submit_spec(&json!({"wasm": {"function": "a"}}), Duration::ZERO)
}

/// The fake plugin: increments `rooms`, and stores the new count in the annotation `room`.
fn increment_rooms(server: &Server) -> Edit {
    let mut counters = server.status.counters.clone();
    let rooms = counters.get_mut("rooms").unwrap();
    rooms.count += 1;
    let mut annotations = server.meta.annotations.clone();
    annotations.insert("room".into(), rooms.count.to_string());
    Edit {
        labels: server.meta.labels.clone(),
        annotations,
        counters,
        lists: server.status.lists.clone(),
    }
}

fn finish_run(harness: &mut Harness, run_index: usize) {
    let (run_id, server) = harness.plugin_runs.remove(run_index);
    let edit = increment_rooms(&server);
    harness.picker.finish_plugin(run_id, Ok(edit));
    harness.advance();
}

fn mark_run_slow(harness: &mut Harness, run_index: usize) {
    let (run_id, _) = harness.plugin_runs[run_index];
    harness.picker.mark_plugin_slow(run_id);
    harness.advance();
}

fn get_room_count(harness: &Harness, server_name: &str) -> i64 {
    harness.servers[server_name].status.counters["rooms"].count
}

/// Removes a write, and commits it unless its precondition fails.
fn commit_write_if_current(harness: &mut Harness, write_index: usize) {
    let write = harness.writes.remove(write_index);
    let name = &*write.base.meta.key.name;
    if harness.servers[name].meta.resource_version == write.base.meta.resource_version {
        harness.patch_server(name, &json!(write.patch));
    }
}

#[test]
fn plugins_on_one_server_run_sequentially_and_pack_exactly() {
    let mut harness = Harness::new(5, 3);
    for _ in 0..6 {
        harness.submit_spec(&build_room_plugin_spec("a"), Duration::ZERO);
    }
    for _ in 0..6 {
        assert_eq!(harness.plugin_runs.len(), 1);
        finish_run(&mut harness, 0);
    }
    assert_eq!(
        harness.commit_writes(),
        6,
        "each value of the annotation needs its own write"
    );
    assert_eq!(harness.results.len(), 6);
    assert_eq!(harness.count_allocated_servers(), 2);
    assert_eq!(get_room_count(&harness, "s0"), 3);
}

#[test]
fn slow_plugin_loses_server_only_if_no_other_matches() {
    let mut harness = Harness::new(2, 3);
    submit_plugin_request(&mut harness);
    mark_run_slow(&mut harness, 0);
    assert_eq!(harness.allocate_spec(&json!({})).unwrap(), "s1");
    assert_eq!(harness.allocate_spec(&json!({})).unwrap(), "s0");
    finish_run(&mut harness, 0);
    assert_eq!(harness.pop_status().reason, Some(Reason::NoneReady));
    assert_eq!(harness.commit_writes(), 0);
    assert_eq!(get_room_count(&harness, "s0"), 0);
}

#[test]
fn failed_or_abandoned_plugin_unblocks_other_requests() {
    for is_abandoned in [false, true] {
        let mut harness = Harness::new(1, 3);
        let request_id = submit_plugin_request(&mut harness);
        harness.submit_spec(&json!({}), Duration::ZERO);
        assert!(harness.results.is_empty() && harness.writes.is_empty());
        if is_abandoned {
            harness.picker.abandon(request_id);
            finish_run(&mut harness, 0);
        } else {
            let (run_id, _) = harness.plugin_runs[0];
            let error = AllocationError::Plugin("trap".into());
            harness.picker.finish_plugin(run_id, Err(error.clone()));
            harness.advance();
            assert_eq!(harness.results.pop(), Some(Err(error)));
        }
        assert_eq!(harness.commit_writes(), 1);
        assert_eq!(harness.count_allocated_servers(), 1);
        assert_eq!(get_room_count(&harness, "s0"), 0);
    }
}

#[test]
fn run_on_removed_server_is_ignored() {
    let mut harness = Harness::new(2, 3);
    submit_plugin_request(&mut harness);
    let key = &harness.servers["s0"].meta.key;
    harness.picker.remove_server(key);
    harness.advance();
    finish_run(&mut harness, 0);
    assert!(harness.writes.is_empty());
    finish_run(&mut harness, 0);
    assert_eq!(harness.commit_writes(), 1);
    assert_eq!(get_room_count(&harness, "s0"), 0);
    assert_eq!(get_room_count(&harness, "s1"), 1);
}

#[test]
fn edit_can_remove_label_but_not_exceed_size_limit() {
    let mut harness = Harness::new(1, 3);
    harness.patch_server("s0", &json!({"metadata": {"labels": {"map": "dock"}}}));
    for annotation_bytes in [300_000, 1] {
        submit_plugin_request(&mut harness);
        let (run_id, server) = harness.plugin_runs.remove(0);
        let mut edit = increment_rooms(&server);
        edit.labels.clear();
        let annotation = "x".repeat(annotation_bytes);
        edit.annotations.insert("room".into(), annotation);
        harness.picker.finish_plugin(run_id, Ok(edit));
        harness.advance();
    }
    harness.commit_writes();
    std::assert_matches!(
        harness.results[..],
        [Err(AllocationError::Plugin(_)), Ok(_)]
    );
    assert_eq!(harness.servers["s0"].meta.label("map"), None);
}

#[test]
fn random_interleavings_neither_lose_nor_duplicate_increments() {
    const SERVER_COUNT: usize = 3;
    const ROOM_CAPACITY: i64 = 8;
    let specs = [
        build_room_spec(),
        build_room_plugin_spec("a"),
        build_room_plugin_spec("b"),
    ];
    for seed in 0..300 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut harness = Harness::new(SERVER_COUNT, ROOM_CAPACITY);
        let mut request_count = 0;
        let mut game_increment_count = 0;
        for _ in 0..100 {
            let run_count = harness.plugin_runs.len();
            let write_count = harness.writes.len();
            match rng.u32(..7) {
                0 | 1 => {
                    harness.submit_spec(&specs[rng.usize(..specs.len())], Duration::ZERO);
                    request_count += 1;
                }
                2 | 3 if run_count > 0 => finish_run(&mut harness, rng.usize(..run_count)),
                4 if run_count > 0 => mark_run_slow(&mut harness, rng.usize(..run_count)),
                5 if write_count > 0 => {
                    commit_write_if_current(&mut harness, rng.usize(..write_count));
                }
                6 => {
                    let name = format!("s{}", rng.usize(..SERVER_COUNT));
                    let count = get_room_count(&harness, &name);
                    if (1..ROOM_CAPACITY).contains(&count) && rng.bool() {
                        let counters = json!({"rooms": {"count": count + 1}});
                        harness.patch_server(&name, &json!({"status": {"counters": counters}}));
                        game_increment_count += 1;
                    }
                }
                _ => {}
            }
        }
        while !harness.plugin_runs.is_empty() || !harness.writes.is_empty() {
            if harness.writes.is_empty() {
                finish_run(&mut harness, 0);
            } else {
                commit_write_if_current(&mut harness, 0);
            }
        }

        assert_eq!(harness.results.len(), request_count, "seed {seed}");
        let statuses = harness
            .results
            .iter()
            .map(|result| result.as_ref().unwrap());
        let mut allocations = Vec::new();
        for status in statuses.filter(|status| status.is_allocated()) {
            let count = status.counters["rooms"].count;
            let allocation = (&status.game_server_name, count);
            assert!(
                !allocations.contains(&allocation) && count <= ROOM_CAPACITY,
                "seed {seed}: {allocation:?}"
            );
            allocations.push(allocation);
        }
        let server_names = harness.servers.keys();
        let stored_count: i64 = server_names
            .map(|name| get_room_count(&harness, name))
            .sum();
        let expected_count = allocations.len() as i64 + game_increment_count;
        assert_eq!(stored_count, expected_count, "seed {seed}");
        let are_servers_full = stored_count == ROOM_CAPACITY * SERVER_COUNT as i64;
        assert!(
            allocations.len() == request_count || are_servers_full,
            "seed {seed}"
        );
    }
}

/// Allocates under the retry key `index`, with a plugin whose output depends on `index`. Returns
/// the response's labels and its annotation `room`, which is padded by `padding_bytes`.
fn allocate_with_unique_metadata(
    harness: &mut Harness,
    index: usize,
    padding_bytes: usize,
) -> Result<(Map, Option<String>), AllocationError> {
    let spec = build_room_plugin_spec("a");
    harness.submit_request(build_keyed_request(&index.to_string(), &spec));
    if let Some((run_id, server)) = harness.plugin_runs.pop() {
        let mut edit = increment_rooms(&server);
        let annotation = format!("{index}{}", " ".repeat(padding_bytes));
        edit.annotations.insert("room".into(), annotation);
        edit.labels.insert(format!("room-{index}"), "taken".into());
        harness.picker.finish_plugin(run_id, Ok(edit));
        harness.advance();
    }
    harness.commit_writes();
    let mut metadata = harness.results.pop().unwrap()?.metadata.unwrap();
    Ok((metadata.labels, metadata.annotations.remove("room")))
}

#[test]
fn retry_gets_original_metadata_or_error() {
    const REQUEST_COUNT: usize = 8;
    for (padding_bytes, dropped_record_count) in [(0, 0), (20_000, 4)] {
        let mut harness = Harness::new(1, REQUEST_COUNT as i64);
        let mut first_results = Vec::new();
        for index in 0..REQUEST_COUNT {
            let result = allocate_with_unique_metadata(&mut harness, index, padding_bytes);
            first_results.push(result);
        }
        for (index, first_result) in first_results.into_iter().enumerate() {
            let retry_result = allocate_with_unique_metadata(&mut harness, index, padding_bytes);
            if index < dropped_record_count {
                assert!(matches!(retry_result, Err(AllocationError::Rejected(_))));
            } else {
                assert!(
                    retry_result == first_result,
                    "index {index}, padding_bytes {padding_bytes}"
                );
            }
        }
    }
}

#[test]
fn plugin_moves_to_other_server_after_repeated_invalidation() {
    let mut harness = Harness::new(2, 3);
    submit_plugin_request(&mut harness);
    for index in 0..3 {
        let labels = json!({"tick": index.to_string()});
        harness.patch_server("s0", &json!({"metadata": {"labels": labels}}));
        finish_run(&mut harness, 0);
    }
    harness.commit_writes();
    assert_eq!(harness.pop_status().game_server_name, "s1");
}
