//! Clients for the three ways to allocate a server, and a closed-loop load generator.

use std::time::{Duration, Instant};

use dromos_api::Kind;
use dromos_core::model::Key;
use dromos_e2e::{
    AllocatorClient, AllocatorService, Namespace, build_allocation, get_name, get_state, get_string,
};
use dromos_k8s::ApiClient;
use dromos_server::metrics::Registry;
use futures::{StreamExt, stream};
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::measure::percentile;

/// Simulates several matchmakers, so that every replica of the service gets calls.
pub const CONNECTION_COUNT: usize = 5;

pub struct Clients {
    namespace: String,
    api_client: ApiClient,
    connections: Vec<AllocatorClient>,
}

impl Clients {
    pub fn new(ns: &Namespace, service: &AllocatorService) -> anyhow::Result<Self> {
        let connections: Vec<_> = (0..CONNECTION_COUNT)
            .map(|_| service.connect_grpc())
            .collect();
        Ok(Self {
            namespace: ns.name.clone(),
            api_client: ApiClient::new(ns.cluster.config(), Registry::default())?,
            connections,
        })
    }

    pub fn get_connection(&self, call_index: usize) -> &AllocatorClient {
        &self.connections[call_index % CONNECTION_COUNT]
    }

    /// Returns the gRPC status code if no server was allocated.
    pub async fn allocate_through_service(
        &self,
        call_index: usize,
        request: &Value,
    ) -> Result<(), tonic::Code> {
        let response = self.get_connection(call_index).allocate(request, &[]).await;
        response.map(drop).map_err(|status| status.code())
    }

    pub async fn allocate_through_api(&self, fleet: &str) -> bool {
        self.create_allocation(&build_allocation(fleet)).await
    }

    /// Returns whether the GameServerAllocation got a server.
    pub async fn create_allocation(&self, allocation: &Value) -> bool {
        let response = self
            .api_client
            .create_with_kind(dromos_api::allocation::KIND, &self.namespace, allocation)
            .await;
        response.is_ok_and(|response| get_state(&response) == "Allocated")
    }

    /// Sends the minimal write of an allocation directly to the API server, as a baseline.
    pub async fn send_plain_patch(&self, server: &Value) -> bool {
        let metadata = json!({
            "resourceVersion": get_string(server, "/metadata/resourceVersion"),
            "annotations": {"agones.dev/last-allocated": jiff::Timestamp::now()},
        });
        let patch = json!({"metadata": metadata, "status": {"state": "Allocated"}});
        let key = Key::new(self.namespace.as_str(), get_name(server));
        self.api_client
            .merge_patch::<IgnoredAny>(Kind::GAME_SERVER, &key, &patch)
            .await
            .is_ok()
    }
}

pub struct LoadResult {
    pub success_count: usize,
    pub duration: Duration,
    /// The latency of each successful call.
    latencies: Vec<Duration>,
}

impl LoadResult {
    /// Makes `call_count` calls from `caller_count` concurrent callers, without retries. Each
    /// caller sleeps for a jittered `delay` before each call, and waits for its response.
    pub async fn measure(
        call_count: usize,
        caller_count: usize,
        delay: Duration,
        call: impl AsyncFn(usize) -> bool,
    ) -> Self {
        let time_call = async |index| {
            if !delay.is_zero() {
                tokio::time::sleep(delay.mul_f32(0.5 + fastrand::f32())).await;
            }
            let started_at = Instant::now();
            if call(index).await {
                Some(started_at.elapsed())
            } else {
                None
            }
        };
        let started_at = Instant::now();
        let results: Vec<_> = stream::iter(0..call_count)
            .map(time_call)
            .buffer_unordered(caller_count)
            .collect()
            .await;
        let latencies: Vec<_> = results.into_iter().flatten().collect();
        assert!(!latencies.is_empty(), "no call succeeded");
        Self {
            success_count: latencies.len(),
            duration: started_at.elapsed(),
            latencies,
        }
    }

    pub fn rate(&self) -> f64 {
        self.success_count as f64 / self.duration.as_secs_f64()
    }

    pub fn percentile(&self, percent: usize) -> Duration {
        percentile(&self.latencies, percent)
    }
}
