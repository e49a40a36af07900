//! HTTP server helpers for the engine and both front ends.

use std::io;

use axum::response::{IntoResponse, Response};
use http::header::CONTENT_TYPE;
use http::{HeaderValue, StatusCode};
use serde::Serialize;
use tokio::net::TcpListener;

#[derive(Debug, thiserror::Error)]
#[error("listening on port {port}")]
pub struct BindError {
    port: u16,
    source: io::Error,
}

/// Listens on `port` of all interfaces.
pub async fn bind_listener(port: u16) -> Result<TcpListener, BindError> {
    let addresses = dromos_server::wildcard_addresses(port);
    TcpListener::bind(addresses.as_slice())
        .await
        .map_err(|source| BindError { port, source })
}

pub fn build_json_response(status: StatusCode, body: &impl Serialize) -> Response {
    match serde_json::to_vec(body) {
        Ok(json) => {
            let headers = [(CONTENT_TYPE, HeaderValue::from_static("application/json"))];
            (status, headers, json).into_response()
        }
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response(),
    }
}
