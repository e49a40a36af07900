//! The data of a Secret or a ConfigMap, and the entry names of a TLS Secret.

use std::collections::BTreeMap;

use crate::error::Error;

/// The keys and values of a Secret or a ConfigMap.
pub type SecretData = BTreeMap<String, Vec<u8>>;

/// The entry that contains a certificate and its chain.
pub const CERTIFICATE_ENTRY: &str = "tls.crt";
/// The entry that contains the certificate's private key.
pub const PRIVATE_KEY_ENTRY: &str = "tls.key";
/// The entry that contains the certificate of the issuing CA.
pub const CA_CERTIFICATE_ENTRY: &str = "ca.crt";

/// Returns the value of the entry `name`, or [`Error::MissingEntry`].
pub fn get_entry<'a>(data: &'a SecretData, name: &str) -> Result<&'a [u8], Error> {
    match data.get(name) {
        Some(value) => Ok(value),
        None => Err(Error::MissingEntry(name.to_owned())),
    }
}
