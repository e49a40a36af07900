//! Handshakes with client certificates that OpenSSL created. `fixtures/generate.sh` writes them.

use std::io::{self, Write};
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use axum::{Extension, Router};
use base64::prelude::{BASE64_STANDARD, Engine};
use dromos_server::{
    CertificateAuthority, ClientAuth, Identity, KeyUsage, Peer, TlsSettings, TrustStore, Validity,
    Watched,
};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::version::{TLS12, TLS13};
use rustls::{ClientConfig, RootCertStore, SupportedProtocolVersion};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;
use tokio_rustls::TlsConnector;
use tokio_util::sync::CancellationToken;
use tracing::subscriber::DefaultGuard;

fn read_fixture(name: &str) -> Vec<u8> {
    std::fs::read(format!(
        "{}/tests/fixtures/{name}.pem",
        env!("CARGO_MANIFEST_DIR")
    ))
    .unwrap()
}

fn load_trust_store(names: &[&str]) -> Watched<TrustStore> {
    let pem: Vec<u8> = names.iter().flat_map(|name| read_fixture(name)).collect();
    Watched::fixed(TrustStore::from_pem(&pem).unwrap())
}

fn build_validity() -> Validity {
    Validity::starting_at(SystemTime::now(), Duration::from_secs(3600))
}

/// A certificate and a key that need not match.
struct Credentials {
    certificate: Vec<u8>,
    key: Vec<u8>,
}

impl Credentials {
    fn from_fixture(name: &str) -> Self {
        Self {
            certificate: read_fixture(name),
            key: read_fixture(name),
        }
    }

    fn issue_untrusted(common_name: &str) -> Self {
        let authority = CertificateAuthority::new("untrusted", build_validity()).unwrap();
        let pem = authority
            .issue(common_name, &[], &[KeyUsage::Client], build_validity())
            .unwrap();
        Self {
            certificate: pem.certificate.into(),
            key: pem.key.into(),
        }
    }
}

#[derive(Clone, Default)]
struct LogBuffer(Arc<Mutex<Vec<u8>>>);

impl Write for LogBuffer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().extend_from_slice(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Responds to each request with the common name of the client's trusted certificate.
struct TestServer {
    address: SocketAddr,
    roots: RootCertStore,
    shutdown: CancellationToken,
    task: JoinHandle<()>,
    log: LogBuffer,
    _log_guard: DefaultGuard,
}

impl TestServer {
    async fn start(client_auth: ClientAuth) -> Self {
        let log = LogBuffer::default();
        let writer = log.clone();
        let subscriber = tracing_subscriber::fmt()
            .json()
            .with_writer(move || writer.clone())
            .finish();
        let _log_guard = tracing::subscriber::set_default(subscriber);

        let authority = CertificateAuthority::new("server", build_validity()).unwrap();
        let pem = authority
            .issue(
                "server",
                &["localhost".into()],
                &[KeyUsage::Server],
                build_validity(),
            )
            .unwrap();
        let identity = Watched::fixed(
            Identity::from_pem(pem.certificate.as_bytes(), pem.key.as_bytes()).unwrap(),
        );
        let mut roots = RootCertStore::empty();
        roots
            .add(CertificateDer::from_pem_slice(authority.pem().certificate.as_bytes()).unwrap())
            .unwrap();

        let router = Router::new().fallback(async |Extension(peer): Extension<Peer>| {
            peer.certificate.map_or("anonymous".into(), |certificate| {
                certificate.common_name.clone()
            })
        });
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let shutdown = CancellationToken::new();
        let task = tokio::spawn(dromos_server::serve(
            listener,
            router,
            Some(TlsSettings {
                identity,
                client_auth,
            }),
            shutdown.clone(),
        ));
        Self {
            address,
            roots,
            shutdown,
            task,
            log,
            _log_guard,
        }
    }

    /// Returns the response's body, or `None` if the connection fails.
    async fn send_request(
        &self,
        credentials: Option<&Credentials>,
        version: &'static SupportedProtocolVersion,
    ) -> Option<String> {
        let provider = dromos_server::build_client_config(load_trust_store(&["authority"]), None)
            .crypto_provider()
            .clone();
        let builder = ClientConfig::builder_with_provider(provider.clone())
            .with_protocol_versions(&[version])
            .unwrap()
            .with_root_certificates(self.roots.clone());
        let config = match credentials {
            None => builder.with_no_client_auth(),
            Some(credentials) => {
                let chain = vec![CertificateDer::from_pem_slice(&credentials.certificate).unwrap()];
                let key = PrivateKeyDer::from_pem_slice(&credentials.key).unwrap();
                let certified_key =
                    CertifiedKey::new(chain, provider.key_provider.load_private_key(key).unwrap());
                builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(certified_key)))
            }
        };
        let socket = TcpStream::connect(self.address).await.unwrap();
        let connector = TlsConnector::from(Arc::new(config));
        let mut stream = connector
            .connect("localhost".try_into().unwrap(), socket)
            .await
            .ok()?;
        stream
            .write_all(b"GET / HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\n\r\n")
            .await
            .ok()?;
        let mut response = String::new();
        stream.read_to_string(&mut response).await.ok()?;
        Some(response.split_once("\r\n\r\n")?.1.into())
    }

    /// Waits until every connection has ended, and returns the lines of the log.
    async fn stop_and_read_log(self) -> Vec<String> {
        self.shutdown.cancel();
        self.task.await.unwrap();
        String::from_utf8_lossy(&self.log.0.lock().unwrap())
            .lines()
            .map(String::from)
            .collect()
    }
}

