//! Tests the index and both planners together, against a simulated API server and simulated games.
//!
//! `cluster`, `behaviours`, `helpers` and `steps` are the harness. The other modules are tests.

mod backoff;
mod behaviours;
mod cluster;
mod fallback;
mod fallback_fuzz;
mod helpers;
mod invariants;
mod readiness;
mod retention;
mod scale_down;
mod steps;
mod surge;
