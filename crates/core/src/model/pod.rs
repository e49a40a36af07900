//! The cached view of a GameServer's Pod.

use dromos_api::{HasKind, Kind, names, null_as_default};
use jiff::Timestamp;
use serde::Deserialize;

use super::node::Condition;
use super::object::{CacheEntry, Meta, RawObject};
use super::restart::{RestartAction, RestartPolicy, RestartRule, RestartSettings};

/// The cached fields of a game server's Pod.
#[derive(Clone, Debug, Default)]
pub struct Pod {
    /// The metadata, without labels and annotations.
    pub meta: Meta,
    /// Empty until the Pod is bound.
    pub node: String,
    /// `status.phase`.
    pub phase: Phase,
    /// `status.podIPs`.
    pub ips: Vec<String>,
    /// When the kubelet restarts the game's container.
    pub game_restart: RestartSettings,
    /// The status of the game's container.
    pub game: Option<ContainerStatus>,
    /// Why the Pod cannot be scheduled or started, or why it failed, as Kubernetes reports it.
    pub failure_message: Option<String>,
    /// Whether Kubernetes is stopping the Pod, as for a node's shutdown or a preemption.
    pub is_disrupted: bool,
    /// The sidecar was killed or has crashed, and has not started again.
    pub is_sidecar_down: bool,
    /// `spec.serviceAccountName`.
    pub service_account: String,
    /// The host ports of the sidecar, which has them only on the host's network.
    pub sidecar_ports: Vec<u16>,
}

/// The phase of a Pod.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
pub enum Phase {
    /// Not all containers have started.
    #[default]
    Pending,
    /// At least one container is running or restarting.
    Running,
    /// All containers have exited with code 0.
    Succeeded,
    /// All containers have ended, and at least one has failed.
    Failed,
    /// Any other value.
    #[serde(other)]
    Unknown,
}

/// The status of one container.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ContainerStatus {
    /// The container's name.
    pub name: String,
    /// The runtime's id of the current container.
    #[serde(rename = "containerID")]
    pub id: String,
    /// The current state.
    pub state: ContainerState,
    /// The state before the last restart.
    pub last_state: ContainerState,
}

/// The state of a container. At most one field is set.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct ContainerState {
    /// Set until it starts.
    pub waiting: Option<Box<Waiting>>,
    /// Set while it runs.
    pub running: Option<Running>,
    /// Set after it has exited.
    pub terminated: Option<Box<Exit>>,
}

/// The details of a running container.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Running {
    /// When it started.
    #[serde(deserialize_with = "null_as_default")]
    pub started_at: Timestamp,
}

/// The details of a container that has not started.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Waiting {
    /// A code, such as `ImagePullBackOff`.
    pub reason: String,
    /// The kubelet's explanation.
    pub message: String,
}

/// The details of a container that has exited.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Exit {
    /// The process's exit code.
    pub exit_code: i32,
    /// A code, such as `OOMKilled`.
    pub reason: String,
    /// The runtime's id of the container.
    #[serde(rename = "containerID")]
    pub id: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    node_name: String,
    restart_policy: RestartPolicy,
    service_account_name: String,
    containers: Vec<Container>,
    init_containers: Vec<Container>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Container {
    name: String,
    restart_policy: Option<RestartPolicy>,
    restart_policy_rules: Vec<RestartRule>,
    ports: Vec<ContainerPort>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ContainerPort {
    name: String,
    host_port: u16,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    phase: Phase,
    reason: String,
    message: String,
    #[serde(rename = "podIPs")]
    pod_ips: Vec<PodIp>,
    conditions: Vec<Condition>,
    container_statuses: Vec<ContainerStatus>,
    init_container_statuses: Vec<ContainerStatus>,
}

#[derive(Deserialize)]
struct PodIp {
    ip: String,
}

fn read_restart_settings(spec: &Spec, status: &Status, container_name: &str) -> RestartSettings {
    let container = spec
        .containers
        .iter()
        .find(|container| container.name == container_name);
    let all_containers = spec.containers.iter().chain(&spec.init_containers);
    let mut all_rules = all_containers.flat_map(|container| &container.restart_policy_rules);
    RestartSettings {
        policy: container
            .and_then(|container| container.restart_policy)
            .unwrap_or(spec.restart_policy),
        rules: container.map_or_default(|container| container.restart_policy_rules.clone()),
        has_restart_all_rule: all_rules
            .any(|rule| rule.action == RestartAction::RestartAllContainers),
        is_restarting_all: status.has_condition("AllContainersRestarting"),
    }
}

impl Status {
    fn has_condition(&self, kind: &str) -> bool {
        self.conditions
            .iter()
            .any(|condition| condition.kind == kind && condition.status == "True")
    }

    fn is_sidecar_down(&self) -> bool {
        let sidecar = self
            .init_container_statuses
            .iter()
            .find(|container| container.name == names::SIDECAR_CONTAINER);
        let Some(sidecar) = sidecar.filter(|sidecar| sidecar.state.running.is_none()) else {
            return false;
        };
        let exit = sidecar
            .state
            .terminated
            .as_ref()
            .or(sidecar.last_state.terminated.as_ref());
        exit.is_some_and(|exit| exit.exit_code != 0)
    }

    fn find_failure_message(&self) -> Option<String> {
        if !self.reason.is_empty() {
            return Some(format!("{}: {}", self.reason, self.message));
        }
        let is_unschedulable = |condition: &&Condition| {
            condition.kind == "PodScheduled" && condition.status == "False"
        };
        if let Some(condition) = self.conditions.iter().find(is_unschedulable) {
            return Some(format!("{}: {}", condition.reason, condition.message));
        }
        self.init_container_statuses
            .iter()
            .chain(&self.container_statuses)
            .find_map(|container| {
                let waiting = container.state.waiting.as_deref()?;
                let is_normal_startup = matches!(
                    waiting.reason.as_str(),
                    "" | "PodInitializing" | "ContainerCreating"
                );
                (!is_normal_startup).then(|| {
                    format!(
                        "{}: container {}: {}",
                        waiting.reason, container.name, waiting.message
                    )
                })
            })
    }
}

impl HasKind for Pod {
    const KIND: Kind = Kind::POD;
}

impl CacheEntry for Pod {
    fn from_raw(raw: RawObject) -> serde_json::Result<Self> {
        let spec: Spec = raw.spec()?;
        let status: Status = raw.status()?;
        let game_container_name = raw
            .meta
            .annotation(names::CONTAINER_ANNOTATION)
            .unwrap_or_default()
            .to_owned();
        let ports = spec
            .containers
            .iter()
            .flat_map(|container| &container.ports);
        let sidecar_ports =
            ports.filter(|port| names::SIDECAR_PORT_NAMES.contains(&port.name.as_str()));
        Ok(Self {
            game_restart: read_restart_settings(&spec, &status, &game_container_name),
            sidecar_ports: sidecar_ports.map(|port| port.host_port).collect(),
            service_account: spec.service_account_name,
            is_disrupted: status.has_condition("DisruptionTarget"),
            is_sidecar_down: status.is_sidecar_down(),
            meta: raw.meta.without_labels_and_annotations(),
            phase: status.phase,
            node: spec.node_name,
            failure_message: status.find_failure_message(),
            ips: status.pod_ips.into_iter().map(|entry| entry.ip).collect(),
            game: status
                .container_statuses
                .into_iter()
                .find(|container| container.name == game_container_name),
        })
    }

    fn meta(&self) -> &Meta {
        &self.meta
    }
}
