//! The ports of a GameServer.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{StatusPort, is_zero};
use crate::null_as_default;

/// One port of a game server.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Port {
    /// The port's name in the status.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub name: String,
    /// The install's port range that a Dynamic or Passthrough port is taken from. Default
    /// `default`.
    pub range: String,
    /// Dynamic (the default): a free host port. Static: the given one. Passthrough: a free host
    /// port, which is the container's port too. None: no host port.
    pub port_policy: PortPolicy,
    /// The container that listens. Default: the game's.
    #[serde(
        deserialize_with = "null_as_default",
        skip_serializing_if = "String::is_empty"
    )]
    pub container: String,
    /// The port that the container listens on. Required for Dynamic and Static.
    #[serde(skip_serializing_if = "is_zero")]
    #[schemars(range(min = 1, max = 65535))]
    pub container_port: i32,
    /// The port on the node. Given for Static; filled in for Dynamic and Passthrough.
    #[serde(skip_serializing_if = "is_zero")]
    #[schemars(range(min = 1, max = 65535))]
    pub host_port: i32,
    /// Default UDP. TCPUDP opens both, on one number.
    pub protocol: Protocol,
}

/// Dynamic (the default): a free host port. Static: the given one. Passthrough: a free host port,
/// which is the container's port too. None: no host port.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum PortPolicy {
    /// The controller assigns the host port.
    #[default]
    #[serde(alias = "")]
    Dynamic,
    /// The spec gives the host port.
    Static,
    /// The controller assigns one number as the host port and the container port.
    Passthrough,
    /// There is no host port.
    None,
}

/// Default UDP. TCPUDP opens both, on one number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum Protocol {
    /// UDP.
    #[default]
    #[serde(alias = "")]
    Udp,
    /// TCP.
    Tcp,
    /// Both, on one port number.
    TcpUdp,
}

impl Port {
    /// Whether the host port is assigned by the controller.
    pub fn is_dynamic(&self) -> bool {
        matches!(
            self.port_policy,
            PortPolicy::Dynamic | PortPolicy::Passthrough
        )
    }

    /// Whether it is dynamic and has no host port yet.
    pub fn awaits_host_port(&self) -> bool {
        self.is_dynamic() && self.host_port == 0
    }

    /// Sets the host port of a dynamic port. 0 clears it.
    pub fn set_host_port(&mut self, host_port: i32) {
        self.host_port = host_port;
        if self.port_policy == PortPolicy::Passthrough {
            self.container_port = host_port;
        }
    }

    /// The port that this takes on the node, if any.
    pub fn get_host_port(&self) -> Option<u16> {
        if self.host_port == 0 || self.port_policy == PortPolicy::None {
            return None;
        }
        u16::try_from(self.host_port).ok()
    }

    /// Returns its entry in the server's status.
    pub fn to_status(&self) -> StatusPort {
        let port = if self.port_policy == PortPolicy::None {
            self.container_port
        } else {
            self.host_port
        };
        StatusPort {
            name: self.name.clone(),
            port,
        }
    }

    /// Turns each TCPUDP port into `<name>-tcp` at its index and `<name>-udp` at the end.
    /// Call it once host ports are assigned, so that both get the same.
    pub fn split_tcp_udp(ports: &mut Vec<Port>) {
        let mut udp_ports = Vec::new();
        for port in ports
            .iter_mut()
            .filter(|port| port.protocol == Protocol::TcpUdp)
        {
            udp_ports.push(Port {
                name: format!("{}-udp", port.name),
                protocol: Protocol::Udp,
                ..port.clone()
            });
            port.name.push_str("-tcp");
            port.protocol = Protocol::Tcp;
        }
        ports.append(&mut udp_ports);
    }
}
