//! Logs each `SidecarEvent`, and creates a Kubernetes Event for it within a rate limit.

use std::sync::Arc;
use std::time::{Duration, Instant};

use dromos_api::{Kind, State, Time};
use dromos_core::rate_limit::TokenBucket;
use jiff::Timestamp;
use serde::Serialize;
use tokio::sync::mpsc::Receiver;
use tokio_util::task::TaskTracker;

use super::client::ApiClient;
use crate::gameserver::Metadata;
use crate::store::Store;
use crate::writes::SidecarEvent;

// The rate limit of each `EventType`.
const EVENT_BURST: u32 = 10;
const EVENT_INTERVAL: Duration = Duration::from_secs(30);

/// The fields of a `v1.Event` that the sidecar sets. k8s-openapi's type would add to the binary.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Event {
    metadata: EventMetadata,
    involved_object: ObjectReference,
    #[serde(rename = "type")]
    event_type: EventType,
    reason: &'static str,
    message: String,
    source: EventSource,
    first_timestamp: Time,
    last_timestamp: Time,
    count: u32,
}

#[derive(Clone, Copy, Serialize)]
enum EventType {
    Normal,
    Warning,
}

#[derive(Serialize)]
struct EventMetadata {
    name: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ObjectReference {
    api_version: &'static str,
    kind: &'static str,
    namespace: String,
    name: String,
    uid: String,
}

#[derive(Serialize)]
struct EventSource {
    component: &'static str,
}

/// Each Event is created by a task in `requests`. An Event past the rate limit is only logged.
pub async fn record_events(
    client: ApiClient,
    store: Arc<Store>,
    mut receiver: Receiver<SidecarEvent>,
    requests: TaskTracker,
) {
    let mut normal_bucket = TokenBucket::new(EVENT_BURST, EVENT_INTERVAL, Instant::now());
    let mut warning_bucket = normal_bucket.clone();
    while let Some(sidecar_event) = receiver.recv().await {
        log_event(&sidecar_event);
        let Some(event) =
            store.read(|buffer| build_event(sidecar_event, &buffer.stored().metadata))
        else {
            continue;
        };
        let bucket = match event.event_type {
            EventType::Normal => &mut normal_bucket,
            EventType::Warning => &mut warning_bucket,
        };
        let now = Instant::now();
        if !bucket.compute_wait(now).is_zero() {
            continue;
        }
        bucket.consume(1, now);
        let client = client.clone();
        requests.spawn(async move {
            if let Err(cause) = client.create_event(&event).await {
                tracing::debug!(%cause, "cannot create an Event");
            }
        });
    }
}

fn log_event(event: &SidecarEvent) {
    match event {
        SidecarEvent::StateChanged { from, to } => tracing::info!(%from, %to, "changed the state"),
        SidecarEvent::WriteDropped(message) | SidecarEvent::JournalFailed(message) => {
            tracing::warn!("{message}");
        }
    }
}

/// Returns `None` if `event` gets no Kubernetes Event.
fn build_event(event: SidecarEvent, server: &Metadata) -> Option<Event> {
    use EventType::{Normal, Warning};

    let (event_type, reason, message) = match event {
        SidecarEvent::StateChanged { to, .. } => match to {
            // A whole Fleet becomes Ready at the same time, when the API server is busiest.
            State::Ready | State::RequestReady => return None,
            // `dromos why` identifies a failed health check by this reason and the source.
            State::Unhealthy => (Warning, "Unhealthy", "Health check failure".into()),
            _ => (Normal, to.as_str(), "SDK state change".into()),
        },
        SidecarEvent::WriteDropped(message) => (Warning, "WriteDropped", message),
        SidecarEvent::JournalFailed(message) => (Warning, "JournalFailed", message),
    };
    let now = Timestamp::now();
    Some(Event {
        metadata: EventMetadata {
            name: format!("{}.{:x}", server.name, fastrand::u64(..)),
        },
        involved_object: ObjectReference {
            api_version: Kind::GAME_SERVER.api_version,
            kind: Kind::GAME_SERVER.name,
            namespace: server.namespace.clone(),
            name: server.name.clone(),
            uid: server.uid.clone(),
        },
        event_type,
        reason,
        message,
        source: EventSource {
            component: dromos_api::names::SIDECAR_EVENT_COMPONENT,
        },
        first_timestamp: Time(now),
        last_timestamp: Time(now),
        count: 1,
    })
}
