//! The reconcilers of the leading controller replica, and the admission webhooks.
//!
//! Decisions are made by the planners in `dromos_core`. This crate watches objects, and executes
//! the planned writes.

mod fleets;
mod gameserver;
mod metrics;
mod object_names;
pub mod provisioning;
pub mod webhooks;

use std::collections::HashSet;
use std::sync::Arc;

use dromos_core::model::Demand;
use dromos_k8s::ControllerContext;
use tokio::sync::{broadcast, watch};

/// A failure that a lagging receiver misses is sent again at the next retry.
const POD_CREATE_FAILURE_CAPACITY: usize = 256;

/// Runs all reconcilers until the future is dropped. Only the leader may call it.
///
/// Autoscalers read `demand` from the allocation engine. `deleted_sets` receives the uids of
/// deleted GameServerSets that still have servers, which the engine must not allocate.
pub async fn run(
    context: ControllerContext,
    provisioning_args: provisioning::Args,
    demand: watch::Receiver<Vec<Demand>>,
    deleted_sets: watch::Sender<HashSet<Arc<str>>>,
) {
    let (namespace_sender, namespace_receiver) = watch::channel(HashSet::new());
    let (failure_sender, failure_receiver) = broadcast::channel(POD_CREATE_FAILURE_CAPACITY);
    tokio::join!(
        gameserver::run(context.clone(), namespace_receiver, failure_sender),
        metrics::run(&context),
        fleets::run(context.clone(), demand, deleted_sets, failure_receiver),
        provisioning::run(&context, provisioning_args, namespace_sender),
    );
}
