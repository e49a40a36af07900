//! What every Dromos service needs: TLS with live reload, HTTP serving, probes, signal handling
//! and the metrics registry.
//!
//! ```text
//! CertificateAuthority ─issues→ PemKeyPair ─stored in→ Secret
//!     ─watched by→ Watched<Identity>, Watched<TrustStore> ─used by→ serve, build_client_config
//! ```

pub mod metrics;
pub mod secrets;

mod authority;
mod certificate;
mod compatibility;
mod connection;
mod crypto_provider;
mod error;
mod identity;
mod probes;
mod rejection_log;
mod secret_data;
mod serve;
mod signals;
mod tls_config;
mod trust_store;
mod watch;
mod watched;

pub use authority::{CertificateAuthority, PemKeyPair};
pub use certificate::{CertificateInfo, KeyUsage, Validity};
pub use connection::{MAX_STREAMS_PER_CONNECTION, Peer};
pub use error::{Error, UnsupportedCertificate};
pub use identity::Identity;
pub use probes::{Readiness, serve_probes};
pub use rustls;
pub use secret_data::{
    CA_CERTIFICATE_ENTRY, CERTIFICATE_ENTRY, PRIVATE_KEY_ENTRY, SecretData, get_entry,
};
pub use serve::{serve, wildcard_addresses};
pub use signals::cancel_on_signal;
pub use tls_config::{ClientAuth, TlsSettings, build_client_config};
pub use trust_store::TrustStore;
pub use watch::watch_objects;
pub use watched::Watched;
