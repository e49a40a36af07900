//! Allocation in this cluster: a request's timeouts, the confirmation of an `UnAllocated` result,
//! and when a request must go to another replica.

mod cache_refresh;
mod picker_driver;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use dromos_api::allocation::AllocationState;
use dromos_core::allocation::{AllocationError, Request, Response};
use dromos_core::model::{Demand, Key, Server};
use dromos_k8s::{Cache, ControllerContext};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;

use self::cache_refresh::CacheRefresher;
use self::picker_driver::PickerDriver;
use crate::plugins::{LoadedPlugin, PluginRunner};

/// How long a request may take beyond its `wait_timeout`.
const WRITE_TIMEOUT: Duration = Duration::from_secs(10);
/// How often a pending request checks its deadlines and this replica's role. Autoscalers see only
/// the leader's waiting requests, so a standby returns its own to the front end.
const REQUEST_CHECK_INTERVAL: Duration = Duration::from_secs(1);
/// How long a request with no match waits for the relist that follows a failed watch.
const RELIST_TIMEOUT: Duration = Duration::from_secs(5);
const RELIST_POLL_INTERVAL: Duration = Duration::from_millis(100);

/// The request had no effect on this replica, and must be sent to another.
pub struct Misdirected;

pub struct LocalAllocator {
    driver: Arc<PickerDriver>,
    plugin_runner: Arc<PluginRunner>,
    servers: Cache<Server>,
    cache_refresher: CacheRefresher,
    max_list_capacity: i64,
    leadership: watch::Receiver<bool>,
    stop: CancellationToken,
}

impl LocalAllocator {
    /// Starts the picker's background tasks, which run until `stop` is cancelled.
    pub fn start(
        context: ControllerContext,
        demand: watch::Sender<Vec<Demand>>,
        deleted_sets: watch::Receiver<HashSet<Arc<str>>>,
        stop: CancellationToken,
    ) -> Self {
        let plugin_runner = Arc::new(PluginRunner::new(&context));
        let driver = PickerDriver::start(&context, plugin_runner.clone());
        let demand_task = driver.clone().publish_demand(demand);
        tokio::spawn(stop.clone().run_until_cancelled_owned(demand_task));
        let deleted_sets_task = driver.clone().watch_deleted_sets(deleted_sets);
        tokio::spawn(stop.clone().run_until_cancelled_owned(deleted_sets_task));
        Self {
            driver,
            plugin_runner,
            servers: context.servers.clone(),
            cache_refresher: CacheRefresher::new(context.servers.clone()),
            max_list_capacity: context.settings.list_max_items,
            leadership: context.watch_leadership(),
            stop,
        }
    }

    /// Fails if this replica is stopping, or if it is a standby and `request` needs the leader.
    pub fn check_routing(&self, request: &Request) -> Result<(), Misdirected> {
        if self.stop.is_cancelled() || (request.needs_leader() && !self.is_leader()) {
            return Err(Misdirected);
        }
        Ok(())
    }

    pub async fn allocate(&self, mut request: Request) -> Result<Response, Misdirected> {
        let mut plugin = None;
        if let Some(plugin_spec) = &request.spec.wasm {
            // A retry gets its existing allocation even if its module loads slowly or not at all.
            if request.needs_leader() {
                let response = self.submit_and_wait(request.to_lookup(), None).await?;
                if !is_unallocated(&response) {
                    return Ok(response);
                }
            }
            let load_started_at = Instant::now();
            let load = self
                .plugin_runner
                .load_plugin(&request.namespace, plugin_spec);
            match self.stop.run_until_cancelled(load).await {
                Some(Ok(loaded_plugin)) => plugin = Some(Arc::new(loaded_plugin)),
                Some(Err(error)) => return Ok(Err(error).into()),
                None => return Err(Misdirected),
            }
            let load_duration = load_started_at.elapsed();
            request.wait_timeout = request.wait_timeout.saturating_sub(load_duration);
        }

        let max_capacity = self.max_list_capacity;
        let skipped_lists = request.spec.remove_excess_capacities(max_capacity);
        let response = self.allocate_with_confirmation(&request, plugin).await?;
        if !skipped_lists.is_empty()
            && let Ok(status) = &response.result
            && let key = Key::new(&*request.namespace, &*status.game_server_name)
            && let Some(server) = self.servers.get(&key)
        {
            let message = format!(
                "An allocation's capacity was skipped for the lists {skipped_lists:?}: it must be \
                 between 0 and {max_capacity}"
            );
            self.driver
                .record_warning(&server, "ListActionError", &message);
        }
        Ok(response)
    }

