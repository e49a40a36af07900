//! Runs one autoscaler: evaluates its policy at each interval, and scales up in between as soon as
//! the load requires it.

use std::fmt::Display;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use dromos_api::autoscaler::{AutoscalerStatus, Rule};
use dromos_api::patch::{AutoscalerPatch, FleetPatch, FleetSpecPatch};
use dromos_api::{Kind, Time};
use dromos_core::autoscaler::{
    Bound, DesiredSize, FleetLoad, PolicyState, Stabilizer, StabilizerSettings, is_newly_limited,
    update_status_size, update_status_state,
};
use dromos_core::fleet::get_target_fleet_key;
use dromos_core::model::{Autoscaler, Demand, Key};
use jiff::Timestamp;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, sleep_until};

use super::evaluator::{Evaluation, PolicyEvaluator, Recommendation, read_fleet_load};
use super::resources::PolicyResources;
use crate::fleets::context::FleetContext;
use crate::fleets::status_writer::STATUS_OPERATION;

/// The minimum time between two reactions to a change of the load.
const LOAD_CHECK_INTERVAL: Duration = Duration::from_millis(50);
/// The same after a write, which bounds the API server requests of a busy Fleet.
const POST_WRITE_DELAY: Duration = Duration::from_millis(400);

pub async fn run_worker(
    context: Arc<FleetContext>,
    resources: Arc<PolicyResources>,
    autoscaler: Arc<Autoscaler>,
) {
    let Some(fleet_changed) = context.index.get_fleet_change_signal(&autoscaler) else {
        return;
    };
    let mut load_changes = LoadChanges::new(fleet_changed, context.demand.clone());
    let mut evaluator = PolicyEvaluator::new(&context, &resources, &autoscaler);
    let mut worker = Worker::new(&context, &autoscaler);
    loop {
        if worker.observe_load().is_some() {
            let mut pending_evaluation = pin!(evaluator.evaluate_policy());
            // A chain may wait for an unresponsive webhook while the Buffer entry after it runs out
            // of Ready servers, so load changes are handled meanwhile.
            let evaluation = loop {
                tokio::select! {
                    biased;
                    evaluation = &mut pending_evaluation => break evaluation,
                    () = load_changes.wait_for_change() => {
                        worker.handle_load_change(&mut load_changes).await;
                    }
                }
            };
            worker.apply_evaluation(evaluation).await;
        } else {
            worker.handle_missing_fleet().await;
        }

        let mut interval_end = pin!(sleep(autoscaler.spec.interval()));
        loop {
            tokio::select! {
                biased;
                () = &mut interval_end => break,
                () = load_changes.wait_for_change() => {
                    let next_evaluation = worker.handle_load_change(&mut load_changes).await;
                    if next_evaluation == NextEvaluation::Immediately {
                        break;
                    }
                }
            }
        }
    }
}

/// A rate-limited signal that the Fleet or the waiting allocation requests have changed.
struct LoadChanges {
    fleet_changed: Arc<Notify>,
    demand: watch::Receiver<Vec<Demand>>,
    not_before: Instant,
}

impl LoadChanges {
    fn new(fleet_changed: Arc<Notify>, mut demand: watch::Receiver<Vec<Demand>>) -> Self {
        demand.mark_unchanged();
        Self {
            fleet_changed,
            demand,
            not_before: Instant::now(),
        }
    }

    async fn wait_for_change(&mut self) {
        sleep_until(self.not_before).await;
        tokio::select! {
            () = self.fleet_changed.notified() => {}
            Ok(()) = self.demand.changed() => {}
        }
        self.not_before = Instant::now() + LOAD_CHECK_INTERVAL;
    }
}

#[derive(PartialEq)]
enum NextEvaluation {
    Immediately,
    AtInterval,
}

struct Worker<'a> {
    context: &'a FleetContext,
    autoscaler: &'a Autoscaler,
    fleet_key: Key,
    /// `None` while the Fleet does not exist.
    stabilizer: Option<Stabilizer>,
    /// The rule of the last evaluation's recommendation.
    last_rule: Option<Rule<'a>>,
    /// The size that this autoscaler last requested.
    min_replicas: Option<i64>,
    status: AutoscalerStatus,
}

