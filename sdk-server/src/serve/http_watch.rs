//! The watch over HTTP: one line for each version, or one text message on a WebSocket.

use std::sync::Arc;

use axum::body::Body;
use futures::{SinkExt, StreamExt, stream};
use http::request::Parts;
use http::{HeaderName, Response, StatusCode, header};
use hyper::upgrade::{OnUpgrade, Upgraded};
use hyper_util::rt::TokioIo;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::handshake::derive_accept_key;
use tokio_tungstenite::tungstenite::protocol::frame::Frame;
use tokio_tungstenite::tungstenite::protocol::frame::coding::{CloseCode, Data, OpCode};
use tokio_tungstenite::tungstenite::protocol::{CloseFrame, Role, WebSocketConfig};
use tonic::Status;

use super::chunks::MessageChunks;
use super::http_response::build_json_response;
use crate::sdk::{Sdk, Watch};

/// A watch's client needs to send only ping and close frames.
const MAX_CLIENT_MESSAGE_BYTES: usize = 4096;

type WebSocket = WebSocketStream<TokioIo<Upgraded>>;

pub fn open_watch(head: Parts, sdk: Arc<Sdk>) -> Result<Response<Body>, Status> {
    let watch = Watch::open(sdk)?;
    if has_header_token(&head, &header::UPGRADE, "websocket") {
        return upgrade_to_websocket(head, watch);
    }
    let snapshots = watch.into_stream();
    let chunks = snapshots
        .flat_map(|snapshot| stream::iter(MessageChunks::new(snapshot.encode_watch_line())));
    Ok(build_json_response(Body::from_stream(chunks)))
}

fn upgrade_to_websocket(mut head: Parts, watch: Watch) -> Result<Response<Body>, Status> {
    for (name, token) in [
        (header::CONNECTION, "upgrade"),
        (header::SEC_WEBSOCKET_VERSION, "13"),
    ] {
        if !has_header_token(&head, &name, token) {
            return Err(Status::invalid_argument(format!(
                "a WebSocket request needs the header {name}: {token}"
            )));
        }
    }
    let Some(key) = head.headers.get(header::SEC_WEBSOCKET_KEY) else {
        return Err(Status::invalid_argument(
            "a WebSocket request needs the header sec-websocket-key",
        ));
    };
    let Some(upgrade) = head.extensions.remove::<OnUpgrade>() else {
        return Err(Status::invalid_argument(
            "a WebSocket request needs HTTP/1.1",
        ));
    };
    tokio::spawn(serve_websocket(upgrade, watch));

    let response = Response::builder()
        .status(StatusCode::SWITCHING_PROTOCOLS)
        .header(header::CONNECTION, "upgrade")
        .header(header::UPGRADE, "websocket")
        .header(
            header::SEC_WEBSOCKET_ACCEPT,
            derive_accept_key(key.as_bytes()),
        )
        .body(Body::empty());
    Ok(response.expect("the headers are valid"))
}

/// Whether the comma-separated values of the header `name` include `token`, in any case.
fn has_header_token(head: &Parts, name: &HeaderName, token: &str) -> bool {
    let values = head.headers.get_all(name).iter();
    let mut tokens = values.flat_map(|value| value.as_bytes().split(|byte| *byte == b','));
    tokens.any(|candidate| {
        candidate
            .trim_ascii()
            .eq_ignore_ascii_case(token.as_bytes())
    })
}

async fn serve_websocket(upgrade: OnUpgrade, mut watch: Watch) {
    let Ok(connection) = upgrade.await else {
        return;
    };
    let config = WebSocketConfig::default()
        .read_buffer_size(MAX_CLIENT_MESSAGE_BYTES)
        .max_frame_size(Some(MAX_CLIENT_MESSAGE_BYTES))
        .max_message_size(Some(MAX_CLIENT_MESSAGE_BYTES));
    let mut socket =
        WebSocket::from_raw_socket(TokioIo::new(connection), Role::Server, Some(config)).await;
    loop {
        // The snapshot is dropped before the send, or a client that does not read would retain it.
        let chunks = tokio::select! {
            snapshot = watch.next_snapshot() => {
                let Some(snapshot) = snapshot else { break };
                let line = snapshot.encode_watch_line();
                let without_newline = line.slice(..line.len() - 1);
                MessageChunks::new(without_newline)
            }
            // tungstenite responds to ping and close frames only while the socket is being read.
            message = socket.next() => match message {
                Some(Ok(_)) => continue,
                _ => return,
            },
        };
        if send_text_message(&mut socket, chunks).await.is_none() {
            return;
        }
    }
    let close_frame = CloseFrame {
        code: CloseCode::Away,
        reason: Default::default(),
    };
    let _ = socket.send(Message::Close(Some(close_frame))).await;
}

/// Sends one message, with a frame for each chunk. Returns `None` if the connection must close.
async fn send_text_message(socket: &mut WebSocket, mut chunks: MessageChunks) -> Option<()> {
    let mut opcode = Data::Text;
    while let Some(chunk) = chunks.next() {
        let is_final = chunks.remaining_bytes() == 0;
        let frame = Frame::message(chunk.ok()?, OpCode::Data(opcode), is_final);
        socket.send(Message::Frame(frame)).await.ok()?;
        opcode = Data::Continue;
    }
    Some(())
}
