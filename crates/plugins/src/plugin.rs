//! Calls an Extism plugin's exports, bounded in time and memory, with no files and no network.

#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

use dromos_api::Map;
use tokio_util::sync::CancellationToken;
use wasmtime::{Func, Instance, Store, UpdateDeadline, Val};

use crate::engine::ENGINE;
use crate::error::PluginError;
use crate::host::{Host, MemoryBudget, MemoryMeter};
use crate::module::Module;
use crate::worker_thread::run_interruptibly;

const INITIALIZER_NAMES: [&str; 2] = ["_initialize", "__wasm_call_ctors"];

#[derive(Clone, Copy)]
pub struct Limits {
    /// The timeout of one call, including instantiation.
    pub timeout: Duration,
    pub memory_bytes: usize,
}

/// A module with its configuration. Its instance is kept between calls, and dropped after a trap.
pub struct Plugin {
    module: Arc<Module>,
    limits: Limits,
    config: Map,
    budget: Option<Box<dyn MemoryBudget>>,
    instance: Option<PluginInstance>,
}

struct PluginInstance {
    store: Store<Host>,
    exports: Instance,
}

/// The output of a call that did not trap, or the error that the plugin reported.
type CallResult = Result<Vec<u8>, PluginError>;

impl Plugin {
    pub fn new(module: Arc<Module>, config: Map, limits: Limits) -> Self {
        Self {
            module,
            limits,
            config,
            budget: None,
            instance: None,
        }
    }

    /// Charges the memory of the first instance to `budget`, which is dropped with that instance.
    pub fn with_budget(self, budget: impl MemoryBudget) -> Self {
        Self {
            budget: Some(Box::new(budget)),
            ..self
        }
    }

    /// Estimates the memory that the plugin retains between calls.
    pub fn estimate_memory_bytes(&self) -> usize {
        let instance_bytes = self
            .instance
            .as_ref()
            .map_or(0, |instance| instance.store.data().estimate_memory_bytes());
        self.module.size_bytes + instance_bytes
    }

    /// Calls the export `function`. `permit` is dropped when the plugin stops running, which can be
    /// after this future is dropped.
    pub async fn call(
        &mut self,
        function: &str,
        input: Vec<u8>,
        permit: impl Send + 'static,
    ) -> Result<Vec<u8>, PluginError> {
        let retained_instance = self.instance.take();
        let module = self.module.clone();
        let config = self.config.clone();
        let memory_meter = MemoryMeter::new(self.limits.memory_bytes, self.budget.take());
        let function = function.to_owned();
        let work = move |interrupt: CancellationToken| {
            let _permit = permit;
            let mut instance = match retained_instance {
                Some(instance) => instance,
                None => PluginInstance::start(
                    &module,
                    Host::new(config, memory_meter, interrupt.clone()),
                )?,
            };
            instance.store.data_mut().interrupt = interrupt;
            let result = instance.call(&function, &input)?;
            Ok::<_, PluginError>((instance, result))
        };
        let (instance, result) = run_interruptibly(self.limits.timeout, work).await??;
        self.instance = Some(instance);
        result
    }
}

impl PluginInstance {
    fn start(module: &Module, host: Host) -> Result<Self, PluginError> {
        let mut store = Store::new(&ENGINE, host);
        store.limiter(|host| &mut host.memory_meter);
        store.epoch_deadline_callback(|context| {
            context
                .data()
                .check_interrupt()
                .map_err(wasmtime::Error::msg)?;
            Ok(UpdateDeadline::Continue(1))
        });
        let exports =
            module
                .linked
                .instantiate(&mut store)
                .map_err(|error| PluginError::Instantiate {
                    root_cause: format_root_cause(&error),
                })?;
        store.data_mut().memory = exports.get_memory(&mut store, "memory");
        if let Some(initializer) = INITIALIZER_NAMES
            .iter()
            .find_map(|name| exports.get_func(&mut store, name))
        {
            run_function(&mut store, initializer)
                .map_err(|error| PluginError::Initialize(Box::new(error)))?;
        }
        Ok(Self { store, exports })
    }

    /// The outer error means that the instance is no longer usable.
    fn call(&mut self, function: &str, input: &[u8]) -> Result<CallResult, PluginError> {
        let store = &mut self.store;
        let function = self
            .exports
            .get_func(&mut *store, function)
            .ok_or(PluginError::MissingExport)?;
        store.data_mut().extism.begin_call(input)?;
        let exit_code = run_function(store, function)?;
        let result = store.data_mut().extism.end_call();
        if result.is_ok() && exit_code != 0 {
            return Ok(Err(PluginError::NonZeroExitCode(exit_code)));
        }
        Ok(result)
    }
}

/// Returns the function's result, or 0 if it has none.
fn run_function(store: &mut Store<Host>, function: Func) -> Result<i32, PluginError> {
    let signature = function.ty(&*store);
    if signature.params().len() > 0 {
        return Err(PluginError::InvalidSignature);
    }
    let mut results = vec![Val::I32(0); signature.results().len()];
    function
        .call(store, &[], &mut results)
        .map_err(|error| PluginError::Trap {
            root_cause: format_root_cause(&error),
        })?;
    Ok(results.first().and_then(Val::i32).unwrap_or(0))
}

/// Omits the Wasm backtrace, which can be long.
fn format_root_cause(error: &wasmtime::Error) -> String {
    error.root_cause().to_string()
}
