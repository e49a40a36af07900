//! Fuzzes the invariant that the last version that worked keeps or regains the Fleet's capacity.

use dromos_api::State;
use proptest::prelude::*;

use super::behaviours::Behaviour;
use super::cluster::Simulation;
use super::helpers::{
    build_rolling_spec, format_conditions, list_ready_versions, start_ready_fleet,
};
use super::steps::{build_seeded_config, generate_limits};

/// Simulates players and, optionally, a Buffer autoscaler.
struct Traffic {
    rng: fastrand::Rng,
    buffer_size: Option<i32>,
    /// The probability, in each second, that a match starts. One ends with 0.9 times that.
    match_probability: f64,
}

impl Traffic {
    fn run_second(&mut self, simulation: &mut Simulation) {
        let in_use_count = simulation.count_servers().in_use_count();
        let is_half_in_use = in_use_count * 2 >= simulation.fleet.spec.replicas.into();
        let is_at_limit = self.buffer_size.is_none() && is_half_in_use;
        if self.rng.f64() < self.match_probability && !is_at_limit {
            simulation.transition_server(self.rng.usize(..99), State::Ready, State::Allocated);
        }
        if self.rng.f64() < self.match_probability * 0.9 {
            simulation.transition_server(self.rng.usize(..99), State::Allocated, State::Shutdown);
        }
        if let Some(buffer_size) = self.buffer_size {
            let replicas = simulation.count_servers().in_use_count() as i32 + buffer_size;
            if replicas != simulation.fleet.spec.replicas {
                simulation.autoscale_to(replicas);
            }
        }
        simulation.run_seconds(1);
    }
}

/// Returns how many Ready servers are missing beyond `maxUnavailable`. Only the versions that
/// satisfy `is_counted` count as Ready.
fn compute_shortage(simulation: &Simulation, is_counted: impl Fn(&str) -> bool) -> i64 {
    let spec = &simulation.fleet.spec;
    let desired_ready = i64::from(spec.replicas) - simulation.count_servers().in_use_count();
    let limits = spec.strategy.get_limits();
    let max_unavailable = limits.max_unavailable.scale_rounding_down(desired_ready);
    let versions = list_ready_versions(simulation);
    let ready_count = versions
        .iter()
        .filter(|version| is_counted(version))
        .count();
    desired_ready - max_unavailable - ready_count as i64
}

/// Whether `version` fails after Ready and yet counts as working. Where matches are short, its
/// servers may terminate before they would crash.
fn has_escaped_failure(simulation: &Simulation, version: &str, has_matches: bool) -> bool {
    let behaviour = Behaviour::from_version(version);
    if behaviour.get_lifetime_seconds().is_none() {
        return false;
    }
    let failure_count = simulation.late_failure_counts.get(version).copied();
    let is_stable = simulation.revisions.values().any(|revision| {
        revision.state.is_stable && revision.parse_template().unwrap().spec.container == version
    });
    let has_become_stable = behaviour == Behaviour::CrashesLate(90) && has_matches && is_stable;
    failure_count.unwrap_or(0) < 2 || has_become_stable
}

fn get_expected_stall_reason(behaviour: Behaviour) -> Option<&'static str> {
    match behaviour {
        Behaviour::Works => None,
        Behaviour::Crashes
        | Behaviour::ExitsEarly
        | Behaviour::CrashesLate(_)
        | Behaviour::NeverPings => Some("ServersFailing"),
        Behaviour::Hangs => Some("ProgressDeadlineExceeded"),
        Behaviour::MatchesNoNode | Behaviour::NeedsLargerNode => Some("Unschedulable"),
        Behaviour::ExceedsQuota => Some("QuotaExceeded"),
    }
}

/// A deployment is a behaviour, the seconds until the next one, and whether the leader changes.
fn generate_deployments() -> impl Strategy<Value = Vec<(Behaviour, i64, bool)>> {
    let behaviour = prop::sample::select(Behaviour::ALL.to_vec());
    let seconds = prop::sample::select(vec![2, 7, 15, 45, 130]);
    prop::collection::vec((behaviour, seconds, any::<bool>()), 1..5)
}

