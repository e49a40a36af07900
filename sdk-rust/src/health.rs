//! The health stream, which forwards pings to the sidecar from a background task.

use std::pin::pin;
use std::time::Duration;

use dromos_proto::sdk::Empty;
use dromos_proto::sdk::sdk_client::SdkClient;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio_stream::wrappers::ReceiverStream;

use crate::connection::Connection;

const MAX_QUEUED_PINGS: usize = 10;
const DRAIN_TIMEOUT: Duration = Duration::from_secs(1);

/// Sends health pings without blocking. Returned by [`Sdk::pinger`](crate::Sdk::pinger).
#[derive(Debug)]
pub struct Pinger {
    pub(crate) sender: mpsc::Sender<()>,
    task: JoinHandle<()>,
}

impl Pinger {
    pub(crate) fn start(connection: Connection) -> Self {
        let (sender, receiver) = mpsc::channel(MAX_QUEUED_PINGS);
        Self {
            sender,
            task: tokio::spawn(forward_pings(connection, receiver)),
        }
    }

    /// Queues one health ping. Call it from the game's own loop, so that the health check detects a
    /// hang.
    pub fn ping(&self) {
        // If the queue is full, this ping is redundant.
        let _ = self.sender.try_send(());
    }

    /// Waits up to a second for the queued pings to be delivered, and closes the stream.
    pub async fn finish(self) {
        drop(self.sender);
        let _ = self.task.await;
    }
}

/// Drops pings while the sidecar is unavailable, so that a sender never blocks and stale pings
/// never report a hung game as healthy.
async fn forward_pings(connection: Connection, mut pings: mpsc::Receiver<()>) {
    let mut client = SdkClient::new(connection.channel());
    while pings.recv().await.is_some() {
        let (request_sender, request_receiver) = mpsc::channel(MAX_QUEUED_PINGS);
        let mut call = pin!(client.health(ReceiverStream::new(request_receiver)));
        loop {
            let _ = request_sender.try_send(Empty {});
            tokio::select! {
                biased;
                _ = &mut call => break,
                ping = pings.recv() => if ping.is_none() {
                    drop(request_sender);
                    let _ = tokio::time::timeout(DRAIN_TIMEOUT, call).await;
                    return;
                },
            }
        }
    }
}
