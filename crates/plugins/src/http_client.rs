//! An HTTP client for a user's endpoint, with a timeout and a limit on the response's size.

mod error;
mod redirect;
#[cfg(test)]
mod tests;

use std::convert::Infallible;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use dromos_api::autoscaler::Endpoint;
use dromos_server::{TrustStore, Watched};
use futures::FutureExt;
use http::{HeaderValue, Method, Request, Response, StatusCode, Uri, header};
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::body::Incoming;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use percent_encoding::percent_decode_str;
use rustls::{ClientConfig, RootCertStore};
use tower::{ServiceExt, service_fn};
use tower_http::follow_redirect::FollowRedirect;

use self::error::BoxError;
pub use self::error::{HttpError, RequestError};
use self::redirect::RedirectPolicy;

/// Covers all redirects and the response's body.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(15);

pub struct HttpClient {
    client: Client<HttpsConnector<HttpConnector>, Full<Bytes>>,
    uri: Uri,
}

impl HttpClient {
    /// Trusts the `caBundle` of `endpoint`, or the public authorities if it has none.
    pub fn new(endpoint: &Endpoint) -> Result<Self, HttpError> {
        let connector = HttpsConnectorBuilder::new()
            .with_tls_config(build_tls_config(endpoint)?)
            .https_or_http()
            .enable_http1()
            .build();
        // No pooling: calls are seconds apart, and an idle connection that the server has just
        // closed would fail one.
        let client = Client::builder(TokioExecutor::new())
            .pool_max_idle_per_host(0)
            .build(connector);
        let uri = endpoint
            .uri()
            .map_err(|error| HttpError::InvalidEndpoint(error.into()))?;
        Ok(Self { client, uri })
    }

    /// POSTs `json_body`, or GETs if it is `None`. Returns the body of a 200 response.
    pub async fn call(
        &self,
        json_body: Option<Bytes>,
        max_response_bytes: usize,
    ) -> Result<Bytes, HttpError> {
        let accept_any_uri = |_| std::future::ready(Ok::<(), Infallible>(()));
        self.call_checked(json_body, max_response_bytes, accept_any_uri)
            .await
    }

    /// Like [`HttpClient::call`], but `check_uri` must accept each URL before it is requested,
    /// including the target of each redirect.
    pub async fn call_checked<Check, Rejection>(
        &self,
        json_body: Option<Bytes>,
        max_response_bytes: usize,
        check_uri: impl Fn(Uri) -> Check + Sync,
    ) -> Result<Bytes, HttpError>
    where
        Check: Future<Output = Result<(), Rejection>> + Send,
        Rejection: Into<BoxError>,
    {
        let send_checked = |request: Request<Full<Bytes>>| {
            let check = check_uri(request.uri().clone());
            async move {
                check
                    .await
                    .map_err(|error| RequestError::UriRejected(error.into()))?;
                self.send_request(request).await
            }
            .boxed()
        };
        let service =
            FollowRedirect::with_policy(service_fn(&send_checked), RedirectPolicy::default());
        let response = service.oneshot(self.build_request(json_body)).boxed();
        let exchange = async { read_body(response.await?, max_response_bytes).await };
        tokio::time::timeout(REQUEST_TIMEOUT, exchange)
            .await
            .unwrap_or(Err(RequestError::Timeout(REQUEST_TIMEOUT)))
            .map_err(|cause| HttpError::Request {
                host: self.uri.host().unwrap_or_default().to_owned(),
                path: self.uri.path().to_owned(),
                cause,
            })
    }

    fn build_request(&self, json_body: Option<Bytes>) -> Request<Full<Bytes>> {
        let mut request = Request::builder()
            .uri(&self.uri)
            .header(header::USER_AGENT, "dromos");
        if json_body.is_some() {
            request = request
                .method(Method::POST)
                .header(header::CONTENT_TYPE, "application/json");
        }
        request
            .body(Full::new(json_body.unwrap_or_default()))
            .expect("the URI is parsed and the headers are constants")
    }

    /// Sends one request. The credentials come from its own URL, so a redirect to another host
    /// does not receive them.
    async fn send_request(
        &self,
        mut request: Request<Full<Bytes>>,
    ) -> Result<Response<Incoming>, RequestError> {
        if let Some(authorization) = build_basic_authorization(request.uri()) {
            request
                .headers_mut()
                .insert(header::AUTHORIZATION, authorization);
        }
        self.client
            .request(request)
            .await
            .map_err(|error| RequestError::Transport(error.into()))
    }
}

#[expect(
    deprecated,
    reason = "ring has no post-quantum key exchange, but it is the provider that we link"
)]
fn build_tls_config(endpoint: &Endpoint) -> Result<ClientConfig, HttpError> {
    if let Some(pem) = endpoint.decode_ca_bundle() {
        let trust_store =
            TrustStore::from_pem(pem).map_err(|error| HttpError::InvalidCaBundle(error.into()))?;
        return Ok(dromos_server::build_client_config(
            Watched::fixed(trust_store),
            None,
        ));
    }
    let public_roots = RootCertStore {
        roots: webpki_roots::TLS_SERVER_ROOTS.into(),
    };
    let provider = rustls::crypto::ring::default_provider();
    let config = ClientConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()
        .map_err(HttpError::TlsConfig)?
        .with_root_certificates(public_roots)
        .with_no_client_auth();
    Ok(config)
}

/// Returns the `Authorization` header for the `user:password@` part of `uri`, if it has one.
fn build_basic_authorization(uri: &Uri) -> Option<HeaderValue> {
    let (user_info, _host) = uri.authority()?.as_str().rsplit_once('@')?;
    let credentials: Vec<u8> = percent_decode_str(user_info).collect();
    let value = format!("Basic {}", BASE64_STANDARD.encode(credentials));
    Some(HeaderValue::try_from(value).expect("base64 is valid in a header"))
}

async fn read_body(response: Response<Incoming>, max_bytes: usize) -> Result<Bytes, RequestError> {
    if response.status() != StatusCode::OK {
        return Err(RequestError::UnexpectedStatus(response.status().as_u16()));
    }
    match Limited::new(response.into_body(), max_bytes)
        .collect()
        .await
    {
        Ok(body) => Ok(body.to_bytes()),
        Err(error) if error.is::<LengthLimitError>() => {
            Err(RequestError::ResponseTooLarge { max_bytes })
        }
        Err(error) => Err(RequestError::Transport(error)),
    }
}
