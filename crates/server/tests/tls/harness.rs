//! Certificates, a server on the loopback interface, and a minimal HTTP/1.1 client.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use axum::Router;
use dromos_server::{
    CertificateAuthority, Identity, KeyUsage, PemKeyPair, TlsSettings, TrustStore, Validity,
    Watched, build_client_config,
};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tokio_util::sync::CancellationToken;

pub const HOST: &str = "localhost";
pub const DAY: Duration = Duration::from_secs(24 * 3600);
pub const TIMEOUT: Duration = Duration::from_secs(30);

pub fn build_current_validity() -> Validity {
    Validity::starting_at(SystemTime::now(), DAY)
}

pub fn build_expired_validity() -> Validity {
    Validity::starting_at(SystemTime::now() - 2 * DAY, DAY)
}

pub fn build_future_validity() -> Validity {
    Validity::starting_at(SystemTime::now() + DAY, DAY)
}

pub fn create_authority(common_name: &str) -> CertificateAuthority {
    CertificateAuthority::new(common_name, build_current_validity()).unwrap()
}

/// Issues a certificate for `HOST` that is currently valid.
pub fn issue_certificate(authority: &CertificateAuthority, usage: KeyUsage) -> PemKeyPair {
    authority
        .issue("leaf", &[HOST.into()], &[usage], build_current_validity())
        .unwrap()
}

pub fn load_identity(pem: &PemKeyPair) -> Watched<Identity> {
    Watched::fixed(Identity::from_pem(pem.certificate.as_bytes(), pem.key.as_bytes()).unwrap())
}

pub fn load_trust_store(trusted: &PemKeyPair) -> TrustStore {
    TrustStore::from_pem(trusted.certificate.as_bytes()).unwrap()
}

pub struct TestServer {
    pub address: SocketAddr,
    pub shutdown: CancellationToken,
    pub task: JoinHandle<()>,
}

impl TestServer {
    pub async fn start(router: Router, tls: Option<TlsSettings>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let shutdown = CancellationToken::new();
        let task = tokio::spawn(dromos_server::serve(
            listener,
            router,
            tls,
            shutdown.clone(),
        ));
        Self {
            address,
            shutdown,
            task,
        }
    }

    /// Runs a handshake as a client that trusts the certificate of `trusted`.
    pub async fn connect_tls(
        &self,
        trusted: &PemKeyPair,
        client_certificate: Option<&PemKeyPair>,
    ) -> io::Result<TlsStream<TcpStream>> {
        let trust_store = Watched::fixed(load_trust_store(trusted));
        let config = build_client_config(trust_store, client_certificate.map(load_identity));
        let socket = TcpStream::connect(self.address).await?;
        let connector = TlsConnector::from(Arc::new(config));
        connector.connect(HOST.try_into().unwrap(), socket).await
    }
}

/// Sends a GET request, and returns the head of the response, which must have no body.
pub async fn send_request(
    stream: &mut (impl AsyncRead + AsyncWrite + Unpin),
) -> io::Result<String> {
    stream
        .write_all(b"GET / HTTP/1.1\r\nhost: localhost\r\n\r\n")
        .await?;
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        head.push(stream.read_u8().await?.into());
    }
    Ok(head)
}

/// Panics unless the server closes `stream` within `TIMEOUT`, without sending more data.
pub async fn wait_for_close(stream: &mut (impl AsyncRead + Unpin)) {
    let result = tokio::time::timeout(TIMEOUT, stream.read_u8()).await;
    let result = result.expect("the server did not close the connection");
    assert!(
        result.is_err(),
        "expected the end of the stream, got {result:?}"
    );
}
