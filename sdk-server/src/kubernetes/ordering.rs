//! Makes the uncached read for each undecided Ready, independently of its caller, which may
//! disconnect.

use std::sync::Arc;
use std::time::{Duration, Instant};

use dromos_core::rate_limit::TokenBucket;
use jiff::Timestamp;
use tokio::time::timeout;

use super::client::ApiClient;
use crate::gameserver::GameServer;
use crate::store::Store;
use crate::writes::{ReadyOrder, WriteBuffer};

/// The Ready call returns by then, and a later read could show an allocation made after it
/// returned.
const READ_TIMEOUT: Duration = Duration::from_secs(2);
/// How long a deferred read waits for the patch to be stored.
const DEFERRED_READ_DELAY: Duration = Duration::from_millis(20);
// Twice the rate limit of state patches, so only a game that does not await its calls reaches it.
const READ_BURST: u32 = 400;
const READ_INTERVAL: Duration = Duration::from_millis(10);

pub async fn decide_ready_calls(client: ApiClient, store: Arc<Store>) {
    let mut bucket = TokenBucket::new(READ_BURST, READ_INTERVAL, Instant::now());
    let mut sequence = 0;
    loop {
        sequence = store
            .wait_for_value(|buffer| buffer.find_undecided_after(sequence))
            .await;
        let now = Instant::now();
        if bucket.compute_wait(now).is_zero() {
            bucket.consume(1, now);
            tokio::spawn(decide_ready_call(client.clone(), store.clone(), sequence));
        } else {
            store.update(|buffer| buffer.decide_ready(sequence, None, Timestamp::now()));
        }
    }
}

async fn decide_ready_call(client: ApiClient, store: Arc<Store>, sequence: u64) {
    let read = timeout(READ_TIMEOUT, read_server(&client, &store, sequence));
    let read_result = read.await.unwrap_or(None);
    store.update(|buffer| buffer.decide_ready(sequence, read_result, Timestamp::now()));
}

/// Returns `None` if the read fails or is no longer needed.
///
/// A failed read is not retried: the later it is, the more allocations made after the call it
/// shows.
async fn read_server(client: &ApiClient, store: &Store, sequence: u64) -> Option<GameServer> {
    let is_due = |buffer: &WriteBuffer| *buffer.get_order(sequence) != ReadyOrder::ReadDeferred;
    let _ = timeout(DEFERRED_READ_DELAY, store.wait_until(is_due)).await;
    if store.read(|buffer| *buffer.get_order(sequence) == ReadyOrder::Decided) {
        return None;
    }
    match Box::pin(client.list_server()).await {
        Ok(list) => list.server,
        Err(cause) => {
            tracing::warn!(%cause, "cannot read the GameServer for Ready");
            None
        }
    }
}
