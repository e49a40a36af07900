//! Fleet builders, and summaries of a simulation's state for assertions.

use dromos_api::State;
use dromos_api::fleet::{FleetSpec, RollingUpdate, Strategy, StrategyKind};

use super::cluster::Simulation;
use crate::fleet::compute_fleet_status;
use crate::model::Server;

/// Returns a RollingUpdate Fleet with the default limits.
pub fn build_fleet_spec(replicas: i32) -> FleetSpec {
    build_rolling_spec(replicas, RollingUpdate::default())
}

pub fn build_rolling_spec(replicas: i32, limits: RollingUpdate) -> FleetSpec {
    FleetSpec {
        replicas,
        strategy: Strategy {
            kind: Some(StrategyKind::RollingUpdate),
            rolling_update: Some(limits),
        },
        ..FleetSpec::default()
    }
}

/// Returns a simulation that has run for 15 s. The initial version is the empty string.
pub fn start_ready_fleet(spec: FleetSpec) -> Simulation {
    let mut simulation = Simulation::new(spec);
    simulation.run_seconds(15);
    simulation
}

pub fn allocate_servers(simulation: &mut Simulation, count: usize) {
    for _ in 0..count {
        assert!(simulation.transition_server(0, State::Ready, State::Allocated));
    }
}

/// Returns the result of `describe` for each Ready server, the oldest first.
pub fn describe_ready_servers(
    simulation: &Simulation,
    describe: impl Fn(&Server) -> String,
) -> Vec<String> {
    simulation
        .servers
        .values()
        .filter(|server| server.status.state == State::Ready)
        .map(describe)
        .collect()
}

pub fn list_ready_versions(simulation: &Simulation) -> Vec<String> {
    describe_ready_servers(simulation, |server| server.container.clone())
}

/// Counts the Ready servers of the Fleet's initial version.
pub fn count_ready_initial_servers(simulation: &Simulation) -> usize {
    let versions = list_ready_versions(simulation);
    versions.iter().filter(|version| version.is_empty()).count()
}

/// Returns the types of the true conditions, and the reason of the Reconciling condition.
pub fn format_conditions(simulation: &Simulation) -> String {
    let conditions = compute_fleet_status(&simulation.build_view()).conditions;
    let true_types: Vec<&str> = conditions
        .iter()
        .filter(|condition| condition.status == "True")
        .map(|condition| condition.kind.as_str())
        .collect();
    let reconciling = conditions
        .iter()
        .find(|condition| condition.kind == "Reconciling")
        .unwrap();
    format!("{}: {}", true_types.join(" "), reconciling.reason)
}
