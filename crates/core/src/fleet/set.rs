//! The state that is tracked for each GameServerSet, and the planner that keeps it at its size.

mod backoff;
pub mod counts;
pub mod lifetimes;
mod member;
pub mod members;
pub mod nodes;
pub mod plan;
mod retention;
pub mod stall;
pub mod stall_detection;
