//! One connection to each controller replica, with the role from its latest heartbeat.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use dromos_server::secrets::CHANNEL_HOST;
use http::StatusCode;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::client::conn::http2;
use hyper_util::rt::{TokioExecutor, TokioIo};
use k8s_openapi::api::discovery::v1::EndpointSlice;
use kube::Api;
use kube::api::ListParams;
use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use tokio::net::TcpStream;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsConnector;
use tokio_util::task::AbortOnDropHandle;

use super::protocol::{ROLE_PATH, Role};
use crate::error_chain::format_error_chain;

/// The headless Service that lists the controller's replicas.
const SERVICE_NAME: &str = "agones-controller-allocation";
/// After this long without a heartbeat, new requests prefer another replica.
const HEARTBEAT_TIMEOUT: Duration = Duration::from_millis(700);
/// After this much longer without a heartbeat, the connection is replaced.
const RECONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const RECONNECT_DELAY: Duration = Duration::from_millis(200);

type RequestSender = http2::SendRequest<Full<Bytes>>;

#[derive(Clone)]
pub struct ReplicaConnection {
    pub role: Role,
    /// Whether [`HEARTBEAT_TIMEOUT`] has passed since the last heartbeat.
    pub is_unresponsive: bool,
    pub sender: RequestSender,
}

/// The replicas that have sent a heartbeat on their current connection.
pub type Connections = BTreeMap<SocketAddr, ReplicaConnection>;

#[derive(Debug, thiserror::Error)]
enum ConnectionError {
    #[error("connecting")]
    Connect(#[from] io::Error),
    #[error("connecting exceeded the timeout of {CONNECT_TIMEOUT:?}")]
    ConnectTimeout,
    #[error(transparent)]
    Http(#[from] hyper::Error),
    #[error("GET {ROLE_PATH} returned {0}")]
    UnexpectedStatus(StatusCode),
    #[error("no heartbeat within {RECONNECT_TIMEOUT:?}")]
    HeartbeatTimeout,
}

/// Keeps one entry in `connections` for each reachable endpoint of the Service. It never returns.
pub async fn connect_to_replicas(
    slice_api: Api<EndpointSlice>,
    mut tls_config: ClientConfig,
    connections: watch::Sender<Connections>,
) {
    tls_config.alpn_protocols = vec![b"h2".to_vec()];
    let connector = TlsConnector::from(Arc::new(tls_config));
    let label_selector = format!("kubernetes.io/service-name={SERVICE_NAME}");
    let params = ListParams::default().labels(&label_selector);
    let mut tasks = BTreeMap::new();
    dromos_server::watch_objects(slice_api, params, |slices| {
        let addresses: BTreeSet<_> = slices.values().flat_map(list_addresses).collect();
        tasks.retain(|address, _| addresses.contains(address));
        for address in addresses {
            tasks.entry(address).or_insert_with(|| {
                let task = maintain_connection(address, connector.clone(), connections.clone());
                AbortOnDropHandle::new(tokio::spawn(task))
            });
        }
    })
    .await
}

/// Returns the first address of each endpoint in `slice`, with the slice's first port.
fn list_addresses(slice: &EndpointSlice) -> Vec<SocketAddr> {
    let mut ports = slice.ports.iter().flatten();
    let Some(port) = ports.find_map(|port| u16::try_from(port.port?).ok()) else {
        return Vec::new();
    };
    let endpoints = slice.endpoints.iter().flatten();
    endpoints
        .filter_map(|endpoint| endpoint.addresses.first()?.parse::<IpAddr>().ok())
        .map(|ip| SocketAddr::new(ip, port))
        .collect()
}

/// Reconnects to `address` forever. Consecutive equal errors are logged once.
async fn maintain_connection(
    address: SocketAddr,
    connector: TlsConnector,
    connections: watch::Sender<Connections>,
) {
    let mut previous_error = None;
    loop {
        let result = run_connection(address, &connector, &connections).await;
        let error = result.err().map(|error| format_error_chain(&error));
        if error.is_some() && error != previous_error {
            tracing::info!(%address, error, "no connection to a controller replica");
        }
        previous_error = error;
        sleep(RECONNECT_DELAY).await;
    }
}

/// Connects, and records heartbeats in `connections` until the replica ends their stream.
async fn run_connection(
    address: SocketAddr,
    connector: &TlsConnector,
    connections: &watch::Sender<Connections>,
) -> Result<(), ConnectionError> {
    let registration = Registration {
        address,
        connections,
    };
    let (sender, mut heartbeats) = timeout(CONNECT_TIMEOUT, open_connection(address, connector))
        .await
        .map_err(|_| ConnectionError::ConnectTimeout)??;
    loop {
        let frame = match timeout(HEARTBEAT_TIMEOUT, heartbeats.frame()).await {
            Ok(frame) => frame,
            Err(_) => {
                registration.mark_unresponsive();
                timeout(RECONNECT_TIMEOUT, heartbeats.frame())
                    .await
                    .map_err(|_| ConnectionError::HeartbeatTimeout)?
            }
        };
        let Some(frame) = frame.transpose()? else {
            return Ok(());
        };
        if let Some(&byte) = frame.data_ref().and_then(|bytes| bytes.last()) {
            registration.record_heartbeat(Role::from_byte(byte), &sender);
        }
    }
}

/// Returns the connection's sender and its stream of heartbeats.
async fn open_connection(
    address: SocketAddr,
    connector: &TlsConnector,
) -> Result<(RequestSender, Incoming), ConnectionError> {
    let socket = TcpStream::connect(address).await?;
    socket.set_nodelay(true)?;
    let server_name = ServerName::try_from(CHANNEL_HOST).expect("the constant is a DNS name");
    let stream = connector.connect(server_name, socket).await?;
    let (mut sender, connection) =
        http2::handshake(TokioExecutor::new(), TokioIo::new(stream)).await?;
    // The task ends once the senders are dropped and the requests in flight have ended.
    tokio::spawn(connection);

    let request = http::Request::get(format!("https://{CHANNEL_HOST}{ROLE_PATH}"))
        .body(Full::default())
        .expect("the URI consists of constants");
    let response = sender.send_request(request).await?;
    if !response.status().is_success() {
        return Err(ConnectionError::UnexpectedStatus(response.status()));
    }
    Ok((sender, response.into_body()))
}

/// Owns one replica's entry in [`Connections`], and removes it on drop.
struct Registration<'a> {
    address: SocketAddr,
    connections: &'a watch::Sender<Connections>,
}

impl Registration<'_> {
    fn record_heartbeat(&self, role: Role, sender: &RequestSender) {
        let connection = ReplicaConnection {
            role,
            is_unresponsive: false,
            sender: sender.clone(),
        };
        self.connections.send_if_modified(|connections| {
            let previous = connections.insert(self.address, connection);
            previous.is_none_or(|previous| previous.is_unresponsive || previous.role != role)
        });
    }

    fn mark_unresponsive(&self) {
        self.connections.send_if_modified(|connections| {
            let Some(connection) = connections.get_mut(&self.address) else {
                return false;
            };
            connection.is_unresponsive = true;
            true
        });
    }
}

impl Drop for Registration<'_> {
    fn drop(&mut self) {
        self.connections
            .send_if_modified(|connections| connections.remove(&self.address).is_some());
    }
}
