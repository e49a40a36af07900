//! The metrics of the client, the caches and the work queues.

use dromos_server::metrics::{
    Counter, Family, Gauge, Histogram, Labels, Registry, build_latency_histogram,
};
use prometheus_client::encoding::EncodeLabelSet;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, EncodeLabelSet)]
pub struct ResponseLabels {
    pub verb: String,
    /// `error` if there was no response.
    pub status_code: String,
}

impl Labels for ResponseLabels {}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, EncodeLabelSet)]
pub struct EndpointLabels {
    pub verb: String,
    /// The plural of the kind.
    pub endpoint: &'static str,
}

impl Labels for EndpointLabels {}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, EncodeLabelSet)]
pub struct ResourceLabels {
    pub resource: &'static str,
}

impl Labels for ResourceLabels {}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, EncodeLabelSet)]
pub struct KindLabels {
    pub kind: &'static str,
}

impl Labels for KindLabels {}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, EncodeLabelSet)]
pub struct QueueLabels {
    queue_name: &'static str,
}

impl Labels for QueueLabels {}

/// The metrics of requests, lists and watches.
pub struct ClientMetrics {
    pub requests: Family<ResponseLabels, Counter>,
    pub request_seconds: Family<EndpointLabels, Histogram>,
    pub conflicts: Family<ResourceLabels, Counter>,
    pub lists: Family<KindLabels, Counter>,
    pub watches: Family<KindLabels, Counter>,
}

impl ClientMetrics {
    pub fn register(registry: &Registry) -> Self {
        Self {
            requests: registry.register_counter(
                "agones_k8s_client_http_request",
                "Requests to the API server.",
            ),
            request_seconds: registry.register_histogram(
                "agones_k8s_client_http_request_duration_seconds",
                "Duration of requests to the API server, in seconds.",
                build_latency_histogram,
            ),
            conflicts: registry.register_counter(
                "dromos_write_conflicts",
                "Conditional writes whose precondition failed.",
            ),
            lists: registry.register_counter(
                "agones_k8s_client_cache_list",
                "Times that a cache listed all its objects.",
            ),
            watches: registry.register_counter(
                "agones_k8s_client_cache_watches",
                "Watches that a cache opened.",
            ),
        }
    }
}

/// The series of one work queue.
pub struct QueueMetrics {
    pub depth: Gauge,
    pub started: Counter,
    pub retries: Counter,
    pub wait_seconds: Histogram,
    pub work_seconds: Histogram,
}

impl QueueMetrics {
    pub fn register(registry: &Registry, queue_name: &'static str) -> Self {
        let labels = QueueLabels { queue_name };
        Self {
            depth: registry
                .register_gauge("agones_k8s_client_workqueue_depth", "Queued keys.")
                .get(labels.clone()),
            started: registry
                .register_counter(
                    "agones_k8s_client_workqueue_items",
                    "Reconciles that were started.",
                )
                .get(labels.clone()),
            retries: registry
                .register_counter(
                    "agones_k8s_client_workqueue_retries",
                    "Reconciles that failed.",
                )
                .get(labels.clone()),
            wait_seconds: registry
                .register_histogram(
                    "agones_k8s_client_workqueue_latency_seconds",
                    "Seconds that keys were queued.",
                    build_latency_histogram,
                )
                .get(labels.clone()),
            work_seconds: registry
                .register_histogram(
                    "agones_k8s_client_workqueue_work_duration_seconds",
                    "Duration of reconciles, in seconds.",
                    build_latency_histogram,
                )
                .get(labels.clone()),
        }
    }
}
