//! The metrics of Fleets, autoscalers and server creation.

mod labels;

use std::sync::Arc;
use std::time::Duration;

use dromos_api::autoscaler::BufferPolicy;
use dromos_api::fleet::{AggregateStatus, CapacityTotals, IntOrPercent};
use dromos_api::{GameServer, names};
use dromos_core::fleet::{FleetView, compute_fleet_status};
use dromos_core::model::{Autoscaler, Key};
use dromos_server::metrics::{
    GaugeDescriptor, NO_FLEET, Registry, Reporter, Scrape, build_latency_histogram,
};

use self::labels::{
    AutoscalerLabels, BufferLabels, CounterLabels, CreationLabels, FleetLabels, ListLabels,
};
use super::context::FleetContext;

const FLEET_REPLICAS: GaugeDescriptor<FleetLabels> =
    GaugeDescriptor::new("agones_fleets_replicas_count", "A Fleet's servers.");
const FLEET_ROLLOUT: GaugeDescriptor<FleetLabels> = GaugeDescriptor::new(
    "agones_fleet_rollout_percent",
    "Servers of a Fleet's current template, and the desired number.",
);
const FLEET_COUNTERS: GaugeDescriptor<CounterLabels> =
    GaugeDescriptor::new("agones_fleet_counters", "A counter, summed over a Fleet.");
const FLEET_LISTS: GaugeDescriptor<ListLabels> =
    GaugeDescriptor::new("agones_fleet_lists", "A list, summed over a Fleet.");
const FLEET_CONDITION: GaugeDescriptor<FleetLabels> = GaugeDescriptor::new(
    "dromos_fleet_condition",
    "1 for each condition of a Fleet that is true.",
);
const ABLE_TO_SCALE: GaugeDescriptor<AutoscalerLabels> = GaugeDescriptor::new(
    "agones_fleet_autoscalers_able_to_scale",
    "1 if the autoscaler's policy works.",
);
const SCALING_LIMITED: GaugeDescriptor<AutoscalerLabels> = GaugeDescriptor::new(
    "agones_fleet_autoscalers_limited",
    "1 if a minimum or maximum decided the size.",
);
const CURRENT_REPLICAS: GaugeDescriptor<AutoscalerLabels> = GaugeDescriptor::new(
    "agones_fleet_autoscalers_current_replicas_count",
    "The autoscaler's status.currentReplicas.",
);
const DESIRED_REPLICAS: GaugeDescriptor<AutoscalerLabels> = GaugeDescriptor::new(
    "agones_fleet_autoscalers_desired_replicas_count",
    "The autoscaler's status.desiredReplicas.",
);
const BUFFER_LIMITS: GaugeDescriptor<BufferLabels> = GaugeDescriptor::new(
    "agones_fleet_autoscalers_buffer_limits",
    "The bounds of a Buffer policy.",
);
const BUFFER_SIZE: GaugeDescriptor<BufferLabels> = GaugeDescriptor::new(
    "agones_fleet_autoscalers_buffer_size",
    "The buffer of a Buffer policy.",
);

/// Records the `duration` of the request that created `server`.
pub fn record_creation_duration(
    registry: &Registry,
    server: &GameServer,
    is_success: bool,
    duration: Duration,
) {
    let server_labels = server.metadata.labels.as_ref();
    let fleet_name = server_labels.and_then(|labels| labels.get(names::FLEET_LABEL));
    let labels = CreationLabels {
        // Each request creates one server.
        name: "1",
        r#type: if is_success { "none" } else { "error" },
        fleet_name: fleet_name.map_or(NO_FLEET, String::as_str).to_owned(),
        namespace: server.metadata.namespace.clone().unwrap_or_default(),
    };
    let histograms = registry.register_histogram(
        "agones_gameserver_creation_duration",
        "Seconds to create a set's server.",
        build_latency_histogram,
    );
    histograms.get(labels).observe(duration.as_secs_f64());
}

/// Exports the gauges of all Fleets and autoscalers, until the result is dropped.
pub fn register_gauges(context: Arc<FleetContext>) -> Reporter {
    let registry = context.controller.client.metrics().clone();
    registry.on_scrape(move |scrape| {
        for fleet in context.fleets.list() {
            if let Some(view) = context.build_fleet_view(&fleet.meta.key) {
                report_fleet(&view, scrape);
            }
        }
        for autoscaler in context.autoscalers.list() {
            report_autoscaler(&autoscaler, scrape);
        }
    })
}

