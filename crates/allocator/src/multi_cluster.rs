//! Allocation from the clusters that a namespace's GameServerAllocationPolicies name.

mod connection;
mod endpoints;
mod order;
mod remote_call;
mod undelivered;

use std::sync::Arc;
use std::time::Duration;

use dromos_api::allocation::{AllocationState, ConnectionInfo, MultiClusterSetting, PolicySpec};
use dromos_api::parse_duration;
use dromos_core::allocation::{AllocationError, AllocationResult, KeyDigest, Request};
use dromos_core::model::{Key, Object};
use dromos_k8s::{Cache, ControllerContext, Scope};
use futures::future::join_all;
use serde::de::IgnoredAny;
use tokio::sync::OnceCell;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use self::connection::Route;
use self::endpoints::EndpointPool;
use self::order::order_clusters;
use self::undelivered::{UndeliveredLookup, UndeliveredLookupGuard};
use crate::counters::Counters;
use crate::local_allocator::{LocalAllocator, Misdirected};

/// How many times a request may try each endpoint of one cluster.
const MAX_ATTEMPTS_PER_ENDPOINT: u32 = 7;
/// The delay after the first attempt on all endpoints. It doubles after each further one.
const INITIAL_RETRY_DELAY: Duration = Duration::from_millis(100);
/// A request with a wait timeout waits this long in its first cluster, and then tries the others
/// again.
const WAIT_ROUND_INTERVAL: Duration = Duration::from_secs(1);

type Policy = Object<PolicySpec, IgnoredAny>;

#[derive(Clone, Debug, clap::Args)]
pub struct MultiClusterArgs {
    /// How long one call to another cluster may take
    #[arg(long, env = "REMOTE_ALLOCATION_TIMEOUT", default_value = "10s")]
    #[arg(value_parser = parse_duration)]
    remote_allocation_timeout: Duration,
    /// How long a request may spend on one other cluster
    #[arg(long, env = "TOTAL_REMOTE_ALLOCATION_TIMEOUT", default_value = "30s")]
    #[arg(value_parser = parse_duration)]
    total_remote_allocation_timeout: Duration,
}

pub struct ClusterResult {
    pub result: AllocationResult,
    /// The policy's name for the cluster that allocated, or `None` if none did.
    pub cluster_name: Option<String>,
}

impl ClusterResult {
    fn allocated_in(cluster: &ConnectionInfo, result: AllocationResult) -> Self {
        Self {
            result,
            cluster_name: Some(cluster.cluster_name.clone()),
        }
    }

    fn not_allocated(result: AllocationResult) -> Self {
        Self {
            result,
            cluster_name: None,
        }
    }

    /// Whether nothing was allocated, and a later attempt may succeed.
    fn is_retryable(&self) -> bool {
        self.cluster_name.is_none()
            && matches!(self.result, Ok(_) | Err(AllocationError::Unavailable(_)))
    }
}

pub struct MultiClusterAllocator {
    args: MultiClusterArgs,
    context: ControllerContext,
    counters: Counters,
    local_allocator: Arc<LocalAllocator>,
    /// Started by the first multi-cluster request.
    policies: OnceCell<Cache<Policy>>,
    endpoints: EndpointPool,
}

impl MultiClusterAllocator {
    pub fn new(
        context: ControllerContext,
        local_allocator: Arc<LocalAllocator>,
        args: MultiClusterArgs,
    ) -> Self {
        Self {
            args,
            counters: Counters::register(context.client.metrics()),
            endpoints: EndpointPool::new(context.client.clone()),
            context,
            local_allocator,
            policies: OnceCell::new(),
        }
    }

