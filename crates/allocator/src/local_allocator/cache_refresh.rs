//! Lists Ready servers from the API server before a request gets `UnAllocated`, since the watch can
//! lag behind what the caller has observed.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::Duration;

use dromos_api::allocation::SelectorState;
use dromos_core::allocation::Request;
use dromos_core::model::Server;
use dromos_k8s::{Cache, FairSemaphore, Scope};
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep_until, timeout};

/// How long a request waits for its LISTs. By then, the watch has normally caught up too.
const REFRESH_TIMEOUT: Duration = Duration::from_secs(1);
/// The delay before the next LIST, as a multiple of the previous LIST's duration. It bounds the
/// API server's load when many requests find no Ready server, which is also when it must start
/// servers.
const LIST_DELAY_FACTOR: u32 = 3;
/// A LIST returns many servers only if they are Ready but fail the request's other conditions.
const MAX_LISTED_SERVERS: u32 = 50;

pub struct CacheRefresher {
    servers: Cache<Server>,
    scope_hasher: RandomState,
    /// Admits namespaces to `list_state` in round-robin order.
    permits: FairSemaphore,
    /// Locked during a LIST, so that only one runs at a time.
    list_state: Arc<Mutex<ListState>>,
}

struct ListState {
    next_list_at: Instant,
    /// Whether the previous LIST failed. Consecutive failures are logged once.
    is_failing: bool,
    /// The start time of the latest LIST, by the hash of its scope. That LIST also serves every
    /// request that arrived before it started.
    start_times: HashMap<u64, Instant>,
}

impl CacheRefresher {
    pub fn new(servers: Cache<Server>) -> Self {
        let list_state = ListState {
            next_list_at: Instant::now(),
            is_failing: false,
            start_times: HashMap::new(),
        };
        Self {
            servers,
            scope_hasher: RandomState::new(),
            permits: FairSemaphore::new(1, 1),
            list_state: Arc::new(Mutex::new(list_state)),
        }
    }

    /// Adds to the cache the servers that match the labels of `request` and were Ready at
    /// `requested_at`.
    pub async fn refresh_ready_servers(&self, request: &Request, requested_at: Instant) {
        let refresh = async {
            for selector in request.spec.get_ordered_selectors() {
                if selector.game_server_state != SelectorState::Ready {
                    continue;
                }
                let scope = Scope::namespace(&request.namespace)
                    .with_label_selector(&selector.labels.to_string())
                    .with_field("status.state", "Ready");
                self.refresh_scope(&request.namespace, scope, requested_at)
                    .await;
            }
        };
        _ = timeout(REFRESH_TIMEOUT, refresh).await;
    }

    async fn refresh_scope(&self, namespace: &str, scope: Scope, requested_at: Instant) {
        let permit = self.permits.acquire(namespace).await;
        let mut state = self.list_state.clone().lock_owned().await;
        let scope_hash = self.scope_hasher.hash_one(&scope);
        if let Some(&started_at) = state.start_times.get(&scope_hash)
            && started_at > requested_at
        {
            return;
        }
        sleep_until(state.next_list_at).await;

        let servers = self.servers.clone();
        let started_at = Instant::now();
        // Other requests depend on this LIST, so it must not be cancelled with its caller.
        let list_task = tokio::spawn(async move {
            let result = servers.refresh_matching(&scope, MAX_LISTED_SERVERS).await;
            if let Err(error) = &result
                && !state.is_failing
            {
                tracing::warn!(
                    %error,
                    "cannot list Ready servers; UnAllocated results rely on the watch alone"
                );
            }
            state.is_failing = result.is_err();
            state.next_list_at = Instant::now() + started_at.elapsed() * LIST_DELAY_FACTOR;
            state
                .start_times
                .retain(|_, start_time| start_time.elapsed() < REFRESH_TIMEOUT);
            state.start_times.insert(scope_hash, started_at);
            drop(permit);
        });
        _ = list_task.await;
    }
}
