//! Allocation: one engine, and the two front ends that send requests to it.
//!
//! ```text
//! API server ─→ aggregated ─┐                  ┌─→ local_allocator ─→ conditional writes
//!                           ├─ rpc ─→ engine ──┤
//! matchmaker ─→ service ────┘                  └─→ multi_cluster ─→ other clusters' services
//! ```
//!
//! The front ends run as separate roles, and write no objects. The engine runs in each controller
//! replica, and its decisions are made by [`dromos_core::allocation::Picker`].

pub mod aggregated;
pub mod engine;
pub mod service;

mod counters;
mod error_chain;
mod front_end;
mod http_server;
mod local_allocator;
mod messages;
mod multi_cluster;
mod plugins;
mod pool;
mod rpc;
mod unknown_fields;
