//! A node without a kubelet, whose status the test controls.

use dromos_e2e::{Namespace, ResourceClient, build_game_server, merge_json};
use serde_json::{Value, json};

/// A Node object without a kubelet, named after the test's namespace. Its taint keeps the scheduler
/// from assigning Pods to it.
pub struct FakeNode {
    name: String,
    nodes: ResourceClient,
}

/// Converts `(type, address)` pairs to a Node's `status.addresses`.
pub fn build_addresses(addresses: &[(&str, &str)]) -> Value {
    addresses
        .iter()
        .map(|(kind, address)| json!({"type": kind, "address": address}))
        .collect()
}

impl FakeNode {
    /// Creates a Ready node with `addresses`, which are `(type, address)` pairs.
    pub async fn create(ns: &Namespace, addresses: &[(&str, &str)]) -> Self {
        let node = Self {
            name: ns.name.clone(),
            nodes: ns.cluster.objects("v1", "Node"),
        };
        let spec = json!({"taints": [{"key": "example.com/no-kubelet", "effect": "NoSchedule"}]});
        node.nodes
            .create(&json!({"metadata": {"name": node.name}, "spec": spec}))
            .await;
        node.set_status("True", addresses).await;
        node
    }

    /// Sets the node's addresses and the status of its Ready condition.
    pub async fn set_status(&self, ready_status: &str, addresses: &[(&str, &str)]) {
        let status = json!({
            "addresses": build_addresses(addresses),
            "conditions": [{"type": "Ready", "status": ready_status}],
        });
        self.nodes
            .patch(&format!("{}/status", self.name), json!({"status": status}))
            .await;
    }

    /// Creates a server whose Pod is bound to this node.
    pub async fn create_server(&self, ns: &Namespace, name: &str) {
        let pod_spec = json!({"nodeName": self.name, "tolerations": [{"operator": "Exists"}]});
        let patch = json!({"spec": {"template": {"spec": pod_spec}}});
        ns.create(&merge_json(build_game_server(name, &["READY"]), patch))
            .await;
    }

    /// Creates a server on this node, waits until it is Scheduled, and sets `state` as its sidecar
    /// would.
    pub async fn start_server(&self, ns: &Namespace, name: &str, state: &str) -> Value {
        self.create_server(ns, name).await;
        ns.wait_for_state(name, "Scheduled").await;
        ns.game_servers()
            .patch(name, json!({"status": {"state": state}}))
            .await
    }

    pub async fn delete(self) {
        self.nodes.delete(&self.name).await;
    }
}
