//! Sends a request to the best controller replica, and fails over to another when that is safe.

use std::net::SocketAddr;
use std::time::Duration;

use bytes::Bytes;
use dromos_core::allocation::{AllocationError, AllocationResult, Request};
use dromos_k8s::ApiClient;
use dromos_proto::body::BUDGET_EXEMPT_BYTES;
use dromos_server::secrets::CHANNEL_HOST;
use dromos_server::{MAX_STREAMS_PER_CONNECTION, build_client_config};
use http::{StatusCode, Uri};
use http_body_util::{BodyExt, Full};
use kube::Api;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tokio_util::task::AbortOnDropHandle;

use super::connection::{Connections, ReplicaConnection, connect_to_replicas};
use super::credentials::Credentials;
use super::protocol::{ALLOCATE_PATH, ALLOCATE_WITH_PLUGIN_PATH, Role};
use crate::counters::Counters;
use crate::pool::{PoolPermit, SharedPool};

/// How long a request waits for a replica that can serve it. It exceeds the Lease's duration, so
/// that it covers a leader that was killed.
const FAILOVER_TIMEOUT: Duration = Duration::from_secs(20);
/// How long a replica whose heartbeats have stopped may still respond. A stopping replica uses this
/// period to finish its writes.
const RESPONSE_GRACE_PERIOD: Duration = Duration::from_secs(5);
const RETRY_DELAY: Duration = Duration::from_millis(20);
/// The limit on one namespace's requests with a wait timeout, and separately on those without.
const MAX_REQUESTS_IN_PROGRESS: usize = 2000;
// Each of the two pools admits 2.5 times its limit in total. A request beyond the streams of a
// connection would be queued.
const _: () = assert!(5 * MAX_REQUESTS_IN_PROGRESS < MAX_STREAMS_PER_CONNECTION as usize);
/// The limit on the bodies of one namespace's requests in progress, excluding the first
/// [`BUDGET_EXEMPT_BYTES`] of each.
const MAX_BODY_BYTES_IN_PROGRESS: usize = 16 << 20;

/// A front end's client for the engines of all controller replicas.
pub struct EngineClient {
    connections: watch::Receiver<Connections>,
    immediate_request_pool: SharedPool,
    waiting_request_pool: SharedPool,
    body_byte_pool: SharedPool,
    counters: Counters,
    allocate_uri: Uri,
    allocate_with_plugin_uri: Uri,
    _connection_task: AbortOnDropHandle<()>,
}

/// The result of sending a request to one replica.
#[expect(
    clippy::large_enum_variant,
    reason = "the large variant is the most frequent one"
)]
enum Attempt {
    Completed(AllocationResult),
    /// The request had no effect, so it is safe to retry.
    NotProcessed,
    /// The connection failed, so the request may have taken effect.
    Interrupted {
        cause: String,
    },
}

impl EngineClient {
    /// Starts connecting to the controller replicas in `namespace`.
    pub fn start(client: &ApiClient, namespace: &str, counters: Counters) -> Self {
        let Credentials {
            identity,
            trust_store,
        } = Credentials::watch(client, namespace);
        let (connections_sender, connections) = watch::channel(Connections::new());
        let slice_api = Api::namespaced(client.kube_client(), namespace);
        let connection_task = tokio::spawn(async move {
            tokio::join!(
                identity.wait_until_loaded(),
                trust_store.wait_until_loaded()
            );
            let tls_config = build_client_config(trust_store, Some(identity));
            connect_to_replicas(slice_api, tls_config, connections_sender).await;
        });
        Self {
            connections,
            immediate_request_pool: SharedPool::new(MAX_REQUESTS_IN_PROGRESS),
            waiting_request_pool: SharedPool::new(MAX_REQUESTS_IN_PROGRESS),
            body_byte_pool: SharedPool::new(MAX_BODY_BYTES_IN_PROGRESS),
            counters,
            allocate_uri: build_uri(ALLOCATE_PATH),
            allocate_with_plugin_uri: build_uri(ALLOCATE_WITH_PLUGIN_PATH),
            _connection_task: AbortOnDropHandle::new(connection_task),
        }
    }

    /// Waits until at least one replica has sent a heartbeat.
    pub async fn wait_until_connected(&self) {
        let mut connections = self.connections.clone();
        _ = connections.wait_for(|current| !current.is_empty()).await;
    }

