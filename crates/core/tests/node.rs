//! Which Nodes count as cordoned, and which as being removed.

use dromos_core::model::{CacheEntry, Node};
use serde_json::{Value, json};

/// Returns `cordoned` and `is_being_removed`.
fn read_node_flags(labels: Value, spec: Value) -> (bool, bool) {
    let object =
        json!({"metadata": {"name": "a", "resourceVersion": "1", "labels": labels}, "spec": spec});
    let node = Node::from_raw(serde_json::from_str(&object.to_string()).unwrap()).unwrap();
    (node.cordoned, node.is_being_removed)
}

#[test]
fn only_taints_that_announce_a_removal_count() {
    let cases = [
        ("karpenter.sh/disrupted", "", true),
        ("ToBeDeletedByClusterAutoscaler", "1798761600", true),
        ("aws-node-termination-handler/spot-itn", "spot-itn-1", true),
        (
            "aws-node-termination-handler/asg-lifecycle-termination",
            "asg-1",
            true,
        ),
        (
            "aws-node-termination-handler/scheduled-maintenance",
            "event-1",
            true,
        ),
        ("cloud.google.com/impending-node-termination", "", true),
        ("remediator.kubernetes.azure.com/unschedulable", "", true),
        ("eks.amazonaws.com/nodegroup", "unschedulable", true),
        ("eks.amazonaws.com/nodegroup", "games", false),
        ("DeletionCandidateOfClusterAutoscaler", "1798761600", false),
        (
            "aws-node-termination-handler/rebalance-recommendation",
            "event-2",
            false,
        ),
        ("cloud.google.com/gke-spot", "true", false),
        ("cloud.google.com/gke-preemptible", "true", false),
        ("kubernetes.azure.com/scalesetpriority", "spot", false),
        ("karpenter.sh/unregistered", "", false),
    ];
    for (key, value, expected) in cases {
        let spec = json!({"taints": [{"key": key, "value": value, "effect": "NoSchedule"}]});
        assert_eq!(
            read_node_flags(json!({}), spec),
            (expected, expected),
            "{key}={value}"
        );
    }
}

#[test]
fn cordon_is_a_removal_only_with_the_labels_of_an_eks_update() {
    let node_group = "eks.amazonaws.com/nodegroup";
    let excluded = "node.kubernetes.io/exclude-from-external-load-balancers";
    let cases = [
        (
            json!({node_group: "games", excluded: "true"}),
            true,
            (true, true),
        ),
        (
            json!({node_group: "games", excluded: "true"}),
            false,
            (false, false),
        ),
        (json!({node_group: "games"}), true, (true, false)),
        (json!({excluded: "true"}), true, (true, false)),
    ];
    for (labels, unschedulable, expected) in cases {
        assert_eq!(
            read_node_flags(labels.clone(), json!({"unschedulable": unschedulable})),
            expected,
            "{labels}"
        );
    }
}
