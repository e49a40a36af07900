//! The cached model and every planner.
//!
//! Planners are functions from observed objects and the time to the desired writes. This crate has
//! no async runtime, API client, metrics or clock, which `tests/purity.rs` checks.

#![deny(missing_docs)]

pub mod allocation;
pub mod api_error;
pub mod autoscaler;
pub mod backoff;
pub mod diagnosis;
pub mod fairness;
pub mod fleet;
pub mod host_ports;
pub mod lifecycle;
pub mod model;
pub mod rate_limit;
pub mod summary;
