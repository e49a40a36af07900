//! Starts sidecars, and formats and runs their REST commands.

mod api_server;
mod commands;
mod process;
mod random_commands;
mod raw_grpc;
mod watcher;

pub use api_server::{ApiServer, Fault};
pub use commands::*;
use dromos_test_support::Sidecar;
pub use process::{build_command, build_memory_limited_command};
pub use random_commands::generate_command;
pub use raw_grpc::{call_raw_grpc, connect_http2, open_grpc_stream};
pub use watcher::{Protocol, Watcher};

pub async fn start_local() -> Sidecar {
    Sidecar::start(build_command().arg("--local")).await
}

/// Starts an API server with a Ready server, and a sidecar as Dromos's controller configures it.
pub async fn start_in_cluster() -> (ApiServer, Sidecar) {
    let api = ApiServer::start(serde_json::json!({})).await;
    let sidecar = Sidecar::start(&mut api.build_sidecar_command()).await;
    (api, sidecar)
}
