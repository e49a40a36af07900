//! Reports what another cluster allocated for a caller that had no retry key and has disconnected.
//!
//! That cluster cannot report it, since a forwarded request always has a retry key.

use std::sync::Arc;
use std::time::Duration;

use dromos_api::Kind;
use dromos_api::allocation::PolicySpec;
use dromos_core::allocation::{Request, UNDELIVERED_REASON};
use dromos_core::model::Object;
use dromos_k8s::Events;
use serde::de::IgnoredAny;

use super::connection::Route;
use super::endpoints::EndpointPool;
use crate::counters::Counters;

/// The other cluster responds to a lookup once the key's write is resolved, or after 10 s.
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(12);

/// A lookup of the allocation under a generated retry key.
pub struct UndeliveredLookup {
    pub endpoints: EndpointPool,
    pub events: Events,
    pub counters: Counters,
    /// The object of the Event.
    pub policy: Arc<Object<PolicySpec, IgnoredAny>>,
    pub routes: Vec<Route>,
    pub request: Request,
}

impl UndeliveredLookup {
    /// Records a Warning Event if the first endpoint that responds has an allocation.
    async fn report_allocation(self) {
        for route in &self.routes {
            let lookup = self
                .endpoints
                .allocate(route, &self.request, LOOKUP_TIMEOUT);
            let Ok(status) = lookup.await else {
                continue;
            };
            if status.is_allocated() {
                self.counters.record_undelivered_allocation();
                let message = format!(
                    "{} allocated GameServer {}/{} after the caller disconnected, and the request \
                     has no retry key",
                    route.endpoint, self.request.namespace, status.game_server_name
                );
                self.events.record_warning(
                    Kind::ALLOCATION_POLICY,
                    &self.policy.meta,
                    UNDELIVERED_REASON,
                    message,
                );
            }
            return;
        }
    }
}

/// Spawns its lookup if it is dropped without [`UndeliveredLookupGuard::disarm`].
pub struct UndeliveredLookupGuard(Option<UndeliveredLookup>);

impl UndeliveredLookupGuard {
    pub fn new(lookup: Option<UndeliveredLookup>) -> Self {
        Self(lookup)
    }

    pub fn disarm(mut self) {
        self.0 = None;
    }
}

impl Drop for UndeliveredLookupGuard {
    fn drop(&mut self) {
        if let Some(lookup) = self.0.take() {
            tokio::spawn(lookup.report_allocation());
        }
    }
}
