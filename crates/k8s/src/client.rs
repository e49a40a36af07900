//! Requests to the API server. Each has a timeout. None is retried, since a retry could repeat a
//! write that was stored.

use std::sync::Arc;
use std::time::{Duration, Instant};

use dromos_api::{HasKind, Kind, null_as_default};
use dromos_core::api_error::ApiErrorKind;
use dromos_core::model::{Key, Meta, RawObject};
use dromos_server::metrics::Registry;
use http::{HeaderValue, Method, StatusCode, header};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::{Body, ConfigExt};
use kube::core::params::{
    DeleteParams, GetParams, ListParams, Patch, PatchParams, Preconditions, ValidationDirective,
};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use tower::{BoxError, ServiceBuilder};

use crate::error::{self, ApiError};
use crate::metrics::{ClientMetrics, EndpointLabels, ResourceLabels, ResponseLabels};
use crate::scope::Scope;

/// Exceeds the API server's 10 s timeout for a webhook, so that the response to that arrives.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(15);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(5);
const KEEPALIVE_RETRY_COUNT: u32 = 3;
const METADATA_PAGE_SIZE: u32 = 250;
const JSON_MEDIA_TYPE: HeaderValue = HeaderValue::from_static("application/json");
const ESCAPED_PATH_CHARACTERS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.');

type HttpRequest = http::Request<Vec<u8>>;

/// One page of a list.
#[derive(Deserialize)]
pub(crate) struct Page {
    pub metadata: PageMeta,
    #[serde(deserialize_with = "null_as_default")]
    pub items: Vec<RawObject>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct PageMeta {
    pub resource_version: String,
    /// Empty on the last page.
    #[serde(default, rename = "continue")]
    pub continue_token: String,
}

/// What must still hold of an object for its deletion to succeed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precondition {
    /// It has not been replaced by another object of the same name.
    SameUid,
    /// It has also not been modified.
    SameResourceVersion,
}

/// What a request does, for its error, span and metrics.
#[derive(Clone, Copy)]
struct Operation<'a> {
    verb: &'static str,
    kind: Kind,
    /// The name is empty for a collection.
    key: &'a Key,
}

/// A client of the API server. Clones share their connections and metrics.
///
/// It uses HTTP/1.1 with one connection for each request in flight, so no slow request or watch
/// delays another. Callers bound their own concurrency.
#[derive(Clone)]
pub struct ApiClient {
    client: kube::Client,
    registry: Registry,
    pub(crate) client_metrics: Arc<ClientMetrics>,
}

/// Wraps a client with a new metrics registry, for commands and tests.
impl From<kube::Client> for ApiClient {
    fn from(client: kube::Client) -> Self {
        Self::with_registry(client, Registry::default())
    }
}

