//! The fields of a Pod that a diagnosis reads. The cached `Pod` omits most of them to save memory.

use std::sync::Arc;

use dromos_api::null_as_default;
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::model::{Phase, Waiting};

/// A Pod with the status of each of its containers.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct PodDetails {
    pub(super) metadata: PodMetadata,
    pub(super) spec: PodSpec,
    pub(super) status: PodStatus,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct PodMetadata {
    pub uid: Arc<str>,
    deletion_timestamp: Option<Timestamp>,
    deletion_grace_period_seconds: i64,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct PodSpec {
    pub node_name: Option<String>,
    init_containers: Vec<InitContainer>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct InitContainer {
    name: String,
    restart_policy: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct PodStatus {
    phase: Phase,
    reason: String,
    pub conditions: Vec<PodCondition>,
    pub init_container_statuses: Vec<ContainerStatus>,
    container_statuses: Vec<ContainerStatus>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct PodCondition {
    #[serde(rename = "type")]
    pub kind: String,
    pub status: String,
    pub message: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct ContainerStatus {
    pub name: String,
    pub image: String,
    pub state: ContainerState,
    pub last_state: ContainerState,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct ContainerState {
    /// Has an empty reason if the container is not waiting.
    pub waiting: Waiting,
    running: Option<IgnoredAny>,
    pub terminated: Option<ContainerExit>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct ContainerExit {
    pub exit_code: i64,
    pub reason: String,
    pub message: String,
    #[serde(deserialize_with = "null_as_default")]
    pub finished_at: Timestamp,
}

impl PodDetails {
    /// Iterates over the statuses of the init containers, and then of the other containers.
    pub(super) fn iter_containers(&self) -> impl Iterator<Item = &ContainerStatus> {
        self.status
            .init_container_statuses
            .iter()
            .chain(&self.status.container_statuses)
    }

    pub(super) fn find_container(&self, name: &str) -> Option<&ContainerStatus> {
        self.iter_containers()
            .find(|container| container.name == name)
    }

    /// Whether the init container `name` runs for the Pod's whole life.
    pub(super) fn is_native_sidecar(&self, name: &str) -> bool {
        self.spec
            .init_containers
            .iter()
            .any(|container| container.name == name && container.restart_policy == "Always")
    }

    /// Whether Kubernetes failed the Pod as a whole, as in an eviction. It gives no reason for a
    /// Pod that failed because one of its containers did.
    pub(super) fn is_failed_by_kubernetes(&self) -> bool {
        self.status.phase == Phase::Failed && !self.status.reason.is_empty()
    }

    /// The time at which the Pod's deletion was requested. `deletionTimestamp` is the end of the
    /// grace period.
    pub(super) fn deletion_requested_at(&self) -> Option<Timestamp> {
        let grace_period = SignedDuration::from_secs(self.metadata.deletion_grace_period_seconds);
        self.metadata
            .deletion_timestamp?
            .checked_sub(grace_period)
            .ok()
    }
}

impl ContainerStatus {
    pub fn is_running(&self) -> bool {
        self.state.running.is_some()
    }
}
