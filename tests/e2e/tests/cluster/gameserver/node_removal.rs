//! Idle servers are evicted from a node that is marked for removal. The node has no kubelet, and
//! the servers have no Pods.

use dromos_e2e::{
    Namespace, build_allocation, build_podless_fleet, get_name, get_state, get_string, wait_until,
};
use serde_json::{Value, json};

/// A development server's `nodeName` is its address.
const NODE_NAME: &str = "192.0.2.67";

fn build_taint_patch(key: &str, value: &str) -> Value {
    json!({"spec": {"taints": [{"key": key, "value": value, "effect": "NoSchedule"}]}})
}

/// Waits for a Ready server whose name is not `previous_name`, and returns its name.
async fn wait_for_ready_server(ns: &Namespace, previous_name: &str) -> String {
    wait_until("a new Ready server", async || {
        let servers = ns.game_servers().list().await;
        let server = servers
            .iter()
            .find(|server| get_state(server) == "Ready" && get_name(server) != previous_name)?;
        Some(get_name(server).to_owned())
    })
    .await
}

#[tokio::test]
async fn node_removal_evicts_last_idle_server_without_evict_idle_and_keeps_allocated_server() {
    let ns = Namespace::new_idle("node-removal").await;
    let nodes = ns.cluster.objects("v1", "Node");
    nodes
        .create(&json!({"metadata": {"name": NODE_NAME}}))
        .await;
    let send_heartbeat = async || {
        let now = format!("{:.0}", jiff::Timestamp::now());
        let conditions = json!([{"type": "Ready", "status": "True", "lastHeartbeatTime": now}]);
        nodes
            .patch(
                &format!("{NODE_NAME}/status"),
                json!({"status": {"conditions": conditions}}),
            )
            .await;
    };
    send_heartbeat().await;
    ns.create(&build_podless_fleet("a", 2, NODE_NAME)).await;
    let allocated_name = wait_until("an allocation", async || {
        let allocation = ns.create(&build_allocation("a")).await;
        if get_state(&allocation) != "Allocated" {
            return None;
        }
        Some(get_string(&allocation, "/status/gameServerName").to_owned())
    })
    .await;

    let eks_labels = json!({
        "eks.amazonaws.com/nodegroup": "a",
        "node.kubernetes.io/exclude-from-external-load-balancers": "true",
    });
    let removal_patches = [
        build_taint_patch("karpenter.sh/disrupted", ""),
        build_taint_patch("ToBeDeletedByClusterAutoscaler", "1798761600"),
        build_taint_patch("aws-node-termination-handler/spot-itn", "event"),
        json!({"metadata": {"labels": eks_labels}, "spec": {"unschedulable": true}}),
    ];
    let mut idle_name = wait_for_ready_server(&ns, &allocated_name).await;
    for removal_patch in removal_patches {
        send_heartbeat().await;
        nodes.patch(NODE_NAME, removal_patch).await;
        ns.game_servers().wait_for_deletion(&idle_name).await;
        idle_name = wait_for_ready_server(&ns, &idle_name).await;
        // Rules out the other cause of eviction, a node that is not Ready.
        let node = nodes
            .patch(NODE_NAME, json!({"spec": {"taints": null}}))
            .await;
        assert_eq!(node["status"]["conditions"][0]["status"], "True");
    }
    assert_eq!(
        get_state(&ns.game_servers().get(&allocated_name).await),
        "Allocated"
    );
    nodes.delete(NODE_NAME).await;
}
