//! TCP connection setup and classification of transport errors, for the sidecar and allocator
//! clients.

use std::error::Error;
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};

use tokio::net::TcpStream;
use tonic::{ConnectError, Status};

/// Connects to `host` and `port`, and sets `TCP_NODELAY`.
pub async fn connect_tcp(host: &str, port: u16) -> io::Result<TcpStream> {
    let stream = if host == "localhost" {
        // A static binary in an empty image has no resolver configuration.
        let loopback_addresses: [SocketAddr; 2] = [
            (Ipv4Addr::LOCALHOST, port).into(),
            (Ipv6Addr::LOCALHOST, port).into(),
        ];
        TcpStream::connect(loopback_addresses.as_slice()).await?
    } else {
        TcpStream::connect((host, port)).await?
    };
    stream.set_nodelay(true)?;
    Ok(stream)
}

/// Whether tonic created `status` from a local error. A status that the server sent has no source.
pub fn is_transport_error(status: &Status) -> bool {
    status.source().is_some()
}

/// Whether the call failed before its request was sent, so that a retry is always safe.
pub fn is_unsent(status: &Status) -> bool {
    iter_sources(status).any(|source| {
        let is_canceled = source.downcast_ref().is_some_and(hyper::Error::is_canceled);
        source.is::<ConnectError>() || is_canceled
    })
}

/// Iterates over the source chain of `status`. The last item is the root cause.
pub fn iter_sources(status: &Status) -> impl Iterator<Item = &(dyn Error + 'static)> {
    std::iter::successors(status.source(), |&error| error.source())
}
