//! The accept loop of an HTTP/1.1 and HTTP/2 server, with or without TLS.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;

use axum::Router;
use axum::serve::Listener;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::connection::{Connection, Peer};
use crate::rejection_log::RejectionLog;
use crate::tls_config::TlsSettings;

const HANDSHAKE_CONCURRENCY: usize = 1024;

/// Returns the addresses to bind, in order of preference: dual-stack, then IPv4 for kernels
/// without IPv6.
pub fn wildcard_addresses(port: u16) -> [SocketAddr; 2] {
    [
        (Ipv6Addr::UNSPECIFIED, port).into(),
        (Ipv4Addr::UNSPECIFIED, port).into(),
    ]
}

/// Serves `router` until `shutdown` is cancelled, then waits up to 20 s for requests in flight.
///
/// A connection is drained in the same way when its client certificate is no longer trusted.
pub async fn serve(
    mut listener: TcpListener,
    router: Router,
    tls: Option<TlsSettings>,
    shutdown: CancellationToken,
) {
    let rejection_log = Arc::new(RejectionLog::default());
    let handshake_permits = Arc::new(Semaphore::new(HANDSHAKE_CONCURRENCY));
    let mut connections = JoinSet::new();
    loop {
        let accept = async {
            let permit = handshake_permits.clone().acquire_owned().await;
            let permit = permit.expect("the semaphore is never closed");
            let (socket, address) = Listener::accept(&mut listener).await;
            (permit, socket, address)
        };
        let (handshake_permit, socket, address) = tokio::select! {
            accepted = accept => accepted,
            Some(_) = connections.join_next() => continue,
            () = shutdown.cancelled() => break,
        };
        let connection = Connection {
            router: router.clone(),
            peer: Peer {
                address,
                certificate: None,
            },
            shutdown: shutdown.child_token(),
            rejection_log: rejection_log.clone(),
        };
        let tls = tls.clone();
        connections.spawn(async move {
            if let Err(error) = connection.run(socket, tls, handshake_permit).await {
                tracing::debug!(%address, %error, "connection failed");
            }
        });
    }
    drop(listener);
    while connections.join_next().await.is_some() {}
}
