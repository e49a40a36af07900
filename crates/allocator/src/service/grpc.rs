//! The gRPC method `Allocate`, whose implementation the REST handler shares.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::middleware::Next;
use dromos_api::allocation::{AllocationState, FieldNames};
use dromos_api::{FieldErrors, Settings};
use dromos_core::allocation::{
    Request, parse_wait_timeout, validate_namespace, validate_retry_key,
};
use dromos_proto::allocation::allocation_service_server::AllocationService;
use dromos_proto::allocation::{AllocationRequest, AllocationResponse};
use dromos_proto::allocation_errors::{CONTENTION_MESSAGE, UNALLOCATED_MESSAGE};
use http::HeaderMap;
use tonic::metadata::MetadataValue;
use tonic::{Code, Status};
use tracing::{Instrument, debug_span};

use crate::front_end::FrontEnd;
use crate::messages::{decode_request, encode_error, encode_response, headers};

const MAX_WAIT_TIMEOUT: Duration = Duration::from_secs(300);

#[derive(Clone)]
pub struct AllocatorService {
    pub front_end: Arc<FrontEnd>,
    /// The code of the response when no server matches.
    pub unallocated_code: Code,
}

/// The size of a request's body, which [`buffer_body`] adds to its extensions.
#[derive(Clone, Copy)]
struct BodyBytes(usize);

#[tonic::async_trait]
impl AllocationService for AllocatorService {
    async fn allocate(
        &self,
        request: tonic::Request<AllocationRequest>,
    ) -> Result<tonic::Response<AllocationResponse>, Status> {
        let (metadata, extensions, message) = request.into_parts();
        let BodyBytes(body_bytes) = *extensions.get().expect("buffer_body precedes every call");
        self.handle_request(&metadata.into_headers(), message, body_bytes)
            .await
            .map(tonic::Response::new)
    }
}

impl AllocatorService {
    /// `body_bytes` is the size of the body that `message` was decoded from.
    pub async fn handle_request(
        &self,
        request_headers: &HeaderMap,
        message: AllocationRequest,
        body_bytes: usize,
    ) -> Result<AllocationResponse, Status> {
        let request = build_request(request_headers, message, &self.front_end.settings)
            .map_err(|errors| Status::invalid_argument(errors.to_string()))?;
        let span = debug_span!("allocate", namespace = request.namespace);
        let engine_client = &self.front_end.engine_client;
        let status = engine_client
            .allocate(request, body_bytes)
            .instrument(span)
            .await
            .map_err(|error| encode_error(&error))?;
        match status.state {
            AllocationState::Allocated => Ok(encode_response(status)),
            AllocationState::Contention => Err(Status::aborted(CONTENTION_MESSAGE)),
            AllocationState::UnAllocated => {
                let mut error = Status::new(self.unallocated_code, UNALLOCATED_MESSAGE);
                if let Some(reason) = status.reason {
                    let value = MetadataValue::from_static(reason.as_str());
                    error.metadata_mut().insert(headers::REASON, value);
                }
                Err(error)
            }
        }
    }
}

/// Middleware that reads a gRPC request's body under the same limits as a REST request's.
pub async fn buffer_body(
    State(front_end): State<Arc<FrontEnd>>,
    request: axum::extract::Request,
    next: Next,
) -> axum::response::Response {
    let (mut parts, body) = request.into_parts();
    match front_end.read_body(body).await {
        Ok(bytes) => {
            parts.extensions.insert(BodyBytes(bytes.len()));
            let request = http::Request::from_parts(parts, bytes.into());
            next.run(request).await
        }
        Err(error) => encode_error(&error).into_http(),
    }
}

/// Decodes and validates `message` and the options in `request_headers`.
fn build_request(
    request_headers: &HeaderMap,
    mut message: AllocationRequest,
    settings: &Settings,
) -> Result<Request, FieldErrors> {
    let mut errors = FieldErrors::default();
    let namespace = std::mem::take(&mut message.namespace);
    validate_namespace(&namespace, "namespace", &mut errors);
    let spec = decode_request(message, &mut errors);
    spec.validate(&FieldNames::SERVICE, &mut errors);
    spec.validate_plugin(&FieldNames::SERVICE, &namespace, settings, &mut errors);

    let get_header = |name| {
        let value = request_headers.get(name)?;
        Some(String::from_utf8_lossy(value.as_bytes()))
    };
    let retry_key = get_header(headers::RETRY_KEY).map(String::from);
    if let Some(retry_key) = &retry_key {
        validate_retry_key(retry_key, headers::RETRY_KEY, &mut errors);
    }
    let wait_timeout = match get_header(headers::WAIT) {
        Some(text) => parse_wait_timeout(&text, MAX_WAIT_TIMEOUT, headers::WAIT, &mut errors),
        None => Duration::ZERO,
    };
    if !errors.is_empty() {
        return Err(errors);
    }
    Ok(Request {
        namespace,
        spec,
        retry_key,
        is_retry_key_new: get_header(headers::KEY_IS_NEW).is_some_and(|text| text == "true"),
        wait_timeout,
    })
}
