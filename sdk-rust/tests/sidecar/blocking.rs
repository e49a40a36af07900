//! Tests the blocking client.

use std::time::Instant;

use dromos_sdk::blocking::Sdk;

use crate::harness::{
    SHORT_TIMEOUT, STRICT_HEALTH_MANIFEST, Sidecar, TIMEOUT, get_label, get_state,
};

#[test]
fn try_next_returns_allocation_without_blocking() {
    let sidecar = Sidecar::start();
    let sdk = Sdk::connect(&sidecar.options()).unwrap();
    let mut updates = sdk.watch_gameserver().unwrap();
    assert_eq!(get_state(&updates.next().unwrap().unwrap()), "Ready");
    assert_eq!(updates.try_next().unwrap(), None);
    assert_eq!(
        sdk.wait_for_allocation_timeout(SHORT_TIMEOUT).unwrap(),
        None
    );

    sidecar.allocate("final");
    let started_at = Instant::now();
    let server = loop {
        assert!(started_at.elapsed() < TIMEOUT);
        match updates.try_next().unwrap() {
            Some(server) => break server,
            None => std::thread::yield_now(),
        }
    };
    assert_eq!(
        (get_state(&server), get_label(&server, "match")),
        ("Allocated", Some("final"))
    );
    assert_eq!(sdk.wait_for_allocation().unwrap(), server);
}

#[test]
fn client_supports_concurrent_calls_from_threads() {
    let sidecar = Sidecar::start();
    let sdk = Sdk::connect(&sidecar.options()).unwrap();
    sdk.set_counter_capacity("rooms", 201).unwrap();
    std::thread::scope(|scope| {
        let waiting_thread = scope.spawn(|| sdk.wait_for_allocation().unwrap());
        let increment_repeatedly = || {
            for _ in 0..50 {
                sdk.increment_counter("rooms", 1).unwrap();
            }
        };
        let threads: Vec<_> = (0..4).map(|_| scope.spawn(increment_repeatedly)).collect();
        for thread in threads {
            thread.join().unwrap();
        }
        sdk.allocate().unwrap();
        let server = waiting_thread.join().unwrap();
        assert_eq!(server.status.unwrap().counters["rooms"].count, 201);
    });
    let error = sdk.increment_counter("rooms", 1).unwrap_err();
    assert!(error.to_string().starts_with("out of range"));
}

#[test]
fn first_call_after_restart_applies_once() {
    let mut sidecar = Sidecar::start();
    let sdk = Sdk::connect(&sidecar.options()).unwrap();
    for _ in 0..5 {
        sidecar = Sidecar::start_on_port(sidecar.kill(), &[]);
        sdk.beta().increment_counter("rooms", 1).unwrap();
        assert_eq!(sdk.beta().get_counter_count("rooms").unwrap(), 2);
    }
}

#[test]
fn client_sends_pings_only_when_health_is_called() {
    let sidecar = Sidecar::start_on_port(0, &["--file", STRICT_HEALTH_MANIFEST]);
    let sdk = Sdk::connect(&sidecar.options()).unwrap();
    sidecar.wait_for_missed_ping(|| sdk.health());
    sidecar.wait_for_line("sends health pings again", || sdk.health());
}
