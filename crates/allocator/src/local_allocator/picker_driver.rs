//! The picker's I/O: passes it requests and the caches' changes, and executes its effects.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use dromos_api::Kind;
use dromos_core::allocation::{
    Effect, NodeHealth, Picker, Request, RequestId, Response, RunId, UNDELIVERED_MESSAGE,
    UNDELIVERED_REASON, Write,
};
use dromos_core::backoff::compute_backoff_delay;
use dromos_core::model::{Change, Demand, Key, Meta, Node, Phase, Pod, Server};
use dromos_k8s::{Cache, ControllerContext, Events};
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot, watch};
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use crate::counters::Counters;
use crate::plugins::{LoadedPlugin, PluginRunner};

const MAX_WRITE_RETRY_DELAY: Duration = Duration::from_secs(2);
/// The longest time between two calls of [`Picker::advance`].
const ADVANCE_INTERVAL: Duration = Duration::from_secs(1);
/// The shortest time between two updates of the demand, so that a burst is published once.
const MIN_DEMAND_INTERVAL: Duration = Duration::from_millis(20);
/// How long other requests wait for a plugin that is running on their server.
const EXCLUSIVE_RUN_TIMEOUT: Duration = Duration::from_millis(50);

pub struct PickerDriver {
    servers: Cache<Server>,
    events: Events,
    counters: Counters,
    plugin_runner: Arc<PluginRunner>,
    /// Cache listeners lock this under their cache's lock, so no cache may be called while it is
    /// locked.
    state: Mutex<DriverState>,
    demand_changed: Notify,
}

struct DriverState {
    picker: Picker,
    callers: HashMap<RequestId, Caller>,
}

struct Caller {
    response_sender: oneshot::Sender<Response>,
    plugin: Option<Arc<LoadedPlugin>>,
    plugin_task: Option<AbortOnDropHandle<()>>,
}

/// A submitted request. Dropping it before the response abandons the request.
pub struct RequestHandle<'a> {
    driver: &'a Arc<PickerDriver>,
    request_id: RequestId,
    namespace: String,
    has_retry_key: bool,
    response_receiver: oneshot::Receiver<Response>,
}

impl PickerDriver {
    /// Creates a picker, and subscribes it to the caches of `context`.
    pub fn start(context: &ControllerContext, plugin_runner: Arc<PluginRunner>) -> Arc<Self> {
        let state = DriverState {
            picker: Picker::new(fastrand::u64(..)),
            callers: HashMap::new(),
        };
        let driver = Arc::new(Self {
            servers: context.servers.clone(),
            events: context.events.clone(),
            counters: Counters::register(context.client.metrics()),
            plugin_runner,
            state: Mutex::new(state),
            demand_changed: Notify::new(),
        });
        let node_listener = driver.create_listener(apply_node_change);
        context.nodes.add_listener(node_listener);
        let pod_listener = driver.create_listener(apply_pod_change);
        context.pods.add_listener(pod_listener);
        let server_listener = driver.create_listener(apply_server_change);
        context.servers.add_listener(server_listener);
        driver
    }

    /// Publishes the picker's demand to `sender`, and advances the picker's time. It never returns.
    pub async fn publish_demand(self: Arc<Self>, sender: watch::Sender<Vec<Demand>>) {
        loop {
            let notification = timeout(ADVANCE_INTERVAL, self.demand_changed.notified()).await;
            if notification.is_ok() {
                let demand = self.state.lock().picker.compute_demand();
                sender.send_replace(demand);
                sleep(MIN_DEMAND_INTERVAL).await;
            }
            self.update_state(|_| ());
        }
    }

    /// Passes each value of `deleted_sets` to the picker, until its sender is dropped.
    pub async fn watch_deleted_sets(
        self: Arc<Self>,
        mut deleted_sets: watch::Receiver<HashSet<Arc<str>>>,
    ) {
        loop {
            let uids = deleted_sets.borrow_and_update().clone();
            self.update_state(|state| state.picker.set_deleted_sets(uids));
            if deleted_sets.changed().await.is_err() {
                return;
            }
        }
    }

