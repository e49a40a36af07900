//! Runs Fleets, GameServerSets and FleetAutoscalers on the leader.
//!
//! ```text
//! FleetAutoscaler --replicas--> Fleet --replicas--> GameServerSet --create, Shutdown--> GameServer
//!        ^------------------------^------ FleetIndex -----^--------------------------------'
//! ```
//!
//! The index and all decisions are in `dromos_core::fleet` and `dromos_core::autoscaler`. This
//! module has the watches, work queues, writes, Events, metrics and policy calls.

mod adoption;
mod autoscaler;
mod context;
mod fleet_reconciler;
mod metrics;
mod queue_keys;
mod set_reconciler;
mod shared_index;
mod status_writer;

use std::collections::HashSet;
use std::sync::Arc;

use dromos_api::names;
use dromos_core::fleet::{FleetIndex, Revision};
use dromos_core::model::{Autoscaler, Demand, Fleet, GameServerSet, Key};
use dromos_k8s::{Cache, ControllerContext, Queue, Scope};
use jiff::Timestamp;
use tokio::sync::broadcast::error::RecvError;
use tokio::sync::{broadcast, watch};
use tokio::time::Instant;

use self::context::FleetContext;
use self::shared_index::{QueueSenders, SharedIndex};

const SET_CONCURRENCY: usize = 8;
const FLEET_CONCURRENCY: usize = 64;
const STATUS_CONCURRENCY: usize = 16;

/// Runs until it is dropped.
///
/// `demand` has the allocation requests that wait for a server. `deleted_sets` receives the uids of
/// deleted sets that still have servers. `pod_create_failures` has server keys and error messages.
pub async fn run(
    controller: ControllerContext,
    demand: watch::Receiver<Vec<Demand>>,
    deleted_sets: watch::Sender<HashSet<Arc<str>>>,
    pod_create_failures: broadcast::Receiver<(Key, String)>,
) {
    let client = &controller.client;
    let scope = Scope::game_namespaces(&controller.settings);
    let revision_scope = scope.clone().with_label_selector(names::FLEET_LABEL);
    let (fleets, sets, revisions, autoscalers) = tokio::join!(
        Cache::<Fleet>::start(client, scope.clone()),
        Cache::<GameServerSet>::start(client, scope.clone()),
        Cache::<Revision>::start(client, revision_scope),
        Cache::<Autoscaler>::start(client, scope.clone()),
    );
    fleets.report_parse_errors(&controller.events);
    sets.report_parse_errors(&controller.events);
    autoscalers.report_parse_errors(&controller.events);

    let set_queue = Queue::new("gameserversets", client.metrics());
    let fleet_queue = Queue::new("fleets", client.metrics());
    let status_queue = Queue::new("fleet-statuses", client.metrics());
    let senders = QueueSenders {
        sets: set_queue.sender(),
        fleets: fleet_queue.sender(),
        statuses: status_queue.sender(),
    };
    let index = Arc::new(SharedIndex::new(senders, deleted_sets));
    index.subscribe_to(&fleets, FleetIndex::apply_fleet_change);
    index.subscribe_to(&sets, FleetIndex::apply_set_change);
    index.subscribe_to(&revisions, FleetIndex::apply_revision_change);
    index.subscribe_to(&autoscalers, FleetIndex::apply_autoscaler_change);
    index.subscribe_to(&controller.servers, |index, change| {
        index.apply_server_change(change, Timestamp::now());
    });
    index.subscribe_to(&controller.pods, FleetIndex::apply_pod_change);
    index.subscribe_to(&controller.nodes, |index, change| {
        index.apply_node_change(change, Timestamp::now());
    });

    let context = Arc::new(FleetContext {
        controller,
        fleets,
        sets,
        revisions,
        autoscalers,
        index,
        demand,
        started_at: Instant::now(),
    });
    let _reporter = metrics::register_gauges(context.clone());
    tokio::join!(
        set_queue.run(SET_CONCURRENCY, |set_id| {
            set_reconciler::reconcile_set(context.clone(), set_id.uid)
        }),
        fleet_queue.run(FLEET_CONCURRENCY, |key| {
            fleet_reconciler::reconcile_fleet(context.clone(), key)
        }),
        status_queue.run(STATUS_CONCURRENCY, |target| {
            status_writer::write_status(context.clone(), target)
        }),
        autoscaler::supervise_workers(context.clone()),
        record_pod_create_failures(&context, pod_create_failures),
    );
}

async fn record_pod_create_failures(
    context: &FleetContext,
    mut failures: broadcast::Receiver<(Key, String)>,
) {
    loop {
        let (server_key, message) = match failures.recv().await {
            Ok(failure) => failure,
            Err(RecvError::Lagged(_)) => continue,
            Err(RecvError::Closed) => return,
        };
        // A later attempt may have created the Pod.
        if context.controller.pods.get(&server_key).is_none() {
            context
                .index
                .update(|index| index.record_pod_create_failure(&server_key, message));
        }
    }
}