    fn is_leader(&self) -> bool {
        *self.leadership.borrow()
    }

    /// Returns `UnAllocated` only if the cache is known to be current.
    async fn allocate_with_confirmation(
        &self,
        request: &Request,
        plugin: Option<Arc<LoadedPlugin>>,
    ) -> Result<Response, Misdirected> {
        let requested_at = Instant::now();
        let mut response = self
            .submit_and_wait(request.clone(), plugin.clone())
            .await?;
        if is_unallocated(&response) && request.wait_timeout.is_zero() && !request.is_lookup() {
            self.cache_refresher
                .refresh_ready_servers(request, requested_at)
                .await;
            response = self
                .submit_and_wait(request.clone(), plugin.clone())
                .await?;
        }
        if is_unallocated(&response) && !self.servers.is_watch_active() {
            self.wait_for_relist().await;
            let immediate_request = Request {
                wait_timeout: Duration::ZERO,
                ..request.clone()
            };
            response = self.submit_and_wait(immediate_request, plugin).await?;
        }
        if is_unallocated(&response) && !self.servers.is_watch_active() {
            let cause = "the controller has lost its watch on game servers".into();
            response = Err(AllocationError::Unavailable(cause)).into();
        }
        Ok(response)
    }

    /// A busy API server ends watches early, and the relist that follows is usually short.
    async fn wait_for_relist(&self) {
        let deadline = Instant::now() + RELIST_TIMEOUT;
        while !self.servers.is_watch_active()
            && !self.stop.is_cancelled()
            && Instant::now() < deadline
        {
            sleep(RELIST_POLL_INTERVAL).await;
        }
    }

    /// Submits `request` to the picker, and waits for its response or its timeout.
    async fn submit_and_wait(
        &self,
        request: Request,
        plugin: Option<Arc<LoadedPlugin>>,
    ) -> Result<Response, Misdirected> {
        self.check_routing(&request)?;
        let wait_deadline = Instant::now() + request.wait_timeout;
        let mut is_waiting = !request.wait_timeout.is_zero();
        let mut is_stopping = false;
        let has_plugin = plugin.is_some();
        let mut handle = self.driver.submit_request(request, plugin);
        loop {
            let mut next_check_at = Instant::now() + REQUEST_CHECK_INTERVAL;
            if is_waiting {
                next_check_at = next_check_at.min(wait_deadline);
            }
            tokio::select! {
                biased;
                response = handle.wait_for_response() => return Ok(response),
                () = self.stop.cancelled(), if !is_stopping => is_stopping = true,
                () = sleep_until(next_check_at) => {}
            }

            if Instant::now() >= wait_deadline + WRITE_TIMEOUT {
                let cause = describe_timeout(has_plugin).to_owned();
                let error = if handle.try_cancel() {
                    AllocationError::Unavailable(cause)
                } else {
                    AllocationError::Indeterminate(cause)
                };
                return Ok(Err(error).into());
            }
            let needs_other_replica = is_stopping || (is_waiting && !self.is_leader());
            if needs_other_replica && handle.try_cancel() {
                return Err(Misdirected);
            }
            if is_waiting && Instant::now() >= wait_deadline {
                is_waiting = false;
                handle.end_wait();
            }
        }
    }
}

fn describe_timeout(has_plugin: bool) -> &'static str {
    if has_plugin {
        "the request's plugin is too slow for its load or for how often its server changes, or \
         the API server is not accepting writes"
    } else {
        "the API server is not accepting writes"
    }
}

fn is_unallocated(response: &Response) -> bool {
    matches!(&response.result, Ok(status) if status.state == AllocationState::UnAllocated)
}
