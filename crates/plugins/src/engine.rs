//! The wasmtime engine that compiles and runs every plugin.

use std::sync::LazyLock;

use wasmtime::{Config, Engine, OptLevel};

pub static ENGINE: LazyLock<Engine> = LazyLock::new(|| {
    let mut config = Config::new();
    // Toolchains have already optimized their modules.
    config
        .epoch_interruption(true)
        .cranelift_opt_level(OptLevel::None);
    Engine::new(&config).expect("the configuration is valid on every supported platform")
});
