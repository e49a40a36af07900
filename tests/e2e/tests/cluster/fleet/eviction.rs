//! Eviction of idle servers from a node that is being drained. The nodes have no kubelet.

use std::collections::BTreeSet;
use std::time::Duration;

use dromos_e2e::{Namespace, build_fleet, build_podless_fleet, get_name, merge_json, wait_until};
use serde_json::{Value, json};

use super::{
    FLEET_NAME, allocate_server, list_server_names, patch_fleet_spec, send_staggered_allocations,
    set_server_state, wait_for_replica_counts,
};

const NO_KUBELET_KEY: &str = "example.com/no-kubelet";

fn enable_idle_eviction(fleet: Value) -> Value {
    merge_json(
        fleet,
        json!({"metadata": {"annotations": {"dromos/evict-idle": "true"}}}),
    )
}

/// Runs `scenario` while the node exists and reports that it is Ready.
async fn run_with_node(ns: &Namespace, name: &str, scenario: impl Future<Output = ()>) {
    let nodes = ns.cluster.objects("v1", "Node");
    let taints = json!([{"key": NO_KUBELET_KEY, "effect": "NoSchedule"}]);
    nodes
        .create(&json!({
            "metadata": {"name": name, "labels": {NO_KUBELET_KEY: name}},
            "spec": {"taints": taints},
        }))
        .await;
    let send_heartbeat = async || {
        let resources = json!({"cpu": "64", "memory": "64Gi", "pods": "100"});
        let now = format!("{:.0}", jiff::Timestamp::now());
        let ready_condition = json!({"type": "Ready", "status": "True", "lastHeartbeatTime": now});
        let addresses = json!([{"type": "InternalIP", "address": "192.0.2.9"}]);
        let status = json!({
            "capacity": resources,
            "allocatable": resources,
            "addresses": addresses,
            "conditions": [ready_condition],
        });
        nodes
            .patch(&format!("{name}/status"), json!({"status": status}))
            .await;
    };
    send_heartbeat().await;
    nodes
        .wait_until(name, "free of other taints", |node| {
            node["spec"]["taints"] == taints
        })
        .await;
    let heartbeats = async {
        loop {
            tokio::time::sleep(Duration::from_secs(10)).await;
            send_heartbeat().await;
        }
    };
    tokio::select! {
        () = scenario => nodes.delete(name).await,
        () = heartbeats => {}
    }
}

#[tokio::test]
async fn drain_evicts_ready_servers_and_waits_for_allocated_server() {
    let ns = &Namespace::new("drain").await;
    let node = ns.name.as_str();
    run_with_node(ns, node, async {
        let node_preference = json!({
            "weight": 100,
            "preference": {
                "matchExpressions": [{"key": NO_KUBELET_KEY, "operator": "In", "values": [node]}],
            },
        });
        let node_affinity =
            json!({"preferredDuringSchedulingIgnoredDuringExecution": [node_preference]});
        let pod_spec = json!({
            "affinity": {"nodeAffinity": node_affinity},
            "tolerations": [{"key": NO_KUBELET_KEY}],
            // No kubelet would confirm that these Pods have stopped.
            "terminationGracePeriodSeconds": 0,
        });
        let spec = json!({
            "scheduling": "Distributed",
            "template": {"spec": {"template": {"spec": pod_spec}}},
        });
        let fleet = merge_json(
            build_fleet(FLEET_NAME, 4, &["READY"]),
            json!({"spec": spec}),
        );
        ns.create(&enable_idle_eviction(fleet)).await;
        let list_servers_on_node = async || {
            let servers = ns.game_servers().list().await;
            servers
                .iter()
                .filter(|server| server["status"]["nodeName"] == node)
                .map(|server| get_name(server).to_owned())
                .collect::<Vec<_>>()
        };
        wait_until("four servers on the node", async || {
            list_servers_on_node().await.len() == 4
        })
        .await;
        for server in list_servers_on_node().await {
            // The API server evicts a Pending Pod regardless of its disruption budget.
            let running_status = json!({
                "phase": "Running",
                "conditions": [{"type": "Ready", "status": "True"}],
            });
            ns.pods()
                .patch(
                    &format!("{server}/status"),
                    json!({"status": running_status}),
                )
                .await;
            set_server_state(ns, &server, "Ready").await;
        }
        let allocated_name = allocate_server(ns).await;

        let drain_args = ["drain", node, "--delete-emptydir-data", "--timeout=4m"];
        let finish_match = async {
            wait_until("only the Allocated server to remain", async || {
                list_servers_on_node().await == [allocated_name.as_str()]
            })
            .await;
            wait_for_replica_counts(ns, 3, 1).await;
            let pod = ns.pods().get(&allocated_name).await;
            assert!(pod["metadata"]["deletionTimestamp"].is_null());
            set_server_state(ns, &allocated_name, "Shutdown").await;
        };
        let (drain_output, ()) = tokio::join!(ns.kubectl(&drain_args), finish_match);
        drain_output.assert_success();
        wait_for_replica_counts(ns, 4, 0).await;
    })
    .await;
}

#[tokio::test]
async fn eviction_never_removes_allocated_server_in_200_races() {
    // A development server's `nodeName` is its address.
    const NODE_NAME: &str = "192.0.2.66";
    let ns = &Namespace::new("evict-race").await;
    run_with_node(ns, NODE_NAME, async {
        let strategy_patch =
            json!({"spec": {"strategy": {"rollingUpdate": {"maxUnavailable": 20}}}});
        ns.create(&enable_idle_eviction(merge_json(
            build_podless_fleet(FLEET_NAME, 0, NODE_NAME),
            strategy_patch,
        )))
        .await;
        let nodes = ns.cluster.objects("v1", "Node");
        let mut allocated_names = BTreeSet::new();
        let mut evicted_count = 0;
        for round in 0..10 {
            nodes
                .patch(NODE_NAME, json!({"spec": {"unschedulable": false}}))
                .await;
            patch_fleet_spec(ns, json!({"replicas": allocated_names.len() + 20})).await;
            wait_for_replica_counts(ns, 20, allocated_names.len() as u64).await;
            let ready_names = list_server_names(ns, "Ready", "").await;
            let cordon = async {
                tokio::time::sleep(Duration::from_millis(5 * round)).await;
                nodes
                    .patch(NODE_NAME, json!({"spec": {"unschedulable": true}}))
                    .await;
            };
            let (new_names, ()) = tokio::join!(send_staggered_allocations(ns, 20), cordon);
            allocated_names.extend(new_names);
            wait_until("each server to be allocated or evicted", async || {
                list_server_names(ns, "Ready", "")
                    .await
                    .is_disjoint(&ready_names)
            })
            .await;
            assert_eq!(
                list_server_names(ns, "Allocated", "").await,
                allocated_names
            );
            evicted_count += ready_names.difference(&allocated_names).count();
        }
        println!("{evicted_count} of 200 servers were evicted first");
    })
    .await;
}
