//! An index of Fleets, their sets and their servers, which cache changes keep up to date.
//!
//! `state` defines [`FleetIndex`]. `changes` applies cache changes to it, `passes` records the
//! reconcilers' progress, and `queries` reads it.

mod autoscalers;
mod changes;
mod entries;
mod notification;
mod orphans;
mod passes;
mod queries;
mod state;

pub use notification::Notification;
pub use passes::CreateResults;
pub use queries::{FleetOrphans, ScaleDownCandidates};
pub use state::FleetIndex;
