//! Runs each FleetAutoscaler in its own task, so that a slow policy blocks no other.

mod error;
mod evaluator;
mod resources;
mod worker;

use std::collections::HashMap;
use std::sync::Arc;

use dromos_core::autoscaler::StabilizerSettings;
use dromos_core::fleet::Uid;
use dromos_core::model::Autoscaler;
use tokio::task::{AbortHandle, JoinSet};
use tracing::Instrument as _;

use self::resources::PolicyResources;
use super::context::FleetContext;

/// Starts, restarts and aborts workers as autoscalers change. Dropping it aborts all workers.
pub async fn supervise_workers(context: Arc<FleetContext>) {
    let resources = Arc::new(PolicyResources::default());
    let mut changes = context.autoscalers.subscribe();
    let mut tasks = JoinSet::new();
    let mut workers = HashMap::<Uid, AbortHandle>::new();
    while let Some(change) = changes.recv().await {
        if let (Some(old), Some(new)) = (&change.old, &change.new)
            && has_same_configuration(old, new)
        {
            continue;
        }
        if let Some(worker) = workers.remove(&change.object().meta.uid) {
            worker.abort();
        }
        // Release the tasks that have finished.
        while tasks.try_join_next().is_some() {}
        if let Some(autoscaler) = change.new
            && !autoscaler.meta.is_deleting
        {
            let uid = autoscaler.meta.uid.clone();
            let span = tracing::info_span!("autoscale", object = %autoscaler.meta.key);
            let task = worker::run_worker(context.clone(), resources.clone(), autoscaler);
            workers.insert(uid, tasks.spawn(task.instrument(span)));
        }
    }
}

fn has_same_configuration(old: &Autoscaler, new: &Autoscaler) -> bool {
    old.meta.generation == new.meta.generation
        && StabilizerSettings::from_meta(&old.meta) == StabilizerSettings::from_meta(&new.meta)
}
