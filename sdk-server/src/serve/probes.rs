//! The kubelet's probes. They succeed before the GameServer is loaded, so an outage of the API
//! server restarts no container.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::Context;
use axum::body::Body;
use http::{Response, StatusCode};
use hyper::service::service_fn;
use tokio::time::timeout;
use tokio_util::task::TaskTracker;

use super::http_response::build_response;
use super::listener::{Listener, Socket};
use crate::sdk::Sdk;

/// The whole cluster can reach the port, so no connection may keep its permit for long.
const CONNECTION_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone, Default)]
pub struct ProbeServer {
    /// Unset until the GameServer is loaded.
    sdk: Arc<OnceLock<Arc<Sdk>>>,
}

impl ProbeServer {
    pub fn start(port: u16) -> anyhow::Result<Self> {
        let listener = Listener::bind("", port).context("cannot open --health-port")?;
        tracing::info!(port = listener.address.port(), "serving probes");
        let server = Self::default();
        let shared_server = server.clone();
        listener.spawn_accept_loops(&TaskTracker::new(), move |socket| {
            shared_server.clone().serve_connection(socket)
        });
        Ok(server)
    }

    /// From now on, `/gshealthz` reports the health of the game that calls `sdk`.
    pub fn set_sdk(&self, sdk: &Arc<Sdk>) {
        let _ = self.sdk.set(sdk.clone());
    }

    async fn serve_connection(self, socket: Socket) {
        let service = service_fn(|request| {
            let response = self.handle_probe(request.uri().path());
            std::future::ready(Ok::<_, !>(response))
        });
        let connection = hyper::server::conn::http1::Builder::new()
            .keep_alive(false)
            .serve_connection(socket, service);
        let _ = timeout(CONNECTION_TIMEOUT, connection).await;
    }

    fn handle_probe(&self, path: &str) -> Response<Body> {
        match (path, self.sdk.get()) {
            ("/healthz", _) | ("/gshealthz", None) => build_response(StatusCode::OK, "ok"),
            ("/gshealthz", Some(sdk)) => {
                sdk.health.start_checks();
                if sdk.health.is_healthy() {
                    build_response(StatusCode::OK, "ok")
                } else {
                    build_response(StatusCode::INTERNAL_SERVER_ERROR, "")
                }
            }
            _ => build_response(StatusCode::NOT_FOUND, "not found"),
        }
    }
}
