//! One Fleet in a simulated cluster, whose GameServer watch lags for as long as a test chooses.

mod controller;
mod games;
mod store;

pub use store::{Simulation, to_added_change};
