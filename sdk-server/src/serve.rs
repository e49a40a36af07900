//! The sidecar's three ports: gRPC, REST and the kubelet's probes.

mod body;
mod chunks;
mod error_prefix;
mod grpc;
mod grpc_routes;
mod http_response;
mod http_watch;
mod listener;
mod probes;
mod rest;
mod rest_routes;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use listener::Listener;
pub use probes::ProbeServer;
use tokio::time::timeout;
use tokio_util::task::TaskTracker;

use crate::options::Options;
use crate::sdk::Sdk;
use crate::stdout::print_line;

/// How long open connections get to send their last responses.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_millis(250);

/// The open SDK ports.
pub struct SdkServer {
    pub grpc_address: SocketAddr,
    pub http_address: SocketAddr,
    sdk: Arc<Sdk>,
    connections: TaskTracker,
}

impl SdkServer {
    pub fn start(sdk: &Arc<Sdk>, options: &Options) -> anyhow::Result<Self> {
        let grpc_listener = Listener::bind(&options.address, options.grpc_port)
            .context("cannot open --grpc-port")?;
        let http_listener = Listener::bind(&options.address, options.http_port)
            .context("cannot open --http-port")?;
        let server = Self {
            grpc_address: grpc_listener.address,
            http_address: http_listener.address,
            sdk: sdk.clone(),
            connections: TaskTracker::new(),
        };
        let grpc_sdk = sdk.clone();
        grpc_listener.spawn_accept_loops(&server.connections, move |socket| {
            grpc::serve_connection(socket, grpc_sdk.clone())
        });
        let rest_sdk = sdk.clone();
        http_listener.spawn_accept_loops(&server.connections, move |socket| {
            rest::serve_connection(socket, rest_sdk.clone())
        });
        Ok(server)
    }

    /// If the system assigned a port, prints both addresses in a line that programs parse.
    pub fn print_assigned_ports(&self, options: &Options) {
        if options.grpc_port == 0 || options.http_port == 0 {
            print_line!(
                "DROMOS_LISTENING grpc={} http={}",
                self.grpc_address,
                self.http_address
            );
        }
    }

    /// Ends every stream, and waits up to `SHUTDOWN_TIMEOUT` for the connections to close.
    pub async fn shut_down(self) {
        self.sdk.stop_token.cancel();
        self.connections.close();
        let _ = timeout(SHUTDOWN_TIMEOUT, self.connections.wait()).await;
    }
}
