//! The invariants that are checked during and after fault injection.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use dromos_e2e::{GameClient, get_name, get_state, get_string, wait_until};
use serde_json::Value;

use crate::context::{Allocation, Soak};
use crate::matches::{JOINS_LABEL, assert_alive, end_match, get_counter_count};

const DUPLICATES_LABEL: &str = "retry keys that got a second allocation across a failover";

/// Asserts every second that no two Ready or Allocated servers share an address and port.
pub async fn monitor_port_uniqueness(soak: &Soak) {
    while !soak.is_stopping.get() {
        let mut servers_by_address = HashMap::new();
        for server in soak.list(&soak.ns.game_servers()).await {
            if matches!(get_state(&server), "Ready" | "Allocated")
                && server["metadata"]["deletionTimestamp"].is_null()
            {
                let other_server = servers_by_address.insert(
                    GameClient::from_status(&server).0,
                    get_name(&server).to_owned(),
                );
                assert!(
                    other_server.is_none(),
                    "{other_server:?} has the same port as {server}"
                );
            }
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

/// Whether `allocation` overlaps a failover, the only documented case in which a retry key may get
/// two allocations.
fn overlaps_failover(soak: &Soak, allocation: &Allocation) -> bool {
    soak.failovers
        .borrow()
        .iter()
        .any(|(start, end)| allocation.requested_at < *end && *start < allocation.completed_at)
}

/// Checks that every allocation that a caller received is stored once, and that no other allocation
/// is stored.
pub async fn check_allocations_are_stored_once(soak: &Soak) {
    let allocations = soak.allocations.borrow().clone();
    let joins: Vec<_> = allocations
        .iter()
        .filter(|allocation| allocation.fleet == "lobby")
        .collect();
    let lobby_names: BTreeSet<_> = joins
        .iter()
        .map(|allocation| &allocation.server_name)
        .collect();
    for name in lobby_names {
        let server_joins: Vec<_> = joins
            .iter()
            .filter(|allocation| allocation.server_name == *name)
            .collect();
        let server = assert_alive(soak, server_joins[0]).await;
        assert!(
            get_counter_count(&server, "allocations") >= server_joins.len() as u64,
            "{} seats were allocated on {server}",
            server_joins.len()
        );
    }
    let mut stored_seat_count = 0;
    let servers = soak.list(&soak.ns.game_servers()).await;
    for server in servers
        .iter()
        .filter(|server| get_state(server) == "Allocated")
    {
        if get_string(server, "/metadata/labels/agones.dev~1fleet") == "lobby" {
            stored_seat_count += get_counter_count(server, "allocations");
            continue;
        }
        let allocation = allocations.iter().find(|allocation| {
            allocation.retry_key == get_string(server, "/metadata/labels/match")
        });
        assert!(
            allocation.is_some_and(|allocation| overlaps_failover(soak, allocation)),
            "no caller received {server}"
        );
        soak.increment_count(DUPLICATES_LABEL);
        end_match(
            soak,
            get_name(server),
            GameClient::from_status(server),
            "SHUTDOWN",
        )
        .await;
    }
    // On one server the first write makes the second conflict, so only a second lobby can store a
    // duplicate seat.
    let lobby_count = soak
        .list(&soak.ns.game_servers())
        .await
        .iter()
        .filter(|server| get_state(server) == "Allocated")
        .count();
    let max_duplicate_count = joins
        .iter()
        .filter(|allocation| lobby_count > 1 && overlaps_failover(soak, allocation))
        .count() as u64;
    let join_count = soak.get_count(JOINS_LABEL);
    assert!(
        (join_count..=join_count + max_duplicate_count).contains(&stored_seat_count),
        "{join_count} seats were allocated, and {stored_seat_count} are stored"
    );
    for _ in join_count..stored_seat_count {
        soak.increment_count(DUPLICATES_LABEL);
    }
}

pub async fn wait_for_fleet_convergence(soak: &Soak) {
    wait_until("the Fleets to converge", async || {
        let servers = soak.list(&soak.ns.game_servers()).await;
        let pods = soak.list(&soak.ns.pods()).await;
        let list_names = |objects: &[Value]| {
            objects
                .iter()
                .map(|object| get_name(object).to_owned())
                .collect::<Vec<_>>()
        };
        if list_names(&servers) != list_names(&pods) {
            return Err(format!(
                "the servers were {:?}, and the Pods {:?}",
                list_names(&servers),
                list_names(&pods)
            ));
        }
        soak.list(&soak.ns.fleets())
            .await
            .iter()
            .try_for_each(|fleet| check_converged(fleet, &servers))
    })
    .await;
}

/// Checks that `fleet` has its desired size, that its idle servers have the current template, and
/// that its status matches `servers`.
fn check_converged(fleet: &Value, servers: &[Value]) -> Result<(), String> {
    let fleet_servers: Vec<_> = servers
        .iter()
        .filter(|server| server["metadata"]["labels"]["agones.dev/fleet"] == get_name(fleet))
        .collect();
    let version = &fleet["spec"]["template"]["metadata"]["labels"]["version"];
    let ready_count = fleet_servers
        .iter()
        .filter(|server| {
            get_state(server) == "Ready" && server["metadata"]["labels"]["version"] == *version
        })
        .count();
    let allocated_count = fleet_servers
        .iter()
        .filter(|server| get_state(server) == "Allocated")
        .count();
    let desired = fleet["spec"]["replicas"].as_u64().unwrap() as usize;
    let status = &fleet["status"];
    // The default `maxSurge` of 25% covers the matches of older versions.
    let old_match_count = fleet_servers
        .iter()
        .filter(|server| server["metadata"]["labels"]["version"] != *version)
        .count();
    let is_rolling_update = fleet["spec"]["strategy"]["type"] == "RollingUpdate";
    let surge = if is_rolling_update {
        desired.div_ceil(4).min(old_match_count)
    } else {
        0
    };
    let is_converged = fleet_servers.len() == (desired + surge).max(allocated_count)
        && fleet_servers.len() == ready_count + allocated_count
        && status["readyReplicas"] == ready_count
        && status["allocatedReplicas"] == allocated_count
        && get_string(status, "/conditions/0/status") == "True";
    let mismatch = format!(
        "{} had {desired} desired replicas and {} servers, \
         {ready_count} Ready and current: {status}",
        get_name(fleet),
        fleet_servers.len()
    );
    is_converged.ok_or(mismatch)
}

/// Deletes the Fleets and waits until no object remains, which a leaked finalizer would prevent.
pub async fn check_deletion_completes(soak: &Soak) {
    let ns = &soak.ns;
    for name in ["duel", "lobby"] {
        ns.fleets().force_delete(name).await;
    }
    wait_until("all objects to be deleted", async || {
        for objects in [ns.fleets(), ns.sets(), ns.game_servers(), ns.pods()] {
            if let Some(remaining) = soak.list(&objects).await.first() {
                return Err(remaining.to_string());
            }
        }
        Ok(())
    })
    .await;
}
