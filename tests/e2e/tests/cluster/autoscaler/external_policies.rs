//! Webhook and Wasm policies, whose endpoints the test serves on the node's address.

use std::time::Duration;

use axum::routing::{get, post};
use axum::{Json, Router};
use dromos_e2e::{
    Cluster, Namespace, assert_holds_for, build_autoscaler, build_buffer_policy, build_fleet,
    get_string, merge_json,
};
use serde_json::{Value, json};
use tokio::net::TcpListener;

use super::{
    LONG_SYNC_INTERVAL_SECONDS, create_autoscaled_fleet, patch_policy, wait_for_status_field,
};
use crate::fleet::{
    FLEET_NAME, allocate_server, build_development_fleet, patch_fleet_spec, wait_for_condition,
    wait_for_replica_counts,
};

/// `scale` outputs the value of the config key `k`. `hoard` requests too much host memory.
const CONFIG_PLUGIN_WAT: &str = r#"(module
    (import "extism:host/env" "alloc" (func $alloc (param i64) (result i64)))
    (import "extism:host/env" "length" (func $length (param i64) (result i64)))
    (import "extism:host/env" "store_u8" (func $store (param i64 i32)))
    (import "extism:host/env" "config_get" (func $config (param i64) (result i64)))
    (import "extism:host/env" "output_set" (func $output (param i64 i64)))
    (func (export "scale") (local $block i64)
        (call $store (local.tee $block (call $alloc (i64.const 1))) (i32.const 107))
        (local.set $block (call $config (local.get $block)))
        (call $output (local.get $block) (call $length (local.get $block))))
    (func (export "hoard") (drop (call $alloc (i64.const -1))))
)"#;

/// Fills 120 MiB, which is within a plugin's memory limit, and produces no output.
const LARGE_PLUGIN_WAT: &str = r#"(module
    (memory 1920)
    (func (export "scale") (memory.fill (i32.const 0) (i32.const 1) (i32.const 125829120)))
)"#;

fn build_scale_response(replicas: u64) -> Value {
    json!({"response": {"scale": true, "replicas": replicas}})
}

/// Requests the Allocated count plus the value of the Fleet's label `spare` (default 1).
async fn handle_scale_review(Json(review): Json<Value>) -> Json<Value> {
    let request = &review["request"];
    let spare = request["labels"]["spare"]
        .as_str()
        .map_or(1, |spare| spare.parse().unwrap());
    let allocated_count = request["status"]["allocatedReplicas"].as_u64().unwrap();
    Json(build_scale_response(allocated_count + spare))
}

/// Serves the webhooks and the Wasm modules, and returns the port.
async fn start_policy_server() -> u16 {
    let router = Router::new()
        .route("/scale", post(handle_scale_review))
        .route("/silent", post(std::future::pending::<()>))
        .route("/huge", post(async || vec![b' '; 2 << 20]))
        .route(
            "/misspelt",
            post(async || Json(json!({"response": {"scale": true, "replica": 6}}))),
        )
        .route(
            "/keep",
            post(async || Json(json!({"response": {"scale": false}}))),
        )
        .route(
            "/large.wasm",
            get(async || wat::parse_str(LARGE_PLUGIN_WAT).unwrap()),
        )
        .route("/page", post(async || "<html>"))
        .route(
            "/plugin.wasm",
            get(async || wat::parse_str(CONFIG_PLUGIN_WAT).unwrap()),
        );
    let listener = TcpListener::bind((Cluster::NODE_IP, 0)).await.unwrap();
    let port = listener.local_addr().unwrap().port();
    tokio::spawn(axum::serve(listener, router).into_future());
    port
}

fn build_endpoint(port: u16, path: &str) -> Value {
    json!({"url": format!("http://{}:{port}/{path}", Cluster::NODE_IP)})
}

fn build_webhook_policy(endpoint: Value) -> Value {
    json!({"type": "Webhook", "webhook": endpoint})
}

async fn wait_for_policy_failure(ns: &Namespace, expected_cause: &str) {
    let has_failed = |autoscaler: &Value| {
        get_string(autoscaler, "/status/conditions/0/message").contains(expected_cause)
    };
    assert_eq!(
        ns.autoscalers()
            .wait_until(FLEET_NAME, expected_cause, has_failed)
            .await["status"]["ableToScale"],
        false
    );
    assert_eq!(
        ns.wait_for_event("FleetAutoscaler", FLEET_NAME, expected_cause)
            .await["type"],
        "Warning"
    );
}

