//! The index and the planners of Fleets and GameServerSets.
//!
//! ```text
//! cache changes --> FleetIndex --> Notification (which keys to enqueue)
//!                       |--> FleetView --> plan_fleet --> FleetPlan (revisions, set sizes)
//!                       |        '-------> compute_fleet_status
//!                       '--> begin_set_pass --> SetPlan (servers to create and shut down)
//! ```
//!
//! Every level reads the same in-memory counts, so none waits for another's status to be written.

mod conditions;
mod history;
mod index;
mod manifests;
mod ownership;
mod plan;
mod revision;
mod rollout;
mod set;
mod status;
#[cfg(test)]
mod tests;
mod view;

pub(crate) use conditions::ConditionBuilder;
pub use conditions::find_true_condition;
pub use history::{HistoryPlan, RevisionRecord};
pub use index::{CreateResults, FleetIndex, FleetOrphans, Notification, ScaleDownCandidates};
pub use manifests::{SetManifest, build_server, build_set_manifest, generate_server_key};
pub use ownership::{Uid, get_owner_fleet_key, get_target_fleet_key};
pub use plan::{FleetPlan, plan_fleet};
pub use revision::{Revision, RevisionManifest, RevisionPatch, TemplateHash};
pub use set::counts::ReplicaCounts;
pub use set::plan::SetPlan;
pub use set::stall::StallCause;
pub(crate) use status::compute_fleet_counts;
pub use status::{compute_fleet_status, compute_set_status};
pub use view::{FleetView, SetView};
