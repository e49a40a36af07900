//! The HTTP server for liveness probes, readiness probes and metrics scrapes.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use tokio::net::TcpListener;

use crate::metrics::{self, Registry};
use crate::serve::wildcard_addresses;

/// The state that the `/ready` probe reports. Initially not ready. Clones share the state.
#[derive(Clone, Debug, Default)]
pub struct Readiness(Arc<AtomicBool>);

impl Readiness {
    pub fn set(&self, is_ready: bool) {
        self.0.store(is_ready, Ordering::Relaxed);
    }

    pub fn is_ready(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

/// Binds `port`, and serves `/live`, `/ready` and `/metrics` in a background task.
pub async fn serve_probes(port: u16, metrics: Registry) -> io::Result<Readiness> {
    let readiness = Readiness::default();
    let router = Router::new()
        .route("/live", get(StatusCode::OK))
        .route("/ready", get(handle_ready).with_state(readiness.clone()))
        .route("/metrics", get(handle_metrics).with_state(metrics));
    let listener = TcpListener::bind(&wildcard_addresses(port)[..]).await?;
    tokio::spawn(axum::serve(listener, router).into_future());
    Ok(readiness)
}

async fn handle_ready(State(readiness): State<Readiness>) -> StatusCode {
    if readiness.is_ready() {
        StatusCode::OK
    } else {
        StatusCode::SERVICE_UNAVAILABLE
    }
}

async fn handle_metrics(State(registry): State<Registry>) -> Response {
    // Rendering reads every cached server, so it must not block the threads that run allocations.
    match tokio::task::spawn_blocking(move || registry.render()).await {
        Ok(Ok(body)) => ([(header::CONTENT_TYPE, metrics::CONTENT_TYPE)], body).into_response(),
        Ok(Err(_)) | Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    }
}
