//! The four requests that a sidecar makes: list, watch and patch its GameServer, and create an
//! Event.

use std::time::Duration;

use anyhow::{bail, ensure};
use bytes::Bytes;
use dromos_api::metadata::is_dns_subdomain;
use http::{Method, Request, header};
use kube::client::Body;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tokio::time::timeout;
use tracing::Instrument;

use super::connector::{build_kube_client, load_config};
use super::error::ApiError;
use crate::gameserver::{GameServer, Metadata};
use crate::options::ClusterOptions;

/// Longer than the 10 s that the API server gives a webhook.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(15);
const USER_AGENT: &str = concat!("dromos-sdk-server/", env!("CARGO_PKG_VERSION"));

pub struct ListResult {
    /// `None` if the GameServer does not exist.
    pub server: Option<GameServer>,
    /// The version of the list, from which a watch can start.
    pub resource_version: String,
}

#[derive(Deserialize)]
struct ListBody<'a> {
    metadata: Metadata,
    #[serde(borrow)]
    items: Vec<&'a RawValue>,
}

struct RequestBody {
    content_type: &'static str,
    bytes: Vec<u8>,
}

/// A client for one GameServer.
#[derive(Clone)]
pub struct ApiClient {
    kube_client: kube::Client,
    name: String,
    namespace: String,
}

impl ApiClient {
    pub async fn connect(options: &ClusterOptions) -> anyhow::Result<Self> {
        let (Some(name), Some(namespace)) = (&options.gameserver_name, &options.pod_namespace)
        else {
            bail!("outside a cluster, use --local; in one, set GAMESERVER_NAME and POD_NAMESPACE");
        };
        ensure!(
            is_dns_subdomain(name),
            "GAMESERVER_NAME {name:?} is not a Kubernetes name"
        );
        ensure!(
            is_dns_subdomain(namespace),
            "POD_NAMESPACE {namespace:?} is not a Kubernetes name"
        );
        let config = load_config(options.kubeconfig.as_deref()).await?;
        Ok(Self {
            kube_client: build_kube_client(&config)?,
            name: name.clone(),
            namespace: namespace.clone(),
        })
    }

    /// Reads the GameServer, uncached. The sidecar's role allows `list` but not `get`.
    pub async fn list_server(&self) -> Result<ListResult, ApiError> {
        let response = self
            .fetch_body(Method::GET, self.build_list_path(), None)
            .await?;
        let list: ListBody = serde_json::from_slice(&response).map_err(ApiError::transient)?;
        let server = match list.items.last() {
            Some(item) => Some(parse_server(item.get())?),
            None => None,
        };
        Ok(ListResult {
            server,
            resource_version: list.metadata.resource_version,
        })
    }

    /// Returns a body with one line of JSON for each event after `resource_version`. The API server
    /// ends it after `duration`.
    pub async fn watch_server(
        &self,
        resource_version: &str,
        duration: Duration,
    ) -> Result<Body, ApiError> {
        let path = format!(
            "{}&watch=true&allowWatchBookmarks=true&resourceVersion={}&timeoutSeconds={}",
            self.build_list_path(),
            utf8_percent_encode(resource_version, NON_ALPHANUMERIC),
            duration.as_secs(),
        );
        let request = self.send_request(Method::GET, path, None);
        timeout(REQUEST_TIMEOUT, request)
            .await
            .map_err(ApiError::transient)?
    }

    /// Applies the JSON merge `patch`, and returns the new version.
    pub async fn patch_server(&self, patch: Vec<u8>) -> Result<GameServer, ApiError> {
        let path = format!("{}/{}", self.build_collection_path(), self.name);
        let body = RequestBody {
            content_type: "application/merge-patch+json",
            bytes: patch,
        };
        let response = self.fetch_body(Method::PATCH, path, Some(body)).await?;
        parse_server(str::from_utf8(&response).map_err(ApiError::transient)?)
    }

    pub async fn create_event(&self, event: &impl Serialize) -> Result<(), ApiError> {
        let path = format!("/api/v1/namespaces/{}/events", self.namespace);
        let bytes = serde_json::to_vec(event).expect("an Event has only string keys");
        let body = RequestBody {
            content_type: "application/json",
            bytes,
        };
        self.fetch_body(Method::POST, path, Some(body)).await?;
        Ok(())
    }

    fn build_collection_path(&self) -> String {
        format!(
            "/apis/agones.dev/v1/namespaces/{}/gameservers",
            self.namespace
        )
    }

    fn build_list_path(&self) -> String {
        let collection_path = self.build_collection_path();
        format!(
            "{collection_path}?fieldSelector=metadata.name%3D{}",
            self.name
        )
    }

    /// Sends a request and reads its whole response, within `REQUEST_TIMEOUT`.
    async fn fetch_body(
        &self,
        method: Method,
        path: String,
        body: Option<RequestBody>,
    ) -> Result<Bytes, ApiError> {
        let request = async {
            let response = self.send_request(method, path, body).await?;
            response.collect_bytes().await.map_err(ApiError::transient)
        };
        timeout(REQUEST_TIMEOUT, request)
            .await
            .map_err(ApiError::transient)?
    }

    /// Returns the unread body of a successful response.
    async fn send_request(
        &self,
        method: Method,
        path: String,
        body: Option<RequestBody>,
    ) -> Result<Body, ApiError> {
        let span = tracing::debug_span!("api_request", gameserver = self.name, %method, path);
        let mut builder = Request::builder().method(method).uri(path);
        let mut bytes = Vec::new();
        if let Some(body) = body {
            builder = builder.header(header::CONTENT_TYPE, body.content_type);
            bytes = body.bytes;
        }
        let request = builder
            .header(header::USER_AGENT, USER_AGENT)
            .body(bytes.into())
            .map_err(ApiError::transient)?;
        let response = self.kube_client.send(request).instrument(span).await;
        let (head, body) = response.map_err(ApiError::transient)?.into_parts();
        if head.status.is_success() {
            return Ok(body);
        }
        let error_body = body.collect_bytes().await.map_err(ApiError::transient)?;
        Err(ApiError::from_response(head.status.as_u16(), &error_body))
    }
}

pub fn parse_server(json: &str) -> Result<GameServer, ApiError> {
    GameServer::parse_json(json).map_err(ApiError::transient)
}
