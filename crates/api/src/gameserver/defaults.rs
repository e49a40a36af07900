//! The defaults of a GameServer, on creation and on update.

use super::{EvictionSafety, GameServer, GameServerSpec, Port, SdkServer};
use crate::{Players, State, names, template};

impl GameServer {
    /// Makes a new server ready to store: defaults, finalizer, first state, and a status seeded
    /// from the spec.
    pub fn apply_defaults(&mut self) {
        self.spec.apply_defaults();
        self.add_own_metadata();
        let awaits_ports = self.spec.ports.iter().any(Port::is_dynamic);
        if !awaits_ports {
            Port::split_tcp_udp(&mut self.spec.ports);
        }
        let status = &mut self.status;
        if status.state == State::Unset {
            status.state = if awaits_ports {
                State::PortAllocation
            } else {
                State::Creating
            };
        }
        let players = status.players.get_or_insert_with(Players::default);
        if let Some(players_spec) = self.spec.players {
            players.capacity = players_spec.initial_capacity;
        }
        status.counters.extend(self.spec.counters.clone());
        status.lists.extend(self.spec.lists.clone());
        status.eviction = self.spec.eviction;
        if self.spec.template["metadata"]["annotations"][names::SAFE_TO_EVICT_ANNOTATION] == "true"
        {
            status.eviction.safe = EvictionSafety::Always;
        }
    }

    /// Restores the status and the assigned ports, which a manifest lacks, so that applying it
    /// again leaves a running server as it is.
    pub(super) fn apply_update_defaults(&mut self, old: &GameServer) {
        self.spec.apply_defaults();
        self.add_own_metadata();
        if self.status.state == State::Unset {
            self.status = old.status.clone();
        }
        if clear_assigned_ports(&self.spec.ports) == clear_assigned_ports(&old.spec.ports) {
            self.spec.ports = old.spec.ports.clone();
        } else if !self.spec.ports.iter().any(Port::is_dynamic) {
            Port::split_tcp_udp(&mut self.spec.ports);
        }
    }

    fn add_own_metadata(&mut self) {
        let annotations = self.metadata.annotations.get_or_insert_default();
        annotations
            .entry(names::VERSION_ANNOTATION.into())
            .or_insert_with(|| names::VERSION.into());
        let finalizers = self.metadata.finalizers.get_or_insert_default();
        if self.metadata.deletion_timestamp.is_none()
            && !finalizers.iter().any(|name| name == names::FINALIZER)
        {
            finalizers.push(names::FINALIZER.into());
        }
    }
}

/// The ports without their assigned host ports.
fn clear_assigned_ports(ports: &[Port]) -> Vec<Port> {
    let mut ports = ports.to_vec();
    for port in &mut ports {
        if port.is_dynamic() {
            port.set_host_port(0);
        }
    }
    Port::split_tcp_udp(&mut ports);
    ports
}

impl GameServerSpec {
    /// Sets each unset field that has a default.
    pub fn apply_defaults(&mut self) {
        if let [only_container] = template::get_containers(&self.template, "containers") {
            self.container = only_container["name"].as_str().unwrap_or_default().into();
        }
        for port in &mut self.ports {
            set_if_unset(&mut port.range, names::DEFAULT_PORT_RANGE.into());
            set_if_unset(&mut port.container, self.container.clone());
        }
        if !self.health.disabled {
            set_if_unset(&mut self.health.initial_delay_seconds, 5);
            set_if_unset(&mut self.health.period_seconds, 5);
            set_if_unset(&mut self.health.failure_threshold, 3);
        }
        set_if_unset(&mut self.sdk_server.grpc_port, SdkServer::DEFAULT_GRPC_PORT);
        set_if_unset(&mut self.sdk_server.http_port, SdkServer::DEFAULT_HTTP_PORT);
    }
}

fn set_if_unset<T: Default + PartialEq>(field: &mut T, default: T) {
    if *field == T::default() {
        *field = default;
    }
}
