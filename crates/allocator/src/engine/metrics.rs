//! Agones's two allocation histograms: request duration and attempt count.

use std::time::Duration;

use dromos_api::allocation::{AllocationState, LOCAL_SOURCE};
use dromos_api::{Scheduling, names};
use dromos_core::allocation::{Request, Response};
use dromos_server::metrics::{
    Family, FleetReference, Histogram, Labels, NO_FLEET, Registry, Retention,
    build_latency_histogram,
};
use prometheus_client::encoding::EncodeLabelSet;

/// The `cluster_name` of a request that no multi-cluster policy served.
const NO_CLUSTER: &str = "none";

#[derive(PartialEq, Eq, PartialOrd, Ord, EncodeLabelSet)]
struct AllocationLabels {
    fleet_name: String,
    cluster_name: String,
    is_multicluster: bool,
    status: &'static str,
    scheduling_strategy: &'static str,
}

impl Labels for AllocationLabels {
    fn fleet(&self) -> Option<FleetReference<'_>> {
        Some(FleetReference {
            namespace: None,
            name: &self.fleet_name,
        })
    }
}

/// The label values that do not come from the response.
pub struct RequestLabels {
    /// The policy's name for the cluster that allocated.
    pub cluster_name: Option<String>,
    is_multi_cluster: bool,
    scheduling: Scheduling,
}

impl RequestLabels {
    pub fn from_request(request: &Request) -> Self {
        Self {
            cluster_name: None,
            is_multi_cluster: request.spec.multi_cluster_setting.enabled,
            scheduling: request.spec.scheduling,
        }
    }

    fn to_series_labels(&self, fleet_name: &str, status: &'static str) -> AllocationLabels {
        AllocationLabels {
            fleet_name: fleet_name.to_owned(),
            cluster_name: self.cluster_name.as_deref().unwrap_or(NO_CLUSTER).into(),
            is_multicluster: self.is_multi_cluster,
            status,
            scheduling_strategy: match self.scheduling {
                Scheduling::Packed => "Packed",
                Scheduling::Distributed => "Distributed",
            },
        }
    }
}

pub struct RequestMetrics {
    duration_seconds: Family<AllocationLabels, Histogram>,
    attempt_counts: Family<AllocationLabels, Histogram>,
}

impl RequestMetrics {
    pub fn register(registry: &Registry) -> Self {
        Self {
            duration_seconds: registry.register_histogram(
                "agones_gameserver_allocations_duration_seconds",
                "Duration of allocation requests, in seconds.",
                build_latency_histogram,
            ),
            attempt_counts: registry.register_histogram(
                "agones_gameserver_allocations_retry_total",
                "Attempts per successful allocation.",
                || Histogram::new([1.0, 2.0, 3.0, 4.0, 5.0]),
            ),
        }
    }

    pub fn record_request(
        &self,
        labels: &RequestLabels,
        response: &Response,
        duration: Duration,
        is_leader: bool,
    ) {
        let status = response.result.as_ref().ok();
        // Scrapes report only this cluster's Fleets, and only on the leader.
        let is_local = status.is_some_and(|status| status.source == LOCAL_SOURCE);
        let retention = if is_leader && is_local {
            Retention::WhileFleetExists
        } else {
            Retention::UntilIdle
        };
        let fleet_name = status
            .and_then(|status| status.metadata.as_ref())
            .and_then(|metadata| metadata.labels.get(names::FLEET_LABEL))
            .map_or(NO_FLEET, String::as_str);

        let state = status.map(|status| status.state);
        if state == Some(AllocationState::Allocated) {
            self.attempt_counts
                .get_with_retention(labels.to_series_labels(fleet_name, "Success"), retention)
                .observe(response.attempt_count.into());
        }
        let status_label = match state {
            Some(AllocationState::Allocated) => "Allocated",
            Some(AllocationState::UnAllocated) => "UnAllocated",
            Some(AllocationState::Contention) => "Contention",
            None => "error",
        };
        self.duration_seconds
            .get_with_retention(labels.to_series_labels(fleet_name, status_label), retention)
            .observe(duration.as_secs_f64());
    }
}
