//! Fleets and GameServerSets on a real cluster. Tests that need no Pods use development servers.

mod eviction;
mod failures;
mod fallback;
mod ownership;
mod rollout;
mod scaling;
mod validation;

use std::collections::BTreeSet;
use std::time::Duration;

use dromos_e2e::{
    Namespace, ResourceClient, build_allocation, build_podless_fleet, get_name, get_state,
    get_string, merge_json, wait_until,
};
use futures::future::join_all;
use serde_json::{Value, json};

/// The name of the Fleet in most tests, and of its autoscaler.
pub const FLEET_NAME: &str = "duel";

/// Builds a Fleet of development servers, with `spec` merged into the Fleet's spec.
pub fn build_development_fleet(replicas: usize, spec: Value) -> Value {
    merge_json(
        build_podless_fleet(FLEET_NAME, replicas, "192.0.2.1"),
        json!({"spec": spec}),
    )
}

pub async fn patch_fleet_spec(ns: &Namespace, spec: Value) -> Value {
    ns.fleets().patch(FLEET_NAME, json!({"spec": spec})).await
}

/// Waits until the Fleet's status is current and counts exactly `ready_count` Ready servers and
/// `in_use_count` Allocated or Reserved ones. Returns the Fleet.
pub async fn wait_for_replica_counts(
    ns: &Namespace,
    ready_count: usize,
    in_use_count: u64,
) -> Value {
    let has_counts = |fleet: &Value| {
        let get_count = |field: &str| fleet["status"][field].as_u64().unwrap_or(0);
        fleet["status"]["observedGeneration"] == fleet["metadata"]["generation"]
            && fleet["status"]["readyReplicas"] == ready_count
            && get_count("allocatedReplicas") + get_count("reservedReplicas") == in_use_count
            && get_count("replicas") == ready_count as u64 + in_use_count
    };
    ns.fleets()
        .wait_until(
            FLEET_NAME,
            &format!("{ready_count} Ready and {in_use_count} in use"),
            has_counts,
        )
        .await
}

/// Waits until the object `FLEET_NAME` in `objects` has a condition with `condition_type`, `status`
/// and `reason`. Returns the condition's message.
pub async fn wait_for_condition(
    objects: ResourceClient,
    condition_type: &str,
    status: &str,
    reason: &str,
) -> String {
    wait_until(
        &format!("{condition_type}={status} for {reason}"),
        async || {
            let object = objects.get(FLEET_NAME).await;
            let mut conditions = object["status"]["conditions"]
                .as_array()
                .into_iter()
                .flatten();
            let found = conditions.find(|condition| {
                condition["type"] == condition_type
                    && condition["status"] == status
                    && condition["reason"] == reason
            });
            match found {
                Some(condition) => Ok(get_string(condition, "/message").to_owned()),
                None => Err(object["status"].to_string()),
            }
        },
    )
    .await
}

/// Returns whether `server` is in `state` and is not being deleted.
fn is_in_state(server: &Value, state: &str) -> bool {
    get_state(server) == state && server["metadata"]["deletionTimestamp"].is_null()
}

/// Returns the names of the servers in `state` that match the label `selector`.
pub async fn list_server_names(ns: &Namespace, state: &str, selector: &str) -> BTreeSet<String> {
    let servers = ns.game_servers().list_by_label(selector).await;
    servers
        .iter()
        .filter(|server| is_in_state(server, state))
        .map(|server| get_name(server).into())
        .collect()
}

/// Repeats `request` until it allocates a server, and returns the server's name.
pub async fn allocate_with_request(ns: &Namespace, request: &Value) -> String {
    wait_until("an allocation", async || {
        let response = ns
            .allocations()
            .try_create(request)
            .await
            .map_err(|error| error.to_string())?;
        let name = get_string(&response, "/status/gameServerName");
        if name.is_empty() {
            Err(response.to_string())
        } else {
            Ok(name.to_owned())
        }
    })
    .await
}

pub async fn allocate_server(ns: &Namespace) -> String {
    allocate_with_request(ns, &build_allocation(FLEET_NAME)).await
}

/// Sends `request_count` allocations, 3 ms apart, and returns the names of the allocated servers.
async fn send_staggered_allocations(ns: &Namespace, request_count: u64) -> Vec<String> {
    let requests = (0..request_count).map(async |index| {
        tokio::time::sleep(Duration::from_millis(3 * index)).await;
        ns.create(&build_allocation(FLEET_NAME)).await
    });
    let responses = join_all(requests).await;
    responses
        .iter()
        .map(|response| get_string(response, "/status/gameServerName").to_owned())
        .filter(|name| !name.is_empty())
        .collect()
}

/// Sets a server's state, as its sidecar would.
pub async fn set_server_state(ns: &Namespace, server_name: &str, state: &str) {
    ns.game_servers()
        .patch(server_name, json!({"status": {"state": state}}))
        .await;
}

/// Counts the GameServer create requests in the audit log, including rejected ones.
fn count_server_creates(ns: &Namespace) -> usize {
    ns.cluster
        .read_audit_log(&ns.name)
        .iter()
        .filter(|write| write.verb == "create" && write.resource == "gameservers")
        .count()
}
