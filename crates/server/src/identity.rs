//! The certificate chain and private key that a server or a client presents.

use std::sync::Arc;

use rustls::SignatureScheme;
use rustls::client::ResolvesClientCert;
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;

use crate::certificate::{parse_certificates, strip_bom};
use crate::compatibility::check_supported;
use crate::crypto_provider::CRYPTO_PROVIDER;
use crate::error::Error;
use crate::secret_data::{CERTIFICATE_ENTRY, PRIVATE_KEY_ENTRY, SecretData, get_entry};
use crate::watched::Watched;

/// A certificate chain and the private key of its leaf.
#[derive(Clone, Debug)]
pub struct Identity(Arc<CertifiedKey>);

impl Identity {
    /// Fails if the leaf of `chain` is unsupported, or if `key` does not match it.
    pub fn from_pem(chain: &[u8], key: &[u8]) -> Result<Self, Error> {
        let chain = parse_certificates(chain).map_err(|error| error.in_entry(CERTIFICATE_ENTRY))?;
        check_supported(&chain[0])
            .map_err(|error| Error::from(error).in_entry(CERTIFICATE_ENTRY))?;
        let key = PrivateKeyDer::from_pem_slice(strip_bom(key))
            .map_err(|error| Error::from(error).in_entry(PRIVATE_KEY_ENTRY))?;
        let certified_key = CertifiedKey::from_der(chain, key, &CRYPTO_PROVIDER)?;
        Ok(Self(Arc::new(certified_key)))
    }

    /// Reads the entries `tls.crt` and `tls.key`.
    pub fn from_entries(data: &SecretData) -> Result<Self, Error> {
        let chain = get_entry(data, CERTIFICATE_ENTRY)?;
        let key = get_entry(data, PRIVATE_KEY_ENTRY)?;
        Self::from_pem(chain, key)
    }
}

impl ResolvesServerCert for Watched<Identity> {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        self.get().map(|identity| identity.0.clone())
    }
}

impl ResolvesClientCert for Watched<Identity> {
    fn resolve(&self, _: &[&[u8]], _: &[SignatureScheme]) -> Option<Arc<CertifiedKey>> {
        self.get().map(|identity| identity.0.clone())
    }

    fn has_certs(&self) -> bool {
        true
    }
}
