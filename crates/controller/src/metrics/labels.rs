//! The label sets of the GameServer and node metrics.

use dromos_api::{State, names};
use dromos_core::model::Server;
use dromos_server::metrics::{FleetReference, Labels, NO_FLEET};
use prometheus_client::encoding::EncodeLabelSet;

/// Returns the value of the `fleet_name` label for `server`.
pub fn get_fleet_name(server: &Server) -> &str {
    server.meta.label(names::FLEET_LABEL).unwrap_or(NO_FLEET)
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, EncodeLabelSet)]
pub struct FleetLabels {
    fleet_name: String,
    namespace: String,
}

impl FleetLabels {
    pub fn new(namespace: &str, fleet_name: &str) -> Self {
        Self {
            fleet_name: fleet_name.into(),
            namespace: namespace.into(),
        }
    }
}

impl Labels for FleetLabels {
    fn fleet(&self) -> Option<FleetReference<'_>> {
        Some(FleetReference {
            namespace: Some(&self.namespace),
            name: &self.fleet_name,
        })
    }
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, EncodeLabelSet)]
pub struct StateLabels {
    /// The name of the state.
    r#type: &'static str,
    #[prometheus(flatten)]
    fleet: FleetLabels,
}

impl StateLabels {
    pub fn new(state: State, fleet: &FleetLabels) -> Self {
        Self {
            r#type: state.as_str(),
            fleet: fleet.clone(),
        }
    }
}

impl Labels for StateLabels {
    fn fleet(&self) -> Option<FleetReference<'_>> {
        self.fleet.fleet()
    }
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, EncodeLabelSet)]
pub struct ServerLabels {
    name: String,
    #[prometheus(flatten)]
    fleet: FleetLabels,
}

impl ServerLabels {
    pub fn new(server: &Server) -> Self {
        let key = &server.meta.key;
        Self {
            name: key.name.to_string(),
            fleet: FleetLabels::new(&key.namespace, get_fleet_name(server)),
        }
    }
}

impl Labels for ServerLabels {
    fn fleet(&self) -> Option<FleetReference<'_>> {
        self.fleet.fleet()
    }
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, EncodeLabelSet)]
pub struct NodeLabels {
    /// Whether the node has no game servers.
    pub empty: bool,
}

impl Labels for NodeLabels {}
