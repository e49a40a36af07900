//! GameServer addresses, and the effect of node changes on a server. The nodes have no kubelet.

use std::time::Duration;

use dromos_e2e::{
    Namespace, assert_holds_for, build_allocation, build_fleet, get_name, get_state, merge_json,
    wait_until,
};
use serde_json::{Value, json};

use super::{wait_for_termination_code, wait_for_warning};
use crate::support::fake_node::{FakeNode, build_addresses};

#[tokio::test]
async fn server_address_is_most_public_node_address() {
    let ns = Namespace::new_idle("addresses").await;
    let addresses = [
        ("Hostname", "node"),
        ("InternalIP", "2001:db8::1"),
        ("InternalDNS", "node.internal.example"),
        ("ExternalIP", "2001:db8::2"),
        ("ExternalDNS", "node.example"),
    ];
    let node = FakeNode::create(&ns, &addresses[..1]).await;
    node.create_server(&ns, "early").await;
    wait_for_warning(&ns, "early", "has no address").await;
    for address_count in 2..=addresses.len() {
        node.set_status("True", &addresses[..address_count]).await;
        // Nodes and servers reach the controller through separate watches, so a new server may
        // still get the previous addresses.
        let mut attempt_numbers = 0..;
        let server = wait_until("a server at the new address", async || {
            let name = format!("a{address_count}-{}", attempt_numbers.next().unwrap());
            let server = node.start_server(&ns, &name, "Scheduled").await;
            (server["status"]["addresses"] == build_addresses(&addresses[..address_count]))
                .then_some(server)
        })
        .await;
        assert_eq!(server["status"]["address"], addresses[address_count - 1].1);
    }
    ns.wait_for_state("early", "Scheduled").await;
    node.delete().await;
}

#[tokio::test]
async fn brief_node_status_gap_keeps_allocated_server() {
    let ns = Namespace::new_idle("node-gap").await;
    let addresses = [("InternalIP", "192.0.2.1"), ("ExternalIP", "198.51.100.1")];
    let node = FakeNode::create(&ns, &addresses).await;
    node.start_server(&ns, "a", "Allocated").await;
    for (ready_status, reported_addresses) in [
        ("Unknown", &addresses[..0]),
        ("True", &addresses[..1]),
        ("True", &addresses),
    ] {
        node.set_status(ready_status, reported_addresses).await;
        assert_holds_for(
            Duration::from_secs(4),
            "the server to stay Allocated",
            async || {
                let server = ns.game_servers().get("a").await;
                get_state(&server) == "Allocated" && server["status"]["address"] == "198.51.100.1"
            },
        )
        .await;
    }
    node.delete().await;
}

#[tokio::test]
async fn node_address_change_terminates_ready_server_and_updates_starting_server() {
    let ns = Namespace::new_idle("node-address").await;
    let node = FakeNode::create(&ns, &[("ExternalIP", "198.51.100.1")]).await;
    node.start_server(&ns, "ready", "Ready").await;
    node.start_server(&ns, "starting", "Scheduled").await;
    node.set_status("True", &[("ExternalIP", "198.51.100.2")])
        .await;

    ns.wait_for_state("ready", "Unhealthy").await;
    wait_for_warning(&ns, "ready", "198.51.100.1").await;
    let updated_server = ns
        .game_servers()
        .wait_until("starting", "at the new address", |server| {
            server["status"]["address"] == "198.51.100.2"
        })
        .await;
    assert_eq!(get_state(&updated_server), "Scheduled");
    node.delete().await;
}

#[tokio::test]
async fn node_deletion_terminates_its_servers() {
    let ns = Namespace::new_idle("node-deleted").await;
    let node = FakeNode::create(&ns, &[("ExternalIP", "198.51.100.1")]).await;
    node.start_server(&ns, "a", "Allocated").await;
    node.delete().await;
    // Kubernetes garbage-collects the Pods of a deleted node after about a minute.
    ns.wait_for_state("a", "Unhealthy").await;
}

#[tokio::test]
async fn only_failure_before_request_ready_is_annotated() {
    const FAILED_AT_ANNOTATION: &str = "agones.dev/unhealthy-before-ready-at";
    let ns = Namespace::new_idle("before-ready").await;
    let node = FakeNode::create(&ns, &[("ExternalIP", "198.51.100.1")]).await;
    for (name, state) in [
        ("scheduled", "Scheduled"),
        ("requested", "RequestReady"),
        ("ready", "Ready"),
    ] {
        node.start_server(&ns, name, state).await;
        let mut watch = ns.game_servers().watch().await;
        ns.pods().delete_immediately(name).await;
        let has_failed =
            |server: &Value| get_name(server) == name && get_state(server) == "Unhealthy";
        let server = watch.wait_until("the write of Unhealthy", has_failed).await;
        let failure_time = server["metadata"]["annotations"][FAILED_AT_ANNOTATION].as_str();
        let failure_time = failure_time.map(|time| time.parse::<jiff::Timestamp>().unwrap());
        assert_eq!(failure_time.is_some(), state == "Scheduled", "{server}");
    }
    node.delete().await;

    let metadata = json!({"annotations": {FAILED_AT_ANNOTATION: "2027-01-01T00:00:00Z"}});
    let fleet = merge_json(
        build_fleet("a", 0, &[]),
        json!({"spec": {"template": {"metadata": metadata}}}),
    );
    let allocation = merge_json(
        build_allocation("a"),
        json!({"spec": {"metadata": metadata}}),
    );
    for result in [
        ns.fleets().try_create(&fleet).await,
        ns.allocations().try_create(&allocation).await,
    ] {
        assert!(result.unwrap_err().message.contains(FAILED_AT_ANNOTATION));
    }
}

/// Requests a Pod's deletion. No kubelet confirms it, so the Pod stays in Terminating.
async fn delete_pod(ns: &Namespace, name: &str, grace_period_seconds: u32) {
    let options = json!({"gracePeriodSeconds": grace_period_seconds});
    ns.cluster
        .request("DELETE", &format!("{}/{name}", ns.pods().path()), &options)
        .await
        .unwrap();
}

#[tokio::test]
async fn allocated_server_on_dead_node_terminates_after_grace_period() {
    let ns = Namespace::new_idle("node-dead").await;
    let node = FakeNode::create(&ns, &[("ExternalIP", "198.51.100.1")]).await;
    node.start_server(&ns, "a", "Allocated").await;
    delete_pod(&ns, "a", 3).await;
    assert_eq!(wait_for_termination_code(&ns, "a").await, "PodDeleted");
    node.delete().await;
}

#[tokio::test]
async fn server_that_returns_to_ready_in_terminating_pod_becomes_unhealthy() {
    let ns = Namespace::new_idle("ready-terminating").await;
    let node = FakeNode::create(&ns, &[("ExternalIP", "198.51.100.1")]).await;
    node.start_server(&ns, "a", "Allocated").await;
    delete_pod(&ns, "a", 3600).await;
    let is_allocated = async || get_state(&ns.game_servers().get("a").await) == "Allocated";
    assert_holds_for(
        Duration::from_secs(3),
        "the server to stay Allocated in the grace period",
        is_allocated,
    )
    .await;
    ns.game_servers()
        .patch("a", json!({"status": {"state": "Ready"}}))
        .await;
    assert_eq!(wait_for_termination_code(&ns, "a").await, "PodDeleted");
    node.delete().await;
}