#[tokio::test]
async fn service_webhook_scales_fleet_and_failing_webhook_keeps_size() {
    let ns = Namespace::new_idle("webhook").await;
    let port = start_policy_server().await;
    ns.objects("v1", "Service")
        .create(&json!({"metadata": {"name": "scaler"}, "spec": {"ports": [{"port": 8000}]}}))
        .await;
    let endpoint_slice = json!({
        "metadata": {"name": "scaler", "labels": {"kubernetes.io/service-name": "scaler"}},
        "addressType": "IPv4",
        "endpoints": [{"addresses": [Cluster::NODE_IP]}],
        "ports": [{"name": "", "port": port}],
    });
    ns.objects("discovery.k8s.io/v1", "EndpointSlice")
        .create(&endpoint_slice)
        .await;
    let service = json!({"service": {"name": "scaler", "namespace": ns.name, "path": "scale"}});
    create_autoscaled_fleet(
        &ns,
        json!({}),
        build_autoscaler(FLEET_NAME, build_webhook_policy(service), 1),
    )
    .await;
    allocate_server(&ns).await;
    ns.fleets()
        .patch(FLEET_NAME, json!({"metadata": {"labels": {"spare": "3"}}}))
        .await;
    wait_for_replica_counts(&ns, 3, 1).await;
    wait_for_status_field(&ns, "lastAppliedPolicy", json!("Webhook")).await;

    for (path, expected_cause) in [
        ("absent", "bad status code 404"),
        ("huge", "the reply is over 1048576 bytes"),
        ("misspelt", "'response.replicas'"),
        ("page", "not a FleetAutoscaleReview"),
        ("silent", "no answer within 15s"),
    ] {
        patch_policy(
            &ns,
            json!({"webhook": {"service": null, "url": build_endpoint(port, path)["url"]}}),
        )
        .await;
        wait_for_policy_failure(&ns, expected_cause).await;
        assert_eq!(
            wait_for_replica_counts(&ns, 3, 1).await["spec"]["replicas"],
            4
        );
    }
}

#[tokio::test]
async fn chain_falls_back_from_unresponsive_webhook_to_buffer() {
    let ns = Namespace::new_idle("chain").await;
    let chain = json!([
        build_webhook_policy(build_endpoint(start_policy_server().await, "silent")),
        merge_json(build_buffer_policy(2, 9), json!({"id": "fallback"}))
    ]);
    create_autoscaled_fleet(
        &ns,
        json!({}),
        build_autoscaler(FLEET_NAME, json!({"type": "Chain", "chain": chain}), 1),
    )
    .await;
    wait_for_status_field(&ns, "lastAppliedPolicy", json!("Chain:fallback:Buffer")).await;
    let message = wait_for_condition(ns.autoscalers(), "Ready", "True", "PolicyApplied").await;
    assert!(
        message.starts_with("chain entry 0: ") && message.ends_with("no answer within 15s"),
        "{message}"
    );
    allocate_server(&ns).await;
    wait_for_replica_counts(&ns, 2, 1).await;
}

#[tokio::test]
async fn chain_entries_have_separate_plugins_and_wrong_hash_is_rejected() {
    let ns = Namespace::new_idle("wasm").await;
    let module_source = json!({"url": build_endpoint(start_policy_server().await, "plugin.wasm")});
    let build_wasm_policy = |replicas, overrides| {
        merge_json(
            json!({
                "type": "Wasm",
                "wasm": {
                    "from": module_source,
                    "config": {"k": build_scale_response(replicas).to_string()},
                },
            }),
            json!({"wasm": overrides}),
        )
    };
    let chain = json!([
        build_wasm_policy(9, json!({"function": "hoard"})),
        build_wasm_policy(3, json!({}))
    ]);
    create_autoscaled_fleet(
        &ns,
        json!({}),
        build_autoscaler(FLEET_NAME, json!({"type": "Chain", "chain": chain}), 1),
    )
    .await;
    wait_for_replica_counts(&ns, 3, 0).await;
    wait_for_status_field(&ns, "lastAppliedPolicy", json!("Chain:1:Wasm")).await;
    ns.wait_for_event("FleetAutoscaler", FLEET_NAME, "too much host memory")
        .await;

    patch_policy(&ns, build_wasm_policy(9, json!({"hash": "0".repeat(64)}))).await;
    wait_for_policy_failure(&ns, "hash mismatch").await;
    wait_for_replica_counts(&ns, 3, 0).await;
}

