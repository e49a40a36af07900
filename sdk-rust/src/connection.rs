//! The connection to the sidecar, and the retry policy of its calls.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use backon::{ConstantBuilder, Retryable};
use hyper_util::rt::TokioIo;
use tokio::{task, time};
use tonic::transport::Channel;
use tonic::{Code, Response, Status};

use crate::errors::Result;
use crate::options::Options;
use crate::socket::CoalescingSocket;
use crate::transport::{connect_tcp, is_transport_error, is_unsent};
use crate::write_tracker::WriteTracker;

pub const RETRY_DELAY: Duration = Duration::from_millis(100);
const RETRY_BACKOFF: ConstantBuilder = ConstantBuilder::new()
    .with_delay(RETRY_DELAY)
    .without_max_times();

// An unread watch fills its own HTTP/2 flow control window. The connection's window is far larger,
// so that such a watch cannot stall other calls.
const STREAM_WINDOW_BYTES: u32 = 256 << 10;
const CONNECTION_WINDOW_BYTES: u32 = 1 << 30;

/// Determines whether a call is retried after its response was lost.
#[derive(Clone, Copy, PartialEq)]
pub enum CallKind {
    Read,
    IdempotentWrite,
    NonIdempotentWrite,
}

/// Calls `$method` of the generated gRPC client `$client` through a [`Connection`].
macro_rules! rpc {
    ($connection:expr, $kind:ident, $client:ident.$method:ident($request:expr)) => {
        $connection.call(
            $crate::connection::CallKind::$kind,
            $request,
            |channel, request| async move { $client::new(channel).$method(request).await },
        )
    };
}
pub(crate) use rpc;

/// A gRPC channel to the sidecar. Clones share the socket and the [`WriteTracker`].
#[derive(Clone, Debug)]
pub struct Connection {
    // In an `Arc`, because cloning a `Channel` would dominate the cost of cloning a client.
    channel: Arc<Channel>,
    pub write_tracker: Arc<WriteTracker>,
    /// The timeout of each call, including its retries.
    pub timeout: Duration,
}

impl Connection {
    /// Connects on first use, and reconnects whenever the socket has closed.
    pub fn new(options: &Options) -> Result<Self> {
        let endpoint = Channel::builder(options.to_uri()?)
            .initial_stream_window_size(STREAM_WINDOW_BYTES)
            .initial_connection_window_size(CONNECTION_WINDOW_BYTES);
        let write_tracker = Arc::<WriteTracker>::default();
        let connector_state = Arc::new((options.clone(), write_tracker.clone()));
        let connector = tower::service_fn(move |_uri| {
            let connector_state = connector_state.clone();
            async move {
                let (options, write_tracker) = &*connector_state;
                let stream = connect_tcp(options.bare_host(), options.port).await?;
                write_tracker.record_new_connection();
                io::Result::Ok(TokioIo::new(CoalescingSocket::from(stream)))
            }
        });
        Ok(Self {
            channel: Arc::new(endpoint.connect_with_connector_lazy(connector)),
            write_tracker,
            timeout: options.timeout,
        })
    }

    pub fn with_timeout(&self, timeout: Duration) -> Self {
        Self {
            timeout,
            ..self.clone()
        }
    }

    pub fn channel(&self) -> Channel {
        Channel::clone(&self.channel)
    }

    /// Sends `request` with `send_request`, and retries as `kind` allows until `self.timeout`.
    pub async fn call<Request: Clone, Message, ResponseFuture>(
        &self,
        kind: CallKind,
        request: Request,
        send_request: impl Fn(Channel, Request) -> ResponseFuture,
    ) -> Result<Message>
    where
        ResponseFuture: Future<Output = std::result::Result<Response<Message>, Status>>,
    {
        let send_with_retries = async {
            if kind == CallKind::NonIdempotentWrite {
                // A runtime that only runs during calls has not yet detected that the sidecar
                // closed the socket. The first yield polls the socket, and the second runs the
                // connection's task.
                task::yield_now().await;
                task::yield_now().await;
            }
            let send_attempt = || send_request(self.channel(), request.clone());
            send_attempt
                .retry(RETRY_BACKOFF)
                .sleep(time::sleep)
                .when(|status| is_retryable(kind, status))
                .await
        };
        match time::timeout(self.timeout, send_with_retries).await? {
            Ok(response) => {
                if kind != CallKind::Read {
                    self.write_tracker.record_accepted_write();
                }
                Ok(response.into_inner())
            }
            // Only a non-idempotent write ends here: the other kinds retry a transport error.
            Err(status) if is_transport_error(&status) => {
                let message = "the connection to the sidecar broke during the call, \
                    which may have taken effect";
                Err(Status::unavailable(message).into())
            }
            Err(status) => Err(status.into()),
        }
    }
}

fn is_retryable(kind: CallKind, status: &Status) -> bool {
    if is_unsent(status) {
        return true;
    }
    match kind {
        CallKind::Read | CallKind::IdempotentWrite => {
            is_transport_error(status) || status.code() == Code::Unavailable
        }
        CallKind::NonIdempotentWrite => false,
    }
}
