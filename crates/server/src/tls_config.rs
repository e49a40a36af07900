//! rustls configurations that read the current identity and trust store at each handshake.
//!
//! Session resumption is disabled, because it would skip verification against the current trust
//! store.

use std::sync::{Arc, OnceLock};

use rustls::client::Resumption;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::NoServerSessionStorage;
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, DistinguishedName, ServerConfig,
    SignatureScheme,
};

use crate::crypto_provider::CRYPTO_PROVIDER;
use crate::identity::Identity;
use crate::trust_store::TrustStore;
use crate::watched::Watched;

/// The TLS settings of a server.
#[derive(Clone, Debug)]
pub struct TlsSettings {
    pub identity: Watched<Identity>,
    pub client_auth: ClientAuth,
}

/// How a server authenticates its clients.
#[derive(Clone, Debug)]
pub enum ClientAuth {
    /// No client certificate is requested.
    Disabled,
    /// Every handshake succeeds, and [`Peer::certificate`](crate::Peer) is set only for a
    /// trusted certificate.
    Optional(Watched<TrustStore>),
    /// A handshake without a trusted certificate fails.
    Required(Watched<TrustStore>),
}

impl ClientAuth {
    pub(crate) fn trust_store(&self) -> Option<&Watched<TrustStore>> {
        match self {
            Self::Disabled => None,
            Self::Optional(trust_store) | Self::Required(trust_store) => Some(trust_store),
        }
    }
}

impl TlsSettings {
    /// Waits until the identity and the trust store are loaded.
    pub async fn wait_until_loaded(&self) {
        self.identity.wait_until_loaded().await;
        if let Some(trust_store) = self.client_auth.trust_store() {
            trust_store.wait_until_loaded().await;
        }
    }

    pub(crate) fn build_server_config(&self, verifier: Arc<ClientVerifier>) -> ServerConfig {
        let mut config = ServerConfig::builder_with_provider(CRYPTO_PROVIDER.clone())
            .with_safe_default_protocol_versions()
            .expect("ring supports the default versions")
            .with_client_cert_verifier(verifier)
            .with_cert_resolver(Arc::new(self.identity.clone()));
        config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        config.session_storage = Arc::new(NoServerSessionStorage {});
        config.send_tls13_tickets = 0;
        config
    }
}

/// Builds the configuration of a client that verifies servers with `trust_store` and presents
/// `identity`. The caller sets ALPN.
pub fn build_client_config(
    trust_store: Watched<TrustStore>,
    identity: Option<Watched<Identity>>,
) -> ClientConfig {
    let builder = ClientConfig::builder_with_provider(CRYPTO_PROVIDER.clone())
        .with_safe_default_protocol_versions()
        .expect("ring supports the default versions")
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(trust_store));
    let mut config = match identity {
        Some(identity) => builder.with_client_cert_resolver(Arc::new(identity)),
        None => builder.with_no_client_auth(),
    };
    config.resumption = Resumption::disabled();
    config
}

/// Implements the methods that rustls's two verifier traits have in common, which verify that the
/// peer has its certificate's private key.
macro_rules! impl_signature_verification {
    () => {
        fn verify_tls12_signature(
            &self,
            message: &[u8],
            certificate: &CertificateDer<'_>,
            signature: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, rustls::Error> {
            verify_tls12_signature(
                message,
                certificate,
                signature,
                &CRYPTO_PROVIDER.signature_verification_algorithms,
            )
        }

        fn verify_tls13_signature(
            &self,
            message: &[u8],
            certificate: &CertificateDer<'_>,
            signature: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, rustls::Error> {
            verify_tls13_signature(
                message,
                certificate,
                signature,
                &CRYPTO_PROVIDER.signature_verification_algorithms,
            )
        }

        fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
            CRYPTO_PROVIDER
                .signature_verification_algorithms
                .supported_schemes()
        }
    };
}

/// Verifies the client of one connection.
#[derive(Debug)]
pub(crate) struct ClientVerifier {
    pub client_auth: ClientAuth,
    /// The certificate that the client sent. rustls does not return it from a failed handshake.
    pub leaf: OnceLock<CertificateDer<'static>>,
}

impl ClientCertVerifier for ClientVerifier {
    fn offer_client_auth(&self) -> bool {
        self.client_auth.trust_store().is_some()
    }

    fn client_auth_mandatory(&self) -> bool {
        matches!(self.client_auth, ClientAuth::Required(_))
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        now: UnixTime,
    ) -> Result<ClientCertVerified, rustls::Error> {
        self.leaf.get_or_init(|| leaf.clone().into_owned());
        // An optional certificate is verified after the handshake, so that the client can be
        // rejected with an HTTP response.
        if let ClientAuth::Required(trust_store) = &self.client_auth {
            let trust_store = trust_store.get().ok_or(CertificateError::UnknownIssuer)?;
            trust_store.verify_client(leaf, intermediates, now)?;
        }
        Ok(ClientCertVerified::assertion())
    }

    impl_signature_verification!();
}

impl ServerCertVerifier for Watched<TrustStore> {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        server_name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let trust_store = self.get().ok_or(CertificateError::UnknownIssuer)?;
        trust_store.verify_server(leaf, intermediates, server_name, now)?;
        Ok(ServerCertVerified::assertion())
    }

    impl_signature_verification!();
}