#[tokio::test]
async fn response_without_scaling_keeps_size_while_servers_fail() {
    let ns = Namespace::new_idle("keep-size").await;
    ns.create(&build_fleet(FLEET_NAME, 4, &["EXIT 3"])).await;
    ns.create(&build_autoscaler(
        FLEET_NAME,
        build_webhook_policy(build_endpoint(start_policy_server().await, "keep")),
        1,
    ))
    .await;
    wait_for_status_field(&ns, "lastAppliedPolicy", json!("Webhook")).await;
    wait_for_condition(ns.fleets(), "Stalled", "True", "ServersFailing").await;
    assert_holds_for(Duration::from_secs(5), "4 replicas", async || {
        ns.fleets().get(FLEET_NAME).await["spec"]["replicas"] == 4
    })
    .await;
}

/// The controller's memory limit is 512 MiB.
#[tokio::test]
async fn large_plugins_and_long_chains_leave_the_leader_running() {
    let ns = Namespace::new_exclusive("policy-limits").await;
    let leader = ns.cluster.wait_for_leader().await;
    let plugin = json!({
        "type": "Wasm",
        "wasm": {"from": {"url": build_endpoint(start_policy_server().await, "large.wasm")}},
    });
    let period = json!({"startCron": "0 0 30 2 *", "duration": "1h"});
    let schedule = json!({
        "type": "Schedule",
        "schedule": {"activePeriod": period, "policy": build_buffer_policy(5, 9)},
    });
    let mut chain = [vec![plugin; 4], vec![schedule; 251]].concat();
    chain.push(merge_json(build_buffer_policy(2, 9), json!({"id": "last"})));
    ns.create(&build_development_fleet(0, json!({}))).await;
    for name in ["a", "b"] {
        let autoscaler = build_autoscaler(
            FLEET_NAME,
            json!({"type": "Chain", "chain": chain}),
            LONG_SYNC_INTERVAL_SECONDS,
        );
        ns.create(&merge_json(autoscaler, json!({"metadata": {"name": name}})))
            .await;
    }
    for name in ["a", "b"] {
        let is_applied =
            |autoscaler: &Value| autoscaler["status"]["lastAppliedPolicy"] == "Chain:last:Buffer";
        ns.autoscalers()
            .wait_until(name, "applied", is_applied)
            .await;
        ns.wait_for_event("FleetAutoscaler", name, "memory share")
            .await;
    }
    allocate_server(&ns).await;
    assert_eq!(
        ns.cluster.wait_for_leader().await["status"]["containerStatuses"],
        leader["status"]["containerStatuses"]
    );
}

#[tokio::test]
async fn plugin_response_without_scaling_keeps_servers_and_excludes_surge() {
    let ns = Namespace::new_idle("wasm-keep").await;
    let port = start_policy_server().await;
    ns.create(&build_development_fleet(2, json!({}))).await;
    allocate_server(&ns).await;
    allocate_server(&ns).await;
    patch_fleet_spec(&ns, json!({"replicas": 1})).await;
    ns.create(&build_autoscaler(
        FLEET_NAME,
        build_webhook_policy(build_endpoint(port, "keep")),
        1,
    ))
    .await;
    assert_eq!(
        wait_for_status_field(&ns, "lastAppliedPolicy", json!("Webhook")).await["desiredReplicas"],
        1
    );

    let config = json!({"k": json!({"response": {"scale": false}}).to_string()});
    let plugin = json!({"from": {"url": build_endpoint(port, "plugin.wasm")}, "config": config});
    patch_policy(
        &ns,
        json!({"type": "Wasm", "webhook": null, "wasm": plugin}),
    )
    .await;
    ns.fleets()
        .wait_until(FLEET_NAME, "2 replicas", |fleet| {
            fleet["spec"]["replicas"] == 2
        })
        .await;

    patch_fleet_spec(
        &ns,
        json!({"template": {"metadata": {"labels": {"version": "2"}}}}),
    )
    .await;
    wait_for_replica_counts(&ns, 1, 2).await;
    assert_holds_for(Duration::from_secs(3), "2 replicas", async || {
        ns.fleets().get(FLEET_NAME).await["spec"]["replicas"] == 2
    })
    .await;
}
