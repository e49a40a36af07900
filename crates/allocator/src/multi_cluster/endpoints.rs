//! Connections to other clusters' endpoints. Each endpoint in use gets periodic health checks, so
//! that requests skip an unresponsive one.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use dromos_core::allocation::{AllocationError, AllocationResult, Request};
use dromos_core::backoff::compute_backoff_delay;
use dromos_k8s::ApiClient;
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, timeout};
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_client::HealthClient;

use super::connection::{Connection, Route};
use super::remote_call::{call_allocate, find_transport_error};

const HEALTH_CHECK_INTERVAL: Duration = Duration::from_secs(2);
const HEALTH_CHECK_TIMEOUT: Duration = Duration::from_secs(3);
/// After this many checks the connection is replaced, so that it uses the current Secret.
const MAX_CHECKS_PER_CONNECTION: u32 = 30;
const MAX_RECONNECT_DELAY: Duration = Duration::from_secs(5);
/// How long an endpoint is skipped after a call times out, even if it passes its health checks.
const CALL_TIMEOUT_RECONNECT_DELAY: Duration = Duration::from_secs(30);
/// An endpoint that has not been used for this long is removed.
const IDLE_TIMEOUT: Duration = Duration::from_secs(600);

/// Clones share the endpoints.
#[derive(Clone)]
pub struct EndpointPool {
    client: ApiClient,
    entries: Arc<Mutex<HashMap<Route, PoolEntry>>>,
}

struct PoolEntry {
    endpoint: Arc<Endpoint>,
    last_used_at: Instant,
}

#[derive(Default)]
struct Endpoint {
    /// The result of the latest health check, or `None` until the first one ends.
    connection: watch::Sender<Option<Result<Connection, AllocationError>>>,
    /// Notified when an allocation call times out.
    call_timed_out: Notify,
}

impl Endpoint {
    /// Waits for the first health check, and returns the result of the latest.
    async fn wait_for_connection(&self) -> Result<Connection, AllocationError> {
        let mut receiver = self.connection.subscribe();
        let current = receiver.wait_for(Option::is_some).await;
        let current = current.expect("self owns the sender");
        current.clone().expect("wait_for checked the value")
    }
}

impl EndpointPool {
    pub fn new(client: ApiClient) -> Self {
        Self {
            client,
            entries: Arc::default(),
        }
    }

    /// Makes one call. `call_timeout` is in addition to `request.wait_timeout`.
    pub async fn allocate(
        &self,
        route: &Route,
        request: &Request,
        call_timeout: Duration,
    ) -> AllocationResult {
        let endpoint = self.get_or_add_endpoint(route);
        let connection = endpoint.wait_for_connection().await?;
        let call = call_allocate(connection, &route.endpoint, request);
        match timeout(request.wait_timeout + call_timeout, call).await {
            Ok(result) => result,
            Err(_) => {
                endpoint.call_timed_out.notify_waiters();
                let cause = format!("{} did not respond within {call_timeout:?}", route.endpoint);
                Err(AllocationError::Indeterminate(cause))
            }
        }
    }

    fn get_or_add_endpoint(&self, route: &Route) -> Arc<Endpoint> {
        let mut entries = self.entries.lock();
        let entry = entries.entry(route.clone()).or_insert_with(|| {
            let endpoint = Arc::<Endpoint>::default();
            let monitor = self
                .clone()
                .monitor_endpoint(route.clone(), endpoint.clone());
            tokio::spawn(monitor);
            PoolEntry {
                endpoint,
                last_used_at: Instant::now(),
            }
        });
        entry.last_used_at = Instant::now();
        entry.endpoint.clone()
    }

    /// Keeps `endpoint.connection` current until the endpoint is idle.
    async fn monitor_endpoint(self, route: Route, endpoint: Arc<Endpoint>) {
        let mut failure_count = 0;
        while !self.remove_if_idle(&route) {
            let (error, reconnect_delay) = tokio::select! {
                result = self.run_health_checks(&route, &endpoint, &mut failure_count) => {
                    let Err(error) = result else {
                        continue;
                    };
                    (error, compute_backoff_delay(failure_count + 1, MAX_RECONNECT_DELAY))
                }
                () = endpoint.call_timed_out.notified() => {
                    (build_unresponsive_error(&route), CALL_TIMEOUT_RECONNECT_DELAY)
                }
            };
            if failure_count == 0 {
                tracing::warn!(
                    endpoint = route.endpoint,
                    %error,
                    "skipping another cluster's endpoint"
                );
            }
            failure_count += 1;
            endpoint.connection.send_replace(Some(Err(error)));
            sleep(reconnect_delay).await;
        }
    }

    /// Creates a connection and checks it [`MAX_CHECKS_PER_CONNECTION`] times. Each success
    /// publishes the connection and resets `failure_count`.
    async fn run_health_checks(
        &self,
        route: &Route,
        endpoint: &Endpoint,
        failure_count: &mut u32,
    ) -> Result<(), AllocationError> {
        let connection = route.create_connection(&self.client).await?;
        let mut health_client =
            HealthClient::with_origin(connection.client.clone(), connection.origin.clone());
        for _ in 0..MAX_CHECKS_PER_CONNECTION {
            let check = health_client.check(HealthCheckRequest::default());
            let Ok(result) = timeout(HEALTH_CHECK_TIMEOUT, check).await else {
                return Err(build_unresponsive_error(route));
            };
            // Any gRPC status passes, since a proxy may not forward health checks.
            if let Err(status) = &result
                && let Some(cause) = find_transport_error(status)
            {
                let message = format!("cannot reach {}: {cause}", route.endpoint);
                return Err(AllocationError::Unavailable(message));
            }
            *failure_count = 0;
            endpoint
                .connection
                .send_replace(Some(Ok(connection.clone())));
            sleep(HEALTH_CHECK_INTERVAL).await;
        }
        Ok(())
    }

    /// Returns whether the entry of `route` was removed.
    fn remove_if_idle(&self, route: &Route) -> bool {
        let mut entries = self.entries.lock();
        let is_idle = entries[route].last_used_at.elapsed() > IDLE_TIMEOUT;
        if is_idle {
            entries.remove(route);
        }
        is_idle
    }
}

fn build_unresponsive_error(route: &Route) -> AllocationError {
    AllocationError::Unavailable(format!("{} is not responding", route.endpoint))
}
