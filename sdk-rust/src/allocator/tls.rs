//! The TLS options. Certificates are read again for each connection, so that rotated files take
//! effect.

pub(super) mod errors;
mod verifier;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::ClientConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use tokio_rustls::TlsConnector;

use self::errors::TlsConfigError;
use self::verifier::ServerVerifier;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// The trusted certificates and the client's identity.
#[derive(Clone, Debug)]
pub struct Tls {
    /// The CA certificates that verify the service: `tls-ca.crt` of the Secret `allocator-tls-ca`.
    pub ca: Pem,
    /// `None` for a service that has mutual TLS turned off.
    pub identity: Option<Identity>,
    /// The name that the service's certificate must be valid for. Default: the endpoint's host.
    pub server_name: Option<String>,
}

/// A client certificate, such as that of the Secret `allocator-client.default`.
#[derive(Clone, Debug)]
pub struct Identity {
    /// The certificate, then any intermediates.
    pub certificate: Pem,
    /// Its private key.
    pub key: Pem,
}

/// Certificates or a key, in PEM.
#[derive(Clone)]
pub enum Pem {
    /// A file, which is read again for each new connection.
    File(PathBuf),
    /// PEM content.
    Text(Vec<u8>),
}

impl Pem {
    /// Creates a [`Pem::File`].
    pub fn file(path: impl Into<PathBuf>) -> Self {
        Self::File(path.into())
    }

    /// Returns at least one item. Errors name the option `option` and the item type `expected`.
    fn read_items<T: PemObject>(
        &self,
        option: &'static str,
        expected: &'static str,
    ) -> Result<Vec<T>, TlsConfigError> {
        let text = match self {
            Self::File(path) => &read_pem_file(option, path)?,
            Self::Text(text) => text,
        };
        let items: Result<Vec<T>, _> =
            T::pem_slice_iter(text.trim_prefix(BYTE_ORDER_MARK)).collect();
        match items {
            Ok(items) if !items.is_empty() => Ok(items),
            _ => Err(TlsConfigError::MissingPemItem {
                option,
                origin: format!("{self:?}"),
                expected,
            }),
        }
    }
}

fn read_pem_file(option: &'static str, path: &Path) -> Result<Vec<u8>, TlsConfigError> {
    // A read error would quote `path`, and so leak a private key that was passed as one.
    if path.to_string_lossy().contains("-----BEGIN") {
        return Err(TlsConfigError::PemTextAsPath { option });
    }
    std::fs::read(path).map_err(|cause| TlsConfigError::ReadFile {
        option,
        path: path.to_owned(),
        cause,
    })
}

impl fmt::Debug for Pem {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => path.fmt(formatter),
            Self::Text(_) => formatter.write_str("the given text"),
        }
    }
}

impl Tls {
    /// Mutual TLS, which the service requires by default.
    pub fn mutual(ca: Pem, certificate: Pem, key: Pem) -> Self {
        Self {
            ca,
            identity: Some(Identity { certificate, key }),
            server_name: None,
        }
    }

    /// Reads the certificates. Returns a connector, and the server name to verify for `host`.
    pub(super) fn build_connector(
        &self,
        host: &str,
    ) -> Result<(TlsConnector, ServerName<'static>), TlsConfigError> {
        let server_name = self.server_name.as_deref().unwrap_or(host);
        let server_name = ServerName::try_from(server_name)
            .map_err(|_| TlsConfigError::InvalidServerName(server_name.to_owned()))?;

        #[allow(
            deprecated,
            reason = "ring has no post-quantum key exchange, but needs no extra build tools"
        )]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let trusted_certificates = self.ca.read_items::<CertificateDer>("ca", "certificate")?;
        let verifier = ServerVerifier::new(trusted_certificates, provider.clone())
            .map_err(TlsConfigError::InvalidCa)?;

        let builder = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .expect("ring supports the default protocol versions")
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let mut config = match &self.identity {
            Some(Identity { certificate, key }) => {
                let chain = certificate.read_items("certificate", "certificate")?;
                let mut keys = key.read_items::<PrivateKeyDer>("key", "unencrypted private key")?;
                builder
                    .with_client_auth_cert(chain, keys.swap_remove(0))
                    .map_err(TlsConfigError::InvalidIdentity)?
            }
            None => builder.with_no_client_auth(),
        };
        config.alpn_protocols = vec![b"h2".to_vec()];
        Ok((Arc::new(config).into(), server_name.to_owned()))
    }
}

#[cfg(test)]
mod tests;
