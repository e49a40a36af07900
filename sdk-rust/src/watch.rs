//! A stream of GameServer updates that reconnects when the sidecar restarts.

use std::fmt;
use std::pin::Pin;
use std::sync::{Mutex, PoisonError};
use std::task::{Context, Poll};
use std::time::Duration;

use dromos_proto::sdk::sdk_client::SdkClient;
use dromos_proto::sdk::{Empty, GameServer};
use futures::stream::{self, BoxStream, Stream, StreamExt};
use tonic::{Status, Streaming};

use crate::connection::{Connection, RETRY_DELAY, rpc};
use crate::errors::{Error, Result};

/// Yields the stored GameServer, then each change to it. Returned by
/// [`Sdk::watch_gameserver`](crate::Sdk::watch_gameserver).
///
/// If the sidecar restarts, the stream resumes from the current GameServer, without repeating the
/// last item. It ends when the sidecar disconnects after the server was shut down or deleted.
pub struct WatchStream {
    // Never locked: the mutex only makes the stream `Sync`, as tonic's is.
    updates: Mutex<BoxStream<'static, std::result::Result<GameServer, Status>>>,
}

impl WatchStream {
    pub(crate) async fn open(connection: &Connection) -> Result<Self> {
        let watcher = Watcher {
            stream: Some(open_stream(connection).await?),
            connection: connection.with_timeout(Duration::MAX),
            last_server: None,
        };
        let updates = stream::unfold(watcher, |mut watcher| async {
            let update = watcher.next_update().await?;
            Some((update, watcher))
        });
        Ok(Self {
            updates: Mutex::new(updates.fuse().boxed()),
        })
    }

    /// Waits for the next update. Cancel-safe: dropping the future, as `select!` does, loses no
    /// update.
    pub async fn message(&mut self) -> std::result::Result<Option<GameServer>, Status> {
        self.next().await.transpose()
    }
}

impl Stream for WatchStream {
    type Item = std::result::Result<GameServer, Status>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.updates
            .get_mut()
            .unwrap_or_else(PoisonError::into_inner)
            .poll_next_unpin(context)
    }
}

impl fmt::Debug for WatchStream {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("WatchStream")
            .finish_non_exhaustive()
    }
}

async fn open_stream(connection: &Connection) -> Result<Streaming<GameServer>> {
    rpc!(connection, Read, SdkClient.watch_game_server(Empty {})).await
}

struct Watcher {
    connection: Connection,
    /// `None` while disconnected.
    stream: Option<Streaming<GameServer>>,
    last_server: Option<GameServer>,
}

impl Watcher {
    async fn next_update(&mut self) -> Option<std::result::Result<GameServer, Status>> {
        let mut has_reconnected = false;
        loop {
            if let Some(stream) = &mut self.stream {
                if let Ok(Some(server)) = stream.message().await {
                    // A new stream starts with the current GameServer, which may be unchanged.
                    if has_reconnected && self.last_server.as_ref() == Some(&server) {
                        continue;
                    }
                    self.last_server = Some(server.clone());
                    return Some(Ok(server));
                }
                if self.last_server.as_ref().is_some_and(is_terminated) {
                    return None;
                }
                self.stream = None;
            }
            tokio::time::sleep(RETRY_DELAY).await;
            has_reconnected = true;
            match open_stream(&self.connection).await {
                Ok(stream) => self.stream = Some(stream),
                Err(Error::Rpc(status)) => return Some(Err(status)),
                Err(_) => {}
            }
        }
    }
}

fn is_terminated(server: &GameServer) -> bool {
    let status = server.status.as_ref();
    let metadata = server.object_meta.as_ref();
    let is_shutdown = status.is_some_and(|status| status.state == "Shutdown");
    let is_deleting = metadata.is_some_and(|metadata| metadata.deletion_timestamp != 0);
    is_shutdown || is_deleting
}
