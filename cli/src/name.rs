//! Parses the name of a Kubernetes object from an argument.

use dromos_api::metadata;

#[derive(Debug, thiserror::Error)]
#[error("a name has lowercase letters and digits, with '-' or '.' between them")]
pub struct InvalidName;

pub fn parse_name(text: &str) -> Result<String, InvalidName> {
    if metadata::is_dns_subdomain(text) {
        Ok(text.to_owned())
    } else {
        Err(InvalidName)
    }
}