impl<'a> Worker<'a> {
    fn new(context: &'a FleetContext, autoscaler: &'a Autoscaler) -> Self {
        Self {
            context,
            autoscaler,
            fleet_key: get_target_fleet_key(autoscaler),
            stabilizer: None,
            last_rule: None,
            min_replicas: context
                .index
                .read(|index| index.get_min_replicas(autoscaler)),
            status: autoscaler.status.clone(),
        }
    }

    /// Reads the load, and records its usage in the stabilizer. `None` if the Fleet is missing.
    fn observe_load(&mut self) -> Option<FleetLoad> {
        let load = read_fleet_load(self.context, &self.fleet_key)?;
        let now = self.context.get_monotonic_time();
        let stabilizer = self.stabilizer.get_or_insert_with(|| {
            let settings = StabilizerSettings::from_meta(&self.autoscaler.meta);
            Stabilizer::new(settings, load.view.replicas, now)
        });
        stabilizer.record_usage(load.is_in_use(), now);
        Some(load)
    }

    fn stabilize_size(&mut self, size: DesiredSize) -> DesiredSize {
        match &mut self.stabilizer {
            Some(stabilizer) => stabilizer.stabilize(size, self.context.get_monotonic_time()),
            None => size,
        }
    }

    /// Between evaluations, scales the Fleet up, and reverts another writer's reduction of its
    /// `spec.replicas`. It never scales down.
    async fn handle_load_change(&mut self, load_changes: &mut LoadChanges) -> NextEvaluation {
        let had_fleet = self.stabilizer.is_some();
        let load = self.observe_load();
        if load.is_some() != had_fleet {
            return NextEvaluation::Immediately;
        }
        let (Some(load), Some(previous_replicas)) = (load, self.min_replicas) else {
            return NextEvaluation::AtInterval;
        };

        // The next evaluation reports a sizing error.
        let required_size = match self.last_rule {
            Some(rule) => load.compute_required_size(rule).unwrap_or(None),
            None => None,
        };
        let size = self.stabilize_size(required_size.unwrap_or(DesiredSize::unbounded(0)));
        let has_just_reached_maximum = size.replicas == previous_replicas
            && size.bound == Some(Bound::Maximum)
            && !self.status.scaling_limited;
        let has_status_changed = size.replicas > previous_replicas || has_just_reached_maximum;
        if has_status_changed {
            self.record_size(&load, size);
        }

        let fleet_replicas = self.set_min_replicas(Some(size.replicas.max(previous_replicas)));
        let scale_up_target = fleet_replicas.filter(|replicas| *replicas > load.stored_replicas());
        if let Some(replicas) = scale_up_target {
            self.scale_fleet(&load, replicas).await;
        }
        if has_status_changed || scale_up_target.is_some() {
            self.write_status().await;
            load_changes.not_before = Instant::now() + POST_WRITE_DELAY;
        }

        let is_scaled_up_from_zero = previous_replicas == 0 && size.replicas > 0;
        if is_scaled_up_from_zero {
            NextEvaluation::Immediately
        } else {
            NextEvaluation::AtInterval
        }
    }

    async fn apply_evaluation(&mut self, evaluation: Evaluation<'a>) {
        let Some(load) = self.observe_load() else {
            return self.handle_missing_fleet().await;
        };
        self.last_rule = None;
        match evaluation {
            Ok(Some(recommendation)) => self.apply_recommendation(&load, recommendation).await,
            Ok(None) => {
                self.record_size(&load, DesiredSize::unbounded(load.stored_replicas()));
                self.record_state(PolicyState::NoActiveSchedule);
                self.set_min_replicas(None);
            }
            // `min_replicas` remains, so that the Fleet keeps its size during a webhook outage.
            Err(error) => {
                let name = &self.autoscaler.meta.key.name;
                let message = format!(
                    "Error calculating desired fleet size on FleetAutoscaler {name}. Error: {error}"
                );
                self.emit_warning("FleetAutoscaler", message);
                self.record_state(PolicyState::Failed(&error.to_string()));
            }
        }
        self.write_status().await;
    }

