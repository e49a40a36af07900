//! Parses X.509 certificates.

use std::net::IpAddr;
use std::time::{Duration, SystemTime};

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use x509_parser::extensions::GeneralName;
use x509_parser::time::ASN1Time;

use crate::error::Error;

/// How far a peer's clock may lag behind the issuer's.
const MAX_CLOCK_SKEW: Duration = Duration::from_secs(3600);

/// An extended key usage: server or client authentication.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyUsage {
    Server,
    Client,
}

/// The validity period of a certificate. Both bounds are inclusive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Validity {
    pub not_before: SystemTime,
    pub not_after: SystemTime,
}

impl Validity {
    /// Ends `lifetime` after `now`, and starts an hour before `now` to allow for clock skew.
    pub fn starting_at(now: SystemTime, lifetime: Duration) -> Self {
        Self {
            not_before: now - MAX_CLOCK_SKEW,
            not_after: now + lifetime,
        }
    }
}

/// The fields of a certificate. Parsing does not verify them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CertificateInfo {
    pub common_name: String,
    /// DNS names and IP addresses, in the certificate's order.
    pub subject_alt_names: Vec<String>,
    pub validity: Validity,
    allows_server_auth: bool,
    allows_client_auth: bool,
}

impl CertificateInfo {
    /// Parses the first certificate in `pem`.
    pub fn from_pem(pem: &[u8]) -> Result<Self, Error> {
        Self::from_der(&parse_certificates(pem)?[0])
    }

    pub(crate) fn from_der(der: &[u8]) -> Result<Self, Error> {
        let (_, certificate) = x509_parser::parse_x509_certificate(der)?;
        let key_usage = certificate
            .extended_key_usage()?
            .map(|extension| extension.value);
        let general_names = match certificate.subject_alternative_name()? {
            Some(extension) => extension.value.general_names.as_slice(),
            None => &[],
        };
        let common_name = certificate
            .subject()
            .iter_common_name()
            .find_map(|name| name.as_str().ok());
        Ok(Self {
            common_name: common_name.unwrap_or_default().to_owned(),
            subject_alt_names: general_names.iter().filter_map(format_host).collect(),
            validity: Validity {
                not_before: to_system_time(certificate.validity().not_before),
                not_after: to_system_time(certificate.validity().not_after),
            },
            allows_server_auth: key_usage.is_none_or(|usage| usage.any || usage.server_auth),
            allows_client_auth: key_usage.is_none_or(|usage| usage.any || usage.client_auth),
        })
    }

    pub(crate) fn allows_usage(&self, usage: KeyUsage) -> bool {
        match usage {
            KeyUsage::Server => self.allows_server_auth,
            KeyUsage::Client => self.allows_client_auth,
        }
    }
}

/// Returns every certificate in `pem`. Fails if there is none.
pub(crate) fn parse_certificates(pem: &[u8]) -> Result<Vec<CertificateDer<'static>>, Error> {
    let certificates: Vec<_> =
        CertificateDer::pem_slice_iter(strip_bom(pem)).collect::<Result<_, _>>()?;
    if certificates.is_empty() {
        return Err(Error::NoCertificate);
    }
    Ok(certificates)
}

/// Removes a leading UTF-8 byte order mark.
pub(crate) fn strip_bom(text: &[u8]) -> &[u8] {
    text.trim_prefix("\u{feff}".as_bytes())
}

/// Returns `None` unless `name` is a DNS name or an IP address.
fn format_host(name: &GeneralName) -> Option<String> {
    match name {
        GeneralName::DNSName(name) => Some((*name).to_owned()),
        GeneralName::IPAddress(bytes) => parse_ip_address(bytes).map(|ip| ip.to_string()),
        _ => None,
    }
}

fn parse_ip_address(bytes: &[u8]) -> Option<IpAddr> {
    if let Ok(ipv4_octets) = <[u8; 4]>::try_from(bytes) {
        return Some(ipv4_octets.into());
    }
    let ipv6_octets = <[u8; 16]>::try_from(bytes).ok()?;
    Some(ipv6_octets.into())
}

/// Times before 1970 become the Unix epoch.
fn to_system_time(time: ASN1Time) -> SystemTime {
    let unix_seconds = u64::try_from(time.timestamp()).unwrap_or(0);
    SystemTime::UNIX_EPOCH + Duration::from_secs(unix_seconds)
}
