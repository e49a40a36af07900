//! The cached view of a Node.

use dromos_api::{Address, HasKind, Kind};
use serde::Deserialize;

use super::object::{CacheEntry, Key, Meta, RawObject};

/// The keys of the taints that announce a node's removal, whatever their value.
/// Taints that mark a spot pool, a candidate for deletion or a rebalance recommendation announce
/// none.
const REMOVAL_TAINT_KEYS: [&str; 7] = [
    "karpenter.sh/disrupted",
    "ToBeDeletedByClusterAutoscaler",
    "aws-node-termination-handler/spot-itn",
    "aws-node-termination-handler/asg-lifecycle-termination",
    "aws-node-termination-handler/scheduled-maintenance",
    "cloud.google.com/impending-node-termination",
    "remediator.kubernetes.azure.com/unschedulable",
];
/// The label that names a node's EKS managed node group. It is also the key of the taint that an
/// update applies.
const EKS_NODE_GROUP_KEY: &str = "eks.amazonaws.com/nodegroup";
const EXCLUDE_FROM_LOAD_BALANCERS_LABEL: &str =
    "node.kubernetes.io/exclude-from-external-load-balancers";

/// The cached fields of a Node.
#[derive(Clone, Debug, Default)]
pub struct Node {
    /// The metadata, without labels and annotations.
    pub meta: Meta,
    /// Whether the Ready condition is true.
    pub ready: bool,
    /// Whether the node is unschedulable or `is_being_removed`.
    pub cordoned: bool,
    /// Whether an autoscaler or the cloud provider has announced that it will remove the node.
    pub is_being_removed: bool,
    /// Tainted for Dromos itself or for metrics, so not meant for games.
    pub in_system_pool: bool,
    /// `status.addresses`.
    pub addresses: Vec<Address>,
}

impl Node {
    /// Returns the cache key of the node `name`.
    pub fn key(name: &str) -> Key {
        Key::new("", name)
    }

    /// The address that players are given.
    pub fn preferred_address(&self) -> Option<&str> {
        let find_first = |kind: &str| {
            self.addresses
                .iter()
                .find(|entry| entry.kind == kind && !entry.address.is_empty())
        };
        let entry = ["ExternalDNS", "ExternalIP", "InternalDNS", "InternalIP"]
            .into_iter()
            .find_map(find_first)?;
        Some(&entry.address)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Condition {
    #[serde(rename = "type")]
    pub kind: String,
    pub status: String,
    pub reason: String,
    pub message: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    unschedulable: bool,
    taints: Vec<Taint>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Taint {
    key: String,
    value: String,
}

/// An update of an EKS managed node group either taints the old nodes, or cordons them and excludes
/// them from load balancers.
fn is_replaced_by_eks_update(meta: &Meta, spec: &Spec) -> bool {
    if spec
        .taints
        .iter()
        .any(|taint| taint.key == EKS_NODE_GROUP_KEY && taint.value == "unschedulable")
    {
        return true;
    }
    let is_in_node_group = meta.label(EKS_NODE_GROUP_KEY).is_some();
    let is_excluded = meta.label(EXCLUDE_FROM_LOAD_BALANCERS_LABEL) == Some("true");
    spec.unschedulable && is_in_node_group && is_excluded
}

impl HasKind for Node {
    const KIND: Kind = Kind::NODE;
}

impl CacheEntry for Node {
    fn from_raw(raw: RawObject) -> serde_json::Result<Self> {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Status {
            addresses: Vec<Address>,
            conditions: Vec<Condition>,
        }
        let spec: Spec = raw.spec()?;
        let status: Status = raw.status()?;
        let has_removal_taint = spec
            .taints
            .iter()
            .any(|taint| REMOVAL_TAINT_KEYS.contains(&taint.key.as_str()));
        let is_being_removed = has_removal_taint || is_replaced_by_eks_update(&raw.meta, &spec);
        Ok(Self {
            meta: raw.meta.without_labels_and_annotations(),
            ready: status
                .conditions
                .iter()
                .any(|condition| condition.kind == "Ready" && condition.status == "True"),
            cordoned: spec.unschedulable || is_being_removed,
            is_being_removed,
            in_system_pool: spec
                .taints
                .iter()
                .any(|taint| taint.key.starts_with("agones.dev/")),
            addresses: status.addresses,
        })
    }

    fn meta(&self) -> &Meta {
        &self.meta
    }
}
