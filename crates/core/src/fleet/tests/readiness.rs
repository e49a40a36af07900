//! Tests that a Fleet is not Ready until its template has produced a Ready server.

use dromos_api::fleet::StrategyKind;
use proptest::prelude::*;

use super::behaviours::{Behaviour, CRASHING_VERSION};
use super::cluster::Simulation;
use super::helpers::{
    allocate_servers, build_fleet_spec, build_rolling_spec, format_conditions, start_ready_fleet,
};
use super::steps::{
    Step, apply_step, build_seeded_config, generate_disruptive_step, generate_limits,
};
use crate::fleet::compute_fleet_status;

fn get_ready_status(simulation: &Simulation) -> Option<String> {
    let conditions = compute_fleet_status(&simulation.build_view()).conditions;
    conditions
        .into_iter()
        .find(|condition| condition.kind == "Ready")
        .map(|condition| condition.status)
}

#[test]
fn full_fleet_is_not_ready_with_a_template_that_never_starts() {
    for kind in [StrategyKind::RollingUpdate, StrategyKind::Recreate] {
        for is_autoscaled in [false, true] {
            let mut spec = build_fleet_spec(2);
            spec.strategy.kind = Some(kind);
            let mut simulation = start_ready_fleet(spec);
            if is_autoscaled {
                simulation.autoscale_to(2);
            }
            allocate_servers(&mut simulation, 2);
            simulation.deploy_version(&Behaviour::Hangs.format_version(1));
            for second in 0..60 {
                if second == 30 {
                    simulation.restart_controller();
                }
                simulation.run_seconds(1);
                assert_eq!(
                    format_conditions(&simulation),
                    "Available Reconciling: RollingOut",
                    "{kind:?}, second {second}"
                );
            }
        }
    }
}

#[test]
fn empty_fleet_has_no_ready_condition_until_its_template_has_worked() {
    let mut simulation = start_ready_fleet(build_fleet_spec(0));
    assert_eq!(get_ready_status(&simulation), None);
    assert_eq!(format_conditions(&simulation), "Available: ScaledToZero");

    for replicas in [1, 0] {
        simulation.set_replicas(replicas);
        simulation.run_seconds(5);
        assert_eq!(
            format_conditions(&simulation),
            "Ready Available: ServersReady"
        );
    }
    simulation.restart_controller();
    assert_eq!(
        format_conditions(&simulation),
        "Ready Available: ServersReady"
    );

    simulation.deploy_version("2");
    simulation.run_seconds(5);
    assert_eq!(get_ready_status(&simulation), None);
    assert_eq!(format_conditions(&simulation), "Available: ScaledToZero");
}

proptest! {
    #![proptest_config(build_seeded_config())]

    #[test]
    fn crashing_template_is_never_ready(
        limits in generate_limits(),
        steps in prop::collection::vec(
            prop_oneof![20 => generate_disruptive_step(), 1 => (0..4).prop_map(Step::SetReplicas)],
            300,
        ),
    ) {
        let mut simulation = start_ready_fleet(build_rolling_spec(3, limits));
        for step in &steps {
            apply_step(&mut simulation, step);
            if simulation.fleet.spec.template.spec.container == CRASHING_VERSION {
                prop_assert_ne!(get_ready_status(&simulation), Some("True".to_owned()));
            }
        }
    }
}
