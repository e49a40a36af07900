//! gRPC calls on a plain HTTP/2 client, for requests that tonic's client cannot make.

use bytes::Bytes;
use dromos_test_support::Sidecar;
use h2::client::{ResponseFuture, SendRequest};
use h2::{PingPong, SendStream};
use tokio::net::TcpStream;
use tonic::Status;

pub async fn connect_http2(sidecar: &Sidecar) -> (SendRequest<Bytes>, PingPong) {
    let address = ("127.0.0.1", sidecar.grpc_port);
    let socket = TcpStream::connect(address).await.unwrap();
    socket.set_nodelay(true).unwrap();
    let (client, mut connection) = h2::client::handshake(socket).await.unwrap();
    let ping_pong = connection.ping_pong().unwrap();
    tokio::spawn(connection);
    (client, ping_pong)
}

/// Sends the headers of a call to `method`, and leaves its request open.
pub async fn open_grpc_stream(
    client: &SendRequest<Bytes>,
    method: &str,
) -> (ResponseFuture, SendStream<Bytes>) {
    let url = format!("http://localhost/{method}");
    let request = http::Request::post(url).body(()).unwrap();
    let mut client = client.clone().ready().await.unwrap();
    client.send_request(request, false).unwrap()
}

/// Sends `body` without adding gRPC's framing, and returns the call's status.
pub async fn call_raw_grpc(client: &SendRequest<Bytes>, method: &str, body: Vec<u8>) -> Status {
    let (response, mut stream) = open_grpc_stream(client, method).await;
    stream.send_data(body.into(), true).unwrap();
    let (head, mut body) = response.await.unwrap().into_parts();
    if let Some(status) = Status::from_header_map(&head.headers) {
        return status;
    }
    while let Some(data) = body.data().await {
        let length = data.unwrap().len();
        body.flow_control().release_capacity(length).unwrap();
    }
    let trailers = body.trailers().await.unwrap();
    Status::from_header_map(&trailers.expect("the response has trailers"))
        .expect("the trailers have grpc-status")
}
