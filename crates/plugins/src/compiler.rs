//! Compiles Wasm to machine code in a child process, since only a process can be bounded in time
//! and memory.

use std::io::{self, Read, Write};
use std::process::{Output, Stdio};
use std::time::Duration;

use tokio::io::AsyncWriteExt;
use tokio::process::{Child, Command};

use crate::engine::ENGINE;
use crate::error::{CompileError, ModuleError};
use crate::worker_thread::lower_priority;

/// The subcommand of the current executable that must call [`run_compiler`].
pub const COMPILER_COMMAND: &str = "compile-plugin";

const COMPILE_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_COMPILER_MEMORY_BYTES: u64 = 1 << 30;
const MAX_ARTIFACT_BYTES: usize = 128 << 20;
const MAX_ERROR_CHARS: usize = 500;

/// Machine code that [`ENGINE`] compiled in this executable.
pub struct Artifact(Vec<u8>);

impl Artifact {
    pub fn compile_in_process(wasm: &[u8]) -> Result<Self, CompileError> {
        let bytes = ENGINE
            .precompile_module(wasm)
            .map_err(CompileError::InvalidWasm)?;
        if bytes.len() > MAX_ARTIFACT_BYTES {
            return Err(CompileError::ArtifactTooLarge {
                max_bytes: MAX_ARTIFACT_BYTES,
            });
        }
        Ok(Self(bytes))
    }

    pub async fn compile_in_child(wasm: &[u8]) -> Result<Self, ModuleError> {
        let compiler = spawn_compiler().map_err(ModuleError::SpawnCompiler)?;
        let output = tokio::time::timeout(COMPILE_TIMEOUT, collect_output(compiler, wasm))
            .await
            .map_err(|_| ModuleError::CompileTimeout(COMPILE_TIMEOUT))?
            .map_err(ModuleError::CompilerIo)?;
        if output.status.success() {
            return Ok(Self(output.stdout));
        }
        let stderr = String::from_utf8_lossy(&output.stderr);
        let message = stderr.trim().trim_prefix("error: ");
        let compiler_message = message.chars().take(MAX_ERROR_CHARS).collect();
        if output.status.code().is_some() {
            return Err(ModuleError::Invalid { compiler_message });
        }
        Err(ModuleError::CompilerKilled {
            max_memory_bytes: MAX_COMPILER_MEMORY_BYTES,
            status: output.status,
            compiler_message,
        })
    }

    pub fn size_bytes(&self) -> usize {
        self.0.len()
    }

    #[expect(unsafe_code, reason = "wasmtime cannot verify machine code")]
    pub fn load_module(&self) -> Result<wasmtime::Module, ModuleError> {
        // SAFETY: an `Artifact` contains only the unmodified output of `precompile_module` in this
        // executable.
        unsafe { wasmtime::Module::deserialize(&ENGINE, &self.0) }.map_err(ModuleError::Load)
    }
}

fn spawn_compiler() -> io::Result<Child> {
    Command::new(std::env::current_exe()?)
        .arg(COMPILER_COMMAND)
        .env_clear()
        .kill_on_drop(true)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
}

/// Writes `wasm` to the standard input of `compiler`, closes it, and waits for the process to exit.
async fn collect_output(mut compiler: Child, wasm: &[u8]) -> io::Result<Output> {
    let mut stdin = compiler.stdin.take().expect("stdin is piped");
    stdin.write_all(wasm).await?;
    drop(stdin);
    compiler.wait_with_output().await
}

/// The child process: reads a module from standard input, and writes its machine code to standard
/// output.
pub fn run_compiler() -> Result<(), CompileError> {
    let to_io_error = |operation| move |cause| CompileError::Io { operation, cause };
    lower_priority();
    #[cfg(target_os = "linux")]
    limit_process_memory().map_err(to_io_error("setting the memory limit"))?;
    let mut wasm = Vec::new();
    io::stdin()
        .read_to_end(&mut wasm)
        .map_err(to_io_error("reading the module"))?;
    let Artifact(bytes) = Artifact::compile_in_process(&wasm)?;
    let mut stdout = io::stdout();
    stdout
        .write_all(&bytes)
        .and_then(|()| stdout.flush())
        .map_err(to_io_error("writing the machine code"))
}

#[cfg(target_os = "linux")]
fn limit_process_memory() -> io::Result<()> {
    use rustix::process::{Resource, Rlimit, setrlimit};
    let limit = Rlimit {
        current: Some(MAX_COMPILER_MEMORY_BYTES),
        maximum: Some(MAX_COMPILER_MEMORY_BYTES),
    };
    Ok(setrlimit(Resource::Data, limit)?)
}