fn report_fleet(view: &FleetView, scrape: &mut Scrape) {
    let key = &view.fleet.meta.key;
    let status = compute_fleet_status(view);
    let totals = &status.aggregate;
    let build_labels = |type_label: &str| FleetLabels {
        name: key.name.to_string(),
        namespace: key.namespace.to_string(),
        r#type: type_label.to_owned(),
    };
    scrape.retain_fleet(&key.namespace, &key.name);
    for (gauge, type_label, value) in [
        (FLEET_REPLICAS, "total", totals.replicas),
        (FLEET_REPLICAS, "allocated", totals.allocated_replicas),
        (FLEET_REPLICAS, "ready", totals.ready_replicas),
        (FLEET_REPLICAS, "reserved", totals.reserved_replicas),
        (FLEET_REPLICAS, "desired", view.replicas),
        (FLEET_ROLLOUT, "current_replicas", status.updated_replicas),
        (FLEET_ROLLOUT, "desired_replicas", view.replicas),
    ] {
        scrape.set(&gauge, build_labels(type_label), value);
    }
    for condition in &status.conditions {
        let is_true = condition.status == "True";
        scrape.set(&FLEET_CONDITION, build_labels(&condition.kind), is_true);
    }
    report_counters_and_lists(key, totals, scrape);
}

fn report_counters_and_lists(fleet_key: &Key, totals: &AggregateStatus, scrape: &mut Scrape) {
    for (counter_key, counter_totals) in &totals.counters {
        for (type_label, value) in list_capacity_values(counter_totals) {
            let labels = CounterLabels {
                name: fleet_key.name.to_string(),
                namespace: fleet_key.namespace.to_string(),
                counter: counter_key.clone(),
                r#type: type_label,
            };
            scrape.set(&FLEET_COUNTERS, labels, value);
        }
    }
    for (list_key, list_totals) in &totals.lists {
        for (type_label, value) in list_capacity_values(list_totals) {
            let labels = ListLabels {
                name: fleet_key.name.to_string(),
                namespace: fleet_key.namespace.to_string(),
                list: list_key.clone(),
                r#type: type_label,
            };
            scrape.set(&FLEET_LISTS, labels, value);
        }
    }
}

/// Returns each field of `totals` with its `type` label.
fn list_capacity_values(totals: &CapacityTotals) -> [(&'static str, i64); 4] {
    [
        ("allocated_count", totals.allocated_count),
        ("allocated_capacity", totals.allocated_capacity),
        ("total_count", totals.count),
        ("total_capacity", totals.capacity),
    ]
}

fn report_autoscaler(autoscaler: &Autoscaler, scrape: &mut Scrape) {
    let Autoscaler { meta, spec, status } = autoscaler;
    let labels = AutoscalerLabels {
        name: meta.key.name.to_string(),
        fleet_name: spec.fleet_name.clone(),
        namespace: meta.key.namespace.to_string(),
    };
    scrape.set(&ABLE_TO_SCALE, labels.clone(), status.able_to_scale);
    scrape.set(&SCALING_LIMITED, labels.clone(), status.scaling_limited);
    scrape.set(&CURRENT_REPLICAS, labels.clone(), status.current_replicas);
    scrape.set(&DESIRED_REPLICAS, labels.clone(), status.desired_replicas);
    if let Some(policy) = &spec.policy.buffer {
        report_buffer_policy(policy, &labels, scrape);
    }
}

fn report_buffer_policy(policy: &BufferPolicy, labels: &AutoscalerLabels, scrape: &mut Scrape) {
    let build_labels = |type_label| BufferLabels {
        name: labels.name.clone(),
        fleet_name: labels.fleet_name.clone(),
        namespace: labels.namespace.clone(),
        r#type: type_label,
    };
    let (size_type, size) = match policy.buffer_size {
        IntOrPercent::Number(count) => ("count", count),
        IntOrPercent::Text(_) => ("percentage", policy.buffer_size.percent().unwrap_or(0)),
    };
    scrape.set(&BUFFER_SIZE, build_labels(size_type), size);
    scrape.set(&BUFFER_LIMITS, build_labels("min"), policy.min_replicas);
    scrape.set(&BUFFER_LIMITS, build_labels("max"), policy.max_replicas);
}
