//! Tests of plugin calls and their limits, with modules in the Wasm text format.

use super::*;
use crate::compiler::Artifact;

const PLUGIN: &str = r#"(module
    (import "extism:host/env" "alloc" (func $alloc (param i64) (result i64)))
    (import "extism:host/env" "length" (func $length (param i64) (result i64)))
    (import "extism:host/env" "store_u8" (func $store (param i64 i32)))
    (import "extism:host/env" "input_offset" (func $input (result i64)))
    (import "extism:host/env" "output_set" (func $output (param i64 i64)))
    (import "extism:host/env" "error_set" (func $error (param i64)))
    (import "extism:host/env" "config_get" (func $config (param i64) (result i64)))
    (import "extism:host/env" "var_get" (func $get (param i64) (result i64)))
    (import "extism:host/env" "var_set" (func $set (param i64 i64)))
    (import "extism:host/env" "http_request" (func $http (param i64 i64) (result i64)))
    (import "wasi_snapshot_preview1" "random_get" (func $random (param i32 i32) (result i32)))
    (import "wasi_snapshot_preview1" "sock_shutdown" (func $socket (param i32 i32) (result i32)))
    (memory (export "memory") 1)
    (global $code (mut i32) (i32.const 1))
    (func $reply (param i64) (call $output (local.get 0) (call $length (local.get 0))))
    (func $key (result i64) (local i64)
        (call $store (local.tee 0 (call $alloc (i64.const 1))) (i32.const 107)) (local.get 0))
    (func (export "_initialize") (global.set $code (i32.const 0)))
    (func (export "config") (result i32)
        (call $reply (call $config (call $input))) (global.get $code))
    (func (export "swap")
        (call $reply (call $get (call $key))) (call $set (call $key) (call $input)))
    (func (export "fail") (result i32) (call $error (call $input)) (i32.const 1))
    (func (export "socket") (result i32) (call $socket (i32.const 3) (i32.const 0)))
    (func (export "http") (drop (call $http (i64.const 0) (i64.const 0))))
    (func (export "spin") (loop (br 0)))
    (func (export "spin_in_host")
        (loop (drop (call $random (i32.const 0) (i32.const 65536))) (br 0)))
    (func (export "grow") (drop (memory.grow (i32.const 100))))
    (func (export "allocate_too_much") (drop (call $alloc (i64.const -1))))
    (func (export "access_out_of_bounds") (drop (call $random (i32.const -1) (i32.const -1))))
    (func (export "simd") (result i32)
        (i32x4.extract_lane 3 (i32x4.add (v128.const i32x4 1 2 3 4) (v128.const i32x4 5 6 7 8))))
    (func $recurse (export "recurse") (call $recurse))
)"#;

fn load_plugin(text: &str, timeout: Duration) -> Result<Plugin, String> {
    let artifact = Artifact::compile_in_process(&wat::parse_str(text).unwrap()).unwrap();
    let module = Module::from_artifact(&artifact).map_err(|error| error.to_string())?;
    let config = Map::from([("buffer".into(), "5".into())]);
    Ok(Plugin::new(
        Arc::new(module),
        config,
        Limits {
            timeout,
            memory_bytes: 1 << 20,
        },
    ))
}

async fn call_function(plugin: &mut Plugin, function: &str, input: &str) -> Result<String, String> {
    let output = plugin
        .call(function, input.into(), ())
        .await
        .map_err(|error| format!("{error:#}"))?;
    Ok(String::from_utf8(output).unwrap())
}

#[tokio::test]
async fn plugin_reads_config_and_keeps_variables() {
    let plugin = &mut load_plugin(PLUGIN, Duration::from_secs(60)).unwrap();
    assert_eq!(
        call_function(plugin, "config", "buffer").await.unwrap(),
        "5"
    );
    assert_eq!(call_function(plugin, "config", "absent").await.unwrap(), "");
    assert_eq!(call_function(plugin, "swap", "first").await.unwrap(), "");
    assert_eq!(
        call_function(plugin, "swap", "second").await.unwrap(),
        "first"
    );
}

#[tokio::test]
async fn failed_call_reports_cause_and_plugin_stays_callable() {
    let plugin = &mut load_plugin(PLUGIN, Duration::from_secs(60)).unwrap();
    for (function, expected_cause) in [
        ("fail", "plugin message"),
        ("absent", "no such function"),
        ("socket", "function returned 52"),
        ("simd", "function returned 12"),
        ("http", "may not make HTTP requests"),
        ("grow", "its memory would grow past 1048576 bytes"),
        ("allocate_too_much", "too much host memory"),
        ("access_out_of_bounds", "out of bounds"),
        ("recurse", "stack"),
    ] {
        let error = call_function(plugin, function, "plugin message")
            .await
            .unwrap_err();
        assert!(error.contains(expected_cause), "{function}: {error}");
        assert_eq!(
            call_function(plugin, "config", "buffer").await.unwrap(),
            "5"
        );
    }
}

#[tokio::test]
async fn infinite_loop_is_interrupted_at_timeout() {
    let plugin = &mut load_plugin(PLUGIN, Duration::from_millis(100)).unwrap();
    for function in ["spin", "spin_in_host"] {
        assert!(
            call_function(plugin, function, "")
                .await
                .unwrap_err()
                .ends_with("it ran out of time")
        );
    }
    let looping_start = r#"(module (func $spin (export "scale") (loop (br 0))) (start $spin))"#;
    let plugin = &mut load_plugin(looping_start, Duration::from_millis(100)).unwrap();
    assert!(
        call_function(plugin, "scale", "")
            .await
            .unwrap_err()
            .starts_with("the module cannot be instantiated")
    );
}

#[tokio::test]
async fn dropped_call_interrupts_plugin_and_releases_permit() {
    let plugin = &mut load_plugin(PLUGIN, Duration::from_secs(3600)).unwrap();
    let (permit, released) = tokio::sync::oneshot::channel::<()>();
    let call = plugin.call("spin", Vec::new(), permit);
    tokio::time::timeout(Duration::from_millis(50), call)
        .await
        .unwrap_err();
    tokio::time::timeout(Duration::from_secs(60), released)
        .await
        .unwrap()
        .unwrap_err();
}

#[test]
fn unknown_import_is_rejected() {
    let error = load_plugin(r#"(module (import "env" "open" (func)))"#, Duration::ZERO)
        .err()
        .unwrap();
    assert!(error.contains("neither Extism nor WASI"), "{error}");
}

#[tokio::test]
async fn linear_memory_and_blocks_are_charged_to_the_budget() {
    struct FixedBudget(usize);
    impl MemoryBudget for FixedBudget {
        fn try_grow_to(&mut self, total_bytes: usize) -> bool {
            total_bytes <= self.0
        }
    }
    const PAGE_BYTES: usize = 1 << 16;
    for (budget_bytes, is_sufficient) in [
        (PAGE_BYTES - 1, false),
        (PAGE_BYTES, false),
        (2 * PAGE_BYTES, true),
    ] {
        let mut plugin = load_plugin(PLUGIN, Duration::from_secs(60))
            .unwrap()
            .with_budget(FixedBudget(budget_bytes));
        assert_eq!(
            call_function(&mut plugin, "config", "buffer").await.is_ok(),
            is_sufficient,
            "{budget_bytes}"
        );
    }
}
