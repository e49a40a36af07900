//! Errors from parsing, issuing and verifying certificates.

use rustls::pki_types::{InvalidDnsNameError, pem};
use x509_parser::error::X509Error;
use x509_parser::nom;

const SUPPORTED_KEYS: &str =
    "use RSA with 2048 to 8192 bits, ECDSA on P-256, P-384 or P-521, or Ed25519";

/// A failure to parse, issue or verify a certificate or a private key.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0} is missing")]
    MissingEntry(String),
    #[error("{entry}: {source}")]
    InvalidEntry { entry: String, source: Box<Error> },
    #[error("no PEM certificate found")]
    NoCertificate,
    #[error("bad PEM: {0}")]
    InvalidPem(#[from] pem::Error),
    #[error("bad certificate: {0}")]
    InvalidDer(#[from] nom::Err<X509Error>),
    #[error("bad certificate: {0}")]
    InvalidExtension(#[from] X509Error),
    #[error("bad certificate: {0}")]
    Unsupported(#[from] UnsupportedCertificate),
    #[error("bad certificate: {host}: {source}")]
    InvalidHost {
        host: String,
        source: InvalidDnsNameError,
    },
    #[error("cannot issue a certificate: {0}")]
    Issue(#[from] rcgen::Error),
    #[error(transparent)]
    Tls(#[from] rustls::Error),
}

impl Error {
    /// Adds the name of the Secret entry that caused this error.
    pub(crate) fn in_entry(self, entry: &str) -> Self {
        Self::InvalidEntry {
            entry: entry.to_owned(),
            source: Box::new(self),
        }
    }
}

/// A property for which rustls rejects a certificate, regardless of its issuer.
#[derive(Debug, thiserror::Error)]
pub enum UnsupportedCertificate {
    #[error("the certificate cannot be parsed: {0}")]
    Encoding(nom::Err<X509Error>),
    #[error("X.509 version {0} is not supported; issue the certificate as version 3")]
    Version(u32),
    #[error("{key_description} is not supported; {SUPPORTED_KEYS}")]
    PublicKey { key_description: String },
    #[error(transparent)]
    Other(rustls::Error),
}
