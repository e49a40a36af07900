//! Graceful shutdown of the HTTP server.

use std::sync::Arc;

use axum::Router;
use tokio::net::TcpStream;
use tokio::sync::Notify;
use tokio::time::timeout;

use crate::harness::{TIMEOUT, TestServer, send_request, wait_for_close};

#[tokio::test]
async fn shutdown_completes_request_in_flight() {
    let request_started = Arc::new(Notify::new());
    let response_allowed = Arc::new(Notify::new());
    let router = Router::new().fallback({
        let request_started = request_started.clone();
        let response_allowed = response_allowed.clone();
        async move || {
            request_started.notify_one();
            response_allowed.notified().await;
        }
    });
    let server = TestServer::start(router, None).await;
    let mut stream = TcpStream::connect(server.address).await.unwrap();
    let request = tokio::spawn(async move { send_request(&mut stream).await });
    timeout(TIMEOUT, request_started.notified()).await.unwrap();

    server.shutdown.cancel();
    tokio::task::yield_now().await;
    assert!(!server.task.is_finished());
    response_allowed.notify_one();

    let response_head = request.await.unwrap().unwrap();
    assert!(response_head.starts_with("HTTP/1.1 200"), "{response_head}");
    assert!(
        response_head.contains("connection: close"),
        "{response_head}"
    );
    timeout(TIMEOUT, server.task).await.unwrap().unwrap();
}

#[tokio::test]
async fn shutdown_closes_idle_connection() {
    let server = TestServer::start(Router::new(), None).await;
    let mut stream = TcpStream::connect(server.address).await.unwrap();
    let response_head = send_request(&mut stream).await.unwrap();
    assert!(
        !response_head.contains("connection: close"),
        "{response_head}"
    );

    server.shutdown.cancel();
    wait_for_close(&mut stream).await;
    timeout(TIMEOUT, server.task).await.unwrap().unwrap();
}