    pub async fn allocate(&self, request: &Request) -> Result<ClusterResult, Misdirected> {
        let policies = match self.list_matching_policies(request).await {
            Ok(policies) => policies,
            Err(error) => return Ok(ClusterResult::not_allocated(Err(error))),
        };
        // Concurrent requests with the same retry key must go to the same cluster.
        let seed = match &request.retry_key {
            Some(retry_key) => KeyDigest::new(&request.namespace, retry_key).to_seed(),
            None => fastrand::u64(..),
        };
        let clusters = order_clusters(policies.iter().map(|policy| &policy.spec), seed);

        let wait_deadline = Instant::now() + request.wait_timeout;
        if request.needs_leader()
            && clusters.len() > 1
            && let Some(existing) = self.find_existing_allocation(&clusters, request).await?
        {
            return Ok(existing);
        }
        let mut round_wait_timeout = Duration::ZERO;
        loop {
            self.local_allocator.check_routing(request)?;
            let next_round_at = Instant::now() + round_wait_timeout;
            let round_request = Request {
                wait_timeout: round_wait_timeout,
                ..request.clone()
            };
            let cluster_result = self.try_clusters(&clusters, round_request).await?;
            if !cluster_result.is_retryable() || Instant::now() >= wait_deadline {
                return Ok(cluster_result);
            }
            // Agones ignores the wait timeout, and responds immediately.
            sleep_until(next_round_at).await;
            let remaining_wait = wait_deadline.saturating_duration_since(Instant::now());
            round_wait_timeout = remaining_wait.min(WAIT_ROUND_INTERVAL);
        }
    }

    async fn list_matching_policies(
        &self,
        request: &Request,
    ) -> Result<Vec<Arc<Policy>>, AllocationError> {
        let initialization = self.policies.get_or_init(async || {
            let scope = Scope::game_namespaces(&self.context.settings);
            let cache = Cache::start(&self.context.client, scope).await;
            cache.report_parse_errors(&self.context.events);
            cache
        });
        let Ok(cache) = timeout(self.args.remote_allocation_timeout, initialization).await else {
            let cause = "cannot list allocation policies".into();
            return Err(AllocationError::Unavailable(cause));
        };
        let selector = &request.spec.multi_cluster_setting.policy_selector;
        let mut policies = cache.list();
        policies.retain(|policy| {
            *policy.meta.key.namespace == *request.namespace
                && selector.matches(&policy.meta.labels)
        });
        Ok(policies)
    }

    /// Looks up the retry key of `request` in all `clusters` concurrently.
    async fn find_existing_allocation(
        &self,
        clusters: &[&ConnectionInfo],
        request: &Request,
    ) -> Result<Option<ClusterResult>, Misdirected> {
        let lookup = request.to_lookup();
        let lookups = clusters
            .iter()
            .map(|cluster| self.allocate_in_cluster(cluster, &lookup, false));
        for (cluster, result) in clusters.iter().zip(join_all(lookups).await) {
            let result = result?;
            if is_allocated(&result) {
                return Ok(Some(ClusterResult::allocated_in(cluster, result)));
            }
        }
        Ok(None)
    }

    /// Tries `clusters` in order until one allocates. Otherwise the result is the first
    /// indeterminate one, or else the last cluster's. Only the first cluster gets the wait timeout.
    async fn try_clusters(
        &self,
        clusters: &[&ConnectionInfo],
        mut request: Request,
    ) -> Result<ClusterResult, Misdirected> {
        let mut final_result = Err(AllocationError::Rejected(format!(
            "no multi-cluster allocation policy is specified: none in {} matches policySelector \
             with a weight above 0",
            request.namespace
        )));
        for (index, cluster) in clusters.iter().enumerate() {
            let is_last_cluster = index + 1 == clusters.len();
            let attempt = self.allocate_in_cluster(cluster, &request, is_last_cluster);
            match attempt.await {
                Ok(result) if is_allocated(&result) => {
                    return Ok(ClusterResult::allocated_in(cluster, result));
                }
                // `Misdirected` is ignored too, since it would claim that nothing was allocated.
                _ if is_indeterminate(&final_result) => {}
                result => final_result = result?,
            }
            request.wait_timeout = Duration::ZERO;
        }
        Ok(ClusterResult::not_allocated(final_result))
    }

