//! Calls user-supplied code for autoscalers and allocations: HTTP webhooks, and Extism plugins in
//! Wasm.
//!
//! The `Display` text of each error includes its causes, since callers copy it into Events and
//! responses.

mod compiler;
mod engine;
mod error;
mod host;
mod http_client;
mod module;
mod plugin;
mod worker_thread;

pub use compiler::{COMPILER_COMMAND, run_compiler};
pub use error::{CompileError, HostError, ModuleError, PluginError};
pub use host::MemoryBudget;
pub use http_client::{HttpClient, HttpError, RequestError};
pub use module::{MAX_MODULE_BYTES, Module};
pub use plugin::{Limits, Plugin};