    /// `body_bytes` is the size of the body that `request` was parsed from.
    pub async fn allocate(&self, mut request: Request, body_bytes: usize) -> AllocationResult {
        let request_pool = if request.wait_timeout.is_zero() {
            &self.immediate_request_pool
        } else {
            &self.waiting_request_pool
        };
        let _request_permit = self.acquire_permit(request_pool, &request, 1)?;
        let counted_bytes = body_bytes.saturating_sub(BUDGET_EXEMPT_BYTES);
        let _body_permit = self.acquire_permit(&self.body_byte_pool, &request, counted_bytes)?;

        let wait_deadline = Instant::now() + request.wait_timeout;
        let mut failover_deadline = None;
        let mut may_have_allocated = false;
        loop {
            let deadline = failover_deadline.unwrap_or_else(|| Instant::now() + FAILOVER_TIMEOUT);
            let Some((address, connection)) =
                self.select_replica(request.needs_leader(), deadline).await
            else {
                let cause = "no controller replica can serve the request".to_owned();
                return Err(if may_have_allocated {
                    AllocationError::Indeterminate(cause)
                } else {
                    AllocationError::Unavailable(cause)
                });
            };
            if !request.wait_timeout.is_zero() {
                request.wait_timeout = wait_deadline.saturating_duration_since(Instant::now());
            }
            let attempt = tokio::select! {
                biased;
                attempt = self.send_request(connection, &request) => attempt,
                () = self.wait_for_heartbeat_timeout(address) => Attempt::Interrupted {
                    cause: "its heartbeats stopped".into(),
                },
            };
            match attempt {
                Attempt::Completed(Err(AllocationError::Unavailable(cause)))
                    if may_have_allocated =>
                {
                    return Err(AllocationError::Indeterminate(cause));
                }
                Attempt::Completed(result) => return result,
                Attempt::NotProcessed => {}
                // The retry key makes a retry idempotent.
                Attempt::Interrupted { .. } if request.retry_key.is_some() => {
                    may_have_allocated = true;
                    request.is_retry_key_new = false;
                }
                Attempt::Interrupted { cause } => {
                    let message = format!("lost the connection to the controller: {cause}");
                    return Err(AllocationError::Indeterminate(message));
                }
            }
            if failover_deadline.is_none() {
                failover_deadline = Some(wait_deadline.max(Instant::now()) + FAILOVER_TIMEOUT);
            }
            sleep(RETRY_DELAY).await;
        }
    }

    fn acquire_permit<'a>(
        &self,
        pool: &'a SharedPool,
        request: &Request,
        amount: usize,
    ) -> Result<PoolPermit<'a>, AllocationError> {
        let Some(permit) = pool.try_acquire(&request.namespace, amount) else {
            self.counters.record_shed_request();
            return Err(AllocationError::overloaded());
        };
        Ok(permit)
    }

    /// Waits until `deadline` for a suitable replica. It prefers responsive replicas, then the
    /// leader, then the lowest address, so that all front ends use the same standby.
    async fn select_replica(
        &self,
        needs_leader: bool,
        deadline: Instant,
    ) -> Option<(SocketAddr, ReplicaConnection)> {
        let mut connections = self.connections.clone();
        while Instant::now() < deadline {
            let best_replica = connections
                .borrow_and_update()
                .iter()
                .filter(|(_, connection)| !needs_leader || connection.role == Role::Leader)
                .min_by_key(|(_, connection)| (connection.is_unresponsive, connection.role))
                .map(|(address, connection)| (*address, connection.clone()));
            if best_replica.is_some() {
                return best_replica;
            }
            let Ok(Ok(())) = timeout_at(deadline, connections.changed()).await else {
                return None;
            };
        }
        None
    }

    async fn send_request(&self, mut connection: ReplicaConnection, request: &Request) -> Attempt {
        let json = serde_json::to_vec(request).expect("a request has only string keys");
        let uri = if request.spec.wasm.is_some() {
            &self.allocate_with_plugin_uri
        } else {
            &self.allocate_uri
        };
        let http_request = http::Request::post(uri.clone())
            .body(Full::new(Bytes::from(json)))
            .expect("the URI is valid");
        let response = match connection.sender.try_send_request(http_request).await {
            Ok(response) => response,
            // hyper returns the request only if it was not sent.
            Err(error) if error.message().is_some() => return Attempt::NotProcessed,
            Err(error) => {
                let cause = error.into_error().to_string();
                return Attempt::Interrupted { cause };
            }
        };

        let status = response.status();
        let body = response.into_body().collect().await;
        if status == StatusCode::MISDIRECTED_REQUEST || status == StatusCode::NOT_FOUND {
            return Attempt::NotProcessed;
        }
        match body {
            Ok(body) => Attempt::Completed(parse_result(status, &body.to_bytes())),
            Err(error) => Attempt::Interrupted {
                cause: error.to_string(),
            },
        }
    }

    /// Returns once the replica at `address` has been unresponsive or disconnected for
    /// [`RESPONSE_GRACE_PERIOD`].
    async fn wait_for_heartbeat_timeout(&self, address: SocketAddr) {
        let mut connections = self.connections.clone();
        let is_responsive = |current: &Connections| {
            let connection = current.get(&address);
            connection.is_some_and(|connection| !connection.is_unresponsive)
        };
        let is_unresponsive = |current: &Connections| !is_responsive(current);
        while connections.wait_for(is_unresponsive).await.is_ok() {
            let recovery = connections.wait_for(is_responsive);
            if timeout(RESPONSE_GRACE_PERIOD, recovery).await.is_err() {
                return;
            }
        }
    }
}

fn build_uri(path: &str) -> Uri {
    let uri = format!("https://{CHANNEL_HOST}{path}");
    uri.parse().expect("the URI consists of constants")
}

fn parse_result(status: StatusCode, body: &[u8]) -> AllocationResult {
    serde_json::from_slice(body).unwrap_or_else(|_| {
        let cause = format!("cannot parse the controller's response ({status})");
        Err(AllocationError::Indeterminate(cause))
    })
}
