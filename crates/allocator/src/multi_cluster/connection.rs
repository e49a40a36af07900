//! A gRPC connection to another cluster's allocator service, as a policy describes it.

use std::net::Ipv6Addr;
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use dromos_core::allocation::AllocationError;
use dromos_core::model::Key;
use dromos_k8s::{ApiClient, ApiError, ApiErrorKind};
use dromos_server::{
    CA_CERTIFICATE_ENTRY, Identity, SecretData, TrustStore, Watched, build_client_config,
};
use http::Uri;
use http::uri::Authority;
use hyper_rustls::HttpsConnector;
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use k8s_openapi::api::core::v1::Secret;
use rustls::client::{VerifierBuilderError, WebPkiServerVerifier};
use rustls::{ClientConfig, RootCertStore};
use tokio::time::{Instant, sleep};

/// How long a forbidden read of the Secret is retried. It covers a change of leader, which takes up
/// to the Lease's 12 s.
const ROLE_BINDING_TIMEOUT: Duration = Duration::from_secs(15);
const ROLE_BINDING_POLL_INTERVAL: Duration = Duration::from_millis(200);
const FORBIDDEN: u16 = 403;

/// One endpoint of a policy, and the credentials for it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Route {
    /// `host` or `host:port`.
    pub endpoint: String,
    /// Identifies the Secret with the client certificate.
    pub secret_key: Key,
    /// Base64 of the PEM certificates that verify the server. It may be empty.
    pub server_ca: String,
}

#[derive(Clone)]
pub struct Connection {
    pub client: Client<HttpsConnector<HttpConnector>, tonic::body::Body>,
    pub origin: Uri,
}

/// An error in a policy or in its Secret.
#[derive(Debug, thiserror::Error)]
enum PolicyError {
    #[error("connectionInfo.secretName is missing")]
    MissingSecretName,
    #[error(transparent)]
    ReadSecret(ApiErrorKind),
    #[error("Secret {secret_key}: {cause}")]
    InvalidIdentity {
        secret_key: Key,
        cause: dromos_server::Error,
    },
    #[error("connectionInfo.serverCa: {0}")]
    InvalidServerCaEncoding(base64::DecodeError),
    #[error("connectionInfo.serverCa or the Secret's ca.crt: {0}")]
    InvalidCaCertificates(dromos_server::Error),
    #[error("loading the public root certificates: {0}")]
    PublicRoots(VerifierBuilderError),
    #[error("connectionInfo.allocationEndpoints: {0:?} must be host or host:port")]
    InvalidEndpoint(String),
}

impl Route {
    /// Reads the current Secret and returns a client, which connects at its first request.
    pub async fn create_connection(
        &self,
        client: &ApiClient,
    ) -> Result<Connection, AllocationError> {
        let to_rejection = |error: PolicyError| {
            let message = format!("the policy for {} cannot be used: {error}", self.endpoint);
            AllocationError::Rejected(message)
        };
        if self.secret_key.name.is_empty() {
            return Err(to_rejection(PolicyError::MissingSecretName));
        }
        let secret = match self.read_secret(client).await {
            Ok(secret) => secret,
            Err(error) if is_permanent_error(&error) => {
                return Err(to_rejection(PolicyError::ReadSecret(error.kind)));
            }
            Err(error) => {
                let message = format!("cannot read the Secret {}: {}", self.secret_key, error.kind);
                return Err(AllocationError::Unavailable(message));
            }
        };
        let entries = secret.data.unwrap_or_default().into_iter();
        let secret_data = entries.map(|(name, bytes)| (name, bytes.0)).collect();
        self.build_connection(&secret_data).map_err(to_rejection)
    }

    /// Retries on 403, since the leader creates the RoleBinding for reading Secrets only after it
    /// observes the namespace's policy.
    async fn read_secret(&self, client: &ApiClient) -> Result<Secret, ApiError> {
        let deadline = Instant::now() + ROLE_BINDING_TIMEOUT;
        loop {
            let result = client.get(&self.secret_key).await;
            let is_forbidden =
                matches!(&result, Err(error) if error.rejection_code() == Some(FORBIDDEN));
            if !is_forbidden || Instant::now() >= deadline {
                return result;
            }
            sleep(ROLE_BINDING_POLL_INTERVAL).await;
        }
    }

