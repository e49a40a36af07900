//! The handler that creates a GameServerAllocation.

use std::fmt::Display;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Path, Query, State};
use axum::response::Response;
use dromos_api::allocation::{KIND, LOCAL_SOURCE};
use dromos_core::allocation::AllocationError;
use http::header::{CONTENT_TYPE, WARNING};
use http::{HeaderMap, HeaderValue, StatusCode};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde::Deserialize;
use serde_json::Value;
use tracing::{Instrument, debug_span};

use super::manifest::{GameServerAllocation, get_metadata_string};
use super::schema::find_unknown_fields;
use super::status::StatusResponse;
use super::wait_limit::WaitLimit;
use crate::front_end::FrontEnd;
use crate::http_server::build_json_response;
use crate::unknown_fields::check_resource;

const MAX_WARNING_COUNT: usize = 10;

pub struct CreateState {
    pub front_end: FrontEnd,
    pub wait_limit: WaitLimit,
}

/// The supported query parameters of Kubernetes's `CreateOptions`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CreateOptions {
    dry_run: Option<String>,
    field_validation: Option<String>,
}

pub async fn handle_create(
    State(state): State<Arc<CreateState>>,
    Path(namespace): Path<String>,
    Query(options): Query<CreateOptions>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, StatusResponse> {
    let front_end = &state.front_end;
    let bytes = match front_end.read_body(body).await {
        Ok(bytes) => bytes,
        Err(AllocationError::Invalid(cause)) => {
            return Err(StatusResponse::new(StatusCode::PAYLOAD_TOO_LARGE, cause));
        }
        Err(error) => return Err(error.into()),
    };
    let object = parse_body(&headers, &bytes)?;
    let warnings = check_unknown_fields(&object, options.field_validation.as_deref())?;
    let to_invalid_status = |errors| {
        let name = get_metadata_string(&object, "name").unwrap_or_default();
        StatusResponse::from_field_errors(name, &errors)
    };
    let mut allocation = GameServerAllocation::from_json(&object).map_err(to_invalid_status)?;
    let request = allocation
        .to_request(namespace, &front_end.settings)
        .map_err(to_invalid_status)?;

    allocation.api_version = KIND.api_version.into();
    allocation.kind = KIND.name.into();
    allocation.metadata.namespace = Some(request.namespace.clone());
    allocation.metadata.creation_timestamp = Some(Time(k8s_openapi::jiff::Timestamp::now()));
    if options.dry_run.is_none() {
        let span = debug_span!("allocate", namespace = request.namespace);
        let status = state
            .wait_limit
            .allocate(front_end, request, bytes.len())
            .instrument(span)
            .await?;
        if status.source == LOCAL_SOURCE {
            allocation.metadata.name = Some(status.game_server_name.clone());
        }
        allocation.status = Some(status);
    }

    let mut response = build_json_response(StatusCode::CREATED, &allocation);
    for warning in warnings {
        if let Ok(value) = HeaderValue::try_from(format!("299 - {warning:?}")) {
            response.headers_mut().append(WARNING, value);
        }
    }
    Ok(response)
}

/// Parses `body` as a JSON or YAML object, according to its `Content-Type`.
fn parse_body(headers: &HeaderMap, body: &[u8]) -> Result<Value, StatusResponse> {
    let content_type = headers
        .get(CONTENT_TYPE)
        .and_then(|value| value.to_str().ok())
        .unwrap_or_default();
    let media_type = content_type.split(';').next().unwrap_or_default().trim();
    let object: Value = match media_type {
        "application/json" | "" => serde_json::from_slice(body).map_err(build_parse_error)?,
        "application/yaml" => serde_saphyr::from_slice(body).map_err(build_parse_error)?,
        _ => {
            return Err(StatusResponse::new(
                StatusCode::UNSUPPORTED_MEDIA_TYPE,
                "send application/json or application/yaml",
            ));
        }
    };
    if !object.is_object() {
        return Err(build_parse_error("not an object"));
    }
    Ok(object)
}

fn build_parse_error(cause: impl Display) -> StatusResponse {
    let message = format!("cannot read the body: {cause}");
    StatusResponse::new(StatusCode::BAD_REQUEST, message)
}

/// Rejects an unknown field that would have affected the choice of a server, and returns warnings
/// for the others. `field_validation` may be `Ignore` to skip both, or `Strict` to reject both.
fn check_unknown_fields(
    object: &Value,
    field_validation: Option<&str>,
) -> Result<Vec<String>, StatusResponse> {
    if field_validation == Some("Ignore") {
        return Ok(Vec::new());
    }
    check_resource(object).map_err(|error| StatusResponse::new(StatusCode::BAD_REQUEST, error))?;
    let warnings: Vec<_> = find_unknown_fields(object)
        .into_iter()
        .take(MAX_WARNING_COUNT)
        .map(|field| format!("unknown field \"{field:.200}\""))
        .collect();
    if field_validation == Some("Strict") && !warnings.is_empty() {
        let message = format!("strict decoding error: {}", warnings.join(", "));
        return Err(StatusResponse::new(StatusCode::BAD_REQUEST, message));
    }
    Ok(warnings)
}
