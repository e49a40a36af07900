//! The state that the soak's tasks share, and API requests that retry through outages.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::time::{Duration, Instant};

use dromos_e2e::{
    AllocatorClient, AllocatorService, Cluster, GameClient, Namespace, RequestError,
    ResourceClient, wait_until,
};
use fastrand::Rng;
use serde_json::Value;

use crate::proxy::FaultProxy;

/// An allocation that a caller received.
#[derive(Clone)]
pub struct Allocation {
    pub fleet: &'static str,
    pub retry_key: String,
    pub server_name: String,
    pub game: GameClient,
    /// When the first attempt started.
    pub requested_at: Instant,
    pub completed_at: Instant,
}

pub struct Soak {
    pub ns: Namespace,
    pub allocator_service: AllocatorService,
    pub allocator_client: AllocatorClient,
    pub proxy: FaultProxy,
    pub started_at: Instant,
    pub is_stopping: Cell<bool>,
    /// The retry key of each active match, by server name.
    pub active_matches: RefCell<HashMap<String, String>>,
    pub allocations: RefCell<Vec<Allocation>>,
    /// The start and end of each period in which the leader may have changed.
    pub failovers: RefCell<Vec<(Instant, Instant)>>,
    /// Statistics by label, which are printed at the end.
    pub counts: RefCell<BTreeMap<String, u64>>,
}

impl Soak {
    pub async fn new(cluster: &Cluster, proxy: FaultProxy) -> Self {
        let ns = cluster.create_namespace("soak").await;
        let allocator_service = cluster.get_allocator_service().await;
        Self {
            ns,
            allocator_client: allocator_service.connect_grpc(),
            allocator_service,
            proxy,
            started_at: Instant::now(),
            is_stopping: Cell::default(),
            active_matches: RefCell::default(),
            allocations: RefCell::default(),
            failovers: RefCell::default(),
            counts: RefCell::default(),
        }
    }

    pub fn increment_count(&self, label: &str) {
        *self.counts.borrow_mut().entry(label.into()).or_default() += 1;
    }

    pub fn get_count(&self, label: &str) -> u64 {
        self.counts.borrow().get(label).copied().unwrap_or(0)
    }

    pub fn log_message(&self, message: &str) {
        println!(
            "{:7.1} s  {message}",
            self.started_at.elapsed().as_secs_f64()
        );
    }

    /// Retries the request until it succeeds. Returns null if object `name` does not exist.
    pub async fn send_request(
        &self,
        method: &str,
        resource: &ResourceClient,
        name: &str,
        body: Value,
    ) -> Value {
        let path = format!("{}/{name}", resource.path());
        let not_found_message = format!("{name:?} not found");
        wait_until(&format!("a response to {method} {path}"), async || {
            let request = self
                .ns
                .cluster
                .request(method, path.trim_end_matches('/'), &body);
            match request.await {
                // A starting API server also returns 404 for kinds that it has not loaded yet.
                Err(RequestError { code: 404, message })
                    if message.contains(&not_found_message) =>
                {
                    Ok(Value::Null)
                }
                result => result,
            }
        })
        .await
    }

    pub async fn get(&self, resource: &ResourceClient, name: &str) -> Value {
        self.send_request("GET", resource, name, Value::Null).await
    }

    pub async fn list(&self, resource: &ResourceClient) -> Vec<Value> {
        serde_json::from_value(self.get(resource, "").await["items"].take()).unwrap()
    }
}

pub async fn sleep_random(rng: &mut Rng, milliseconds: Range<u64>) {
    tokio::time::sleep(Duration::from_millis(rng.u64(milliseconds))).await;
}
