//! Clients that do not read, on a server of 1.2 MB. The sidecar aborts if it exceeds its memory
//! limit.

use bytes::Bytes;
use dromos_test_support::{Sidecar, wait_until};
use h2::RecvStream;
use h2::client::SendRequest;
use http::Response;
use serde_json::json;
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpSocket, TcpStream};

use crate::support::*;

const WEBSOCKET_HEADERS: &str = "Connection: Upgrade\r\nUpgrade: websocket\r\n\
    Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n";

async fn start_large_server() -> Sidecar {
    let sidecar = Sidecar::start(build_memory_limited_command().arg("--local")).await;
    run_command(&sidecar, &format_add_player(&"x".repeat(1_200_000))).await;
    sidecar
}

/// Calls `method` with an empty message. The response stalls once it fills the flow control window.
async fn start_grpc_call(client: &SendRequest<Bytes>, method: &str) -> Response<RecvStream> {
    let (response, mut body) =
        open_grpc_stream(client, &format!("agones.dev.sdk.SDK/{method}")).await;
    body.send_data(Bytes::from_static(&[0; 5]), true).unwrap();
    response.await.unwrap()
}

/// Returns once the response has begun. A small receive buffer keeps the kernel from accepting much
/// of it.
async fn start_http_watch(sidecar: &Sidecar, headers: &str) -> TcpStream {
    let socket = TcpSocket::new_v4().unwrap();
    socket.set_recv_buffer_size(4096).unwrap();
    let mut socket = socket
        .connect(([127, 0, 0, 1], sidecar.http_port).into())
        .await
        .unwrap();
    socket
        .write_all(format!("GET /watch/gameserver HTTP/1.1\r\n{headers}\r\n").as_bytes())
        .await
        .unwrap();
    socket.peek(&mut [0]).await.unwrap();
    socket
}

#[tokio::test]
async fn memory_is_bounded_with_250_stalled_watchers_on_different_versions() {
    for protocol in Protocol::ALL {
        let sidecar = start_large_server().await;
        let (client, _) = connect_http2(&sidecar).await;
        let mut responses = Vec::new();
        let mut sockets = Vec::new();
        // Encoding JSON is slow in a debug build, so ten HTTP watchers share each version.
        let watchers_per_version = if matches!(protocol, Protocol::Grpc) {
            1
        } else {
            10
        };
        for index in 0..250 {
            if index % watchers_per_version == 0 {
                run_command(&sidecar, &format_set_label("round", index)).await;
            }
            match protocol {
                Protocol::Grpc => responses.push(start_grpc_call(&client, "WatchGameServer").await),
                Protocol::Chunked => sockets.push(start_http_watch(&sidecar, "").await),
                Protocol::WebSocket => {
                    sockets.push(start_http_watch(&sidecar, WEBSOCKET_HEADERS).await)
                }
            }
        }
        let mut reader = Watcher::open(&sidecar, protocol).await;
        assert_eq!(
            reader.next().await,
            sidecar.get_game_server().await,
            "{protocol:?}"
        );
    }
}

#[tokio::test]
async fn unread_unary_responses_are_bounded_and_block_no_state_call() {
    let sidecar = start_large_server().await;
    let (client, _) = connect_http2(&sidecar).await;
    let mut responses = Vec::new();
    for index in 0..1000 {
        if index < 100 {
            run_command(&sidecar, &format_set_label("round", index)).await;
        }
        responses.push(start_grpc_call(&client, "GetGameServer").await);
    }
    let response = sidecar.send_command("GET /gameserver").await;
    let message = response.assert_failure(429, 8);
    assert!(
        message.starts_with("8 MiB of replies are unread"),
        "{message}"
    );
    sidecar
        .send_command(&format_add_player("ann"))
        .await
        .assert_failure(429, 8);
    run_commands(&sidecar, &[&format_add_rooms(1), "POST /allocate", FLUSH]).await;

    drop(responses);
    wait_until("a large response", async || {
        sidecar.send_command("GET /gameserver").await.status == 200
    })
    .await;
    let response = sidecar.send_command("GET /v1beta1/lists/players").await;
    assert_eq!(response.assert_success()["values"][4], json!(null));
}
