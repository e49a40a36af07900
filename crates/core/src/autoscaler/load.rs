//! The input of every policy, and the parts of policy evaluation that need no I/O.

use dromos_api::autoscaler::{CapacityPolicy, Rule};
use dromos_api::{Map, PriorityKind, names};

use super::review::{self, ReviewError};
use super::sizing::{CapacitySizer, DesiredSize, SizingError, compute_buffer_size};
use crate::fleet::{FleetView, ScaleDownCandidates};
use crate::model::Demand;

/// A Fleet, and the allocation requests that wait for its servers, at one time.
pub struct FleetLoad {
    /// The Fleet and its sets.
    pub view: FleetView,
    /// `None` if there is no recent request. Requests that got no server and did not wait make it
    /// `Some(0)`.
    waiting_count: Option<i64>,
}

impl FleetLoad {
    /// Counts the requests in `demands` whose selectors match a new server of the Fleet.
    pub fn new(view: FleetView, demands: &[Demand]) -> Self {
        let labels = build_server_labels(&view);
        let mut waiting_count = None;
        for demand in demands {
            let mut selectors = demand.selectors.iter();
            if demand.namespace == view.fleet.meta.key.namespace
                && selectors.any(|selector| selector.matches(&labels))
            {
                *waiting_count.get_or_insert(0) += i64::from(demand.request_count);
            }
        }
        Self {
            view,
            waiting_count,
        }
    }

    /// Whether a server is in use or has been requested.
    pub fn is_in_use(&self) -> bool {
        self.waiting_count.is_some() || self.view.sum_counts().in_use_count() > 0
    }

    /// Returns the Fleet's `spec.replicas`.
    pub fn stored_replicas(&self) -> i64 {
        self.view.fleet.spec.replicas.into()
    }

    /// Returns the size that a Buffer rule requires, or to which a Counter or List rule must scale
    /// up. Returns `None` if the latter needs no scale-up, and for every other kind of `rule`.
    pub fn compute_required_size(
        &self,
        rule: Rule<'_>,
    ) -> Result<Option<DesiredSize>, SizingError> {
        let template = &self.view.fleet.spec.template.spec;
        let totals = self.view.sum_counts().compute_healthy_status(template);
        let waiting_count = self.waiting_count.unwrap_or(0);
        match rule {
            Rule::Buffer(policy) => Ok(Some(compute_buffer_size(policy, &totals, waiting_count))),
            Rule::Capacity(kind, policy) => {
                let sizer = CapacitySizer::new(kind, policy, template, &totals, waiting_count)?;
                sizer.compute_scale_up()
            }
            _ => Ok(None),
        }
    }

    /// Returns the size for a Counter or List `policy` that needs no scale-up.
    pub fn compute_scale_down(
        &self,
        kind: PriorityKind,
        policy: &CapacityPolicy,
        candidates: &ScaleDownCandidates,
    ) -> Result<DesiredSize, SizingError> {
        let template = &self.view.fleet.spec.template.spec;
        let waiting_count = self.waiting_count.unwrap_or(0);
        let sizer = CapacitySizer::new(kind, policy, template, &candidates.totals, waiting_count)?;
        Ok(sizer.compute_scale_down(&candidates.servers))
    }

    /// Returns the FleetAutoscaleReview to send to a webhook or a Wasm plugin.
    pub fn encode_review_request(&self, request_uid: &str) -> Vec<u8> {
        review::encode_request(&self.view, request_uid)
    }

    /// Parses a webhook's `response`. `scale: false` keeps the Fleet's `replicas`, however many of
    /// its servers exist.
    pub fn parse_webhook_response(&self, response: &[u8]) -> Result<DesiredSize, ReviewError> {
        let replicas = review::parse_response(response)?.unwrap_or(self.view.replicas);
        Ok(DesiredSize::unbounded(replicas))
    }

    /// Parses a Wasm plugin's `response`.
    ///
    /// `scale: false` keeps the servers that exist, as in Agones, but never lowers `replicas`:
    /// servers may be missing only because they are yet to be created. Old sets are excluded, or
    /// each call would add the surge.
    pub fn parse_plugin_response(&self, response: &[u8]) -> Result<DesiredSize, ReviewError> {
        let server_count = match &self.view.current_set {
            Some(current_set) => current_set.counts.active_count(),
            None => 0,
        };
        let unscaled_replicas = server_count.max(self.view.replicas);
        let replicas = review::parse_response(response)?.unwrap_or(unscaled_replicas);
        Ok(DesiredSize::unbounded(replicas))
    }
}

/// Returns the labels that a new server of the Fleet would have.
fn build_server_labels(view: &FleetView) -> Map {
    let fleet = &view.fleet;
    let template_metadata = &fleet.spec.template.metadata;
    let mut labels = template_metadata.labels.clone().unwrap_or_default();
    labels.insert(names::FLEET_LABEL.into(), fleet.meta.key.name.to_string());
    if let Some(current_set) = &view.current_set {
        let set_name = current_set.set.meta.key.name.to_string();
        labels.insert(names::SET_LABEL.into(), set_name);
    }
    labels
}
