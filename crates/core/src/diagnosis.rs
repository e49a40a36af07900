//! The logic of `dromos why`: finds why a server is not Ready, or why a Fleet lacks servers.
//!
//! The caller fetches the objects into a [`ServerContext`] or a [`FleetContext`], and afterwards
//! reads the log that each [`Cause::log_source`] names.

mod context;
mod event;
mod fleet;
mod pod;
mod pod_details;
mod report;
mod server;
mod termination;
#[cfg(test)]
mod tests;
mod text;

pub use context::{AutoscalerOverview, FleetContext, PodLookup, ScaleTarget, ServerContext};
pub use event::Event;
pub use fleet::{diagnose_fleet, select_servers_to_diagnose};
pub use pod_details::PodDetails;
pub use report::{Cause, Diagnosis, LogSource};
pub use server::{diagnose_deleted_server, diagnose_server};
pub use text::{format_age, pluralize};
