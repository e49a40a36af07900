//! Verifies a peer's certificate against a set of trusted certificates.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::danger::ClientCertVerifier;
use rustls::server::{ParsedCertificate, WebPkiClientVerifier};
use rustls::{CertificateError, RootCertStore};

use crate::certificate::{CertificateInfo, KeyUsage, parse_certificates};
use crate::compatibility::{check_supported, format_subject};
use crate::crypto_provider::CRYPTO_PROVIDER;
use crate::error::Error;
use crate::secret_data::SecretData;

/// A set of trusted certificates. A peer is trusted if its certificate chains to one of them, or
/// is pinned: equal to one of them.
///
/// Pinning supports self-signed certificates marked `CA:TRUE`, which `openssl req -x509` creates
/// and which are not valid as the leaf of a chain.
#[derive(Debug)]
pub struct TrustStore {
    certificates: Vec<CertificateDer<'static>>,
    roots: Arc<RootCertStore>,
    /// `None` if `roots` is empty.
    client_chain_verifier: Option<Arc<dyn ClientCertVerifier>>,
}

impl TrustStore {
    /// Trusts every certificate in `pem`.
    pub fn from_pem(pem: &[u8]) -> Result<Self, Error> {
        Ok(Self::new(parse_certificates(pem)?))
    }

    /// Trusts every `*.crt` and `*.pem` entry. An invalid entry is logged and skipped, so that it
    /// neither disables the other entries nor keeps a removed entry trusted.
    pub fn from_entries(data: &SecretData) -> Result<Self, Error> {
        let mut certificates = Vec::new();
        for (name, pem) in data {
            if !name.ends_with(".crt") && !name.ends_with(".pem") {
                continue;
            }
            match parse_certificates(pem) {
                Ok(entry_certificates) => certificates.extend(entry_certificates),
                Err(error) => {
                    tracing::warn!(entry = name, %error, "skipping an invalid trust store entry");
                }
            }
        }
        Ok(Self::new(certificates))
    }

    fn new(certificates: Vec<CertificateDer<'static>>) -> Self {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(certificates.iter().cloned());
        let roots = Arc::new(roots);
        let verifier_builder =
            WebPkiClientVerifier::builder_with_provider(roots.clone(), CRYPTO_PROVIDER.clone());
        Self {
            certificates,
            roots,
            client_chain_verifier: verifier_builder.build().ok(),
        }
    }

    /// Describes each certificate in `pem` that a client could not present even if it is trusted.
    pub fn list_unsupported_certificates(pem: &[u8]) -> Result<Vec<String>, Error> {
        let mut descriptions = Vec::new();
        for certificate in parse_certificates(pem)? {
            if let Err(cause) = check_supported(&certificate) {
                descriptions.push(format!("{}: {cause}", format_subject(&certificate)));
            }
        }
        Ok(descriptions)
    }

    /// Fails if a client with this trust store would reject `chain` from the server `host`.
    pub fn verify_server_pem(&self, chain: &[u8], host: &str) -> Result<(), Error> {
        let chain = parse_certificates(chain)?;
        let server_name = ServerName::try_from(host).map_err(|source| Error::InvalidHost {
            host: host.to_owned(),
            source,
        })?;
        Ok(self.verify_server(&chain[0], &chain[1..], &server_name, UnixTime::now())?)
    }

    /// Fails if a server with this trust store would reject a client that presents `chain`.
    pub fn verify_client_pem(&self, chain: &[u8]) -> Result<(), Error> {
        let chain = parse_certificates(chain)?;
        check_supported(&chain[0])?;
        Ok(self.verify_client(&chain[0], &chain[1..], UnixTime::now())?)
    }

    pub(crate) fn verify_client(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        now: UnixTime,
    ) -> Result<(), rustls::Error> {
        if self.is_pinned(leaf) {
            return verify_pinned_certificate(leaf, KeyUsage::Client, now);
        }
        let Some(verifier) = &self.client_chain_verifier else {
            return Err(CertificateError::UnknownIssuer.into());
        };
        verifier.verify_client_cert(leaf, intermediates, now)?;
        Ok(())
    }

    pub(crate) fn verify_server(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        server_name: &ServerName<'_>,
        now: UnixTime,
    ) -> Result<(), rustls::Error> {
        let parsed_leaf = ParsedCertificate::try_from(leaf)?;
        if self.is_pinned(leaf) {
            verify_pinned_certificate(leaf, KeyUsage::Server, now)?;
        } else {
            verify_server_cert_signed_by_trust_anchor(
                &parsed_leaf,
                &self.roots,
                intermediates,
                now,
                CRYPTO_PROVIDER.signature_verification_algorithms.all,
            )?;
        }
        verify_server_name(&parsed_leaf, server_name)
    }

    fn is_pinned(&self, leaf: &CertificateDer<'_>) -> bool {
        self.certificates
            .iter()
            .any(|trusted| trusted.as_ref() == leaf.as_ref())
    }
}

/// Checks the validity period and the extended key usage. A pinned certificate needs no chain.
fn verify_pinned_certificate(
    leaf: &CertificateDer<'_>,
    usage: KeyUsage,
    now: UnixTime,
) -> Result<(), rustls::Error> {
    let info = CertificateInfo::from_der(leaf).map_err(|_| CertificateError::BadEncoding)?;
    let now = SystemTime::UNIX_EPOCH + Duration::from_secs(now.as_secs());
    if now < info.validity.not_before {
        Err(CertificateError::NotValidYet.into())
    } else if now > info.validity.not_after {
        Err(CertificateError::Expired.into())
    } else if !info.allows_usage(usage) {
        Err(CertificateError::InvalidPurpose.into())
    } else {
        Ok(())
    }
}
