//! One table of cases for both verifiers of server certificates: this crate's, and that of the
//! SDK's allocator client. The SDK is published, so it cannot depend on this crate.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::Router;
use dromos_sdk::allocator::{AllocationRequest, Allocator, Options, Pem, Tls};
use dromos_server::{ClientAuth, KeyUsage, PemKeyPair, TlsSettings, Validity};
use rcgen::{BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair};

use crate::harness::{
    HOST, TestServer, build_current_validity, build_expired_validity, build_future_validity,
    create_authority, load_identity,
};

const OTHER_HOST: &str = "other.example";

/// Which verifiers accept a certificate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum AcceptedBy {
    Both,
    Neither,
    OnlyServerCrate,
    OnlySdk,
}

/// Returns a self-signed certificate. `openssl req -x509` sets `is_ca`.
fn create_self_signed(host: &str, usage: KeyUsage, validity: Validity, is_ca: bool) -> PemKeyPair {
    let mut params = CertificateParams::new([host.to_owned()]).unwrap();
    params
        .distinguished_name
        .push(DnType::CommonName, "self-signed");
    params.not_before = validity.not_before.into();
    params.not_after = validity.not_after.into();
    params.extended_key_usages = vec![match usage {
        KeyUsage::Server => ExtendedKeyUsagePurpose::ServerAuth,
        KeyUsage::Client => ExtendedKeyUsagePurpose::ClientAuth,
    }];
    if is_ca {
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    }
    let key = KeyPair::generate().unwrap();
    PemKeyPair {
        certificate: params.self_signed(&key).unwrap().pem(),
        key: key.serialize_pem(),
    }
}

/// Serves `presented`, and connects with each verifier as a client of `HOST` that trusts `trusted`.
async fn run_verifiers(presented: &PemKeyPair, trusted: &PemKeyPair) -> AcceptedBy {
    let has_request = Arc::new(AtomicBool::new(false));
    let router = Router::new().fallback({
        let has_request = has_request.clone();
        async move || has_request.store(true, Ordering::Relaxed)
    });
    let tls = TlsSettings {
        identity: load_identity(presented),
        client_auth: ClientAuth::Disabled,
    };
    let server = TestServer::start(router, Some(tls)).await;

    let server_crate_accepts = server.connect_tls(trusted, None).await.is_ok();

    let sdk_tls = Tls {
        ca: Pem::Text(trusted.certificate.clone().into_bytes()),
        identity: None,
        server_name: Some(HOST.into()),
    };
    let mut options = Options::new(server.address.to_string(), sdk_tls);
    options.retry = false;
    // The call always fails, because the server is no allocator. It reaches the handler only after
    // a successful handshake.
    let _ = Allocator::new(options)
        .unwrap()
        .allocate(AllocationRequest::default())
        .await;
    let sdk_accepts = has_request.load(Ordering::Relaxed);

    server.shutdown.cancel();
    match (server_crate_accepts, sdk_accepts) {
        (true, true) => AcceptedBy::Both,
        (false, false) => AcceptedBy::Neither,
        (true, false) => AcceptedBy::OnlyServerCrate,
        (false, true) => AcceptedBy::OnlySdk,
    }
}

#[derive(Clone, Copy, Debug)]
enum TrustMode {
    /// A CA issued the certificate, and the client trusts that CA.
    Issuer,
    /// The client trusts another CA with the issuer's name.
    OtherIssuer,
    /// The client trusts the certificate itself, but not its issuer.
    PinnedLeaf,
    /// The certificate is self-signed and trusted, and has `CA:TRUE`.
    PinnedSelfSignedCa,
    /// The certificate is self-signed and trusted, and is no CA.
    PinnedSelfSignedLeaf,
    /// The certificate is self-signed with `CA:TRUE`, and the client trusts an unrelated CA.
    UntrustedSelfSignedCa,
}

#[tokio::test]
async fn verifiers_differ_only_in_listed_cases() {
    use AcceptedBy::{Both, Neither, OnlySdk, OnlyServerCrate};
    use KeyUsage::{Client, Server};
    use TrustMode::*;

    let current = build_current_validity();
    let expired = build_expired_validity();
    let future = build_future_validity();
    let cases = [
        (Issuer, HOST, Server, current, Both),
        (Issuer, OTHER_HOST, Server, current, Neither),
        (Issuer, HOST, Client, current, Neither),
        (Issuer, HOST, Server, expired, Neither),
        (Issuer, HOST, Server, future, Neither),
        (OtherIssuer, HOST, Server, current, Neither),
        // The SDK pins a certificate only if webpki rejects it for being a CA.
        (PinnedLeaf, HOST, Server, current, OnlyServerCrate),
        (PinnedLeaf, OTHER_HOST, Server, current, Neither),
        (PinnedLeaf, HOST, Client, current, Neither),
        (PinnedLeaf, HOST, Server, expired, Neither),
        (PinnedSelfSignedCa, HOST, Server, current, Both),
        (PinnedSelfSignedCa, OTHER_HOST, Server, current, Neither),
        // The SDK does not check the extended key usage of a pinned CA certificate.
        (PinnedSelfSignedCa, HOST, Client, current, OnlySdk),
        (PinnedSelfSignedCa, HOST, Server, expired, Neither),
        (PinnedSelfSignedCa, HOST, Server, future, Neither),
        (PinnedSelfSignedLeaf, HOST, Server, current, Both),
        (PinnedSelfSignedLeaf, HOST, Client, current, Neither),
        (PinnedSelfSignedLeaf, HOST, Server, expired, Neither),
        (UntrustedSelfSignedCa, HOST, Server, current, Neither),
    ];
    let authority = create_authority("ca");
    let other_authority = create_authority("ca");
    for (trust_mode, host, usage, validity, expected) in cases {
        let presented = match trust_mode {
            Issuer | OtherIssuer | PinnedLeaf => authority
                .issue("leaf", &[host.into()], &[usage], validity)
                .unwrap(),
            PinnedSelfSignedCa | UntrustedSelfSignedCa => {
                create_self_signed(host, usage, validity, true)
            }
            PinnedSelfSignedLeaf => create_self_signed(host, usage, validity, false),
        };
        let trusted = match trust_mode {
            Issuer => authority.pem(),
            OtherIssuer | UntrustedSelfSignedCa => other_authority.pem(),
            PinnedLeaf | PinnedSelfSignedCa | PinnedSelfSignedLeaf => &presented,
        };
        let actual = run_verifiers(&presented, trusted).await;
        assert_eq!(
            actual, expected,
            "{trust_mode:?} {host} {usage:?} {validity:?}"
        );
    }
}

/// The SDK uses ring's crypto provider, which lacks P-521.
#[tokio::test]
async fn p521_server_certificate_is_accepted_only_by_server_crate() {
    let fixture = include_str!("../fixtures/p521-server.pem");
    let pem = PemKeyPair {
        certificate: fixture.into(),
        key: fixture.into(),
    };
    assert_eq!(run_verifiers(&pem, &pem).await, AcceptedBy::OnlyServerCrate);
}