fn get_case_count() -> u32 {
    let multiplier = std::env::var("DROMOS_FUZZ").map_or(1, |text| text.parse().unwrap());
    50 * multiplier
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: get_case_count(),
        max_shrink_iters: 0,
        ..build_seeded_config()
    })]

    #[test]
    fn last_working_version_keeps_capacity_under_fuzzed_deployments(
        replicas in 4..16i32,
        limits in generate_limits(),
        is_autoscaled: bool,
        match_probability in prop::sample::select(vec![0.0, 0.1, 0.3]),
        deployments in generate_deployments(),
        seed: u64,
    ) {
        let mut simulation = start_ready_fleet(build_rolling_spec(replicas, limits));
        let mut traffic = Traffic {
            rng: fastrand::Rng::with_seed(seed),
            buffer_size: is_autoscaled.then_some(replicas),
            match_probability,
        };
        // Each version that fails after Ready must fail in turn before an earlier one returns, or
        // become stable if its crashes are rare.
        let lifetime_sum: i64 = deployments
            .iter()
            .filter_map(|(behaviour, ..)| behaviour.get_lifetime_seconds())
            .sum();
        let final_seconds = 400 + 3 * lifetime_sum;

        // The versions that worked, since the last one that served the whole Fleet.
        let mut working_versions = vec![String::new()];
        let mut has_late_failure = false;
        let mut shortage_seconds = 0;
        let last_index = deployments.len() - 1;
        for (index, &(behaviour, seconds, has_failover)) in deployments.iter().enumerate() {
            let version = behaviour.format_version(index);
            simulation.deploy_version(&version);
            has_late_failure |= behaviour.get_lifetime_seconds().is_some();
            let is_working = behaviour == Behaviour::Works;
            if is_working {
                working_versions.push(version.clone());
            }
            let seconds = if index == last_index { final_seconds } else { seconds };
            for second in 0..seconds {
                if has_failover && second == seconds / 8 {
                    simulation.restart_controller();
                }
                traffic.run_second(&mut simulation);
                if is_working && format_conditions(&simulation).starts_with("Ready") {
                    simulation.reconcile_fleet();
                    working_versions = vec![version.clone()];
                }
                if compute_shortage(&simulation, |_| true) > 0 {
                    shortage_seconds += 1;
                } else {
                    shortage_seconds = 0;
                }
                // A completed match is replaced within seconds. Servers that fail after Ready are
                // lost before their version's failure is detected.
                let max_shortage_seconds = if has_late_failure { 45 } else { 4 };
                prop_assert!(
                    shortage_seconds <= max_shortage_seconds,
                    "{version}, second {second}: {:?}",
                    simulation.count_servers()
                );
            }
        }

        traffic.match_probability = 0.0;
        for _ in 0..5 {
            traffic.run_second(&mut simulation);
        }
        let has_matches = match_probability > 0.0;
        let shortage = compute_shortage(&simulation, |version| {
            working_versions.iter().any(|working_version| working_version == version)
                || has_escaped_failure(&simulation, version, has_matches)
        });
        prop_assert!(
            shortage <= 0,
            "Ready versions are {:?}, expected {working_versions:?}",
            list_ready_versions(&simulation)
        );

        let conditions = format_conditions(&simulation);
        let expected_reason = get_expected_stall_reason(deployments[last_index].0);
        let is_stalled_as_expected = expected_reason
            .is_some_and(|reason| conditions.ends_with(&format!("Stalled: {reason}")));
        let last_version = &simulation.fleet.spec.template.spec.container;
        let may_be_ready = expected_reason.is_none()
            || has_escaped_failure(&simulation, last_version, has_matches);
        let is_ready_as_expected = may_be_ready && conditions.starts_with("Ready");
        prop_assert!(is_stalled_as_expected || is_ready_as_expected, "{conditions}");
    }
}
