//! A certificate with its private key and its CA, and the lifetimes of issued certificates.

use std::string::FromUtf8Error;
use std::time::{Duration, SystemTime};

use dromos_server::{
    CA_CERTIFICATE_ENTRY, CERTIFICATE_ENTRY, CertificateAuthority, CertificateInfo, Error,
    Identity, KeyUsage, PRIVATE_KEY_ENTRY, PemKeyPair, SecretData, TrustStore, Validity, get_entry,
};

/// The lifetime of certificates that are renewed automatically.
pub const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);
/// The lifetime of certificates that users copy out of the cluster, which are renewed only on
/// request.
pub const DECADE: Duration = YEAR.saturating_mul(10);

/// The Secret entries that store the fields of a [`CertificateBundle`].
#[derive(Clone, Copy)]
pub struct EntryNames {
    pub certificate: &'static str,
    pub key: &'static str,
    pub ca_certificate: &'static str,
}

const STANDARD_ENTRIES: EntryNames = EntryNames {
    certificate: CERTIFICATE_ENTRY,
    key: PRIVATE_KEY_ENTRY,
    ca_certificate: CA_CERTIFICATE_ENTRY,
};

/// All fields are PEM.
#[derive(Clone, PartialEq, Eq)]
pub struct CertificateBundle {
    pub certificate: Vec<u8>,
    pub key: Vec<u8>,
    /// What a peer must trust to accept `certificate`.
    pub ca_certificate: Vec<u8>,
}

impl CertificateBundle {
    /// Issues a certificate that `authority` signs.
    pub fn issue(
        authority: &CertificateAuthority,
        common_name: &str,
        hosts: &[String],
        usages: &[KeyUsage],
        validity: Validity,
    ) -> Result<Self, Error> {
        let pem = authority.issue(common_name, hosts, usages, validity)?;
        Ok(Self {
            certificate: pem.certificate.into(),
            key: pem.key.into(),
            ca_certificate: authority.pem().certificate.clone().into(),
        })
    }

    /// Reads and checks a TLS Secret. If `ca.crt` is missing or empty, the certificate's own chain
    /// is used as the CA.
    pub fn from_entries(entries: &SecretData) -> Result<Self, Error> {
        Identity::from_entries(entries)?;
        let certificate = get_entry(entries, CERTIFICATE_ENTRY)?.to_vec();
        let key = get_entry(entries, PRIVATE_KEY_ENTRY)?.to_vec();
        let ca_certificate = match entries.get(CA_CERTIFICATE_ENTRY) {
            Some(pem) if !pem.is_empty() => pem.clone(),
            _ => certificate.clone(),
        };
        Ok(Self {
            certificate,
            key,
            ca_certificate,
        })
    }

    /// Fails if a client of `host` that trusts `ca_certificate` would reject the certificate.
    pub fn verify_for_host(&self, host: &str) -> Result<(), Error> {
        TrustStore::from_pem(&self.ca_certificate)?.verify_server_pem(&self.certificate, host)
    }

    pub fn parse_certificate(&self) -> Result<CertificateInfo, Error> {
        CertificateInfo::from_pem(&self.certificate)
    }

    pub fn into_key_pair(self) -> Result<PemKeyPair, FromUtf8Error> {
        Ok(PemKeyPair {
            certificate: String::from_utf8(self.certificate)?,
            key: String::from_utf8(self.key)?,
        })
    }

    /// Returns the entries `tls.crt`, `tls.key` and `ca.crt`.
    pub fn to_entries(&self) -> SecretData {
        self.to_named_entries(STANDARD_ENTRIES)
    }

    pub fn to_named_entries(&self, names: EntryNames) -> SecretData {
        SecretData::from([
            (names.certificate.into(), self.certificate.clone()),
            (names.key.into(), self.key.clone()),
            (names.ca_certificate.into(), self.ca_certificate.clone()),
        ])
    }
}

/// True from the start of the last third of `validity`.
pub fn is_renewal_due(validity: Validity, now: SystemTime) -> bool {
    let lifetime = validity.not_after.duration_since(validity.not_before);
    let renewal_window = lifetime.unwrap_or_default() / 3;
    now >= validity.not_after - renewal_window
}
