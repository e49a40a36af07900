//! Builds HTTP/1.1 responses.

use axum::body::Body;
use http::{HeaderValue, Response, StatusCode, header};
use serde::Serialize;
use tonic::{Code, Status};

/// An error in the format of grpc-gateway.
#[derive(Serialize)]
struct ErrorBody<'a> {
    code: i32,
    message: &'a str,
    details: [(); 0],
}

pub fn build_response(status: StatusCode, body: impl Into<Body>) -> Response<Body> {
    let mut response = Response::new(body.into());
    *response.status_mut() = status;
    response
}

pub fn build_json_response(body: impl Into<Body>) -> Response<Body> {
    const CONTENT_TYPE_JSON: HeaderValue = HeaderValue::from_static("application/json");
    let mut response = Response::new(body.into());
    response
        .headers_mut()
        .insert(header::CONTENT_TYPE, CONTENT_TYPE_JSON);
    response
}

pub fn build_error_response(status: Status) -> Response<Body> {
    let body = ErrorBody {
        code: status.code().into(),
        message: status.message(),
        details: [],
    };
    let json = serde_json::to_vec(&body).expect("an error body has only string keys");
    let mut response = build_json_response(json);
    *response.status_mut() = match status.code() {
        Code::InvalidArgument | Code::FailedPrecondition => StatusCode::BAD_REQUEST,
        Code::NotFound => StatusCode::NOT_FOUND,
        Code::Aborted => StatusCode::CONFLICT,
        Code::ResourceExhausted => StatusCode::TOO_MANY_REQUESTS,
        Code::Unimplemented => StatusCode::NOT_IMPLEMENTED,
        Code::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        _ => StatusCode::INTERNAL_SERVER_ERROR,
    };
    response
}
