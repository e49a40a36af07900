//! The REST port. It behaves like grpc-gateway, for which Agones's HTTP clients were written.

use std::pin::pin;
use std::sync::Arc;

use axum::body::Body;
use dromos_api::Map;
use http::{Request, Response, StatusCode, header};
use http_body_util::BodyExt;
use hyper::body::{Body as _, Incoming};
use hyper::service::service_fn;
use serde::de::IgnoredAny;
use tokio::sync::oneshot;
use tonic::Status;
use tracing::Instrument;

use super::body::{build_body_error, read_body};
use super::chunks::{MessageChunks, run_unary_call};
use super::error_prefix::add_error_prefix;
use super::http_response::{build_error_response, build_json_response, build_response};
use super::http_watch::open_watch;
use super::listener::Socket;
use super::rest_routes::{RestRoute, find_route, is_stable_counter_or_list_path};
use crate::format::Format;
use crate::limits::MAX_SMALL_MESSAGE_BYTES;
use crate::sdk::Sdk;

/// Limits the request line with the headers, and the data buffered for a watcher that does not
/// read.
const MAX_CONNECTION_BUFFER_BYTES: usize = 64 << 10;

pub async fn serve_connection(socket: Socket, sdk: Arc<Sdk>) {
    let service = service_fn(|request| spawn_handler(request, sdk.clone()));
    let connection = hyper::server::conn::http1::Builder::new()
        .max_buf_size(MAX_CONNECTION_BUFFER_BYTES)
        .serve_connection(socket, service)
        .with_upgrades();
    let mut connection = pin!(connection);
    let result = sdk
        .stop_token
        .run_until_cancelled(connection.as_mut())
        .await;
    if result.is_none() {
        connection.as_mut().graceful_shutdown();
        let _ = connection.await;
    }
}

/// Handles `request` in its own task, so that the call takes effect even if the game disconnects
/// right after sending it. hyper would drop the handler without polling it.
fn spawn_handler(request: Request<Incoming>, sdk: Arc<Sdk>) -> oneshot::Receiver<Response<Body>> {
    let (mut sender, receiver) = oneshot::channel();
    let span = sdk.create_request_span(request.uri().path());
    let task = async move {
        tokio::select! {
            biased;
            result = Box::pin(handle_request(request, sdk)) => {
                let _ = sender.send(result.unwrap_or_else(build_error_response));
            }
            () = sender.closed() => {}
        }
    };
    tokio::spawn(task.instrument(span));
    receiver
}

async fn handle_request(
    request: Request<Incoming>,
    sdk: Arc<Sdk>,
) -> Result<Response<Body>, Status> {
    let (head, body) = request.into_parts();
    let path = head.uri.path();
    match find_route(&head.method, path)? {
        RestRoute::Health if body.is_end_stream() => {
            Ok(build_response(StatusCode::BAD_REQUEST, Body::empty()))
        }
        RestRoute::Health => {
            sdk.run_until_stopped(receive_pings(body, &sdk)).await?;
            Ok(build_json_response(Format::Json.encode_empty()))
        }
        RestRoute::Watch => {
            // Unity sends a body with every GET. An unread body would hide a disconnect.
            read_body(body).await?;
            open_watch(head, sdk)
        }
        RestRoute::Unary {
            decode_call,
            path_parameter,
        } => {
            let query = head.uri.query().unwrap_or_default();
            let call = decode_call(path_parameter, &read_body(body).await?, query)?;
            match run_unary_call(&sdk, call, Format::Json).await {
                Ok(chunks) => Ok(build_unary_response(chunks)),
                Err(status) if is_stable_counter_or_list_path(path) => {
                    Err(add_error_prefix(status, &sdk.config))
                }
                Err(status) => Err(status),
            }
        }
    }
}

fn build_unary_response(mut chunks: MessageChunks) -> Response<Body> {
    if let Some(message) = chunks.take_unchunked() {
        return build_json_response(message);
    }
    let content_length = chunks.remaining_bytes();
    let mut response = build_json_response(Body::from_stream(futures::stream::iter(chunks)));
    response
        .headers_mut()
        .insert(header::CONTENT_LENGTH, content_length.into());
    response
}

/// Each JSON object counts as a ping when it arrives, since a game may keep one request open.
async fn receive_pings(mut body: Incoming, sdk: &Sdk) -> Result<(), Status> {
    let mut unparsed = Vec::new();
    while let Some(frame) = body.frame().await {
        let frame = frame.map_err(build_body_error)?;
        unparsed.extend_from_slice(&frame.into_data().unwrap_or_default());
        let mut pings =
            serde_json::Deserializer::from_slice(&unparsed).into_iter::<Map<IgnoredAny>>();
        for ping in pings.by_ref() {
            match ping {
                Ok(_) => sdk.handle_ping(),
                Err(error) if error.is_eof() => break,
                Err(error) => return Err(build_body_error(error)),
            }
        }
        let parsed_bytes = pings.byte_offset();
        unparsed.drain(..parsed_bytes);
        if unparsed.len() > MAX_SMALL_MESSAGE_BYTES {
            return Err(Status::invalid_argument(format!(
                "a ping may not be longer than {MAX_SMALL_MESSAGE_BYTES} bytes"
            )));
        }
    }
    if !unparsed.trim_ascii().is_empty() {
        return Err(build_body_error("it ends in the middle of a JSON object"));
    }
    Ok(())
}
