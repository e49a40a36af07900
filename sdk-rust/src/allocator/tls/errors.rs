//! TLS errors that a retry cannot fix. Callers receive their messages in `Error::Setup`.

use std::io;
use std::path::PathBuf;

use rustls::client::VerifierBuilderError;
use rustls::{AlertDescription, CertificateError};

/// An invalid TLS option. `option` is the option's name. No variant contains PEM content, which may
/// be a private key.
#[derive(Debug, thiserror::Error)]
pub enum TlsConfigError {
    #[error("{0:?} is not a DNS name or an IP address")]
    InvalidServerName(String),
    #[error("{option}: expected a file path, but got PEM text")]
    PemTextAsPath { option: &'static str },
    #[error("{option}: cannot read {path:?}: {cause}")]
    ReadFile {
        option: &'static str,
        path: PathBuf,
        cause: io::Error,
    },
    #[error("{option}: {origin} contains no {expected} in PEM")]
    MissingPemItem {
        option: &'static str,
        origin: String,
        expected: &'static str,
    },
    #[error("ca: {0}")]
    InvalidCa(VerifierBuilderError),
    #[error("certificate and key: {0}")]
    InvalidIdentity(rustls::Error),
}

/// One side of a connection rejected the other's certificate.
#[derive(Clone, Debug, thiserror::Error)]
pub enum TrustError {
    #[error("the allocator's certificate is not trusted: {0}")]
    UntrustedServer(CertificateError),
    #[error("the allocator requires a client certificate")]
    MissingClientCertificate,
    #[error("the allocator does not accept the client certificate: {0:?}")]
    UntrustedClient(AlertDescription),
}

impl TrustError {
    /// Returns `None` if `error` is unrelated to certificates.
    pub fn from_io_error(error: &io::Error) -> Option<Self> {
        use AlertDescription::*;
        match error.get_ref()?.downcast_ref::<rustls::Error>()? {
            rustls::Error::InvalidCertificate(cause) => Some(Self::UntrustedServer(cause.clone())),
            rustls::Error::AlertReceived(CertificateRequired) => {
                Some(Self::MissingClientCertificate)
            }
            rustls::Error::AlertReceived(
                alert @ (BadCertificate
                | CertificateExpired
                | CertificateRevoked
                | CertificateUnknown
                | DecryptError
                | UnknownCA
                | UnsupportedCertificate),
            ) => Some(Self::UntrustedClient(*alert)),
            _ => None,
        }
    }
}
