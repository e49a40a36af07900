//! The caches and the index that the Fleet, set and autoscaler tasks share during one leader term.

use std::sync::Arc;
use std::time::Duration;

use dromos_api::Kind;
use dromos_core::fleet::{FleetView, Revision};
use dromos_core::model::{Autoscaler, Demand, Fleet, GameServerSet, Key, Meta};
use dromos_k8s::{Action, ApiError, Cache, ControllerContext};
use jiff::Timestamp;
use tokio::sync::watch;
use tokio::time::Instant;

use super::shared_index::SharedIndex;

pub struct FleetContext {
    pub controller: ControllerContext,
    pub fleets: Cache<Fleet>,
    pub sets: Cache<GameServerSet>,
    pub revisions: Cache<Revision>,
    pub autoscalers: Cache<Autoscaler>,
    pub index: Arc<SharedIndex>,
    /// The allocation requests that wait for a server.
    pub demand: watch::Receiver<Vec<Demand>>,
    pub started_at: Instant,
}

impl FleetContext {
    /// Returns the time since `started_at`, for planners that take a monotonic time.
    pub fn get_monotonic_time(&self) -> Duration {
        self.started_at.elapsed()
    }

    pub fn build_fleet_view(&self, key: &Key) -> Option<FleetView> {
        self.index
            .read(|index| index.build_fleet_view(key, Timestamp::now()))
    }

    /// Logs that `operation` failed for `object`, records an Event if the failure persists, and
    /// returns the action that retries it.
    pub fn handle_failure(
        &self,
        kind: Kind,
        object: &Meta,
        operation: &str,
        error: &ApiError,
    ) -> Action {
        if !error.is_conflict() && !error.is_not_found() {
            let key = &object.key;
            tracing::warn!(kind = kind.name, %key, %error, "cannot {operation}; retrying");
        }
        let events = &self.controller.events;
        events.report_failure(kind, object, operation, error);
        Action::RetryWithBackoff
    }
}

/// Converts a plan's `recheck_at` to the action that requeues its key at that time.
pub fn to_requeue_action(recheck_at: Option<Timestamp>) -> Action {
    let Some(recheck_at) = recheck_at else {
        return Action::AwaitChange;
    };
    let delay = recheck_at.duration_since(Timestamp::now());
    Action::RequeueAfter(delay.try_into().unwrap_or(Duration::ZERO))
}
