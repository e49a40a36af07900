//! A TLS server for a third-party admission webhook, which the test runs on the node's address.

use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_STANDARD, Engine};
use dromos_e2e::Cluster;
use dromos_server::{
    CertificateAuthority, ClientAuth, Identity, KeyUsage, TlsSettings, Validity, Watched,
};
use serde_json::{Value, json};
use tokio::net::TcpListener;

/// Serves `router` over TLS, and returns the `clientConfig` of a webhook that calls its path `/`.
pub async fn serve_webhook(router: axum::Router) -> Value {
    let validity = Validity::starting_at(SystemTime::now(), Duration::from_secs(3600));
    let authority = CertificateAuthority::new("webhook", validity).unwrap();
    let pem = authority
        .issue(
            "webhook",
            &[Cluster::NODE_IP.to_string()],
            &[KeyUsage::Server],
            validity,
        )
        .unwrap();
    let identity =
        Watched::fixed(Identity::from_pem(pem.certificate.as_bytes(), pem.key.as_bytes()).unwrap());
    let listener = TcpListener::bind((Cluster::NODE_IP, 0)).await.unwrap();
    let url = format!("https://{}/", listener.local_addr().unwrap());
    let tls = TlsSettings {
        identity,
        client_auth: ClientAuth::Disabled,
    };
    tokio::spawn(dromos_server::serve(
        listener,
        router,
        Some(tls),
        Default::default(),
    ));
    json!({"url": url, "caBundle": BASE64_STANDARD.encode(&authority.pem().certificate)})
}
