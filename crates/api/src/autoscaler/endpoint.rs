//! The HTTP endpoint of a webhook or a Wasm module.

use http::Uri;
use k8s_openapi::ByteString;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use rustls_pki_types::CertificateDer;
use rustls_pki_types::pem::PemObject;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::metadata;

const DEFAULT_PORT: u16 = 8000;
const ESCAPED_IN_PATH: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'~');

/// An HTTP endpoint: either `url` or `service`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Endpoint {
    /// An HTTP or HTTPS URL.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// A Service in this cluster.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub service: Option<ServiceReference>,
    /// The PEM certificates to trust, in base64. With them, a `service` is called over https.
    #[schemars(with = "Option<String>", extend("format" = "byte"))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ca_bundle: Option<ByteString>,
}

/// A Service in this cluster.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ServiceReference {
    /// The Service's name.
    pub name: String,
    /// Default `default`.
    #[serde(default)]
    pub namespace: String,
    /// The URL path.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// Default 8000.
    #[schemars(range(min = 1, max = 65535))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub port: Option<u16>,
}

/// Why an endpoint has no URL. Agones's clients match the messages.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum EndpointError {
    /// It has neither `url` nor `service`.
    #[error("url should be provided")]
    Missing,
    /// It has both `url` and `service`.
    #[error("service and url cannot be used simultaneously")]
    Ambiguous,
    /// `url` is not an HTTP or HTTPS URL.
    #[error("url is not valid: it must be like https://host/path")]
    InvalidUrl,
    /// `service` does not make a host name.
    #[error("the service's name and namespace must be DNS names")]
    InvalidService,
}

impl Endpoint {
    /// Returns `url`, or the URL of `service`.
    pub fn uri(&self) -> Result<Uri, EndpointError> {
        let service_scheme = if self.ca_bundle.is_some() {
            "https"
        } else {
            "http"
        };
        let text = match (&self.url, &self.service) {
            (Some(url), None) => url.clone(),
            (None, Some(service)) => service.format_url(service_scheme)?,
            (None, None) => return Err(EndpointError::Missing),
            (Some(_), Some(_)) => return Err(EndpointError::Ambiguous),
        };
        let uri: Uri = text.parse().map_err(|_| EndpointError::InvalidUrl)?;
        if !matches!(uri.scheme_str(), Some("http" | "https")) || uri.host() == Some("") {
            return Err(EndpointError::InvalidUrl);
        }
        Ok(uri)
    }

    /// The `caBundle`, without the byte order mark that an editor may have given it.
    pub fn decode_ca_bundle(&self) -> Option<&[u8]> {
        let ByteString(pem) = self.ca_bundle.as_ref()?;
        Some(pem.trim_prefix("\u{feff}".as_bytes()))
    }

    /// Whether `caBundle` is absent or has at least one PEM certificate and no malformed one.
    pub(crate) fn has_valid_ca_bundle(&self) -> bool {
        let Some(pem) = self.decode_ca_bundle() else {
            return true;
        };
        let certificates: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem).collect();
        certificates.is_ok_and(|certificates| !certificates.is_empty())
    }
}

impl ServiceReference {
    fn format_url(&self, scheme: &str) -> Result<String, EndpointError> {
        let namespace = if self.namespace.is_empty() {
            "default"
        } else {
            &self.namespace
        };
        let host = format!("{}.{namespace}.svc", self.name);
        if !metadata::is_dns_subdomain(&host) {
            return Err(EndpointError::InvalidService);
        }
        let path = self.path.as_deref().unwrap_or_default();
        let path = utf8_percent_encode(path.trim_prefix('/'), ESCAPED_IN_PATH);
        Ok(format!(
            "{scheme}://{host}:{}/{path}",
            self.port.unwrap_or(DEFAULT_PORT)
        ))
    }
}