    fn build_connection(&self, secret_data: &SecretData) -> Result<Connection, PolicyError> {
        let mut tcp_connector = HttpConnector::new();
        tcp_connector.enforce_http(false);
        tcp_connector.set_nodelay(true);
        let tls_config = self.build_tls_config(secret_data)?;
        let client = Client::builder(TokioExecutor::new())
            .http2_only(true)
            .build(HttpsConnector::from((tcp_connector, tls_config)));
        let origin = parse_origin(&self.endpoint)
            .ok_or_else(|| PolicyError::InvalidEndpoint(self.endpoint.clone()))?;
        Ok(Connection { client, origin })
    }

    /// Trusts `server_ca` and the Secret's CA, or the public roots if both are empty.
    fn build_tls_config(&self, secret_data: &SecretData) -> Result<ClientConfig, PolicyError> {
        let identity =
            Identity::from_entries(secret_data).map_err(|cause| PolicyError::InvalidIdentity {
                secret_key: self.secret_key.clone(),
                cause,
            })?;
        let policy_ca_pem = STANDARD
            .decode(self.server_ca.replace(['\r', '\n'], ""))
            .map_err(PolicyError::InvalidServerCaEncoding)?;
        let secret_ca_pem = secret_data.get(CA_CERTIFICATE_ENTRY).cloned();
        let ca_pem = [policy_ca_pem, secret_ca_pem.unwrap_or_default()].join(&b'\n');

        let uses_public_roots = ca_pem.trim_ascii().is_empty();
        let trust_store = if uses_public_roots {
            TrustStore::from_entries(&SecretData::new())
        } else {
            TrustStore::from_pem(&ca_pem)
        };
        let trust_store = trust_store.map_err(PolicyError::InvalidCaCertificates)?;
        let mut config =
            build_client_config(Watched::fixed(trust_store), Some(Watched::fixed(identity)));
        if uses_public_roots {
            let roots = Arc::new(RootCertStore {
                roots: webpki_roots::TLS_SERVER_ROOTS.into(),
            });
            let provider = config.crypto_provider().clone();
            let verifier = WebPkiServerVerifier::builder_with_provider(roots, provider)
                .build()
                .map_err(PolicyError::PublicRoots)?;
            config.dangerous().set_certificate_verifier(verifier);
        }
        config.alpn_protocols = vec![b"h2".to_vec()];
        Ok(config)
    }
}

/// A 403 is not permanent, since the RoleBinding may still be created.
fn is_permanent_error(error: &ApiError) -> bool {
    error.is_not_found() || error.rejection_code().is_some_and(|code| code != FORBIDDEN)
}

/// Returns the HTTPS origin of `endpoint`, or `None` unless it is `host` or `host:port`.
fn parse_origin(endpoint: &str) -> Option<Uri> {
    let is_bare_ipv6 = endpoint.parse::<Ipv6Addr>().is_ok();
    let authority_text = if is_bare_ipv6 {
        format!("[{endpoint}]")
    } else {
        endpoint.to_owned()
    };
    let authority: Authority = authority_text.parse().ok()?;
    let is_host_only = authority.host() == authority_text;
    let is_host_and_port = authority.port().is_some() && !authority_text.contains('@');
    if !is_host_only && !is_host_and_port {
        return None;
    }
    format!("https://{authority_text}").parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn endpoint_is_host_with_optional_port() {
        let format_origin = |endpoint| parse_origin(endpoint).unwrap().to_string();
        assert_eq!(format_origin("eu.example"), "https://eu.example/");
        assert_eq!(format_origin("192.0.2.1:8443"), "https://192.0.2.1:8443/");
        assert_eq!(format_origin("2001:db8::1"), "https://[2001:db8::1]/");
        assert_eq!(format_origin("[2001:db8::1]:1"), "https://[2001:db8::1]:1/");
        for invalid_endpoint in [
            "",
            "https://eu.example",
            "eu.example/path",
            "user@eu.example:1",
            "eu.example:port",
            "a b",
        ] {
            assert_eq!(parse_origin(invalid_endpoint), None, "{invalid_endpoint}");
        }
    }
}
