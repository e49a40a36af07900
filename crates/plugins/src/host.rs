//! The imports that a plugin gets: Extism's host functions, and a part of WASI.

mod extism;
mod extism_state;
mod memory_access;
mod memory_meter;
mod state;
mod wasi;

use wasmtime::{Caller, ExternType, InstancePre, Linker, Module, Val, ValType};

pub use self::memory_meter::{MemoryBudget, MemoryMeter};
pub use self::state::Host;
use self::state::HostFunction;
use crate::error::{HostError, ModuleError};

pub fn link_imports(module: &Module) -> Result<InstancePre<Host>, ModuleError> {
    let mut linker = Linker::new(module.engine());
    // A module may import one name twice.
    linker.allow_shadowing(true);
    for import in module.imports() {
        let namespace = import.module();
        let name = import.name();
        let function = match namespace {
            "extism:host/env" => extism::find_function(name),
            "wasi_snapshot_preview1" => Some(wasi::get_function(name)),
            _ => None,
        };
        let (Some(function), ExternType::Func(signature)) = (function, import.ty()) else {
            return Err(ModuleError::UnknownImport {
                namespace: namespace.to_owned(),
                name: name.to_owned(),
            });
        };
        let result_type = signature.results().next();
        linker
            .func_new(
                namespace,
                name,
                signature,
                move |caller, arguments, results| {
                    let value = call_host_function(caller, function, arguments)
                        .map_err(wasmtime::Error::msg)?;
                    match (results, &result_type) {
                        ([result], Some(ValType::I32)) => *result = Val::I32(value as i32),
                        ([result], Some(ValType::I64)) => *result = Val::I64(value as i64),
                        ([], _) => {}
                        _ => return Err(wasmtime::Error::msg(HostError::ImportTypeMismatch)),
                    }
                    Ok(())
                },
            )
            .map_err(ModuleError::Link)?;
    }
    linker.instantiate_pre(module).map_err(ModuleError::Link)
}

fn call_host_function(
    mut caller: Caller<'_, Host>,
    function: HostFunction,
    arguments: &[Val],
) -> Result<u64, HostError> {
    // Code without loops or calls of its own never checks the epoch.
    caller.data().check_interrupt()?;
    let integers = std::array::from_fn(|index| match arguments.get(index) {
        Some(Val::I32(number)) => u64::from(*number as u32),
        Some(Val::I64(number)) => *number as u64,
        _ => 0,
    });
    match caller.data().memory {
        Some(memory) => {
            let (memory, host) = memory.data_and_store_mut(&mut caller);
            function(host, memory, integers)
        }
        None => function(caller.data_mut(), &mut [], integers),
    }
}