#[tokio::test]
async fn p521_certificates_are_accepted() {
    let server = TestServer::start(ClientAuth::Required(load_trust_store(&[
        "authority",
        "self-signed",
    ])))
    .await;
    for name in ["p521-sha256", "p521-sha384", "p521-sha512", "self-signed"] {
        for version in [&TLS12, &TLS13] {
            let body = server
                .send_request(Some(&Credentials::from_fixture(name)), version)
                .await;
            assert_eq!(body.as_deref(), Some(name), "{version:?}");
        }
        Identity::from_pem(&read_fixture(name), &read_fixture(name)).unwrap();
    }
    assert_eq!(server.stop_and_read_log().await, [""; 0]);
}

#[tokio::test]
async fn p521_certificate_is_rejected_with_wrong_key_or_modified_subject() {
    let server = TestServer::start(ClientAuth::Required(load_trust_store(&["authority"]))).await;
    let mismatched = Credentials {
        certificate: read_fixture("p521-sha512"),
        key: read_fixture("p521-sha256"),
    };
    for version in [&TLS12, &TLS13] {
        assert_eq!(server.send_request(Some(&mismatched), version).await, None);
    }
    assert!(Identity::from_pem(&mismatched.certificate, &mismatched.key).is_err());

    let mut der = CertificateDer::from_pem_slice(&read_fixture("p521-sha256"))
        .unwrap()
        .to_vec();
    let subject_index = der.windows(4).position(|bytes| bytes == b"p521").unwrap();
    der[subject_index] = b'q';
    let certificate = format!(
        "-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n",
        BASE64_STANDARD.encode(der)
    );
    let changed = Credentials {
        certificate: certificate.into(),
        key: read_fixture("p521-sha256"),
    };
    assert_eq!(server.send_request(Some(&changed), &TLS13).await, None);

    let log = server.stop_and_read_log().await;
    assert!(
        log.len() == 2 && log.iter().all(|line| line.contains("BadSignature")),
        "{log:#?}"
    );
}

#[tokio::test]
async fn each_rejected_certificate_is_logged_once_with_cause() {
    let server = TestServer::start(ClientAuth::Required(load_trust_store(&["authority"]))).await;
    let cases = [
        (
            Some(Credentials::from_fixture("version-1")),
            "CN=version-1",
            "X.509 version 1 is not supported",
        ),
        (
            Some(Credentials::issue_untrusted("unknown")),
            "CN=unknown",
            "UnknownIssuer",
        ),
        (None, "", "sent no certificate"),
    ];
    for (credentials, ..) in &cases {
        for version in [&TLS12, &TLS13] {
            assert_eq!(
                server.send_request(credentials.as_ref(), version).await,
                None
            );
        }
    }
    let log = server.stop_and_read_log().await;
    assert_eq!(log.len(), cases.len(), "{log:#?}");
    for (line, (_, subject, cause)) in log.iter().zip(cases) {
        assert!(
            ["WARN", "127.0.0.1", subject, cause]
                .iter()
                .all(|text| line.contains(text)),
            "{line}"
        );
    }
}

#[tokio::test]
async fn rejected_optional_certificate_is_logged() {
    let server = TestServer::start(ClientAuth::Optional(load_trust_store(&["version-1"]))).await;
    assert_eq!(
        server.send_request(None, &TLS13).await.unwrap(),
        "anonymous"
    );
    assert_eq!(
        server
            .send_request(Some(&Credentials::issue_untrusted("a")), &TLS13)
            .await
            .unwrap(),
        "anonymous"
    );
    assert_eq!(
        server
            .send_request(Some(&Credentials::from_fixture("version-1")), &TLS13)
            .await,
        None
    );
    let log = server.stop_and_read_log().await;
    assert!(
        log.len() == 2 && log[0].contains("UnknownIssuer") && log[1].contains("X.509 version 1"),
        "{log:#?}"
    );
}

#[tokio::test]
async fn rejection_log_is_rate_limited() {
    let server = TestServer::start(ClientAuth::Required(load_trust_store(&["authority"]))).await;
    for index in 0..15 {
        if index == 14 {
            tokio::time::pause();
            tokio::time::advance(Duration::from_secs(61)).await;
            tokio::time::resume();
        }
        let credentials = Credentials::issue_untrusted(&format!("client-{index}"));
        assert_eq!(server.send_request(Some(&credentials), &TLS13).await, None);
    }
    let log = server.stop_and_read_log().await;
    assert_eq!(log.len(), 11, "{log:#?}");
    assert!(
        log[10].contains("client-14") && log[10].contains(r#""suppressed_count":4"#),
        "{}",
        log[10]
    );
}
