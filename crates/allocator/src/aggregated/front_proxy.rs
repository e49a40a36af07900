//! Authenticates the API server by its front proxy certificate. The API server has already
//! authenticated and authorized the user when it proxies a request.

use axum::Extension;
use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::Response;
use dromos_k8s::ApiClient;
use dromos_server::{Peer, SecretData, TrustStore, Watched};
use http::StatusCode;

use super::status::StatusResponse;

const CONFIG_MAP_NAMESPACE: &str = "kube-system";
const CONFIG_MAP_NAME: &str = "extension-apiserver-authentication";
const REJECTION_MESSAGE: &str = "only the Kubernetes API server may call this port";

#[derive(Clone)]
pub struct FrontProxy {
    /// The CAs of the front proxy's client certificate.
    pub trust_store: Watched<TrustStore>,
    /// The certificate's allowed common names. An empty list allows any.
    allowed_names: Watched<Vec<String>>,
}

impl FrontProxy {
    /// Starts watching the ConfigMap in which the API server publishes its front proxy settings.
    pub fn watch(client: &ApiClient) -> Self {
        Self {
            trust_store: Watched::from_config_map(
                client.kube_client(),
                CONFIG_MAP_NAMESPACE,
                CONFIG_MAP_NAME,
                parse_trust_store,
            ),
            allowed_names: Watched::from_config_map(
                client.kube_client(),
                CONFIG_MAP_NAMESPACE,
                CONFIG_MAP_NAME,
                parse_allowed_names,
            ),
        }
    }

    /// Middleware that rejects every client except the front proxy.
    pub async fn authenticate(
        State(front_proxy): State<Self>,
        Extension(peer): Extension<Peer>,
        request: Request,
        next: Next,
    ) -> Result<Response, StatusResponse> {
        let reject = |code| Err(StatusResponse::new(code, REJECTION_MESSAGE));
        let Some(certificate) = peer.certificate else {
            return reject(StatusCode::UNAUTHORIZED);
        };
        let allowed_names = front_proxy.allowed_names.wait_until_loaded().await;
        if !allowed_names.is_empty() && !allowed_names.contains(&certificate.common_name) {
            return reject(StatusCode::FORBIDDEN);
        }
        Ok(next.run(request).await)
    }
}

/// A cluster without a front proxy gets an empty trust store, so that the webhooks still work.
fn parse_trust_store(data: &SecretData) -> Result<TrustStore, dromos_server::Error> {
    match data.get("requestheader-client-ca-file") {
        Some(pem) => TrustStore::from_pem(pem),
        None => TrustStore::from_entries(&SecretData::new()),
    }
}

/// The entry may be missing, empty or JSON's `null`, each of which means an empty list.
fn parse_allowed_names(data: &SecretData) -> serde_json::Result<Vec<String>> {
    let names: Option<Vec<String>> = match data.get("requestheader-allowed-names") {
        Some(json) if !json.is_empty() => serde_json::from_slice(json)?,
        _ => None,
    };
    Ok(names.unwrap_or_default())
}
