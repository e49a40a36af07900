//! Errors from compiling, loading and calling a Wasm plugin.

use std::io;
use std::process::ExitStatus;
use std::time::Duration;

use tokio::task::JoinError;

/// A failure inside the compiler's child process.
#[derive(Debug, thiserror::Error)]
pub enum CompileError {
    #[error("{0:#}")]
    InvalidWasm(wasmtime::Error),
    #[error("its machine code exceeds {max_bytes} bytes")]
    ArtifactTooLarge { max_bytes: usize },
    #[error("{operation}: {cause}")]
    Io {
        operation: &'static str,
        cause: io::Error,
    },
}

/// A failure to verify, compile or link a module.
#[derive(Debug, thiserror::Error)]
pub enum ModuleError {
    #[error("the download is not a Wasm module")]
    NotWasm,
    #[error("hash mismatch: the Wasm module's SHA-256 is {actual_hash}")]
    HashMismatch { actual_hash: String },
    #[error("starting the Wasm compiler: {0}")]
    SpawnCompiler(io::Error),
    #[error("running the Wasm compiler: {0}")]
    CompilerIo(io::Error),
    #[error("compiling the Wasm module exceeded the timeout of {0:?}")]
    CompileTimeout(Duration),
    #[error("the Wasm module is not valid: {compiler_message}")]
    Invalid { compiler_message: String },
    #[error(
        "the Wasm compiler, which may use {max_memory_bytes} bytes, ended with {status}: \
         {compiler_message}"
    )]
    CompilerKilled {
        max_memory_bytes: u64,
        status: ExitStatus,
        compiler_message: String,
    },
    #[error("loading the Wasm module's machine code: {0:#}")]
    Load(wasmtime::Error),
    #[error(
        "the Wasm module imports {name:.100} from {namespace:.100}, which is neither Extism nor \
         WASI"
    )]
    UnknownImport { namespace: String, name: String },
    #[error("linking the Wasm module: {0:#}")]
    Link(wasmtime::Error),
    #[error("loading the Wasm module: {0}")]
    LoadTask(JoinError),
}

/// A failed call of a plugin's export. The caller adds the function's name.
#[derive(Debug, thiserror::Error)]
pub enum PluginError {
    #[error("starting a thread: {0}")]
    SpawnThread(io::Error),
    #[error("the Wasm thread ended without a result")]
    ThreadLost,
    #[error("the module cannot be instantiated: {root_cause}")]
    Instantiate { root_cause: String },
    #[error("the module's initializer failed: {0}")]
    Initialize(Box<PluginError>),
    #[error("the module exports no such function")]
    MissingExport,
    #[error("the function must take no arguments")]
    InvalidSignature,
    #[error("{root_cause}")]
    Trap { root_cause: String },
    #[error(transparent)]
    Host(#[from] HostError),
    /// The plugin passed this message to Extism's `error_set`.
    #[error("{0}")]
    Reported(String),
    #[error("the function returned {0}")]
    NonZeroExitCode(i32),
}

/// The reason for which the host traps a running plugin.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum HostError {
    #[error("it ran out of time")]
    Interrupted,
    #[error("the plugin passed an address that is out of bounds")]
    OutOfBounds,
    #[error("the plugin requested too much host memory")]
    BlockMemoryLimit,
    #[error("the plugin's variables exceed {max_bytes} bytes or {max_count} entries")]
    VariableLimit { max_bytes: usize, max_count: usize },
    #[error("its memory would grow past {max_bytes} bytes")]
    LinearMemoryLimit { max_bytes: usize },
    #[error("its table would grow past {max_elements} elements")]
    TableLimit { max_elements: usize },
    #[error("the memory that plugins share is exhausted")]
    BudgetExhausted,
    #[error("the plugin may not make HTTP requests")]
    HttpForbidden,
    #[error("the system's random number generator failed")]
    RandomUnavailable,
    #[error("the plugin called proc_exit")]
    Exited,
    #[error("an import has the wrong result type")]
    ImportTypeMismatch,
}
