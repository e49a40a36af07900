//! Issues certificates. Keys are ECDSA P-256.

use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa,
    Issuer, KeyPair, KeyUsagePurpose,
};

use crate::certificate::{KeyUsage, Validity};
use crate::error::Error;

/// A certificate and its private key, both in PEM.
#[derive(Clone, PartialEq, Eq)]
pub struct PemKeyPair {
    pub certificate: String,
    pub key: String,
}

/// A CA certificate with the private key that signs its leaf certificates.
pub struct CertificateAuthority {
    pem: PemKeyPair,
    issuer: Issuer<'static, KeyPair>,
}

impl CertificateAuthority {
    /// Creates a self-signed CA with a new key.
    pub fn new(common_name: &str, validity: Validity) -> Result<Self, Error> {
        let mut params = build_params(common_name, &[], validity)?;
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages.push(KeyUsagePurpose::KeyCertSign);
        let key = KeyPair::generate()?;
        let pem = PemKeyPair {
            certificate: params.self_signed(&key)?.pem(),
            key: key.serialize_pem(),
        };
        Ok(Self {
            pem,
            issuer: Issuer::new(params, key),
        })
    }

    /// Loads an existing CA.
    pub fn from_pem(pem: PemKeyPair) -> Result<Self, Error> {
        let key = KeyPair::from_pem(&pem.key)?;
        let issuer = Issuer::from_ca_cert_pem(&pem.certificate, key)?;
        Ok(Self { pem, issuer })
    }

    /// The CA's own certificate and key.
    pub fn pem(&self) -> &PemKeyPair {
        &self.pem
    }

    /// Issues a leaf certificate with a new key. Each of `subject_alt_names` is a DNS name or an IP
    /// address.
    pub fn issue(
        &self,
        common_name: &str,
        subject_alt_names: &[String],
        usages: &[KeyUsage],
        validity: Validity,
    ) -> Result<PemKeyPair, Error> {
        let mut params = build_params(common_name, subject_alt_names, validity)?;
        params.is_ca = IsCa::ExplicitNoCa;
        params.use_authority_key_identifier_extension = true;
        for usage in usages {
            params.extended_key_usages.push(match usage {
                KeyUsage::Server => ExtendedKeyUsagePurpose::ServerAuth,
                KeyUsage::Client => ExtendedKeyUsagePurpose::ClientAuth,
            });
        }
        let key = KeyPair::generate()?;
        Ok(PemKeyPair {
            certificate: params.signed_by(&key, &self.issuer)?.pem(),
            key: key.serialize_pem(),
        })
    }
}

fn build_params(
    common_name: &str,
    subject_alt_names: &[String],
    validity: Validity,
) -> Result<CertificateParams, Error> {
    let mut subject = DistinguishedName::new();
    subject.push(DnType::CommonName, common_name);
    let mut params = CertificateParams::new(subject_alt_names)?;
    params.distinguished_name = subject;
    params.not_before = validity.not_before.into();
    params.not_after = validity.not_after.into();
    params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    Ok(params)
}
