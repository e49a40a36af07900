//! A watch over each of the three protocols.

use axum::body::Body;
use dromos_proto::sdk::{Empty, sdk_client::SdkClient};
use dromos_test_support::{Sidecar, TEST_TIMEOUT};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::Message;
use tokio_util::codec::{FramedRead, LinesCodec};
use tokio_util::io::StreamReader;

#[derive(Clone, Copy, Debug)]
pub enum Protocol {
    Grpc,
    Chunked,
    WebSocket,
}

impl Protocol {
    pub const ALL: [Self; 3] = [Self::Grpc, Self::Chunked, Self::WebSocket];
}

/// Yields each GameServer in REST's JSON format. Panics if the stream fails.
pub struct Watcher(BoxStream<'static, Value>);

impl Watcher {
    pub async fn open(sidecar: &Sidecar, protocol: Protocol) -> Self {
        let parse_line = |line: &str| serde_json::from_str::<Value>(line).unwrap()["result"].take();
        Self(match protocol {
            Protocol::Grpc => {
                let stream = SdkClient::new(sidecar.connect_grpc().await)
                    .watch_game_server(Empty {})
                    .await;
                stream
                    .unwrap()
                    .into_inner()
                    .map(|server| json!(server.unwrap()))
                    .boxed()
            }
            Protocol::Chunked => {
                let response = sidecar.send("GET", "/watch/gameserver", "").await.unwrap();
                assert_eq!(response.status(), 200);
                let chunks = Body::new(response.into_body())
                    .into_data_stream()
                    .map_err(std::io::Error::other);
                let lines = FramedRead::new(StreamReader::new(chunks), LinesCodec::new());
                lines.map(move |line| parse_line(&line.unwrap())).boxed()
            }
            Protocol::WebSocket => {
                let url = format!("ws://127.0.0.1:{}/watch/gameserver", sidecar.http_port);
                let (socket, _) = tokio_tungstenite::connect_async(url).await.unwrap();
                let frames = socket.map(Result::unwrap);
                let parse_frame = move |frame| match frame {
                    Message::Text(text) if !text.ends_with('\n') => Some(parse_line(&text)),
                    Message::Close(_) => None,
                    other => panic!("not a line of JSON: {other:?}"),
                };
                frames
                    .filter_map(move |frame| std::future::ready(parse_frame(frame)))
                    .boxed()
            }
        })
    }

    /// `None` once the stream has ended cleanly.
    pub async fn try_next(&mut self) -> Option<Value> {
        tokio::time::timeout(TEST_TIMEOUT, self.0.next())
            .await
            .expect("the watch sends a version or ends before the timeout")
    }

    pub async fn next(&mut self) -> Value {
        self.try_next().await.expect("the watch stays open")
    }

    pub async fn wait_until(&mut self, condition: impl Fn(&Value) -> bool) -> Value {
        loop {
            let server = self.next().await;
            if condition(&server) {
                return server;
            }
        }
    }
}