    /// `plugin` must be loaded from `request.spec.wasm`.
    pub fn submit_request(
        self: &Arc<Self>,
        request: Request,
        plugin: Option<Arc<LoadedPlugin>>,
    ) -> RequestHandle<'_> {
        let namespace = request.namespace.clone();
        let has_retry_key = request.retry_key.is_some();
        let (response_sender, response_receiver) = oneshot::channel();
        let caller = Caller {
            response_sender,
            plugin,
            plugin_task: None,
        };
        let request_id = self.update_state(|state| {
            let request_id = state.picker.submit(request);
            state.callers.insert(request_id, caller);
            request_id
        });
        RequestHandle {
            driver: self,
            request_id,
            namespace,
            has_retry_key,
            response_receiver,
        }
    }

    pub fn record_warning(&self, server: &Server, reason: &str, message: &str) {
        if reason == UNDELIVERED_REASON {
            self.counters.record_undelivered_allocation();
        }
        self.events
            .record_warning(Kind::GAME_SERVER, &server.meta, reason, message);
    }

    /// Returns a cache listener, which unsubscribes once the driver is dropped.
    fn create_listener<T>(
        self: &Arc<Self>,
        apply_change: fn(&mut Picker, &Change<T>),
    ) -> impl FnMut(&Change<T>) -> bool + use<T> {
        let weak_driver = Arc::downgrade(self);
        move |change| {
            let Some(driver) = weak_driver.upgrade() else {
                return false;
            };
            driver.update_state(|state| apply_change(&mut state.picker, change));
            true
        }
    }

    /// Calls `update`, advances the picker and executes its effects, all under the lock.
    fn update_state<T>(self: &Arc<Self>, update: impl FnOnce(&mut DriverState) -> T) -> T {
        let mut state = self.state.lock();
        let result = update(&mut state);
        for effect in state.picker.advance(Timestamp::now()) {
            self.execute_effect(effect, &mut state.callers);
        }
        result
    }

    fn execute_effect(self: &Arc<Self>, effect: Effect, callers: &mut HashMap<RequestId, Caller>) {
        match effect {
            Effect::Respond(request_id, response) => {
                if let Some(caller) = callers.remove(&request_id) {
                    _ = caller.response_sender.send(response);
                }
            }
            Effect::RunPlugin(run_id, server) => {
                if let Some(caller) = callers.get_mut(&run_id.request_id) {
                    let plugin = caller.plugin.clone();
                    let plugin = plugin.expect("a request with `wasm` is submitted with a plugin");
                    let task = tokio::spawn(self.clone().run_plugin(run_id, plugin, server));
                    caller.plugin_task = Some(AbortOnDropHandle::new(task));
                }
            }
            Effect::Write(write) => {
                tokio::spawn(self.clone().send_write(write));
            }
            Effect::Allocated(server) => {
                self.events.record_normal(
                    Kind::GAME_SERVER,
                    &server.meta,
                    "Allocated",
                    "Allocated",
                );
            }
            Effect::Warning {
                server,
                reason,
                message,
            } => self.record_warning(&server, reason, &message),
            Effect::RequestShed => self.counters.record_shed_request(),
            Effect::DemandChanged => self.demand_changed.notify_one(),
        }
    }

    async fn run_plugin(
        self: Arc<Self>,
        run_id: RunId,
        plugin: Arc<LoadedPlugin>,
        server: Arc<Server>,
    ) {
        let mut run = std::pin::pin!(self.plugin_runner.run_plugin(&plugin, &server));
        let result = match timeout(EXCLUSIVE_RUN_TIMEOUT, &mut run).await {
            Ok(result) => result,
            Err(_) => {
                self.update_state(|state| state.picker.mark_plugin_slow(run_id));
                run.await
            }
        };
        self.update_state(|state| state.picker.finish_plugin(run_id, result));
    }

    /// The cache passes the version in each response to the picker before its call returns.
    async fn send_write(self: Arc<Self>, mut write: Write) {
        if write.failure_count > 0 {
            let delay = compute_backoff_delay(write.failure_count - 1, MAX_WRITE_RETRY_DELAY);
            sleep(delay).await;
        }
        let base = &write.base.meta;
        let patch = std::mem::take(&mut write.patch);
        let result = match self.servers.patch(base, patch).await {
            Ok(_) => Ok(()),
            Err(error) => {
                self.events
                    .report_failure(Kind::GAME_SERVER, base, "store an allocation", &error);
                if error.is_conflict() && self.is_cached_version(base) {
                    // The cache is stale. If this read fails too, the picker emits another write.
                    _ = self.servers.fetch(&base.key).await;
                }
                Err(error.kind)
            }
        };
        self.update_state(|state| state.picker.finish_write(write, result));
    }

    fn is_cached_version(&self, meta: &Meta) -> bool {
        let cached = self.servers.get(&meta.key);
        cached.is_some_and(|cached| cached.meta.resource_version == meta.resource_version)
    }
}

impl RequestHandle<'_> {
    pub async fn wait_for_response(&mut self) -> Response {
        let response = (&mut self.response_receiver).await;
        response.expect("the sender is dropped only after it sends, or with this handle")
    }

    pub fn end_wait(&self) {
        self.driver
            .update_state(|state| state.picker.end_wait(self.request_id));
    }

    /// Cancels the request if it can have had no effect. Returns whether it was cancelled.
    pub fn try_cancel(&self) -> bool {
        self.driver
            .update_state(|state| state.picker.try_cancel(self.request_id))
    }

    /// The picker does not report an undelivered allocation whose response it has already sent.
    fn report_unread_allocation(&mut self) {
        if !self.has_retry_key
            && let Ok(response) = self.response_receiver.try_recv()
            && let Ok(status) = response.result
            && status.is_allocated()
            && let key = Key::new(&*self.namespace, status.game_server_name)
            && let Some(server) = self.driver.servers.get(&key)
        {
            self.driver
                .record_warning(&server, UNDELIVERED_REASON, UNDELIVERED_MESSAGE);
        }
    }
}

impl Drop for RequestHandle<'_> {
    fn drop(&mut self) {
        if self.response_receiver.is_terminated() {
            return;
        }
        self.driver.update_state(|state| {
            state.callers.remove(&self.request_id);
            state.picker.abandon(self.request_id);
        });
        self.report_unread_allocation();
    }
}

fn apply_server_change(picker: &mut Picker, change: &Change<Server>) {
    match &change.new {
        Some(server) => picker.update_server(server.clone()),
        None => picker.remove_server(&change.object().meta.key),
    }
}

fn apply_pod_change(picker: &mut Picker, change: &Change<Pod>) {
    let is_live = change.new.as_deref().is_some_and(|pod| {
        !pod.meta.is_deleting && !matches!(pod.phase, Phase::Succeeded | Phase::Failed)
    });
    picker.update_pod(&change.object().meta.key, is_live);
}

fn apply_node_change(picker: &mut Picker, change: &Change<Node>) {
    let health = match change.new.as_deref() {
        None => NodeHealth::Absent,
        Some(node) if !node.ready => NodeHealth::NotReady,
        Some(node) if node.cordoned => NodeHealth::Cordoned,
        Some(_) => NodeHealth::Ready,
    };
    picker.update_node(&change.object().meta.key.name, health);
}
