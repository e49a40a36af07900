//! A running server applies changes to its identity and trust store.

use axum::Router;
use dromos_server::{ClientAuth, Identity, KeyUsage, PemKeyPair, TlsSettings, TrustStore, Watched};
use tokio::time::timeout;

use crate::fake_secret::FakeSecret;
use crate::harness::{
    TIMEOUT, TestServer, create_authority, issue_certificate, load_identity, send_request,
    wait_for_close,
};

/// Waits until the value of `watched` is one for which `predicate` is true.
async fn wait_for_value<T: Send + Sync + 'static>(
    watched: &mut Watched<T>,
    predicate: impl Fn(&T) -> bool,
) {
    while !watched.get().is_some_and(|value| predicate(&value)) {
        timeout(TIMEOUT, watched.changed()).await.unwrap();
    }
}

fn trusts_client(trust_store: &TrustStore, client: &PemKeyPair) -> bool {
    trust_store
        .verify_client_pem(client.certificate.as_bytes())
        .is_ok()
}

#[tokio::test]
async fn new_identity_applies_to_new_connections_only() {
    let (secret, mut identity) = FakeSecret::watch(Identity::from_entries);
    let tls = TlsSettings {
        identity: identity.clone(),
        client_auth: ClientAuth::Disabled,
    };
    let server = TestServer::start(Router::new(), Some(tls)).await;
    let old_authority = create_authority("old");
    let new_authority = create_authority("new");
    assert!(server.connect_tls(old_authority.pem(), None).await.is_err());

    let mut rotate_to = async |authority| {
        let pem = issue_certificate(authority, KeyUsage::Server);
        secret.set_entries(&[("tls.crt", &pem.certificate), ("tls.key", &pem.key)]);
        timeout(TIMEOUT, identity.changed()).await.unwrap();
    };
    rotate_to(&old_authority).await;
    let mut old_connection = server.connect_tls(old_authority.pem(), None).await.unwrap();

    rotate_to(&new_authority).await;
    assert!(server.connect_tls(old_authority.pem(), None).await.is_err());
    assert!(server.connect_tls(new_authority.pem(), None).await.is_ok());
    assert!(send_request(&mut old_connection).await.is_ok());
}

#[tokio::test(start_paused = true)]
async fn invalid_update_keeps_previous_identity() {
    let (secret, mut identity) = FakeSecret::watch(Identity::from_entries);
    let pem = issue_certificate(&create_authority("ca"), KeyUsage::Server);
    secret.set_entries(&[("tls.crt", &pem.certificate), ("tls.key", &pem.key)]);
    timeout(TIMEOUT, identity.changed()).await.unwrap();

    secret.set_entries(&[("tls.crt", &pem.certificate), ("tls.key", "invalid")]);
    assert!(timeout(TIMEOUT, identity.changed()).await.is_err());
    assert!(identity.get().is_some());
}

#[tokio::test]
async fn removal_from_trust_store_closes_only_that_clients_connections() {
    let server_authority = create_authority("server");
    let kept_authority = create_authority("kept");
    let removed_authority = create_authority("removed");
    let kept_client = issue_certificate(&kept_authority, KeyUsage::Client);
    let removed_client = issue_certificate(&removed_authority, KeyUsage::Client);
    let kept_entry = ("kept.crt", kept_authority.pem().certificate.as_str());
    let removed_entry = ("removed.crt", removed_authority.pem().certificate.as_str());

    let (secret, mut trust_store) = FakeSecret::watch(TrustStore::from_entries);
    secret.set_entries(&[kept_entry, removed_entry]);
    wait_for_value(&mut trust_store, |store| {
        trusts_client(store, &removed_client)
    })
    .await;
    let tls = TlsSettings {
        identity: load_identity(&issue_certificate(&server_authority, KeyUsage::Server)),
        client_auth: ClientAuth::Required(trust_store),
    };
    let server = TestServer::start(Router::new(), Some(tls)).await;
    let connect = async |client| {
        let mut stream = server
            .connect_tls(server_authority.pem(), Some(client))
            .await?;
        send_request(&mut stream).await?;
        std::io::Result::Ok(stream)
    };
    let mut kept_connection = connect(&kept_client).await.unwrap();
    let mut removed_connection = connect(&removed_client).await.unwrap();

    secret.set_entries(&[kept_entry]);
    wait_for_close(&mut removed_connection).await;
    assert!(connect(&removed_client).await.is_err());
    assert!(send_request(&mut kept_connection).await.is_ok());
}
