//! Why the evaluation of an autoscaler's policy failed.

use dromos_api::autoscaler::{PolicyKind, ScheduleError};
use dromos_core::autoscaler::{ReviewError, SizingError};
use dromos_core::model::Key;
use dromos_plugins::{HttpError, ModuleError, PluginError};
use tokio::task::JoinError;

/// The `Display` text includes all causes, since it is copied into Events and conditions.
#[derive(Debug, thiserror::Error)]
pub enum PolicyError {
    #[error("the policy of type {0:?} has no settings for that type")]
    MissingSettings(PolicyKind),
    #[error("policies are nested too deeply")]
    NestedTooDeeply,
    #[error("Fleet {0} does not exist or is being deleted")]
    FleetMissing(Key),
    /// No entry returned a size. It holds the message of each entry that failed.
    #[error("{}", .0.join("; "))]
    ChainFailed(Vec<String>),
    #[error("calling the Wasm function {function}: {cause}")]
    PluginCall {
        function: String,
        cause: PluginError,
    },
    #[error(transparent)]
    Http(#[from] HttpError),
    #[error(transparent)]
    Module(#[from] ModuleError),
    #[error(transparent)]
    Review(#[from] ReviewError),
    #[error(transparent)]
    Sizing(#[from] SizingError),
    #[error(transparent)]
    Schedule(#[from] ScheduleError),
    #[error("the task that evaluates the schedule failed: {0}")]
    ScheduleTask(#[from] JoinError),
}
