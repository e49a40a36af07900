//! The only task that writes the GameServer, one patch at a time. Its rate limits matter because a
//! cluster may have tens of thousands of sidecars.

use std::sync::Arc;
use std::time::{Duration, Instant};

use dromos_core::rate_limit::TokenBucket;
use jiff::Timestamp;
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use super::backoff::Backoff;
use super::client::ApiClient;
use super::error::ApiError;
use crate::store::Store;
use crate::writes::{Batch, WriteBuffer};

const NORMAL_BURST: u32 = 5;
// State changes, flushes and retries have a separate limit, which only a faulty game reaches.
const URGENT_BURST: u32 = 200;
const URGENT_INTERVAL: Duration = Duration::from_millis(20);
/// How long the watch may take to deliver a version that a conflict has proved to exist.
const WATCH_LAG_TIMEOUT: Duration = Duration::from_millis(500);
/// How long to wait for a PATCH response after the watch has delivered a newer version.
const RESPONSE_GRACE_PERIOD: Duration = Duration::from_millis(500);

/// Selects the rate limit of a patch.
enum Priority {
    Normal,
    Urgent,
}

pub struct Writer {
    client: ApiClient,
    store: Arc<Store>,
    /// Makes `GameServerWatcher` list the object again.
    relist_signal: Arc<Notify>,
    normal_bucket: TokenBucket,
    urgent_bucket: TokenBucket,
    backoff: Backoff,
}

impl Writer {
    /// `write_interval` is the time between normal patches, after `NORMAL_BURST` of them.
    pub fn new(
        client: ApiClient,
        store: Arc<Store>,
        relist_signal: Arc<Notify>,
        write_interval: Duration,
    ) -> Self {
        let now = Instant::now();
        Self {
            client,
            store,
            relist_signal,
            normal_bucket: TokenBucket::new(NORMAL_BURST, write_interval, now),
            urgent_bucket: TokenBucket::new(URGENT_BURST, URGENT_INTERVAL, now),
            backoff: Backoff::default(),
        }
    }

    pub async fn run(mut self) {
        let mut is_retry = false;
        loop {
            self.store
                .wait_until(WriteBuffer::has_sendable_writes)
                .await;
            let priority = self.wait_for_token(is_retry).await;
            let Some(batch) = self
                .store
                .update(|buffer| buffer.next_batch(Timestamp::now()))
            else {
                is_retry = false;
                continue;
            };
            let bucket = match priority {
                Priority::Normal => &mut self.normal_bucket,
                Priority::Urgent => &mut self.urgent_bucket,
            };
            bucket.consume(1, Instant::now());
            let is_committed = self.send_batch(batch).await;
            is_retry = !is_committed;
        }
    }

    /// Waits until a rate limit allows the next patch, and returns which one does.
    async fn wait_for_token(&self, is_retry: bool) -> Priority {
        if !is_retry && !self.store.read(WriteBuffer::is_urgent) {
            let delay = self.normal_bucket.compute_wait(Instant::now());
            if delay.is_zero() {
                return Priority::Normal;
            }
            let urgent_write = self.store.wait_until(WriteBuffer::is_urgent);
            if timeout(delay, urgent_write).await.is_err() {
                return Priority::Normal;
            }
        }
        let delay = self.urgent_bucket.compute_wait(Instant::now());
        if !delay.is_zero() {
            sleep(delay).await;
        }
        Priority::Urgent
    }

    /// Returns whether the response confirmed the patch. After a failure, it returns once a retry
    /// is due.
    async fn send_batch(&mut self, mut batch: Batch) -> bool {
        let patch = std::mem::take(&mut batch.patch);
        let store = &self.store;
        let wait_for_new_version = || {
            store.wait_until(|buffer| {
                let stored_version = &buffer.stored().metadata.resource_version;
                buffer.is_deleted() || *stored_version != batch.resource_version
            })
        };
        // A newer version from the watch shows the patch's result, so a lost response does not
        // have to delay the next patch.
        let response_is_overdue = async {
            wait_for_new_version().await;
            sleep(RESPONSE_GRACE_PERIOD).await;
        };
        let result = tokio::select! {
            result = self.client.patch_server(patch) => result,
            () = response_is_overdue => return false,
        };

        match result {
            Ok(server) => {
                store.update(|buffer| buffer.observe(server, Timestamp::now()));
                self.backoff.reset();
                return true;
            }
            Err(ApiError::Rejected(cause)) => {
                store.update(|buffer| buffer.record_rejection(&batch, cause, Timestamp::now()));
            }
            Err(ApiError::Conflict) => {
                store.update(WriteBuffer::record_conflict);
                if timeout(WATCH_LAG_TIMEOUT, wait_for_new_version())
                    .await
                    .is_err()
                {
                    self.relist_signal.notify_one();
                    let _ = timeout(self.backoff.next_delay(), wait_for_new_version()).await;
                }
            }
            Err(ApiError::Transient(cause)) => {
                tracing::warn!(cause, "cannot write the GameServer yet");
                let _ = timeout(self.backoff.next_delay(), wait_for_new_version()).await;
            }
        }
        false
    }
}
