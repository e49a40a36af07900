//! Detects certificates that other TLS libraries accept but rustls rejects, whatever their issuer.

use rustls::pki_types::CertificateDer;
use rustls::server::ParsedCertificate;
use x509_parser::certificate::X509Certificate;
use x509_parser::oid_registry::{
    OID_EC_P256, OID_KEY_TYPE_EC_PUBLIC_KEY, OID_NIST_EC_P384, OID_NIST_EC_P521,
    OID_PKCS1_RSAENCRYPTION, OID_SIG_ED25519,
};
use x509_parser::public_key::PublicKey;
use x509_parser::x509::X509Version;

use crate::error::UnsupportedCertificate;

/// Describes `error`, which the verification of `leaf` returned. An unsupported property of `leaf`
/// takes precedence, because it is more specific.
pub(crate) fn describe_rejection(leaf: &CertificateDer<'_>, error: &rustls::Error) -> String {
    match check_supported(leaf) {
        Err(cause) => cause.to_string(),
        Ok(()) => error.to_string(),
    }
}

/// Returns the certificate's subject, truncated for logging. It is empty if `der` is invalid.
pub(crate) fn format_subject(der: &CertificateDer<'_>) -> String {
    let Ok((_, certificate)) = x509_parser::parse_x509_certificate(der) else {
        return String::new();
    };
    format!("{:.200}", certificate.subject().to_string())
}

/// Fails if rustls cannot use the certificate's encoding, version or public key.
pub(crate) fn check_supported(der: &CertificateDer<'_>) -> Result<(), UnsupportedCertificate> {
    let (_, certificate) =
        x509_parser::parse_x509_certificate(der).map_err(UnsupportedCertificate::Encoding)?;
    if certificate.version() != X509Version::V3 {
        // The encoded version is zero-based.
        let version = certificate.version().0.saturating_add(1);
        return Err(UnsupportedCertificate::Version(version));
    }
    if let Some(key_description) = describe_unsupported_key(&certificate) {
        return Err(UnsupportedCertificate::PublicKey { key_description });
    }
    ParsedCertificate::try_from(der).map_err(UnsupportedCertificate::Other)?;
    Ok(())
}

/// Returns `None` if the certificate's public key is supported.
fn describe_unsupported_key(certificate: &X509Certificate<'_>) -> Option<String> {
    let key_info = certificate.public_key();
    let algorithm = &key_info.algorithm.algorithm;
    if *algorithm == OID_PKCS1_RSAENCRYPTION {
        let Ok(PublicKey::RSA(key)) = key_info.parsed() else {
            return Some("a malformed RSA key".into());
        };
        let bit_count = 8 * key.modulus.iter().skip_while(|byte| **byte == 0).count();
        if (2048..=8192).contains(&bit_count) {
            return None;
        }
        return Some(format!("an RSA key with {bit_count} bits"));
    }
    if *algorithm == OID_KEY_TYPE_EC_PUBLIC_KEY {
        let parameters = key_info.algorithm.parameters.as_ref();
        let Some(curve) = parameters.and_then(|parameters| parameters.as_oid().ok()) else {
            return Some("an ECDSA key without a named curve".into());
        };
        if [OID_EC_P256, OID_NIST_EC_P384, OID_NIST_EC_P521].contains(&curve) {
            return None;
        }
        let curve_id = curve.to_id_string();
        return Some(format!("an ECDSA key on the curve {curve_id:.60}"));
    }
    if *algorithm == OID_SIG_ED25519 {
        return None;
    }
    Some(format!(
        "a key of the algorithm {:.60}",
        algorithm.to_id_string()
    ))
}
