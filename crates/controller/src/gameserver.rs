//! The GameServer controller. It executes the actions that `dromos_core::lifecycle` plans.

mod events;
mod node_index;
mod pod_creator;
mod reconciler;
mod service_accounts;
mod termination;
mod triggers;

use std::collections::HashSet;
use std::sync::Arc;

use dromos_core::model::Key;
use dromos_k8s::{ControllerContext, Queue};
use parking_lot::Mutex;
use tokio::sync::{broadcast, watch};

use node_index::NodeIndex;
use pod_creator::PodCreator;
use reconciler::Reconciler;
use service_accounts::ServiceAccountWatcher;

/// High enough to keep an API server busy, and low enough to leave capacity for its other clients.
const RECONCILE_CONCURRENCY: usize = 32;

/// Reconciles GameServers until the future is dropped.
///
/// Pod creation waits briefly for the server's namespace to appear in `provisioned_namespaces`.
/// `pod_create_failures` receives the key and the cause if a Pod's creation keeps failing.
pub async fn run(
    context: ControllerContext,
    provisioned_namespaces: watch::Receiver<HashSet<Arc<str>>>,
    pod_create_failures: broadcast::Sender<(Key, String)>,
) {
    let queue = Queue::new("gameservers", context.client.metrics());
    let node_index = Arc::new(Mutex::new(NodeIndex::default()));
    triggers::add_listeners(&context, &queue, &node_index);
    let reconciler = Arc::new(Reconciler {
        context: context.clone(),
        node_index,
        service_accounts: ServiceAccountWatcher::default(),
        pod_creator: PodCreator::new(context.clone(), provisioned_namespaces, pod_create_failures),
    });
    let watch_service_accounts = reconciler.service_accounts.run(&context, queue.sender());
    let reconcile_servers = queue.run(RECONCILE_CONCURRENCY, |key| {
        reconciler.clone().reconcile(key)
    });
    tokio::join!(watch_service_accounts, reconcile_servers);
}
