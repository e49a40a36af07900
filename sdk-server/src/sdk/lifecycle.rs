//! The calls that wait: state changes, Flush and WaitForAllocation.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use dromos_proto::v1;
use jiff::Timestamp;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tonic::Status;

use crate::snapshot::Snapshot;
use crate::store::Store;
use crate::writes::{Mutation, StateChange, WriteBuffer, WriteError};

/// A state call returns OK after this long even if it is not stored yet. Games written for Agones
/// expect OK whatever the API server does.
const STATE_WRITE_TIMEOUT: Duration = Duration::from_secs(2);

pub struct Lifecycle {
    store: Arc<Store>,
    has_state_call: AtomicBool,
    /// Cancelled when the game calls Shutdown, whether or not that can be stored.
    pub shutdown_requested: CancellationToken,
}

impl Lifecycle {
    pub fn new(store: Arc<Store>) -> Self {
        Self {
            store,
            has_state_call: AtomicBool::new(false),
            shutdown_requested: CancellationToken::new(),
        }
    }

    /// Whether the game has made a state call to this process.
    pub fn has_state_call(&self) -> bool {
        self.has_state_call.load(Ordering::Relaxed)
    }

    pub async fn change_state(&self, change: StateChange) -> Result<(), Status> {
        self.has_state_call.store(true, Ordering::Relaxed);
        let is_shutdown = change == StateChange::Shutdown;
        let write = self.store.submit(Mutation::State(change))?;
        if is_shutdown {
            self.shutdown_requested.cancel();
        }
        let _ = timeout(STATE_WRITE_TIMEOUT, write.wait_for_result()).await;
        Ok(())
    }

    pub async fn reserve_server(&self, seconds: i64) -> Result<(), Status> {
        if seconds < 0 {
            return Err(Status::invalid_argument(format!(
                "seconds may not be negative: {seconds}; use 0 to reserve until the next state call"
            )));
        }
        self.change_state(StateChange::Reserve { seconds }).await
    }

    /// Makes the server Ready, unless it has an allocation other than `seen_id`.
    pub async fn mark_ready_if_seen(&self, seen_id: &str) -> Result<(), Status> {
        self.has_state_call.store(true, Ordering::Relaxed);
        let check_allocation = |buffer: &WriteBuffer| match buffer.get_unreleased_allocation() {
            Some(id) if id != seen_id => Err(Status::aborted(format!(
                "the game has not seen allocation {id}"
            ))),
            _ => Ok(()),
        };
        let mutation = Mutation::State(StateChange::ReadyIfSeen);
        let write = self.store.submit_if(mutation, check_allocation)?;
        Ok(write.wait_for_result().await?)
    }

    pub async fn flush_writes(&self) -> Result<(), Status> {
        let write = self.store.submit(Mutation::Flush)?;
        Ok(write.wait_for_result().await?)
    }

    /// Waits for an allocation other than `seen_id`. Fails if the server can never get one.
    pub async fn wait_for_allocation(&self, seen_id: &str) -> Result<v1::Allocation, Status> {
        let find_result = |buffer: &WriteBuffer| {
            if let Some(reason) = buffer.terminal_reason() {
                return Some(Err(WriteError::Terminal(reason).into()));
            }
            let stored_id = buffer.stored().allocation_id()?;
            // A pending Ready means that the game has finished with the stored allocation.
            let is_superseded = buffer.view().allocation_id().as_ref() != Some(&stored_id);
            if is_superseded || stored_id == seen_id {
                return None;
            }
            Some(Ok(build_allocation_message(buffer.snapshot())))
        };
        self.store.wait_for_value(find_result).await
    }
}

/// An allocation's id is its time, in nanosecond precision.
pub fn generate_allocation_id() -> String {
    format!("{:.9}", Timestamp::now())
}

pub fn build_allocation_message(snapshot: &Snapshot) -> v1::Allocation {
    let id = snapshot.server().allocation_id().unwrap_or_default();
    v1::Allocation {
        id: id.into_owned(),
        game_server: Some(snapshot.to_message()),
    }
}