    async fn apply_recommendation(&mut self, load: &FleetLoad, recommendation: Recommendation<'a>) {
        self.last_rule = Some(recommendation.rule);
        for failure in &recommendation.chain_failures {
            self.emit_warning("ChainPolicy", failure);
        }
        let policy_name = recommendation.policy_name;
        if recommendation.is_from_chain && policy_name != self.status.last_applied_policy {
            self.emit_event("ChainPolicy", format!("Applying {policy_name}"));
        }
        let size = self.stabilize_size(recommendation.size);
        self.record_size(load, size);
        self.record_state(PolicyState::Applied {
            policy_name,
            message: &recommendation.chain_failures.join("; "),
        });
        if let Some(fleet_replicas) = self.set_min_replicas(Some(size.replicas)) {
            self.scale_fleet(load, fleet_replicas).await;
        }
    }

    async fn handle_missing_fleet(&mut self) {
        self.stabilizer = None;
        self.last_rule = None;
        self.set_min_replicas(None);
        let message = format!("could not fetch fleet: {}", self.fleet_key.name);
        self.emit_warning("FailedGetFleet", &message);
        self.record_state(PolicyState::FleetMissing(&message));
        self.write_status().await;
    }

    /// The Fleet follows `min_replicas` before its `spec.replicas` is written. Returns the value to
    /// write there, which is the maximum over all the Fleet's autoscalers.
    fn set_min_replicas(&mut self, min_replicas: Option<i64>) -> Option<i64> {
        self.min_replicas = min_replicas;
        self.context
            .index
            .update(|index| index.set_min_replicas(self.autoscaler, min_replicas))
    }

    async fn scale_fleet(&mut self, load: &FleetLoad, replicas: i64) {
        let stored_replicas = load.stored_replicas();
        if replicas == stored_replicas {
            return;
        }
        let fleet_name = &self.fleet_key.name;
        let description = format!("fleet {fleet_name} from {stored_replicas} to {replicas}");
        let patch = FleetPatch::from_spec(FleetSpecPatch { replicas });
        let fleets = &self.context.fleets;
        match fleets.patch_unconditionally(&self.fleet_key, &patch).await {
            Ok(_) => {
                self.status.last_scale_time = Some(Time(Timestamp::now()));
                self.emit_event("AutoScalingFleet", format!("Scaling {description}"));
            }
            Err(error) => {
                let message = format!("Error on scaling {description}. Error: {}", error.kind);
                self.emit_warning("AutoScalingFleetError", message);
            }
        }
    }

    fn record_size(&mut self, load: &FleetLoad, size: DesiredSize) {
        if is_newly_limited(&self.status, size) {
            let bound_name = if size.bound == Some(Bound::Minimum) {
                "minimum"
            } else {
                "maximum"
            };
            let message = format!(
                "Scaling fleet {} was limited to {bound_name} size of {}",
                self.fleet_key.name, size.replicas
            );
            self.emit_warning("ScalingLimited", message);
        }
        update_status_size(&mut self.status, load, size);
    }

    fn record_state(&mut self, state: PolicyState<'_>) {
        let generation = self.autoscaler.meta.generation;
        update_status_state(&mut self.status, state, generation, Timestamp::now());
    }

    async fn write_status(&self) {
        let meta = &self.autoscaler.meta;
        let autoscalers = &self.context.autoscalers;
        let Some(stored) = autoscalers.get(&meta.key) else {
            return;
        };
        // The statuses are compared as JSON, since stored times have only whole seconds.
        if serde_json::to_value(&stored.status).ok() == serde_json::to_value(&self.status).ok() {
            return;
        }
        let patch = AutoscalerPatch::from_status(self.status.clone());
        if let Err(error) = autoscalers.write_status(&meta.key, &patch).await {
            // The next interval retries the write.
            self.context
                .handle_failure(Kind::AUTOSCALER, meta, STATUS_OPERATION, &error);
        }
    }

    fn emit_event(&self, reason: &str, message: String) {
        let events = &self.context.controller.events;
        events.record_normal(Kind::AUTOSCALER, &self.autoscaler.meta, reason, message);
    }

    fn emit_warning(&self, reason: &str, message: impl Display) {
        let events = &self.context.controller.events;
        events.record_warning(Kind::AUTOSCALER, &self.autoscaler.meta, reason, message);
    }
}
