//! Property tests of rollouts, over seeded sequences of edits, allocations, failures and watch lag.

use dromos_api::State;
use dromos_api::fleet::StrategyKind;
use proptest::prelude::*;

use super::behaviours::CRASHING_VERSION;
use super::helpers::{build_rolling_spec, start_ready_fleet};
use super::steps::{
    Step, apply_step, build_seeded_config, generate_disruptive_step, generate_limits,
    generate_nondisruptive_step,
};

proptest! {
    #![proptest_config(build_seeded_config())]

    #[test]
    fn rollout_respects_max_unavailable(
        replicas in 1..30i32,
        limits in generate_limits(),
        steps in prop::collection::vec(generate_nondisruptive_step(), 300),
    ) {
        let max_unavailable = limits.max_unavailable.scale_rounding_down(replicas.into());
        let min_serving_count = i64::from(replicas) - max_unavailable;
        let mut simulation = start_ready_fleet(build_rolling_spec(replicas, limits));
        for step in &steps {
            apply_step(&mut simulation, step);
            let counts = simulation.count_servers();
            prop_assert!(counts.serving_count() >= min_serving_count, "{counts:?}");
        }
    }

    #[test]
    fn rollout_respects_max_surge(
        replicas in 1..30i32,
        limits in generate_limits(),
        steps in prop::collection::vec(generate_disruptive_step(), 300),
    ) {
        let max_total = i64::from(replicas) + limits.max_surge.scale_rounding_up(replicas.into());
        let mut simulation = start_ready_fleet(build_rolling_spec(replicas, limits));
        for step in &steps {
            apply_step(&mut simulation, step);
            let counts = simulation.count_servers();
            prop_assert!(counts.active_count() <= max_total, "{counts:?}");
        }
    }

    #[test]
    fn fleet_converges_after_any_steps_and_then_stops_writing(
        limits in generate_limits(),
        is_recreate: bool,
        steps in prop::collection::vec(
            prop_oneof![30 => generate_disruptive_step(), 1 => (0..30).prop_map(Step::SetReplicas)],
            300,
        ),
    ) {
        let max_surge = limits.max_surge.clone();
        let mut spec = build_rolling_spec(10, limits);
        if is_recreate {
            spec.strategy.kind = Some(StrategyKind::Recreate);
        }
        let mut simulation = start_ready_fleet(spec);
        for step in &steps {
            apply_step(&mut simulation, step);
        }
        if simulation.fleet.spec.template.spec.container == CRASHING_VERSION {
            simulation.deploy_version("2");
        }
        let in_use_count = simulation.count_servers().in_use_count();
        simulation.run_seconds(150);
        simulation.complete_trial_match();

        let counts = simulation.count_servers();
        let view = simulation.build_view();
        let replicas = i64::from(simulation.fleet.spec.replicas);
        let old_in_use_count = view.old_sets.iter().map(|set| set.counts.in_use_count()).sum();
        let expected_surge = if is_recreate || replicas == 0 {
            0
        } else {
            max_surge.scale_rounding_up(replicas).min(old_in_use_count)
        };
        prop_assert_eq!(counts.in_use_count(), in_use_count);
        prop_assert_eq!(counts.active_count(), in_use_count.max(replicas + expected_surge));
        prop_assert_eq!(view.sum_counts(), counts);

        let version = &simulation.fleet.spec.template.spec.container;
        for server in simulation.servers.values() {
            if !server.status.state.is_in_use() {
                prop_assert!(server.status.state == State::Ready && server.container == *version);
            }
        }
        for old_set in &view.old_sets {
            prop_assert!(old_set.set.spec.replicas == 0 && !old_set.is_empty());
        }

        let write_count = simulation.write_count;
        simulation.run_seconds(10);
        prop_assert_eq!(simulation.write_count, write_count);
    }
}
