//! Wasm allocation plugins: loads a request's module, and runs it on the server that was picked.

mod cache;
mod loader;
mod memory;

use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use dromos_api::allocation::WasmPlugin;
use dromos_api::{Kind, Settings};
use dromos_core::allocation::plugin_document::{build_input, parse_output};
use dromos_core::allocation::{AllocationError, Edit};
use dromos_core::model::Server;
use dromos_k8s::{ApiClient, ControllerContext, FairSemaphore};
use dromos_plugins::{Limits, Module, Plugin};
use serde_json::Value;
use tokio::sync::Semaphore;

use self::loader::ModuleLoader;
use self::memory::MemoryPool;
use crate::counters::Counters;

const CALL_LIMITS: Limits = Limits {
    timeout: Duration::from_secs(5),
    memory_bytes: 64 << 20,
};
/// The limit on concurrent calls of one function. It is below the namespace's limit, so that a slow
/// function does not delay the others.
const FUNCTION_CONCURRENCY: usize = 4;
const NAMESPACE_CONCURRENCY: usize = 12;
const TOTAL_CONCURRENCY: usize = 24;

type JsonObject = serde_json::Map<String, Value>;

pub struct PluginRunner {
    client: ApiClient,
    settings: Arc<Settings>,
    counters: Counters,
    loader: ModuleLoader,
    memory_pool: MemoryPool,
    function_permits: FairSemaphore,
    namespace_permits: FairSemaphore,
}

/// A request's plugin with its compiled module.
pub struct LoadedPlugin {
    module: Arc<Module>,
    spec: WasmPlugin,
    /// Identifies the namespace, the module and the function.
    function_id: String,
}

impl PluginRunner {
    pub fn new(context: &ControllerContext) -> Self {
        let client = context.client.clone();
        let settings = context.settings.clone();
        let counters = Counters::register(client.metrics());
        Self {
            loader: ModuleLoader::new(client.clone(), settings.clone(), counters.clone()),
            client,
            settings,
            counters,
            memory_pool: MemoryPool::new(),
            function_permits: FairSemaphore::new(FUNCTION_CONCURRENCY, Semaphore::MAX_PERMITS),
            namespace_permits: FairSemaphore::new(NAMESPACE_CONCURRENCY, TOTAL_CONCURRENCY),
        }
    }

    pub async fn load_plugin(
        &self,
        namespace: &str,
        spec: &WasmPlugin,
    ) -> Result<LoadedPlugin, AllocationError> {
        let (key, module) = self.loader.get_module(namespace, spec).await?;
        let function = spec.get_function();
        if !module.exports_function(function) {
            return Err(AllocationError::Plugin(format!(
                "wasm.function: the module exports no function {function:.100}"
            )));
        }
        Ok(LoadedPlugin {
            module,
            spec: spec.clone(),
            function_id: format!("{namespace} {} {} {function}", key.url, key.hash),
        })
    }

    /// Runs a new instance of `plugin` on `server`, which already has the request's own changes.
    pub async fn run_plugin(
        &self,
        plugin: &LoadedPlugin,
        server: &Server,
    ) -> Result<Edit, AllocationError> {
        let key = &server.meta.key;
        let input = build_input(self.fetch_stored_object(server).await?, server);
        let function_permit = self.function_permits.acquire(&plugin.function_id).await;
        let namespace_permit = self.namespace_permits.acquire(&key.namespace).await;
        let permits = (function_permit, namespace_permit);

        let reservation = self.memory_pool.create_reservation(key.namespace.clone());
        let was_memory_denied = reservation.was_denied.clone();
        let config = plugin.spec.config.clone();
        let mut instance =
            Plugin::new(plugin.module.clone(), config, CALL_LIMITS).with_budget(reservation);
        let function = plugin.spec.get_function();
        let call_result = instance
            .call(function, input.to_string().into(), permits)
            .await;
        if was_memory_denied.load(Ordering::Relaxed) {
            self.counters.record_shed_request();
            let cause = "the Wasm plugins that are running use too much memory".into();
            return Err(AllocationError::Unavailable(cause));
        }

        let to_plugin_error = |cause: &dyn Display| {
            let name = &key.name;
            AllocationError::Plugin(format!("calling {function} on GameServer {name}: {cause}"))
        };
        let output = call_result.map_err(|error| to_plugin_error(&error))?;
        parse_output(&output, &input, server, &self.settings)
            .map_err(|error| to_plugin_error(&error))
    }

    /// Reads the whole object, since `server` has no Pod template. The `resourceVersion` lets the
    /// API server respond from its watch cache.
    async fn fetch_stored_object(&self, server: &Server) -> Result<JsonObject, AllocationError> {
        let result = self
            .client
            .get_not_older_than(Kind::GAME_SERVER, &server.meta)
            .await;
        result.map_err(|error| {
            let key = &server.meta.key;
            let message = format!("reading GameServer {key} for its plugin: {}", error.kind);
            AllocationError::Unavailable(message)
        })
    }
}
