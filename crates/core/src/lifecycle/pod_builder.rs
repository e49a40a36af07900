//! Builds a server's Pod from its template.

use dromos_api::{
    EvictionSafety, GameServerSpec, Health, Kind, Map, PortPolicy, Scheduling, Settings, names,
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::pod_manifest::{Container, Metadata, PodManifest, PodSpec};
use super::sidecar;
use super::sidecar_ports::{self, SidecarPorts};
use crate::model::Server;

/// The kubelet waits up to 300 s before it restarts a sidecar that keeps failing.
const MAX_SIDECAR_OUTAGE_SECONDS: i32 = 330;
/// Karpenter reads this, and ignores the Cluster Autoscaler's `safe-to-evict`.
const DO_NOT_DISRUPT_ANNOTATION: &str = "karpenter.sh/do-not-disrupt";

/// Builds the Pod of `server` from `spec.template`. Fails if a template field has the wrong type.
pub fn build_pod(
    server: &Server,
    mut spec: GameServerSpec,
    ports: SidecarPorts,
    settings: &Settings,
) -> serde_json::Result<PodManifest> {
    sidecar_ports::redirect_probes(&mut spec, ports.health);
    let mut pod = PodManifest::deserialize(&spec.template)?;
    set_metadata(&mut pod.metadata, server, &spec);
    if pod.spec.hostname.is_empty() {
        pod.spec.hostname = server.meta.key.name.replace('.', "-");
    }
    add_game_ports(&mut pod, &spec);
    set_sdk_port_variables(&mut pod.spec, ports);
    if let Some(game) = pod.spec.find_container_mut(&spec.container) {
        if game.liveness_probe.is_null() && !spec.health.disabled {
            game.liveness_probe = build_game_liveness_probe(spec.health, ports.health);
        }
        if sidecar_ports::uses_host_network(&spec) {
            declare_sidecar_ports(game, ports);
        }
    }
    configure_service_account(&mut pod.spec, settings);
    pod.spec.volumes.extend(sidecar::build_volumes());
    set_eviction_policy(&mut pod.metadata, server.status.eviction.safe);
    if spec.scheduling == Scheduling::Packed {
        add_packing_affinity(&mut pod.spec);
    }
    if pod.spec.restart_policy.is_empty() {
        pod.spec.restart_policy = "Never".into();
    }
    let sidecar = Container::deserialize(sidecar::build_container(server, &spec, ports, settings))?;
    pod.spec.init_containers.insert(0, sidecar);
    Ok(pod)
}

/// Sets the name, labels, annotations and owner reference that tie the Pod to `server`.
fn set_metadata(metadata: &mut Metadata, server: &Server, spec: &GameServerSpec) {
    let name = &*server.meta.key.name;
    metadata.name = name.into();

    let labels = &mut metadata.labels;
    labels.insert(names::ROLE_LABEL.into(), names::GAMESERVER_ROLE.into());
    labels.insert(names::GAMESERVER_LABEL.into(), name.into());
    // A Fleet's scale subresource selects Pods by these labels, for a HorizontalPodAutoscaler.
    for key in [names::FLEET_LABEL, names::SET_LABEL] {
        if let Some(value) = server.meta.label(key) {
            labels.insert(key.into(), value.into());
        }
    }

    let annotations = &mut metadata.annotations;
    annotations.insert(names::CONTAINER_ANNOTATION.into(), spec.container.clone());
    annotations.insert(names::VERSION_ANNOTATION.into(), names::VERSION.into());

    let owner = Kind::GAME_SERVER.build_controller_reference(name, &server.meta.uid);
    metadata.owner_references.push(json!(owner));
}

/// Adds `spec.ports` to their containers, and records the Passthrough ports in an annotation.
fn add_game_ports(pod: &mut PodManifest, spec: &GameServerSpec) {
    let mut passthrough_indexes = Map::<Vec<usize>>::new();
    for port in &spec.ports {
        // A port with the policy None may have no number.
        if port.container_port == 0 {
            continue;
        }
        // The kubelet does not map the host ports of an init container. All containers share the
        // Pod's network, so such a port is declared on the game container.
        let host_port = port.get_host_port();
        let container_name = if host_port.is_some() && pod.spec.has_init_container(&port.container)
        {
            &spec.container
        } else {
            &port.container
        };
        let Some(container) = pod.spec.find_container_mut(container_name) else {
            continue;
        };
        if port.port_policy == PortPolicy::Passthrough {
            let indexes = passthrough_indexes
                .entry(container_name.clone())
                .or_default();
            indexes.push(container.ports.len());
        }
        container.ports.push(json!({
            "containerPort": port.container_port,
            "hostPort": host_port,
            "protocol": port.protocol,
        }));
    }
    if !passthrough_indexes.is_empty() {
        pod.metadata.annotations.insert(
            names::PASSTHROUGH_ANNOTATION.into(),
            json!(passthrough_indexes).to_string(),
        );
    }
}

/// Sets the environment variables from which an SDK reads the sidecar's ports, in every container.
fn set_sdk_port_variables(pod_spec: &mut PodSpec, ports: SidecarPorts) {
    let variables = [
        ("AGONES_SDK_GRPC_PORT", ports.grpc),
        ("AGONES_SDK_HTTP_PORT", ports.http),
    ];
    for container in pod_spec.all_containers_mut() {
        let env = &mut container.env;
        for (name, port) in variables {
            env.retain(|variable| variable["name"] != name);
            env.push(json!({"name": name, "value": port.to_string()}));
        }
    }
}

/// Declares the sidecar's ports as host ports, so that the scheduler separates sidecars with the
/// same port. They are declared on `game`, because not every scheduler counts the ports of an init
/// container.
fn declare_sidecar_ports(game: &mut Container, ports: SidecarPorts) {
    let numbers = [ports.grpc, ports.http, ports.health];
    for (name, number) in names::SIDECAR_PORT_NAMES.into_iter().zip(numbers) {
        // A Pod that declares one host port twice is invalid.
        let is_declared = game
            .ports
            .iter()
            .any(|port| port["containerPort"] == number && port["protocol"] != "UDP");
        if !is_declared {
            game.ports.push(json!({
                "name": name,
                "containerPort": number,
                "hostPort": number,
                "protocol": "TCP",
            }));
        }
    }
}

/// With the SDK's service account, only the sidecar mounts a token. With any other account, the
/// template's `automountServiceAccountToken` is kept.
fn configure_service_account(pod_spec: &mut PodSpec, settings: &Settings) {
    let sdk_account = &settings.sidecar.service_account;
    let mut account = pod_spec.service_account_name.as_str();
    if account.is_empty() {
        let deprecated_field = pod_spec.other_fields.get("serviceAccount");
        account = deprecated_field.and_then(Value::as_str).unwrap_or_default();
    }
    if account.is_empty() || account == sdk_account {
        pod_spec.service_account_name = sdk_account.clone();
        pod_spec
            .other_fields
            .insert("automountServiceAccountToken".into(), false.into());
    }
}

/// Sets the annotations that node autoscalers read, and the label that the disruption budget
/// selects. Values from the template take precedence.
fn set_eviction_policy(metadata: &mut Metadata, safety: EvictionSafety) {
    let allows_autoscaler_eviction = safety == EvictionSafety::Always;
    let allows_drain_eviction = safety != EvictionSafety::Never;
    let annotations = &mut metadata.annotations;
    let safe_to_evict = annotations
        .entry(names::SAFE_TO_EVICT_ANNOTATION.into())
        .or_insert_with(|| allows_autoscaler_eviction.to_string());
    if safe_to_evict == "false" {
        annotations
            .entry(DO_NOT_DISRUPT_ANNOTATION.into())
            .or_insert_with(|| "true".into());
    }
    metadata
        .labels
        .entry(names::SAFE_TO_EVICT_LABEL.into())
        .or_insert_with(|| allows_drain_eviction.to_string());
}

/// Makes the scheduler prefer nodes that already run game servers.
fn add_packing_affinity(pod_spec: &mut PodSpec) {
    let pod_affinity = pod_spec.affinity.pod_affinity.get_or_insert_default();
    pod_affinity.preferred.push(json!({
        "weight": 100,
        "podAffinityTerm": {
            "topologyKey": "kubernetes.io/hostname",
            "labelSelector": {"matchLabels": {names::ROLE_LABEL: names::GAMESERVER_ROLE}},
        },
    }));
}

/// The probe's first request starts the sidecar's health checks, and the sidecar evaluates them.
/// The probe also fails while the sidecar is down, so `failureThreshold` covers the longest outage.
/// Otherwise a crash of the sidecar would end the match.
fn build_game_liveness_probe(health: Health, health_port: u16) -> Value {
    let outage_failure_count = MAX_SIDECAR_OUTAGE_SECONDS / health.period_seconds.max(1) + 1;
    json!({
        "httpGet": {"path": "/gshealthz", "port": health_port},
        "initialDelaySeconds": health.initial_delay_seconds,
        "periodSeconds": health.period_seconds,
        "failureThreshold": health.failure_threshold.saturating_add(outage_failure_count),
    })
}
