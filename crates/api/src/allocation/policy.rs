//! GameServerAllocationPolicy: which clusters a multi-cluster allocation tries.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::crd::{self, Definition, build_column};
use crate::{HasKind, Kind, null_as_default};

/// A cluster to allocate from, and its priority.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PolicySpec {
    /// The lowest is tried first.
    #[schemars(range(min = 0))]
    pub priority: i32,
    /// This cluster's share among those of equal priority. At 0 it is never tried.
    #[schemars(range(min = 0))]
    pub weight: i64,
    /// How to reach the cluster.
    #[serde(default)]
    pub connection_info: ConnectionInfo,
}

impl HasKind for PolicySpec {
    const KIND: Kind = Kind::ALLOCATION_POLICY;
}

/// How to reach the cluster.
#[derive(
    Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "camelCase")]
pub struct ConnectionInfo {
    /// A request tries each name once.
    #[serde(default)]
    pub cluster_name: String,
    /// The cluster's allocator service, as `host` or `host:port`. None means this cluster.
    #[serde(
        default,
        deserialize_with = "null_as_default",
        skip_serializing_if = "Vec::is_empty"
    )]
    pub allocation_endpoints: Vec<String>,
    /// A Secret beside this policy, with the client's `tls.crt` and `tls.key`, and optionally the
    /// server's `ca.crt`.
    #[serde(default)]
    pub secret_name: String,
    /// The namespace to allocate in, in that cluster.
    pub namespace: String,
    /// PEM certificates that the server is verified against, in base64.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    #[schemars(extend("format" = "byte"))]
    pub server_ca: String,
}

/// Returns the CustomResourceDefinition of GameServerAllocationPolicy.
pub fn build_definitions() -> Vec<Definition> {
    vec![Definition {
        kind: Kind::ALLOCATION_POLICY,
        short_names: &["gsap"],
        description: "A cluster that multi-cluster allocations in this namespace may use.",
        spec: crd::generate_schema::<PolicySpec>(),
        status: None,
        version: json!({"additionalPrinterColumns": [
            build_column("Cluster", "string", ".spec.connectionInfo.clusterName"),
            build_column("Priority", "integer", ".spec.priority"),
            build_column("Weight", "integer", ".spec.weight"),
            build_column("Age", "date", ".metadata.creationTimestamp"),
        ]}),
    }]
}
