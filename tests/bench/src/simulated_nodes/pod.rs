//! The fields of a Pod that the simulated kubelets and sidecars read.

use std::collections::HashMap;

use serde::Deserialize;

/// The key of a label and a taint, which keep games on the simulated nodes and the system off them.
pub const SIMULATED_NODE_KEY: &str = "dromos/simulated";

#[derive(Clone, Deserialize)]
pub struct Pod {
    pub metadata: Metadata,
    pub spec: Spec,
    pub status: Status,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Metadata {
    pub name: String,
    pub namespace: String,
    pub uid: String,
    pub deletion_timestamp: Option<String>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    pub service_account_name: String,
    pub node_selector: HashMap<String, String>,
    pub init_containers: Vec<Container>,
    pub containers: Vec<Container>,
}

impl Spec {
    pub fn all_containers(&self) -> impl Iterator<Item = &Container> {
        self.init_containers.iter().chain(&self.containers)
    }
}

#[derive(Clone, Deserialize)]
pub struct Container {
    pub name: String,
    pub image: String,
    #[serde(default)]
    pub env: Vec<EnvVar>,
}

#[derive(Clone, Deserialize)]
pub struct EnvVar {
    pub name: String,
}

#[derive(Clone, Deserialize)]
pub struct Status {
    pub phase: String,
}

impl Pod {
    pub fn build_url_path(&self) -> String {
        format!(
            "/api/v1/namespaces/{}/pods/{}",
            self.metadata.namespace, self.metadata.name
        )
    }
}
