//! One accepted connection: TLS handshake, client authentication, HTTP and graceful shutdown.

use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use axum::Router;
use hyper::body::Incoming;
use hyper::header::{CONNECTION, HeaderValue};
use hyper::{Request, Version};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto;
use rustls::CertificateError;
use rustls::pki_types::{CertificateDer, UnixTime};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, BufReader};
use tokio::net::TcpStream;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;
use tokio_util::sync::CancellationToken;
use tower::ServiceExt;

use crate::certificate::CertificateInfo;
use crate::rejection_log::RejectionLog;
use crate::tls_config::{ClientVerifier, TlsSettings};
use crate::trust_store::TrustStore;
use crate::watched::Watched;

/// The maximum number of concurrent requests on one HTTP/2 connection.
pub const MAX_STREAMS_PER_CONNECTION: u32 = 10_240;

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// Exceeds the 90 s idle timeout of Go clients, such as the API server. The client therefore
/// closes an idle connection first, and no request races with a close by the server.
const IDLE_TIMEOUT: Duration = Duration::from_secs(120);
const PING_INTERVAL: Duration = Duration::from_secs(30);
/// HTTP/1.1 can announce a close only in a response, so at shutdown a connection waits this long
/// for a final request.
const FINAL_REQUEST_TIMEOUT: Duration = Duration::from_secs(1);
const DRAIN_TIMEOUT: Duration = Duration::from_secs(20);
const HTTP2_PREFACE_PREFIX: &[u8] = b"PRI";

/// The client of a connection. Every request has it as an extension.
#[derive(Clone, Debug)]
pub struct Peer {
    pub address: SocketAddr,
    /// The client's certificate, if it sent a trusted one.
    pub certificate: Option<Arc<CertificateInfo>>,
}

pub(crate) struct Connection {
    pub router: Router,
    pub peer: Peer,
    /// Cancelled when the server shuts down, or when the client certificate is no longer trusted.
    pub shutdown: CancellationToken,
    pub rejection_log: Arc<RejectionLog>,
}

impl Connection {
    /// Serves `socket` until it closes. Releases `handshake_permit` after the TLS handshake.
    pub(crate) async fn run(
        mut self,
        socket: TcpStream,
        tls: Option<TlsSettings>,
        handshake_permit: OwnedSemaphorePermit,
    ) -> io::Result<()> {
        socket.set_nodelay(true)?;
        let Some(tls) = tls else {
            drop(handshake_permit);
            return self.serve_connection(socket).await;
        };
        let stream = timeout(HANDSHAKE_TIMEOUT, self.accept_tls(socket, &tls)).await??;
        drop(handshake_permit);

        let (_, session) = stream.get_ref();
        let chain = session.peer_certificates().unwrap_or_default().to_vec();
        let Some(mut trust_store) = tls.client_auth.trust_store().cloned() else {
            return self.serve_connection(stream).await;
        };
        let Some(leaf) = chain.first() else {
            return self.serve_connection(stream).await;
        };
        if let Err(error) = verify_client_chain(&trust_store, &chain) {
            self.rejection_log
                .log_rejection(self.peer.address, Some(leaf), &error);
            return self.serve_connection(stream).await;
        }
        self.peer.certificate = CertificateInfo::from_der(leaf).ok().map(Arc::new);
        let shutdown = self.shutdown.clone();
        let shut_down_when_revoked = async {
            while verify_client_chain(&trust_store, &chain).is_ok() {
                trust_store.changed().await;
            }
            shutdown.cancel();
            std::future::pending().await
        };
        tokio::select! {
            result = self.serve_connection(stream) => result,
            never = shut_down_when_revoked => never,
        }
    }

    /// Runs the handshake, and logs a failure that the client's certificate caused.
    async fn accept_tls(
        &self,
        socket: TcpStream,
        tls: &TlsSettings,
    ) -> io::Result<TlsStream<TcpStream>> {
        let verifier = Arc::new(ClientVerifier {
            client_auth: tls.client_auth.clone(),
            leaf: OnceLock::new(),
        });
        let config = tls.build_server_config(verifier.clone());
        let result = TlsAcceptor::from(Arc::new(config)).accept(socket).await;
        if let Err(error) = &result
            && let Some(source) = error.get_ref()
            && let Some(tls_error) = source.downcast_ref::<rustls::Error>()
        {
            let leaf = verifier.leaf.get();
            if leaf.is_some() || *tls_error == rustls::Error::NoCertificatesPresented {
                self.rejection_log
                    .log_rejection(self.peer.address, leaf, tls_error);
            }
        }
        result
    }

    /// Serves HTTP/1.1 or HTTP/2 on `stream`, and drains it when `self.shutdown` is cancelled.
    async fn serve_connection(
        self,
        stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    ) -> io::Result<()> {
        let Self {
            router,
            peer,
            shutdown,
            ..
        } = self;
        let mut stream = BufReader::new(stream);
        let is_http2 = tokio::select! {
            first_bytes = timeout(IDLE_TIMEOUT, stream.fill_buf()) => {
                first_bytes??.starts_with(HTTP2_PREFACE_PREFIX)
            }
            () = wait_for_final_request_timeout(&shutdown) => return Ok(()),
        };

        let service = hyper::service::service_fn(|mut request: Request<Incoming>| {
            request.extensions_mut().insert(peer.clone());
            let router = router.clone();
            let shutdown = shutdown.clone();
            async move {
                let is_http1 = request.version() < Version::HTTP_2;
                let Ok(mut response) = router.oneshot(request).await;
                if is_http1 && shutdown.is_cancelled() {
                    let close = HeaderValue::from_static("close");
                    response.headers_mut().insert(CONNECTION, close);
                }
                io::Result::Ok(response)
            }
        });
        let builder = create_http_builder();
        let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), service));
        tokio::select! {
            result = connection.as_mut() => return result.map_err(io::Error::other),
            () = shutdown.cancelled(), if is_http2 => {}
            () = wait_for_final_request_timeout(&shutdown) => {}
        }
        connection.as_mut().graceful_shutdown();
        let result = timeout(DRAIN_TIMEOUT, connection).await?;
        result.map_err(io::Error::other)
    }
}

fn create_http_builder() -> auto::Builder<TokioExecutor> {
    let mut builder = auto::Builder::new(TokioExecutor::new());
    builder
        .http1()
        .timer(TokioTimer::new())
        .header_read_timeout(IDLE_TIMEOUT);
    builder
        .http2()
        .timer(TokioTimer::new())
        .keep_alive_interval(PING_INTERVAL)
        .max_concurrent_streams(MAX_STREAMS_PER_CONNECTION);
    builder
}

async fn wait_for_final_request_timeout(shutdown: &CancellationToken) {
    shutdown.cancelled().await;
    sleep(FINAL_REQUEST_TIMEOUT).await;
}

fn verify_client_chain(
    trust_store: &Watched<TrustStore>,
    chain: &[CertificateDer<'_>],
) -> Result<(), rustls::Error> {
    let (leaf, intermediates) = chain
        .split_first()
        .ok_or(rustls::Error::NoCertificatesPresented)?;
    let trust_store = trust_store.get().ok_or(CertificateError::UnknownIssuer)?;
    trust_store.verify_client(leaf, intermediates, UnixTime::now())
}