impl ApiClient {
    /// Returns a client for `config` that records its metrics in `registry`.
    pub fn new(config: kube::Config, registry: Registry) -> kube::Result<Self> {
        let mut connector = HttpConnector::new();
        connector.enforce_http(false);
        connector.set_nodelay(true);
        connector.set_connect_timeout(Some(CONNECT_TIMEOUT));
        // Keepalive detects the loss of an API server under an idle watch.
        connector.set_keepalive(Some(KEEPALIVE_INTERVAL));
        connector.set_keepalive_interval(Some(KEEPALIVE_INTERVAL));
        connector.set_keepalive_retries(Some(KEEPALIVE_RETRY_COUNT));
        let pool = hyper_util::client::legacy::Builder::new(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .build::<_, Body>(config.rustls_https_connector_with_connector(connector)?);
        let service = ServiceBuilder::new()
            .layer(config.base_uri_layer())
            .option_layer(config.auth_layer()?)
            .map_err(BoxError::from)
            .service(pool);
        let client = kube::Client::new(service, config.default_namespace);
        Ok(Self::with_registry(client, registry))
    }

    fn with_registry(client: kube::Client, registry: Registry) -> Self {
        let client_metrics = Arc::new(ClientMetrics::register(&registry));
        Self {
            client,
            registry,
            client_metrics,
        }
    }

    /// Returns the underlying client, for kube's own API. Its requests have no timeout.
    pub fn kube_client(&self) -> kube::Client {
        self.client.clone()
    }

    /// Returns the metrics registry of the role that this client belongs to.
    pub fn metrics(&self) -> &Registry {
        &self.registry
    }

    /// Reads the object `key` of the kind of `T`.
    pub async fn get<T: HasKind + DeserializeOwned>(&self, key: &Key) -> Result<T, ApiError> {
        self.get_with_kind(T::KIND, key).await
    }

    /// Like [`ApiClient::get`], for a `T` that is a partial view of any kind.
    pub async fn get_with_kind<T: DeserializeOwned>(
        &self,
        kind: Kind,
        key: &Key,
    ) -> Result<T, ApiError> {
        let request =
            create_request_builder(kind, &key.namespace).get(&key.name, &GetParams::default());
        self.execute(
            Operation {
                verb: "get",
                kind,
                key,
            },
            request,
            usize::MAX,
        )
        .await
    }

    /// Reads the object of `observed`, at its `resourceVersion` or a later one. The API server can
    /// respond to that from its watch cache.
    pub async fn get_not_older_than<T: DeserializeOwned>(
        &self,
        kind: Kind,
        observed: &Meta,
    ) -> Result<T, ApiError> {
        let key = &observed.key;
        let params = GetParams::at(&observed.resource_version.to_string());
        let request = create_request_builder(kind, &key.namespace).get(&key.name, &params);
        self.execute(
            Operation {
                verb: "get",
                kind,
                key,
            },
            request,
            usize::MAX,
        )
        .await
    }

    /// Lists the objects of `kind` in `namespace`, and parses the response as `T`.
    pub async fn list<T: DeserializeOwned>(
        &self,
        kind: Kind,
        namespace: &str,
        params: &ListParams,
    ) -> Result<T, ApiError> {
        self.list_bounded(kind, namespace, params, usize::MAX).await
    }

    /// Like [`ApiClient::list`], but fails with code 413 past `max_response_bytes`.
    pub(crate) async fn list_bounded<T: DeserializeOwned>(
        &self,
        kind: Kind,
        namespace: &str,
        params: &ListParams,
        max_response_bytes: usize,
    ) -> Result<T, ApiError> {
        let request = create_request_builder(kind, namespace).list(params);
        let key = &Key::new(namespace, "");
        self.execute(
            Operation {
                verb: "list",
                kind,
                key,
            },
            request,
            max_response_bytes,
        )
        .await
    }

    /// Returns a consistent read of the objects in `scope`, without spec, status or annotations.
    pub async fn list_metadata(&self, kind: Kind, scope: &Scope) -> Result<Vec<Meta>, ApiError> {
        let mut objects = Vec::new();
        for namespace in &scope.namespaces {
            let operation = Operation {
                verb: "list",
                kind,
                key: &Key::new(namespace.clone(), ""),
            };
            let mut params = scope.to_list_params().limit(METADATA_PAGE_SIZE);
            loop {
                let request = create_request_builder(kind, namespace).list_metadata(&params);
                let page: Page = self.execute(operation, request, usize::MAX).await?;
                for mut item in page.items {
                    item.meta.annotations.clear();
                    objects.push(item.meta);
                }
                if page.metadata.continue_token.is_empty() {
                    break;
                }
                params.continue_token = Some(page.metadata.continue_token);
            }
        }
        Ok(objects)
    }

    /// Creates `object` in `namespace`, and parses the stored object as `Response`.
    pub async fn create<Response: DeserializeOwned, T: HasKind + Serialize>(
        &self,
        namespace: &str,
        object: &T,
    ) -> Result<Response, ApiError> {
        self.create_with_kind(T::KIND, namespace, object).await
    }

    /// Like [`ApiClient::create`], for an `object` whose type does not name its kind.
    pub async fn create_with_kind<T: DeserializeOwned>(
        &self,
        kind: Kind,
        namespace: &str,
        object: &impl Serialize,
    ) -> Result<T, ApiError> {
        // kube's `PostParams` has no `fieldValidation`. See `build_patch_params`.
        let uri = build_collection_path(kind, namespace) + "?fieldValidation=Ignore";
        let request = match serde_json::to_vec(object) {
            Ok(body) => http::Request::post(uri)
                .header(header::CONTENT_TYPE, JSON_MEDIA_TYPE)
                .body(body)
                .map_err(kube::core::request::Error::BuildRequest),
            Err(error) => Err(kube::core::request::Error::SerializeBody(error)),
        };
        let key = &Key::new(namespace, "");
        self.execute(
            Operation {
                verb: "create",
                kind,
                key,
            },
            request,
            usize::MAX,
        )
        .await
    }

    /// Applies a JSON merge patch. It is conditional only if it has `metadata.resourceVersion`.
    pub async fn merge_patch<T: DeserializeOwned>(
        &self,
        kind: Kind,
        key: &Key,
        patch: &impl Serialize,
    ) -> Result<T, ApiError> {
        let builder = create_request_builder(kind, &key.namespace);
        let request = builder.patch(&key.name, &build_patch_params(), &Patch::Merge(patch));
        self.execute(
            Operation {
                verb: "patch",
                kind,
                key,
            },
            request,
            usize::MAX,
        )
        .await
    }

    /// Like [`ApiClient::merge_patch`], on a `subresource` such as `status`.
    pub async fn merge_patch_subresource<T: DeserializeOwned>(
        &self,
        kind: Kind,
        key: &Key,
        subresource: &str,
        patch: &impl Serialize,
    ) -> Result<T, ApiError> {
        let builder = create_request_builder(kind, &key.namespace);
        let request = builder.patch_subresource(
            subresource,
            &key.name,
            &build_patch_params(),
            &Patch::Merge(patch),
        );
        self.execute(
            Operation {
                verb: "patch",
                kind,
                key,
            },
            request,
            usize::MAX,
        )
        .await
    }

    /// Applies `object` on the server side, as the field manager in `params`.
    pub async fn apply<T: DeserializeOwned>(
        &self,
        kind: Kind,
        key: &Key,
        params: &PatchParams,
        object: &impl Serialize,
    ) -> Result<T, ApiError> {
        let request = create_request_builder(kind, &key.namespace).patch(
            &key.name,
            params,
            &Patch::Apply(object),
        );
        self.execute(
            Operation {
                verb: "apply",
                kind,
                key,
            },
            request,
            usize::MAX,
        )
        .await
    }

    /// Deletes the object that `meta` describes.
    pub async fn delete(
        &self,
        kind: Kind,
        meta: &Meta,
        precondition: Precondition,
    ) -> Result<(), ApiError> {
        self.delete_with_response::<IgnoredAny>(kind, meta, precondition)
            .await?;
        Ok(())
    }

    pub(crate) async fn delete_with_response<T: DeserializeOwned>(
        &self,
        kind: Kind,
        meta: &Meta,
        precondition: Precondition,
    ) -> Result<T, ApiError> {
        let resource_version = match precondition {
            Precondition::SameUid => None,
            Precondition::SameResourceVersion => Some(meta.resource_version.to_string()),
        };
        let preconditions = Preconditions {
            uid: Some(meta.uid.to_string()),
            resource_version,
        };
        let params = DeleteParams::default().preconditions(preconditions);
        let key = &meta.key;
        let request = create_request_builder(kind, &key.namespace).delete(&key.name, &params);
        self.execute(
            Operation {
                verb: "delete",
                kind,
                key,
            },
            request,
            usize::MAX,
        )
        .await
    }

    #[tracing::instrument(
        name = "api_request",
        level = "debug",
        skip_all,
        fields(verb = operation.verb, kind = operation.kind.name, object = %operation.key),
    )]
    async fn execute<T: DeserializeOwned>(
        &self,
        operation: Operation<'_>,
        request: Result<HttpRequest, kube::core::request::Error>,
        max_response_bytes: usize,
    ) -> Result<T, ApiError> {
        let build_error = |kind| ApiError::new(operation.verb, operation.kind, operation.key, kind);
        let request = request
            .map_err(error::to_bad_request)
            .map_err(build_error)?;
        let method = request.method().clone();
        let started_at = Instant::now();
        let mut status = None;
        let exchange = self.send(request, max_response_bytes, &mut status);
        let body = match tokio::time::timeout(REQUEST_TIMEOUT, exchange).await {
            Ok(result) => result,
            Err(elapsed) => Err(error::to_indeterminate(&elapsed)),
        };
        let result = body.and_then(|body| {
            serde_json::from_slice(&body).map_err(|cause| error::to_indeterminate(&cause))
        });
        let is_conflict = matches!(result, Err(ApiErrorKind::Conflict));
        self.record_request(
            operation.kind,
            &method,
            status,
            started_at.elapsed(),
            is_conflict,
        );
        result.map_err(build_error)
    }

    /// Returns the body of a successful response. Sets `status` once the response's head arrives.
    async fn send(
        &self,
        mut request: HttpRequest,
        max_response_bytes: usize,
        status: &mut Option<StatusCode>,
    ) -> Result<bytes::Bytes, ApiErrorKind> {
        let headers = request.headers_mut();
        headers.entry(header::ACCEPT).or_insert(JSON_MEDIA_TYPE);
        headers.insert(header::USER_AGENT, HeaderValue::from_static("dromos"));
        let response = self.client.send(request.map(Body::from)).await;
        let (head, body) = response
            .map_err(|cause| error::classify_transport_error(&cause))?
            .into_parts();
        *status = Some(head.status);
        let body = match Limited::new(body, max_response_bytes).collect().await {
            Ok(collected) => collected.to_bytes(),
            Err(cause) if cause.is::<LengthLimitError>() => {
                let message = format!("the response exceeds {max_response_bytes} bytes");
                return Err(ApiErrorKind::Rejected { code: 413, message });
            }
            Err(cause) => return Err(error::to_indeterminate(cause.as_ref())),
        };
        if !head.status.is_success() {
            return Err(error::classify_response(head.status.as_u16(), &body));
        }
        Ok(body)
    }

    fn record_request(
        &self,
        kind: Kind,
        method: &Method,
        status: Option<StatusCode>,
        duration: Duration,
        is_conflict: bool,
    ) {
        let metrics = &self.client_metrics;
        let status_code = status.as_ref().map_or("error", StatusCode::as_str);
        let response_labels = ResponseLabels {
            verb: method.to_string(),
            status_code: status_code.into(),
        };
        metrics.requests.get(response_labels).inc();
        let endpoint_labels = EndpointLabels {
            verb: method.to_string(),
            endpoint: kind.plural,
        };
        metrics
            .request_seconds
            .get(endpoint_labels)
            .observe(duration.as_secs_f64());
        // Adding zero creates the series, so that the first conflict shows as an increase.
        let conflicts = metrics.conflicts.get(ResourceLabels {
            resource: kind.plural,
        });
        conflicts.inc_by(is_conflict.into());
    }
}

/// Without `fieldValidation=Ignore`, the API server parses each body twice, only to warn of unknown
/// fields, which typed patches cannot have.
fn build_patch_params() -> PatchParams {
    PatchParams {
        field_validation: Some(ValidationDirective::Ignore),
        ..PatchParams::default()
    }
}

pub(crate) fn create_request_builder(kind: Kind, namespace: &str) -> kube::core::Request {
    kube::core::Request::new(build_collection_path(kind, namespace))
}

/// Returns the URL path of the objects of `kind`. An empty `namespace` means all namespaces, or a
/// cluster-scoped kind.
pub fn build_collection_path(kind: Kind, namespace: &str) -> String {
    let (group, _) = kind.group_version();
    let root = if group.is_empty() { "api" } else { "apis" };
    if namespace.is_empty() {
        return format!("/{root}/{}/{}", kind.api_version, kind.plural);
    }
    let namespace = utf8_percent_encode(namespace, ESCAPED_PATH_CHARACTERS);
    format!(
        "/{root}/{}/namespaces/{namespace}/{}",
        kind.api_version, kind.plural
    )
}
