//! Enqueues the servers that a change to a server, a Pod or a node affects.

use std::sync::Arc;

use dromos_api::State;
use dromos_core::lifecycle;
use dromos_core::model::{Change, Key, Server};
use dromos_k8s::{ControllerContext, Events, Queue};
use parking_lot::Mutex;
use tokio::sync::mpsc::UnboundedSender;

use super::events::report_ready;
use super::node_index::NodeIndex;

/// Adds listeners to the caches of `context`. They remove themselves once `queue` is dropped.
/// The Pod and node listeners lock `node_index` while they run under their cache's lock.
pub fn add_listeners(
    context: &ControllerContext,
    queue: &Queue<Key>,
    node_index: &Arc<Mutex<NodeIndex>>,
) {
    let sender = queue.sender();
    let events = context.events.clone();
    context.servers.add_listener(move |change| {
        handle_server_change(change, &sender, &events);
        !sender.is_closed()
    });

    let sender = queue.sender();
    let index = node_index.clone();
    context.pods.add_listener(move |change| {
        index.lock().apply_pod_change(change);
        sender.send(change.object().meta.key.clone()).is_ok()
    });

    let sender = queue.sender();
    let index = node_index.clone();
    context.nodes.add_listener(move |change| {
        let affected_servers = index.lock().apply_node_change(change);
        for key in affected_servers {
            let _ = sender.send(key);
        }
        !sender.is_closed()
    });
}

fn handle_server_change(change: &Change<Server>, sender: &UnboundedSender<Key>, events: &Events) {
    let Some(server) = &change.new else {
        return;
    };
    if let Some(old_server) = &change.old
        && !lifecycle::requires_reconcile(old_server, server)
    {
        return;
    }
    if sender.send(server.meta.key.clone()).is_err() {
        return;
    }
    if let Some(old_server) = &change.old
        && old_server.status.state.is_before_ready()
        && server.status.state == State::Ready
    {
        report_ready(events, server);
    }
}
