//! Tests certificate verification with in-memory TLS handshakes.

use std::io;

use rcgen::{BasicConstraints, Certificate, CertificateParams, IsCa, KeyPair, date_time_ymd};
use rustls::ServerConfig;
use tokio_rustls::TlsAcceptor;

use super::*;

struct ServerIdentity {
    certificate: Certificate,
    key: KeyPair,
}

/// Generates a self-signed CA certificate for the name `allocator`, as `openssl req -x509` does.
fn generate_self_signed(expiry_year: i32) -> ServerIdentity {
    let mut params = CertificateParams::new(["allocator".to_owned()]).unwrap();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.not_after = date_time_ymd(expiry_year, 1, 1);
    let key = KeyPair::generate().unwrap();
    let certificate = params.self_signed(&key).unwrap();
    ServerIdentity { certificate, key }
}

/// Returns the result of the client, which trusts `ca_pem` and connects to `host`.
async fn run_handshake(server: &ServerIdentity, ca_pem: &str, host: &str) -> io::Result<()> {
    let tls = Tls {
        ca: Pem::Text(ca_pem.into()),
        identity: None,
        server_name: None,
    };
    let (connector, server_name) = tls.build_connector(host).unwrap();
    let provider = connector.config().crypto_provider().clone();
    let chain = vec![server.certificate.der().clone()];
    let key = server.key.serialize_der().try_into().unwrap();
    let server_config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(chain, key)
        .unwrap();
    let acceptor = TlsAcceptor::from(Arc::new(server_config));
    let (client_stream, server_stream) = tokio::io::duplex(1 << 16);
    let (client_result, _) = tokio::join!(
        connector.connect(server_name, client_stream),
        acceptor.accept(server_stream)
    );
    client_result?;
    Ok(())
}

#[tokio::test]
async fn self_signed_leaf_must_be_trusted_unexpired_and_match_host() {
    let valid = generate_self_signed(4000);
    let valid_pem = valid.certificate.pem();
    let expired = generate_self_signed(2001);
    let expired_pem = expired.certificate.pem();
    run_handshake(&valid, &valid_pem, "allocator")
        .await
        .unwrap();

    let error = run_handshake(&valid, &valid_pem, "other-host")
        .await
        .unwrap_err();
    assert!(error.to_string().contains("not valid for name"));

    let error = run_handshake(&expired, &expired_pem, "allocator")
        .await
        .unwrap_err();
    assert!(error.to_string().contains("expired"));

    let error = run_handshake(&valid, &expired_pem, "allocator")
        .await
        .unwrap_err();
    assert!(error.to_string().contains("invalid peer certificate"));
}

#[tokio::test]
async fn ca_bundle_accepts_bom_crlf_and_comments() {
    let server = generate_self_signed(4000);
    let server_pem = server.certificate.pem();
    let other_pem = generate_self_signed(4000).certificate.pem();
    for (first, second) in [(&other_pem, &server_pem), (&server_pem, &other_pem)] {
        let bundle = format!("\u{feff}{first}# A comment\n{second}").replace('\n', "\r\n");
        run_handshake(&server, &bundle, "allocator").await.unwrap();
    }
}
