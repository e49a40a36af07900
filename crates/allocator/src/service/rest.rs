//! The REST form of `Allocate`: protobuf's JSON mapping, with errors in grpc-gateway's format.

use axum::body::Body;
use axum::extract::State;
use axum::response::Response;
use dromos_proto::allocation::AllocationRequest;
use dromos_proto::allocation_errors::ERROR_CODE_HEADER;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderValue, StatusCode};
use serde::Serialize;
use serde_json::Value;
use tonic::{Code, Status};

use super::grpc::AllocatorService;
use crate::http_server::build_json_response;
use crate::messages::{encode_error, headers};
use crate::unknown_fields::{UnknownFieldError, check_service_request};

/// The HTTP status of each gRPC code. A status that appears twice maps back to its first code.
const HTTP_STATUSES: [(Code, u16); 13] = [
    (Code::InvalidArgument, 400),
    (Code::FailedPrecondition, 400),
    (Code::Unauthenticated, 401),
    (Code::PermissionDenied, 403),
    (Code::NotFound, 404),
    (Code::Aborted, 409),
    (Code::ResourceExhausted, 429),
    (Code::Cancelled, 499),
    (Code::Internal, 500),
    (Code::Unimplemented, 501),
    (Code::Unavailable, 503),
    (Code::DeadlineExceeded, 504),
    (Code::Unknown, 500),
];

#[derive(Debug, thiserror::Error)]
#[error("must be 400, 401, 403, 404, 409, 429, 499, 500, 501, 503 or 504")]
pub struct UnsupportedStatusError;

#[derive(Debug, thiserror::Error)]
pub enum ParseError {
    #[error("cannot read the body: {0}")]
    Syntax(#[from] serde_json::Error),
    #[error(transparent)]
    UnknownField(#[from] UnknownFieldError),
    #[error(transparent)]
    Schema(#[from] serde_path_to_error::Error<serde_json::Error>),
}

/// The JSON form of `google.rpc.Status`.
#[derive(Serialize)]
struct ErrorBody<'a> {
    code: i32,
    message: &'a str,
    details: [(); 0],
}

pub async fn handle_allocate(
    State(service): State<AllocatorService>,
    request_headers: HeaderMap,
    body: Body,
) -> Response {
    let bytes = match service.front_end.read_body(body).await {
        Ok(bytes) => bytes,
        Err(error) => return build_error_response(&encode_error(&error)),
    };
    let message = match parse_request(&bytes) {
        Ok(message) => message,
        Err(error) => return build_error_response(&Status::invalid_argument(error.to_string())),
    };
    let result = service.handle_request(&request_headers, message, bytes.len());
    match result.await {
        Ok(response) => build_json_response(StatusCode::OK, &response),
        Err(status) => build_error_response(&status),
    }
}

/// Responds to an unknown path in the protocol of the request, gRPC or REST.
pub async fn handle_not_found(request_headers: HeaderMap) -> Response {
    let content_type = request_headers.get(CONTENT_TYPE);
    if content_type.is_some_and(|value| value.as_bytes().starts_with(b"application/grpc")) {
        Status::unimplemented("no such method").into_http()
    } else {
        build_error_response(&Status::not_found("Not Found"))
    }
}

/// Returns the gRPC code for the HTTP status in `text`.
pub fn parse_http_status(text: &str) -> Result<Code, UnsupportedStatusError> {
    for (code, http_status) in HTTP_STATUSES {
        if text.parse() == Ok(http_status) {
            return Ok(code);
        }
    }
    Err(UnsupportedStatusError)
}

pub fn parse_request(body: &[u8]) -> Result<AllocationRequest, ParseError> {
    let mut json = serde_json::from_slice(body)?;
    remove_nulls(&mut json);
    check_service_request(&json)?;
    Ok(serde_path_to_error::deserialize(json)?)
}

/// In protobuf's JSON mapping, null means a field's default value.
fn remove_nulls(value: &mut Value) {
    match value {
        Value::Array(items) => {
            for item in items {
                remove_nulls(item);
            }
        }
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            for field in fields.values_mut() {
                remove_nulls(field);
            }
        }
        _ => {}
    }
}

fn to_http_status(grpc_code: Code) -> StatusCode {
    HTTP_STATUSES
        .into_iter()
        .find(|(code, _)| *code == grpc_code)
        .and_then(|(_, http_status)| StatusCode::from_u16(http_status).ok())
        .unwrap_or(StatusCode::INTERNAL_SERVER_ERROR)
}

fn build_error_response(status: &Status) -> Response {
    let body = ErrorBody {
        code: status.code().into(),
        message: status.message(),
        details: [],
    };
    let mut response = build_json_response(to_http_status(status.code()), &body);
    for name in [headers::REASON, ERROR_CODE_HEADER] {
        if let Some(value) = status.metadata().get(name)
            && let Ok(value) = HeaderValue::from_bytes(value.as_encoded_bytes())
        {
            response.headers_mut().insert(name, value);
        }
    }
    response
}

#[cfg(test)]
mod tests {
    use dromos_core::allocation::AllocationError;
    use http_body_util::BodyExt;
    use serde_json::json;

    use super::*;

    #[tokio::test]
    async fn error_response_has_error_code_header_and_gateway_body() {
        let cause = || "cause".to_owned();
        for (error, http_status, grpc_code, error_code) in [
            (
                AllocationError::Unavailable(cause()),
                503,
                14,
                Some("NothingAllocated"),
            ),
            (
                AllocationError::Plugin(cause()),
                500,
                2,
                Some("PluginFailed"),
            ),
            (AllocationError::Indeterminate(cause()), 504, 4, None),
        ] {
            let response = build_error_response(&encode_error(&error));
            assert_eq!(response.status(), http_status);
            let header = response.headers().get("dromos-error-code");
            assert_eq!(header.map(|value| value.to_str().unwrap()), error_code);

            let bytes = response.collect().await.unwrap().to_bytes();
            let body: Value = serde_json::from_slice(&bytes).unwrap();
            let expected = json!({"code": grpc_code, "message": error.to_string(), "details": []});
            assert_eq!(body, expected);
        }
    }
}
