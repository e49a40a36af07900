//! Nodes with no machine behind them, so that thousands of Pods pass through the real API server
//! and scheduler.
//!
//! Each Pod costs the fewest calls that a real one could: one status write, its sidecar's read and
//! its request for Ready, and one delete. Real kubelets write a Pod's status a few times more, and
//! real sidecars also watch.

mod kubelet;
mod pod;
mod sidecar;

use std::net::Ipv4Addr;

use dromos_e2e::{Cluster, ClusterOptions, build_game_server_spec, get_name, merge_json};
use futures::StreamExt;
use serde_json::{Value, json};
use tokio::task::JoinHandle;

use pod::SIMULATED_NODE_KEY;

// The kubelet's default `maxPods`.
const PODS_PER_NODE: usize = 110;
/// In the block that is reserved for benchmarks. No packet is sent to these addresses.
const FIRST_NODE_IP: Ipv4Addr = Ipv4Addr::new(198, 18, 0, 1);

/// The simulated nodes send no heartbeat. Set `has_audit_log` to count writes.
pub fn build_cluster_options() -> ClusterOptions {
    ClusterOptions {
        has_audit_log: false,
        manager_flags: "--node-monitor-grace-period=24h".into(),
        ..ClusterOptions::default()
    }
}

/// The spec of a GameServer that runs on the simulated nodes, and requests Ready as soon as it
/// starts.
pub fn build_server_spec() -> Value {
    let pod_spec = json!({
        "nodeSelector": {SIMULATED_NODE_KEY: "true"},
        "tolerations": [{"key": SIMULATED_NODE_KEY, "operator": "Exists"}],
    });
    merge_json(
        build_game_server_spec(&["READY"]),
        json!({"template": {"spec": pod_spec}}),
    )
}

/// The simulated kubelets stop when this is dropped.
pub struct SimulatedNodes {
    kubelets: JoinHandle<()>,
}

impl SimulatedNodes {
    /// Creates nodes with capacity for `server_count` servers, plus 50% for a rollout.
    pub async fn start(cluster: &Cluster, server_count: usize) -> Self {
        let nodes = cluster.objects("v1", "Node");
        let create_node = async |index| {
            let created = nodes.create(&build_node(index)).await;
            // Kubernetes taints a new node until it observes the node's Ready condition.
            nodes
                .wait_until(get_name(&created), "usable", |node| {
                    node["spec"]["taints"][1].is_null()
                })
                .await;
        };
        let node_count = (server_count * 3).div_ceil(2 * PODS_PER_NODE);
        futures::stream::iter(0..node_count)
            .for_each_concurrent(16, create_node)
            .await;
        Self {
            kubelets: cluster.spawn(kubelet::run_all(cluster.client())),
        }
    }
}

impl Drop for SimulatedNodes {
    fn drop(&mut self) {
        self.kubelets.abort();
    }
}

fn build_node(index: usize) -> Value {
    let name = format!("simulated-{index}");
    let address = Ipv4Addr::from(FIRST_NODE_IP.to_bits() + index as u32);
    let resources = json!({"cpu": "64", "memory": "256Gi", "pods": PODS_PER_NODE.to_string()});
    json!({
        "metadata": {
            "name": name,
            "labels": {
                SIMULATED_NODE_KEY: "true",
                "kubernetes.io/hostname": name,
                "kubernetes.io/os": "linux",
            },
        },
        "spec": {"taints": [{"key": SIMULATED_NODE_KEY, "effect": "NoSchedule"}]},
        "status": {
            "capacity": resources,
            "allocatable": resources,
            "addresses": [{"type": "ExternalIP", "address": address}],
            "conditions": [{"type": "Ready", "status": "True", "reason": "KubeletReady"}],
        },
    })
}
