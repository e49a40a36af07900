//! A partial model of a Pod. Only the fields that the controller changes are typed. All others,
//! including those that are newer than Dromos, pass through unchanged.

use dromos_api::{HasKind, Kind, Map, null_as_default};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The body of the request that creates a server's Pod.
#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub struct PodManifest {
    #[serde(deserialize_with = "null_as_default")]
    pub(super) metadata: Metadata,
    pub(super) spec: PodSpec,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Metadata {
    #[serde(skip_deserializing)]
    pub(super) name: String,
    #[serde(deserialize_with = "null_as_default")]
    pub(super) labels: Map,
    #[serde(deserialize_with = "null_as_default")]
    pub(super) annotations: Map,
    #[serde(deserialize_with = "null_as_default")]
    pub(super) owner_references: Vec<Value>,
    pub(super) finalizers: Value,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct PodSpec {
    #[serde(deserialize_with = "null_as_default")]
    pub(super) containers: Vec<Container>,
    #[serde(deserialize_with = "null_as_default")]
    pub(super) init_containers: Vec<Container>,
    #[serde(deserialize_with = "null_as_default")]
    pub(super) volumes: Vec<Value>,
    #[serde(deserialize_with = "null_as_default")]
    pub(super) affinity: Affinity,
    #[serde(deserialize_with = "null_as_default")]
    pub(super) hostname: String,
    #[serde(deserialize_with = "null_as_default")]
    pub(super) restart_policy: String,
    #[serde(deserialize_with = "null_as_default")]
    pub(super) service_account_name: String,
    #[serde(flatten)]
    pub(super) other_fields: Map<Value>,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Container {
    pub(super) name: String,
    #[serde(deserialize_with = "null_as_default")]
    pub(super) env: Vec<Value>,
    #[serde(deserialize_with = "null_as_default")]
    pub(super) ports: Vec<Value>,
    pub(super) liveness_probe: Value,
    #[serde(flatten)]
    pub(super) other_fields: Map<Value>,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Affinity {
    pub(super) pod_affinity: Option<PodAffinity>,
    #[serde(flatten)]
    pub(super) other_fields: Map<Value>,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub(super) struct PodAffinity {
    #[serde(
        rename = "preferredDuringSchedulingIgnoredDuringExecution",
        deserialize_with = "null_as_default"
    )]
    pub(super) preferred: Vec<Value>,
    #[serde(flatten)]
    pub(super) other_fields: Map<Value>,
}

impl HasKind for PodManifest {
    const KIND: Kind = Kind::POD;
}

impl PodSpec {
    /// The containers, and then the init containers.
    pub(super) fn all_containers_mut(&mut self) -> impl Iterator<Item = &mut Container> {
        self.containers.iter_mut().chain(&mut self.init_containers)
    }

    pub(super) fn find_container_mut(&mut self, name: &str) -> Option<&mut Container> {
        self.all_containers_mut()
            .find(|container| container.name == name)
    }

    pub(super) fn has_init_container(&self, name: &str) -> bool {
        self.init_containers
            .iter()
            .any(|container| container.name == name)
    }
}
