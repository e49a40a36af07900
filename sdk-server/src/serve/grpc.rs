//! The gRPC port. The service returns encoded responses, so all watchers share one copy.

use std::pin::pin;
use std::sync::Arc;

use bytes::{Buf, Bytes};
use futures::{Stream, StreamExt, TryStreamExt, stream};
use http::{HeaderMap, HeaderName, HeaderValue, Request, Response, header};
use http_body_util::StreamBody;
use hyper::body::{Frame, Incoming};
use hyper::service::service_fn;
use hyper_util::rt::TokioExecutor;
use tonic::body::Body;
use tonic::codec::{BufferSettings, DecodeBuf, Decoder};
use tonic::{Status, Streaming};
use tracing::Instrument;

use super::body::read_body;
use super::chunks::{MessageChunks, run_unary_call};
use super::error_prefix::add_error_prefix;
use super::grpc_routes::{GrpcRoute, find_route, is_stable_method};
use super::listener::Socket;
use crate::format::{Format, encode_grpc_header};
use crate::limits::{MAX_GRPC_STREAMS, MAX_SMALL_MESSAGE_BYTES};
use crate::sdk::{Sdk, Watch};

const STREAM_WINDOW_BYTES: u32 = 65_535;
/// h2 closes a connection whose unread frames, counted as 256 bytes each, exceed half of this. A
/// ping has 5 bytes, so this must cover several stream windows full of pings. Only the stream
/// windows use memory.
const CONNECTION_WINDOW_BYTES: u32 = 64 << 20;
const INITIAL_PING_BUFFER_BYTES: usize = 256;

pub async fn serve_connection(socket: Socket, sdk: Arc<Sdk>) {
    let service = service_fn(|request: Request<Incoming>| {
        let span = sdk.create_request_span(request.uri().path());
        let sdk = sdk.clone();
        let respond = async {
            let result = handle_request(request, sdk).await;
            Ok::<_, !>(result.unwrap_or_else(Status::into_http))
        };
        respond.instrument(span)
    });
    let connection = hyper::server::conn::http2::Builder::new(TokioExecutor::new())
        .initial_stream_window_size(STREAM_WINDOW_BYTES)
        .initial_connection_window_size(CONNECTION_WINDOW_BYTES)
        .max_send_buf_size(STREAM_WINDOW_BYTES as usize)
        .max_concurrent_streams(MAX_GRPC_STREAMS)
        // Games cancel many calls and watches, which must not close their health stream.
        .max_pending_accept_reset_streams(MAX_GRPC_STREAMS as usize)
        .max_local_error_reset_streams(None)
        .auto_date_header(false)
        .serve_connection(socket, service);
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

async fn handle_request(
    request: Request<Incoming>,
    sdk: Arc<Sdk>,
) -> Result<Response<Body>, Status> {
    let (head, body) = request.into_parts();
    let path = head.uri.path();
    // Routed before the body is read: the client of an unknown streaming method may never end it.
    let chunks = match find_route(path)? {
        GrpcRoute::Health => {
            sdk.run_until_stopped(receive_pings(body, &sdk)).await?;
            MessageChunks::new(Format::Grpc.encode_empty())
        }
        GrpcRoute::Watch => {
            read_body(body).await?;
            let snapshots = Watch::open(sdk)?.into_stream();
            let chunks = snapshots.flat_map(|snapshot| {
                stream::iter(MessageChunks::new(snapshot.encode(Format::Grpc)))
            });
            return Ok(build_response(chunks));
        }
        GrpcRoute::Unary(decode_call) => {
            let call = decode_call(strip_grpc_header(&read_body(body).await?)?)?;
            match run_unary_call(&sdk, call, Format::Grpc).await {
                Err(status) if is_stable_method(path) => {
                    return Err(add_error_prefix(status, &sdk.config));
                }
                result => result?,
            }
        }
    };
    Ok(build_response(stream::iter(chunks)))
}

async fn receive_pings(body: Incoming, sdk: &Sdk) -> Result<(), Status> {
    let mut pings = Streaming::new_request(PingDecoder, body, None, Some(MAX_SMALL_MESSAGE_BYTES));
    while pings.message().await?.is_some() {
        sdk.handle_ping();
    }
    Ok(())
}

/// Returns the message in `body`, which must have exactly one.
fn strip_grpc_header(body: &[u8]) -> Result<&[u8], Status> {
    match body.split_first_chunk() {
        Some((header, message)) if *header == encode_grpc_header(message.len()) => Ok(message),
        _ => Err(Status::internal(
            "the request is not one uncompressed message",
        )),
    }
}

/// A response that streams `chunks`, and ends with the status OK.
fn build_response(
    chunks: impl Stream<Item = Result<Bytes, Status>> + Send + 'static,
) -> Response<Body> {
    const GRPC_STATUS: HeaderName = HeaderName::from_static("grpc-status");
    const STATUS_OK: HeaderValue = HeaderValue::from_static("0");
    const CONTENT_TYPE_GRPC: HeaderValue = HeaderValue::from_static("application/grpc");

    let trailers = Frame::trailers(HeaderMap::from_iter([(GRPC_STATUS, STATUS_OK)]));
    let frames = chunks
        .map_ok(Frame::data)
        .chain(stream::iter([Ok(trailers)]));
    let mut response = Response::new(Body::new(StreamBody::new(frames)));
    response
        .headers_mut()
        .insert(header::CONTENT_TYPE, CONTENT_TYPE_GRPC);
    response
}

/// Discards each message: only the arrival of a ping matters.
struct PingDecoder;

impl Decoder for PingDecoder {
    type Item = ();
    type Error = Status;

    fn decode(&mut self, source: &mut DecodeBuf) -> Result<Option<()>, Status> {
        source.advance(source.remaining());
        Ok(Some(()))
    }

    fn buffer_settings(&self) -> BufferSettings {
        BufferSettings::new(INITIAL_PING_BUFFER_BYTES, MAX_SMALL_MESSAGE_BYTES)
    }
}
