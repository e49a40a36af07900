//! Writes queued Events at a bounded rate, round robin between namespaces and severities.

use std::sync::Arc;
use std::time::Duration;

use dromos_core::fairness::{FairPool, FairQueue};
use dromos_server::metrics::{Counter, ShedWork};
use serde::de::IgnoredAny;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

use super::event::{Event, Severity};
use crate::client::ApiClient;

/// The limits of one namespace.
const MAX_QUEUED_WARNING_COUNT: usize = 1000;
const MAX_QUEUED_NORMAL_COUNT: usize = 200;
const WRITE_CONCURRENCY: usize = 2;
const WRITE_INTERVAL: Duration = Duration::from_millis(10);

/// Bounds the queued Events of one severity.
struct Backlog {
    slots: FairPool,
    shed_events: Counter,
}

/// Returns when every sender of `receiver` is dropped.
pub async fn write_events(
    client: ApiClient,
    component: &'static str,
    mut receiver: UnboundedReceiver<Event>,
) {
    let build_backlog = |limit, work| Backlog {
        slots: FairPool::new(limit),
        shed_events: client.metrics().get_shed_counter(work),
    };
    let mut warning_backlog = build_backlog(MAX_QUEUED_WARNING_COUNT, ShedWork::WarningEvent);
    let mut normal_backlog = build_backlog(MAX_QUEUED_NORMAL_COUNT, ShedWork::NormalEvent);
    let mut queue = FairQueue::<Event, (Arc<str>, Severity)>::new(WRITE_CONCURRENCY);
    let mut writes = JoinSet::new();
    let mut next_write_at = Instant::now();
    loop {
        tokio::select! {
            received = receiver.recv() => {
                let Some(event) = received else { return };
                let backlog = match event.severity {
                    Severity::Warning => &mut warning_backlog,
                    Severity::Normal => &mut normal_backlog,
                };
                if backlog.slots.try_acquire(&event.key.namespace, 1) {
                    queue.push((event.key.namespace.clone(), event.severity), event);
                } else {
                    backlog.shed_events.inc();
                }
            }
            Some(Ok(tenant)) = writes.join_next() => queue.release(&tenant),
            () = sleep_until(next_write_at), if queue.has_eligible_item() => {
                let Some((tenant, event)) = queue.pop() else { continue };
                let backlog = match event.severity {
                    Severity::Warning => &mut warning_backlog,
                    Severity::Normal => &mut normal_backlog,
                };
                backlog.slots.release(&event.key.namespace, 1);
                next_write_at = Instant::now() + WRITE_INTERVAL;
                let client = client.clone();
                writes.spawn(async move {
                    write_event(&client, component, event).await;
                    tenant
                });
            }
        }
    }
}

async fn write_event(client: &ApiClient, component: &str, event: Event) {
    let key = event.key.clone();
    let manifest = event.into_manifest(component);
    if let Err(error) = client
        .create::<IgnoredAny, _>(&key.namespace, &manifest)
        .await
    {
        tracing::debug!(object = %key, %error, "an Event was not written");
    }
}
