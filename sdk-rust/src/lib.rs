//! The client that a game server uses to call its sidecar, whether that is Dromos's or Agones's.
//!
//! It has the API of the `agones` crate, so an existing game changes one line:
//!
//! ```toml
//! agones = { package = "dromos-sdk", path = "../dromos/sdk-rust" }
//! ```
//!
//! [`Sdk`] runs on tokio. A game with no async runtime uses [`blocking::Sdk`].
//!
//! ```no_run
//! # async fn play(_: dromos_sdk::GameServer) {}
//! # async fn game() -> dromos_sdk::errors::Result<()> {
//! let mut sdk = dromos_sdk::Sdk::new(None, None).await?;
//! let health = sdk.pinger();
//! health.ping(); // Repeat this from the game's own loop.
//!
//! sdk.ready().await?;
//! let server = sdk.wait_for_allocation().await?;
//! sdk.increment_counter("rooms", 1).await?;
//! play(server).await;
//!
//! sdk.set_label("result", "won").await?;
//! sdk.shutdown().await
//! # }
//! ```
//!
//! # When the sidecar is unavailable
//!
//! A call waits for a sidecar that is starting or restarting, up to [`Options::timeout`]. Health
//! and watch streams reconnect automatically. If the connection breaks during a call, reads and
//! idempotent writes are retried. The other calls (Ready, Reserve, and relative changes to
//! counters, lists and players) fail with [`Code::Unavailable`], since they may have taken effect.
#![deny(missing_docs)]

#[cfg(feature = "allocator")]
pub mod allocator;
pub mod alpha;
pub mod beta;
pub mod blocking;
mod connection;
mod counters_and_lists;
mod define_calls;
pub mod errors;
mod extensions;
mod health;
mod options;
mod sdk;
mod socket;
mod transport;
mod watch;
mod write_tracker;

pub use dromos_proto::sdk::GameServer;
pub use dromos_proto::sdk::game_server::spec::Health;
pub use dromos_proto::sdk::game_server::status::{
    Address, CounterStatus, ListStatus, PlayerStatus, Port,
};
pub use dromos_proto::sdk::game_server::{ObjectMeta, Spec, Status};
pub use extensions::MetadataUpdate;
pub use health::Pinger;
pub use options::Options;
pub use sdk::Sdk;
pub use tonic::Code;
pub use watch::WatchStream;
