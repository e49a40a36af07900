//! The connection to the allocator service, which reconnects whenever its socket has closed.

use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use http::Uri;
use http::uri::Authority;
use hyper_util::rt::TokioIo;
use tokio::io::{DuplexStream, copy, duplex, split};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::client::TlsStream;
use tokio_util::either::Either;
use tonic::transport::Channel;

use super::error::Error;
use super::tls::Tls;
use super::tls::errors::TrustError;
use crate::transport::connect_tcp;

const DEFAULT_PORT: u16 = 443;
const RELAY_BUFFER_BYTES: usize = 64 << 10;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// While a call is open, HTTP/2 pings distinguish an unresponsive replica from one that has queued
/// the request.
const PING_INTERVAL: Duration = Duration::from_secs(3);
const PING_TIMEOUT: Duration = Duration::from_secs(4);

/// A gRPC channel to the allocator service. Clones share the socket.
#[derive(Clone, Debug)]
pub struct Connection {
    channel: Channel,
    connector: Arc<Connector>,
}

/// Opens each of a channel's sockets.
#[derive(Debug)]
struct Connector {
    host: String,
    port: u16,
    tls: Option<Tls>,
    /// Why TLS failed on the latest connection. HTTP/2 would report only that it closed.
    last_trust_error: Mutex<Option<TrustError>>,
}

impl Connection {
    /// Validates `endpoint` and `tls`. The first call connects.
    pub fn new(endpoint: &str, tls: Option<Tls>) -> Result<Self, Error> {
        let Some((host, port)) = parse_endpoint(endpoint) else {
            let message = format!("endpoint must be a host or host:port, not {endpoint:?}");
            return Err(Error::Setup(message));
        };
        if let Some(tls) = &tls
            && let Err(error) = tls.build_connector(&host)
        {
            return Err(Error::Setup(error.to_string()));
        }

        let build_uri = |scheme| {
            format!("{scheme}://{endpoint}")
                .parse::<Uri>()
                .expect("`endpoint` is a valid URI authority")
        };
        let origin_scheme = if tls.is_some() { "https" } else { "http" };
        // With the scheme `http`, tonic leaves TLS to the connector.
        let builder = Channel::builder(build_uri("http"))
            .origin(build_uri(origin_scheme))
            .http2_keep_alive_interval(PING_INTERVAL)
            .keep_alive_timeout(PING_TIMEOUT);
        let connector = Arc::new(Connector {
            host,
            port,
            tls,
            last_trust_error: Mutex::default(),
        });
        let service_connector = connector.clone();
        let connect_service = tower::service_fn(move |_uri| {
            let connector = service_connector.clone();
            async move {
                let stream = timeout(CONNECT_TIMEOUT, connector.connect()).await??;
                io::Result::Ok(TokioIo::new(stream))
            }
        });
        Ok(Self {
            channel: builder.connect_with_connector_lazy(connect_service),
            connector,
        })
    }

    pub fn channel(&self) -> Channel {
        self.channel.clone()
    }

    pub fn last_trust_error(&self) -> Option<TrustError> {
        self.connector.lock_trust_error().clone()
    }
}

impl Connector {
    async fn connect(self: Arc<Self>) -> io::Result<Either<TcpStream, DuplexStream>> {
        *self.lock_trust_error() = None;
        let tcp_stream = connect_tcp(&self.host, self.port).await?;
        let Some(tls) = &self.tls else {
            return Ok(Either::Left(tcp_stream));
        };
        let (tls_connector, server_name) =
            tls.build_connector(&self.host).map_err(io::Error::other)?;
        let tls_stream = tls_connector
            .connect(server_name, tcp_stream)
            .await
            .inspect_err(|error| self.record_trust_error(error))?;
        let (channel_end, relay_end) = duplex(RELAY_BUFFER_BYTES);
        tokio::spawn(self.relay_bytes(tls_stream, relay_end));
        Ok(Either::Right(channel_end))
    }

    /// Copies bytes in both directions. In TLS 1.3 a server rejects a client certificate only after
    /// the handshake. A write may fail before that alert is read, so reading continues after a
    /// write error.
    async fn relay_bytes(self: Arc<Self>, server: TlsStream<TcpStream>, client: DuplexStream) {
        let (mut server_reader, mut server_writer) = split(server);
        let (mut client_reader, mut client_writer) = split(client);
        tokio::select! {
            Ok(_) = copy(&mut client_reader, &mut server_writer) => {}
            result = copy(&mut server_reader, &mut client_writer) => {
                if let Err(error) = result {
                    self.record_trust_error(&error);
                }
            }
        }
    }

    fn record_trust_error(&self, error: &io::Error) {
        if let Some(trust_error) = TrustError::from_io_error(error) {
            *self.lock_trust_error() = Some(trust_error);
        }
    }

    fn lock_trust_error(&self) -> MutexGuard<'_, Option<TrustError>> {
        self.last_trust_error
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }
}

/// Splits `endpoint` into a host without IPv6 brackets, and a port.
fn parse_endpoint(endpoint: &str) -> Option<(String, u16)> {
    let authority: Authority = endpoint.parse().ok()?;
    let port = match endpoint.strip_prefix(authority.host())? {
        "" => DEFAULT_PORT,
        suffix => suffix.strip_prefix(':')?.parse().ok()?,
    };
    let host = authority
        .host()
        .trim_start_matches('[')
        .trim_end_matches(']');
    if host.is_empty() || endpoint.contains('@') {
        return None;
    }
    Some((host.to_owned(), port))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn endpoint_parses_as_host_with_optional_port() {
        assert_eq!(
            parse_endpoint("lb.example"),
            Some(("lb.example".into(), 443))
        );
        assert_eq!(
            parse_endpoint("10.0.0.1:8443"),
            Some(("10.0.0.1".into(), 8443))
        );
        assert_eq!(
            parse_endpoint("[2001:db8::1]:1"),
            Some(("2001:db8::1".into(), 1))
        );
        for endpoint in [
            "",
            ":443",
            "a:",
            "a:65536",
            "a:b",
            "https://a",
            "a/path",
            "user@a",
            "a:1@a",
            "a b",
        ] {
            assert_eq!(parse_endpoint(endpoint), None, "{endpoint}");
        }
    }
}
