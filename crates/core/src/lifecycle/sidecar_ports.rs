//! Selects the sidecar's ports, so that they collide with neither the game's nor another sidecar's.

use dromos_api::{GameServerSpec, PortRange, Protocol, SdkServer, template};
use serde_json::Value;

use crate::host_ports::{HostPorts, PortError, PortReservation};
use crate::model::Pod;

const DEFAULT_HEALTH_PORT: u16 = 9359;
/// The port on which a template that was written for Agones expects the sidecar's health endpoints.
const AGONES_HEALTH_PORT: u16 = 8080;
const CONTAINER_FIELDS: [&str; 2] = ["initContainers", "containers"];
const PROBE_FIELDS: [&str; 3] = ["livenessProbe", "readinessProbe", "startupProbe"];

/// The ports on which a sidecar listens.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SidecarPorts {
    /// The SDK's gRPC port.
    pub grpc: u16,
    /// The SDK's REST port.
    pub http: u16,
    /// The port of `/healthz` and `/gshealthz`.
    pub health: u16,
}

/// Selects the sidecar's ports for a Pod built from `spec`. With `hostNetwork` they come from
/// `range`, and the returned reservation must be kept until the Pod is created.
pub fn select_sidecar_ports(
    spec: &GameServerSpec,
    range: PortRange,
    host_ports: &HostPorts,
) -> Result<(SidecarPorts, Option<PortReservation>), PortError> {
    let used_ports = list_used_ports(spec);
    if uses_host_network(spec) {
        let [grpc, http] = get_explicit_ports(spec.sdk_server);
        let mut ports = [grpc, http, 0];
        let reservation = host_ports.assign_sidecar_ports(&mut ports, range, &used_ports)?;
        let [grpc, http, health] = ports;
        return Ok((SidecarPorts { grpc, http, health }, Some(reservation)));
    }
    let health = if probes_sidecar_liveness(spec) {
        AGONES_HEALTH_PORT
    } else {
        (DEFAULT_HEALTH_PORT..=u16::MAX)
            .find(|port| !used_ports.contains(port))
            .unwrap_or(DEFAULT_HEALTH_PORT)
    };
    let ports = SidecarPorts {
        grpc: to_port(spec.sdk_server.grpc_port),
        http: to_port(spec.sdk_server.http_port),
        health,
    };
    Ok((ports, None))
}

/// A necessary condition for [`can_improve_sidecar_ports`] that does not require the spec.
pub fn may_improve_sidecar_ports(pod: &Pod, range: PortRange, host_ports: &HostPorts) -> bool {
    let mut ports_in_range = pod.sidecar_ports.clone();
    ports_in_range.retain(|port| (range.min..=range.max).contains(port));
    host_ports.has_better_sidecar_port(&ports_in_range, range, &[])
}

/// Whether a new Pod from `spec` would get sidecar ports with lower use counts than `pod` has.
pub fn can_improve_sidecar_ports(
    spec: &GameServerSpec,
    pod: &Pod,
    range: PortRange,
    host_ports: &HostPorts,
) -> bool {
    if !uses_host_network(spec) {
        return false;
    }
    let explicit_ports = get_explicit_ports(spec.sdk_server);
    let mut assigned_ports = pod.sidecar_ports.clone();
    assigned_ports.retain(|port| !explicit_ports.contains(port));
    host_ports.has_better_sidecar_port(&assigned_ports, range, &list_used_ports(spec))
}

pub fn uses_host_network(spec: &GameServerSpec) -> bool {
    spec.template["spec"]["hostNetwork"] == true
}

/// Changes the port of the template's probes of the sidecar to `health_port`.
pub fn redirect_probes(spec: &mut GameServerSpec, health_port: u16) {
    let has_sidecar_liveness_probe = probes_sidecar_liveness(spec);
    for field in CONTAINER_FIELDS {
        let pointer = format!("/spec/{field}");
        let Some(Value::Array(containers)) = spec.template.pointer_mut(&pointer) else {
            continue;
        };
        for container in containers {
            for probe in PROBE_FIELDS {
                let probes_game_health = probes_agones_port(container, probe, "/gshealthz");
                let probes_sidecar_health =
                    has_sidecar_liveness_probe && probes_agones_port(container, probe, "/healthz");
                if probes_game_health || probes_sidecar_health {
                    container[probe]["httpGet"]["port"] = health_port.into();
                }
            }
        }
    }
}

/// Whether the template probes `/healthz` on `AGONES_HEALTH_PORT` without declaring that port.
fn probes_sidecar_liveness(spec: &GameServerSpec) -> bool {
    let has_probe = |container| {
        PROBE_FIELDS
            .iter()
            .any(|probe| probes_agones_port(container, probe, "/healthz"))
    };
    list_containers(spec).any(has_probe) && !list_used_ports(spec).contains(&AGONES_HEALTH_PORT)
}

/// Whether the field `probe` of `container` requests `path` on `AGONES_HEALTH_PORT`.
fn probes_agones_port(container: &Value, probe: &str, path: &str) -> bool {
    let request = &container[probe]["httpGet"];
    let Some(requested_path) = request["path"].as_str() else {
        return false;
    };
    let named_port = list_ports(container)
        .find(|port| port["name"].is_string() && port["name"] == request["port"]);
    let port_number = match named_port {
        Some(port) => &port["containerPort"],
        None => &request["port"],
    };
    requested_path.trim_start_matches('/') == path.trim_start_matches('/')
        && *port_number == AGONES_HEALTH_PORT
}

/// Returns the gRPC and HTTP ports, with 0 for a port that has its default value.
fn get_explicit_ports(sdk_server: SdkServer) -> [u16; 2] {
    let zero_if_default = |port, default| if port == default { 0 } else { to_port(port) };
    [
        zero_if_default(sdk_server.grpc_port, SdkServer::DEFAULT_GRPC_PORT),
        zero_if_default(sdk_server.http_port, SdkServer::DEFAULT_HTTP_PORT),
    ]
}

/// Returns the TCP ports that `spec` declares in the Pod's network.
fn list_used_ports(spec: &GameServerSpec) -> Vec<u16> {
    let mut used_ports = vec![
        to_port(spec.sdk_server.grpc_port),
        to_port(spec.sdk_server.http_port),
    ];
    for port in &spec.ports {
        if port.protocol != Protocol::Udp {
            used_ports.push(to_port(port.container_port));
        }
    }
    for port in list_containers(spec).flat_map(list_ports) {
        if port["protocol"] != "UDP"
            && let Some(number) = port["containerPort"].as_i64()
        {
            used_ports.push(to_port(number));
        }
    }
    used_ports
}

fn list_containers(spec: &GameServerSpec) -> impl Iterator<Item = &Value> {
    CONTAINER_FIELDS
        .into_iter()
        .flat_map(|field| template::get_containers(&spec.template, field))
}

fn list_ports(container: &Value) -> impl Iterator<Item = &Value> {
    container["ports"].as_array().into_iter().flatten()
}

/// Returns 0 if `number` is outside the range of port numbers.
fn to_port(number: impl TryInto<u16>) -> u16 {
    number.try_into().unwrap_or(0)
}
