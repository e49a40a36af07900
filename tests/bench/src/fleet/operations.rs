//! Creates, scales and deletes the benchmark's Fleet, and waits for the results.

use std::time::{Duration, Instant};

use dromos_e2e::Namespace;
use serde_json::{Value, json};

pub const FLEET_NAME: &str = "bench";
const POLL_INTERVAL: Duration = Duration::from_millis(100);
const WAIT_TIMEOUT: Duration = Duration::from_secs(900);

/// Polls `condition` at a fixed `POLL_INTERVAL`, which bounds the error of a timing.
pub async fn poll_until(description: &str, condition: impl AsyncFn() -> bool) {
    let started_at = Instant::now();
    while !condition().await {
        assert!(
            started_at.elapsed() < WAIT_TIMEOUT,
            "timed out after {WAIT_TIMEOUT:?} waiting for {description}"
        );
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}

pub async fn create_empty_fleet(ns: &Namespace, fleet: &Value) {
    ns.create(fleet).await;
    poll_until("the Fleet's set", async || {
        ns.sets().list().await.len() == 1
    })
    .await;
}

pub async fn scale_fleet(ns: &Namespace, replicas: usize) {
    ns.fleets()
        .patch(FLEET_NAME, json!({"spec": {"replicas": replicas}}))
        .await;
}

pub async fn wait_for_ready_replicas(ns: &Namespace, count: usize) {
    poll_until("the Fleet", async || {
        ns.fleets().get(FLEET_NAME).await["status"]["readyReplicas"] == count
    })
    .await;
}

pub async fn wait_for_no_servers(ns: &Namespace) {
    for objects in [ns.game_servers(), ns.pods()] {
        let first_page_path = format!("{}?limit=1", objects.path());
        let list_first_page = async || {
            ns.cluster
                .request("GET", &first_page_path, &Value::Null)
                .await
                .expect("cannot list the objects")
        };
        poll_until("the last server to be deleted", async || {
            list_first_page().await["items"][0].is_null()
        })
        .await;
    }
}

pub async fn delete_fleet(ns: &Namespace) {
    ns.fleets().delete(FLEET_NAME).await;
    poll_until("the sets to be deleted", async || {
        ns.sets().list().await.is_empty()
    })
    .await;
    let delete_path = format!("{}?gracePeriodSeconds=1", ns.pods().path());
    ns.cluster
        .request("DELETE", &delete_path, &Value::Null)
        .await
        .expect("cannot delete the Pods");
    wait_for_no_servers(ns).await;
}

/// Counts the API writes of the system and its sidecars so far.
pub fn count_writes(ns: &Namespace) -> usize {
    ns.cluster
        .read_audit_log(&ns.name)
        .iter()
        .filter(|write| write.is_from_system())
        .count()
}
