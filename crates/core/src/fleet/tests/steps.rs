//! Random steps and limits for the property tests.

use dromos_api::State;
use dromos_api::fleet::{IntOrPercent, RollingUpdate};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::behaviours::CRASHING_VERSION;
use super::cluster::Simulation;

#[derive(Clone, Debug)]
pub enum Step {
    SetReplicas(i32),
    DeployVersion(&'static str),
    TransitionServer {
        index: usize,
        from: State,
        to: State,
    },
    StartServer(usize),
    DeliverEvents(usize),
    ReconcileFleet,
    ReconcileSet(usize),
    DeleteTerminatingServers,
    AdvanceClock,
}

pub fn apply_step(simulation: &mut Simulation, step: &Step) {
    match *step {
        Step::SetReplicas(replicas) => simulation.set_replicas(replicas),
        Step::DeployVersion(version) => simulation.deploy_version(version),
        Step::TransitionServer { index, from, to } => {
            simulation.transition_server(index, from, to);
        }
        Step::StartServer(index) => simulation.start_scheduled_server(index),
        Step::DeliverEvents(count) => simulation.deliver_events(count),
        Step::ReconcileFleet => simulation.reconcile_fleet(),
        Step::ReconcileSet(index) => simulation.reconcile_set(index),
        Step::DeleteTerminatingServers => simulation.delete_terminating_servers(),
        Step::AdvanceClock => simulation.advance_clock(),
    }
}

/// Returns proptest's defaults with a fixed seed.
pub fn build_seeded_config() -> ProptestConfig {
    ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

/// Steps in which only the controller removes a Ready server without also lowering the desired
/// Ready count.
pub fn generate_nondisruptive_step() -> impl Strategy<Value = Step> {
    let versions = prop::sample::select(vec!["1", "2", "3", CRASHING_VERSION]);
    let allocation = (0..99usize).prop_map(|index| Step::TransitionServer {
        index,
        from: State::Ready,
        to: State::Allocated,
    });
    prop_oneof![
        1 => versions.prop_map(Step::DeployVersion),
        2 => allocation,
        12 => (0..99usize).prop_map(Step::StartServer),
        8 => (1..12usize).prop_map(Step::DeliverEvents),
        6 => Just(Step::ReconcileFleet),
        10 => (0..99usize).prop_map(Step::ReconcileSet),
        2 => Just(Step::DeleteTerminatingServers),
        3 => Just(Step::AdvanceClock),
    ]
}

/// Adds reservations, completed matches and failures to the nondisruptive steps.
pub fn generate_disruptive_step() -> impl Strategy<Value = Step> {
    let state_pairs = prop::sample::select(vec![
        (State::Ready, State::Reserved),
        (State::Reserved, State::Ready),
        (State::Allocated, State::Ready),
        (State::Allocated, State::Shutdown),
        (State::Allocated, State::Unhealthy),
        (State::Ready, State::Unhealthy),
        (State::Scheduled, State::Error),
    ]);
    let transition = (0..99usize, state_pairs)
        .prop_map(|(index, (from, to))| Step::TransitionServer { index, from, to });
    prop_oneof![6 => generate_nondisruptive_step(), 1 => transition]
}

pub fn generate_limits() -> impl Strategy<Value = RollingUpdate> {
    let generate_limit = || {
        prop_oneof![
            (1..6i64).prop_map(IntOrPercent::Number),
            (5..99).prop_map(|percent| IntOrPercent::Text(format!("{percent}%")))
        ]
    };
    (generate_limit(), generate_limit()).prop_map(|(max_surge, max_unavailable)| RollingUpdate {
        max_surge,
        max_unavailable,
    })
}
