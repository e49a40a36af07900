//! Downloads and compiles modules. Concurrent requests share one load, which is not cancelled with
//! them. Failures are not cached.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use dromos_api::Settings;
use dromos_api::allocation::{AllowedSource, ForbiddenSourceError, WasmPlugin, check_source};
use dromos_api::autoscaler::Endpoint;
use dromos_core::allocation::AllocationError;
use dromos_core::fairness::FairPool;
use dromos_core::model::Key;
use dromos_k8s::{ApiClient, ApiErrorKind, FairSemaphore};
use dromos_plugins::{HttpClient, HttpError, MAX_MODULE_BYTES, Module, ModuleError};
use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use http::Uri;
use k8s_openapi::api::core::v1::Service;
use parking_lot::Mutex;
use tokio::time::timeout;

use super::cache::{ModuleCache, ModuleKey};
use crate::counters::Counters;

/// The limit for one namespace. See [`FairPool`] for the total.
const MAX_LOADS_IN_PROGRESS: usize = 4;
const COMPILER_CONCURRENCY: usize = 2;
/// How long a request waits for its module.
const LOAD_TIMEOUT: Duration = Duration::from_secs(20);

type SharedLoad = Shared<BoxFuture<'static, Result<Arc<Module>, AllocationError>>>;

#[derive(Debug, thiserror::Error)]
enum LoadError {
    #[error(transparent)]
    Download(#[from] HttpError),
    #[error(transparent)]
    Compile(#[from] ModuleError),
}

/// Why a module may not be downloaded from a URI.
#[derive(Debug, thiserror::Error)]
enum SourceError {
    #[error(transparent)]
    Forbidden(#[from] ForbiddenSourceError),
    #[error("reading the Service {name}: {cause}")]
    ReadService { name: String, cause: ApiErrorKind },
    #[error(
        "the Service {name} has the type ExternalName, so its URL must be in \
         agones.allocator.wasmAllowedUrls"
    )]
    ExternalService { name: String },
}

/// Clones share the cache and the loads in progress.
#[derive(Clone)]
pub struct ModuleLoader {
    client: ApiClient,
    settings: Arc<Settings>,
    counters: Counters,
    state: Arc<Mutex<LoaderState>>,
    compiler_permits: Arc<FairSemaphore>,
}

struct LoaderState {
    modules: ModuleCache<Arc<Module>>,
    loads_in_progress: HashMap<ModuleKey, SharedLoad>,
    /// Counts `loads_in_progress` by namespace.
    load_pool: FairPool<String>,
}

impl ModuleLoader {
    pub fn new(client: ApiClient, settings: Arc<Settings>, counters: Counters) -> Self {
        let state = LoaderState {
            modules: ModuleCache::new(settings.plugins.cache_size),
            loads_in_progress: HashMap::new(),
            load_pool: FairPool::new(MAX_LOADS_IN_PROGRESS),
        };
        Self {
            client,
            settings,
            counters,
            state: Arc::new(Mutex::new(state)),
            compiler_permits: Arc::new(FairSemaphore::new(1, COMPILER_CONCURRENCY)),
        }
    }

    /// Returns the module of `spec` from the cache, or else loads it.
    pub async fn get_module(
        &self,
        namespace: &str,
        spec: &WasmPlugin,
    ) -> Result<(ModuleKey, Arc<Module>), AllocationError> {
        let Some(endpoint) = &spec.from.url else {
            return Err(AllocationError::Invalid("wasm.from.url is required".into()));
        };
        let uri = endpoint
            .uri()
            .map_err(|cause| AllocationError::Invalid(format!("wasm.from.url: {cause}")))?;
        let key = ModuleKey {
            namespace: namespace.to_owned(),
            url: uri.to_string(),
            hash: spec.hash.to_ascii_lowercase(),
            ca_bundle: endpoint.decode_ca_bundle().map(<[u8]>::to_vec),
        };
        let load = {
            let mut state = self.state.lock();
            if let Some(module) = state.modules.get(&key) {
                return Ok((key, module.clone()));
            }
            self.get_or_start_load(&mut state, &key, endpoint)?
        };
        match timeout(LOAD_TIMEOUT, load).await {
            Ok(result) => Ok((key, result?)),
            Err(_) => Err(AllocationError::Unavailable(format!(
                "the Wasm module is still loading after {LOAD_TIMEOUT:?}"
            ))),
        }
    }

    fn get_or_start_load(
        &self,
        state: &mut LoaderState,
        key: &ModuleKey,
        endpoint: &Endpoint,
    ) -> Result<SharedLoad, AllocationError> {
        if let Some(load) = state.loads_in_progress.get(key) {
            return Ok(load.clone());
        }
        if !state.load_pool.try_acquire(&key.namespace, 1) {
            self.counters.record_shed_request();
            let cause = "too many Wasm modules are loading".into();
            return Err(AllocationError::Unavailable(cause));
        }
        let load = self.clone().load_into_cache(key.clone(), endpoint.clone());
        let load = load.boxed().shared();
        state.loads_in_progress.insert(key.clone(), load.clone());
        tokio::spawn(load.clone());
        Ok(load)
    }

    async fn load_into_cache(
        self,
        key: ModuleKey,
        endpoint: Endpoint,
    ) -> Result<Arc<Module>, AllocationError> {
        let result = self.download_and_compile(&key, &endpoint).await;
        let mut state = self.state.lock();
        state.loads_in_progress.remove(&key);
        state.load_pool.release(&key.namespace, 1);
        let module = result.map_err(|error| AllocationError::Plugin(error.to_string()))?;
        state.modules.insert(key, module.clone());
        Ok(module)
    }

    async fn download_and_compile(
        &self,
        key: &ModuleKey,
        endpoint: &Endpoint,
    ) -> Result<Arc<Module>, LoadError> {
        let check_uri = |uri: Uri| self.check_uri(uri, &key.namespace);
        let wasm = HttpClient::new(endpoint)?
            .call_checked(None, MAX_MODULE_BYTES, check_uri)
            .await?;
        let _permit = self.compiler_permits.acquire(&key.namespace).await;
        Ok(Module::compile(&wasm, &key.hash).await?)
    }

    /// Checks that a request in `namespace` may download `uri`, which is its URL or a redirect.
    async fn check_uri(&self, uri: Uri, namespace: &str) -> Result<(), SourceError> {
        let allowed_urls = &self.settings.plugins.allowed_urls;
        let AllowedSource::Service(name) = check_source(&uri, namespace, allowed_urls)? else {
            return Ok(());
        };
        let result = self.client.get(&Key::new(namespace, name)).await;
        let service: Service = result.map_err(|error| SourceError::ReadService {
            name: name.to_owned(),
            cause: error.kind,
        })?;
        let service_type = service.spec.and_then(|spec| spec.type_);
        if service_type.as_deref() == Some("ExternalName") {
            let name = name.to_owned();
            return Err(SourceError::ExternalService { name });
        }
        Ok(())
    }
}