    /// A `cluster` without endpoints is this one.
    async fn allocate_in_cluster(
        &self,
        cluster: &ConnectionInfo,
        request: &Request,
        is_last_cluster: bool,
    ) -> Result<AllocationResult, Misdirected> {
        let mut forwarded = Request {
            namespace: cluster.namespace.clone(),
            ..request.clone()
        };
        forwarded.spec.multi_cluster_setting = MultiClusterSetting::default();
        if cluster.allocation_endpoints.is_empty() {
            return Ok(self.local_allocator.allocate(forwarded).await?.result);
        }

        let routes = build_routes(cluster, &request.namespace);
        let mut lookup = None;
        if forwarded.retry_key.is_none() {
            // A generated key makes retries on the cluster's endpoints idempotent.
            forwarded.retry_key = Some(format!("{:032x}", fastrand::u128(..)));
            forwarded.is_retry_key_new = true;
            if let Some(policy) = self.find_policy(&request.namespace, cluster) {
                lookup = Some(UndeliveredLookup {
                    endpoints: self.endpoints.clone(),
                    events: self.context.events.clone(),
                    counters: self.counters.clone(),
                    policy,
                    routes: routes.clone(),
                    request: forwarded.to_lookup(),
                });
            }
        }
        let lookup_guard = UndeliveredLookupGuard::new(lookup);
        let result = self
            .call_with_retries(&routes, forwarded, is_last_cluster)
            .await;
        lookup_guard.disarm();
        Ok(result)
    }

    fn find_policy(&self, namespace: &str, cluster: &ConnectionInfo) -> Option<Arc<Policy>> {
        let mut policies = self.policies.get()?.list().into_iter();
        policies.find(|policy| {
            *policy.meta.key.namespace == *namespace && policy.spec.connection_info == *cluster
        })
    }

    /// Tries each of `routes` in order. It repeats that only while the result is indeterminate, or
    /// if no other cluster remains.
    async fn call_with_retries(
        &self,
        routes: &[Route],
        mut request: Request,
        is_last_cluster: bool,
    ) -> AllocationResult {
        let deadline = Instant::now() + self.args.total_remote_allocation_timeout;
        let mut final_result = Err(AllocationError::Unavailable(
            "the total remote allocation timeout expired before the first call".into(),
        ));
        for attempt_index in 0..MAX_ATTEMPTS_PER_ENDPOINT {
            for route in routes {
                let Some(remaining_time) = deadline.checked_duration_since(Instant::now()) else {
                    return final_result;
                };
                let call_timeout = self.args.remote_allocation_timeout.min(remaining_time);
                match self.endpoints.allocate(route, &request, call_timeout).await {
                    Ok(status) if status.state != AllocationState::Contention => return Ok(status),
                    _ if is_indeterminate(&final_result) => {}
                    result => final_result = result,
                }
                if is_indeterminate(&final_result) {
                    request.is_retry_key_new = false;
                }
            }
            let should_retry = match final_result {
                Err(AllocationError::Indeterminate(_)) => !request.is_lookup(),
                Ok(_) | Err(AllocationError::Unavailable(_)) => is_last_cluster,
                Err(
                    AllocationError::Invalid(_)
                    | AllocationError::Rejected(_)
                    | AllocationError::Plugin(_),
                ) => false,
            };
            if !should_retry || attempt_index + 1 == MAX_ATTEMPTS_PER_ENDPOINT {
                break;
            }
            sleep(INITIAL_RETRY_DELAY * 2u32.pow(attempt_index)).await;
        }
        final_result
    }
}

/// `policy_namespace` is the namespace of the policy, and so of its Secret.
fn build_routes(cluster: &ConnectionInfo, policy_namespace: &str) -> Vec<Route> {
    let endpoints = cluster.allocation_endpoints.iter();
    endpoints
        .map(|endpoint| Route {
            endpoint: endpoint.clone(),
            secret_key: Key::new(policy_namespace, cluster.secret_name.as_str()),
            server_ca: cluster.server_ca.clone(),
        })
        .collect()
}

fn is_allocated(result: &AllocationResult) -> bool {
    matches!(result, Ok(status) if status.is_allocated())
}

fn is_indeterminate(result: &AllocationResult) -> bool {
    matches!(result, Err(AllocationError::Indeterminate(_)))
}
