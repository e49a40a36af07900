//! WatchGameServer: the stored object, then each new version.

use std::sync::Arc;

use futures::Stream;
use tokio::sync::OwnedSemaphorePermit;
use tokio::sync::broadcast::{Receiver, error::RecvError};
use tonic::Status;

use super::service::Sdk;
use crate::limits::MAX_WATCHES;
use crate::snapshot::Snapshot;
use crate::store::SnapshotLease;

pub struct Watch {
    sdk: Arc<Sdk>,
    initial_snapshot: Option<Arc<Snapshot>>,
    version_receiver: Receiver<SnapshotLease>,
    _permit: OwnedSemaphorePermit,
}

impl Watch {
    pub fn open(sdk: Arc<Sdk>) -> Result<Self, Status> {
        sdk.record_call_name("watch");
        let Ok(permit) = sdk.watch_permits.clone().try_acquire_owned() else {
            return Err(Status::resource_exhausted(format!(
                "{MAX_WATCHES} watches are open already; close one first"
            )));
        };
        let (snapshot, version_receiver) = sdk.store.subscribe();
        Ok(Self {
            sdk,
            initial_snapshot: Some(snapshot),
            version_receiver,
            _permit: permit,
        })
    }

    /// Skips versions that were evicted from the backlog. Returns `None` once the sidecar is
    /// stopping and the backlog is empty.
    pub async fn next_snapshot(&mut self) -> Option<Arc<Snapshot>> {
        if let Some(snapshot) = self.initial_snapshot.take() {
            return Some(snapshot);
        }
        loop {
            let received = tokio::select! {
                biased;
                received = self.version_receiver.recv() => received,
                () = self.sdk.stop_token.cancelled() => return None,
            };
            match received {
                Ok(lease) => {
                    if let Some(snapshot) = lease.get_value() {
                        return Some(snapshot);
                    }
                }
                Err(RecvError::Lagged(_)) => {}
                Err(RecvError::Closed) => return None,
            }
        }
    }

    pub fn into_stream(self) -> impl Stream<Item = Arc<Snapshot>> + Send {
        futures::stream::unfold(self, async |mut watch| {
            let snapshot = watch.next_snapshot().await?;
            Some((snapshot, watch))
        })
    }
}
