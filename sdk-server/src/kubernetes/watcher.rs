//! Keeps the write buffer's stored object current, with one watch on one GameServer.

use std::sync::Arc;
use std::time::Duration;

use http_body_util::BodyExt;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep};

use super::backoff::Backoff;
use super::client::{ApiClient, ListResult, parse_server};
use super::error::ApiError;
use crate::gameserver::GameServer;
use crate::store::Store;
use crate::writes::WriteBuffer;

/// A watch lasts between this and twice this, so that a Fleet's sidecars do not all renew together.
const MIN_WATCH_SECONDS: u64 = 300;
/// A watch that lasted this long resets the backoff.
const MIN_HEALTHY_WATCH_DURATION: Duration = Duration::from_secs(5);
/// How long after `timeoutSeconds` the sidecar ends a watch that the API server has not ended.
const WATCH_GRACE_PERIOD: Duration = Duration::from_secs(5);

#[derive(Deserialize)]
struct WatchEvent<'a> {
    #[serde(rename = "type")]
    event_type: WatchEventType,
    #[serde(borrow)]
    object: &'a RawValue,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "UPPERCASE")]
enum WatchEventType {
    Deleted,
    Bookmark,
    Error,
    #[serde(other)]
    AddedOrModified,
}

/// Retries until the GameServer can be read. Returns it, and the version to watch from.
pub async fn load_server(client: &ApiClient) -> (GameServer, String) {
    let mut backoff = Backoff::default();
    loop {
        match client.list_server().await {
            Ok(ListResult {
                server: Some(server),
                resource_version,
            }) => return (server, resource_version),
            Ok(_) => tracing::warn!("the GameServer does not exist yet"),
            Err(cause) => tracing::warn!(%cause, "cannot load the GameServer yet"),
        }
        sleep(backoff.next_delay()).await;
    }
}

pub struct GameServerWatcher {
    client: ApiClient,
    store: Arc<Store>,
    /// Where the next watch starts. `None` requires a LIST first.
    resource_version: Option<String>,
}

impl GameServerWatcher {
    pub fn new(client: ApiClient, store: Arc<Store>, resource_version: String) -> Self {
        Self {
            client,
            store,
            resource_version: Some(resource_version),
        }
    }

    /// Watches until the GameServer is deleted.
    ///
    /// `Writer` notifies `relist_signal` when a PATCH conflicts and the watch delivers no newer
    /// `resourceVersion` within `WATCH_LAG_TIMEOUT`.
    pub async fn run(mut self, relist_signal: Arc<Notify>) {
        let mut backoff = Backoff::default();
        while !self.store.read(WriteBuffer::is_deleted) {
            let started_at = Instant::now();
            let result = self.run_one_watch(&relist_signal).await;
            if started_at.elapsed() > MIN_HEALTHY_WATCH_DURATION {
                backoff.reset();
            }
            if let Err(cause) = result {
                // etcd may have been restored, and a watch from a version that it has not reached
                // delivers nothing.
                self.resource_version = None;
                if !matches!(cause, ApiError::Conflict) {
                    tracing::warn!(%cause, "lost the watch on the GameServer");
                }
            }
            sleep(backoff.next_delay()).await;
        }
    }

    /// Succeeds only if the watch lasts its full duration.
    async fn run_one_watch(&mut self, relist_signal: &Notify) -> Result<(), ApiError> {
        let resource_version = match self.resource_version.clone() {
            Some(resource_version) => resource_version,
            None => self.relist_server().await?,
        };
        let duration = Duration::from_secs(fastrand::u64(MIN_WATCH_SECONDS..2 * MIN_WATCH_SECONDS));
        let started_at = Instant::now();
        tokio::select! {
            biased;
            () = relist_signal.notified() => return Err(ApiError::Conflict),
            result = self.receive_events(&resource_version, duration) => result?,
            () = sleep(duration + WATCH_GRACE_PERIOD) => {
                let message = format!("the watch is still open after its timeout of {duration:?}");
                return Err(ApiError::Transient(message));
            }
        }
        if started_at.elapsed() < duration {
            return Err(ApiError::Conflict);
        }
        Ok(())
    }

    /// Returns the version of the list.
    async fn relist_server(&mut self) -> Result<String, ApiError> {
        let version_at_request = self
            .store
            .read(|buffer| buffer.stored().metadata.resource_version.clone());
        let list = self.client.list_server().await?;
        self.store.update(|buffer| match list.server {
            Some(server) => buffer.observe_listed(server, &version_at_request, Timestamp::now()),
            None => buffer.mark_deleted(Timestamp::now()),
        });
        self.resource_version = Some(list.resource_version.clone());
        Ok(list.resource_version)
    }

    async fn receive_events(
        &mut self,
        resource_version: &str,
        duration: Duration,
    ) -> Result<(), ApiError> {
        let mut body = self.client.watch_server(resource_version, duration).await?;
        let mut line = Vec::new();
        while let Some(frame) = body.frame().await {
            let frame = frame.map_err(ApiError::transient)?;
            let data = frame.into_data().unwrap_or_default();
            for fragment in data.split_inclusive(|byte| *byte == b'\n') {
                line.extend_from_slice(fragment);
                if fragment.ends_with(b"\n") {
                    self.handle_event(&std::mem::take(&mut line))?;
                }
            }
        }
        Ok(())
    }

    fn handle_event(&mut self, line: &[u8]) -> Result<(), ApiError> {
        let event: WatchEvent = serde_json::from_slice(line).map_err(ApiError::transient)?;
        if event.event_type == WatchEventType::Error {
            return Err(ApiError::Conflict);
        }
        let server = parse_server(event.object.get())?;
        self.resource_version = Some(server.metadata.resource_version.clone());
        if event.event_type != WatchEventType::Bookmark {
            self.store
                .update(|buffer| buffer.observe(server, Timestamp::now()));
        }
        if event.event_type == WatchEventType::Deleted {
            self.store
                .update(|buffer| buffer.mark_deleted(Timestamp::now()));
        }
        Ok(())
    }
}
