//! Shares CPU and memory fairly among the namespaces of all autoscalers' policies.
//!
//! Schedules and plugins run outside the async runtime's worker threads.

use std::sync::Arc;
use std::time::Duration;

use dromos_api::autoscaler::{SchedulePolicy, WasmPolicy};
use dromos_core::fairness::FairPool;
use dromos_k8s::{FairPermit, FairSemaphore};
use dromos_plugins::{HttpClient, Limits, MAX_MODULE_BYTES, Module, Plugin};
use jiff::Timestamp;
use parking_lot::Mutex;

use super::error::PolicyError;

const PLUGIN_LIMITS: Limits = Limits {
    timeout: Duration::from_secs(5),
    memory_bytes: 128 << 20,
};
/// The memory that the plugins of one namespace may retain between calls.
const MAX_RETAINED_PLUGIN_BYTES: usize = 96 << 20;
const LOAD_CONCURRENCY: usize = 3;
const EXECUTION_CONCURRENCY: usize = 2;

pub struct PolicyResources {
    schedule_permits: FairSemaphore,
    load_permits: FairSemaphore,
    execution_permits: FairSemaphore,
    retained_bytes: Mutex<FairPool>,
}

/// A plugin that stays loaded between calls.
pub struct RetainedPlugin<'a> {
    plugin: Plugin,
    reservation: MemoryReservation<'a>,
}

struct MemoryReservation<'a> {
    resources: &'a PolicyResources,
    namespace: Arc<str>,
    bytes: usize,
}

impl Default for PolicyResources {
    fn default() -> Self {
        Self {
            schedule_permits: FairSemaphore::new(1, 1),
            load_permits: FairSemaphore::new(1, LOAD_CONCURRENCY),
            execution_permits: FairSemaphore::new(1, EXECUTION_CONCURRENCY),
            retained_bytes: Mutex::new(FairPool::new(MAX_RETAINED_PLUGIN_BYTES)),
        }
    }
}

impl PolicyResources {
    /// Returns whether `schedule` is active.
    pub async fn check_schedule(
        &self,
        namespace: &str,
        schedule: &SchedulePolicy,
    ) -> Result<bool, PolicyError> {
        let _permit = self.schedule_permits.acquire(namespace).await;
        let schedule = schedule.clone();
        let task = tokio::task::spawn_blocking(move || schedule.is_active(Timestamp::now()));
        let is_active = task.await??;
        Ok(is_active)
    }

    /// Downloads and loads a plugin, and returns it with a permit to call it.
    pub async fn load_plugin(
        &self,
        namespace: &str,
        wasm: &WasmPolicy,
    ) -> Result<(Plugin, FairPermit), PolicyError> {
        let _load_permit = self.load_permits.acquire(namespace).await;
        let client = HttpClient::new(&wasm.from.url)?;
        let module_bytes = client.call(None, MAX_MODULE_BYTES).await?;
        let module = Module::compile(&module_bytes, &wasm.hash).await?;
        let permit = self.execution_permits.acquire(namespace).await;
        let plugin = Plugin::new(module, wasm.config.clone(), PLUGIN_LIMITS);
        Ok((plugin, permit))
    }

    /// Drops `plugin` and returns `None` if it would exceed the memory share of `namespace`.
    pub fn retain_plugin(
        &self,
        namespace: &Arc<str>,
        plugin: Plugin,
    ) -> Option<RetainedPlugin<'_>> {
        let bytes = plugin.estimate_memory_bytes();
        if !self.retained_bytes.lock().try_acquire(namespace, bytes) {
            return None;
        }
        let reservation = MemoryReservation {
            resources: self,
            namespace: namespace.clone(),
            bytes,
        };
        Some(RetainedPlugin {
            plugin,
            reservation,
        })
    }
}

impl RetainedPlugin<'_> {
    /// Returns the plugin with a permit to call it. Its memory stays reserved until then.
    pub async fn wait_for_execution(self) -> (Plugin, FairPermit) {
        let MemoryReservation {
            resources,
            namespace,
            ..
        } = &self.reservation;
        let permit = resources.execution_permits.acquire(namespace).await;
        (self.plugin, permit)
    }
}

impl Drop for MemoryReservation<'_> {
    fn drop(&mut self) {
        self.resources
            .retained_bytes
            .lock()
            .release(&self.namespace, self.bytes);
    }
}
