//! RPC from the front ends to the engines in the controller's replicas: JSON over HTTP/2 with
//! mutual TLS.
//!
//! When a caller disconnects, the front end resets its stream, which cancels the engine's handler.

mod client;
mod connection;
mod credentials;
mod protocol;

pub use client::EngineClient;
pub use credentials::Credentials;
pub use protocol::{ALLOCATE_PATH, ALLOCATE_WITH_PLUGIN_PATH, HEARTBEAT_INTERVAL, ROLE_PATH, Role};
