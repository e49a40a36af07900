//! Wasm allocation plugins, through the Kubernetes API and the allocator service.

use std::collections::BTreeSet;

use axum::Router;
use axum::response::Redirect;
use axum::routing::get;
use dromos_e2e::{
    Cluster, Namespace, build_allocation, get_state, get_string, merge_json, wait_until,
};
use futures::future::join_all;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use super::{
    REST_PATH, RETRY_KEY_HEADER, build_capacity_spec, build_counter_request, build_server_request,
    create_ready_fleet, list_allocated_servers, wait_for_allocation,
};

const PLUGIN_ERROR_MESSAGE: &str = "could not apply the Wasm plugin";
/// `tests/cluster/values.yaml` allows the path `/allowed` on this port of the node.
const ALLOWED_PORT: u16 = 18080;

fn build_router() -> Router {
    let module = get(async || wat::parse_str(include_str!("plugin.wat")).unwrap());
    let forbidden_url = format!("http://{}:{ALLOWED_PORT}/plugin.wasm", Cluster::NODE_IP);
    Router::new()
        .route("/plugin.wasm", module.clone())
        .route("/allowed/plugin.wasm", module)
        .route("/moved", get(async || Redirect::to("plugin.wasm")))
        .route("/unlisted", get(async move || Redirect::to(&forbidden_url)))
        .route("/truncated.wasm", get(async || &b"\0asm\x01\0\0\0\x01"[..]))
        .route("/huge.wasm", get(async || vec![0; 33 << 20]))
}

/// Serves `plugin.wat` as `/plugin.wasm` of a Service named `wasm`.
pub async fn serve_plugin(ns: &Namespace) {
    ns.serve_as_service("wasm", build_router()).await;
}

/// Builds the `wasm` field of a request that calls `function` in `plugin.wat`. The function
/// `increment` adds 1 to a counter whose capacity is 6.
pub fn build_plugin(ns: &Namespace, function: &str) -> Value {
    let service = json!({"name": "wasm", "namespace": ns.name, "path": "/plugin.wasm"});
    json!({
        "from": {"url": {"service": service}},
        "function": function,
        "config": {"a": "\"capacity\":6,\"count\":"},
    })
}

/// Waits until the plugin can be downloaded, since a new Service's DNS record and routes lag.
pub async fn wait_until_plugin_loads(ns: &Namespace) {
    let request = build_plugin_allocation("absent", build_plugin(ns, "allocate"));
    wait_until("the plugin to load", async || {
        ns.allocations().try_create(&request).await
    })
    .await;
}

fn build_plugin_allocation(fleet: &str, plugin: Value) -> Value {
    merge_json(build_allocation(fleet), json!({"spec": {"wasm": plugin}}))
}

async fn create_plugin_namespace(replicas: usize) -> Namespace {
    let ns = Namespace::new_idle("plugins").await;
    serve_plugin(&ns).await;
    create_ready_fleet(&ns, "a", replicas, build_capacity_spec(6)).await;
    wait_until_plugin_loads(&ns).await;
    ns
}

#[tokio::test]
async fn plugin_runs_after_request_actions_on_every_interface() {
    let ns = create_plugin_namespace(3).await;
    let service = ns.cluster.get_allocator_service().await;
    let actions = json!({"counters": {"rooms": {"action": "Increment", "amount": 2}}});
    let additions = merge_json(actions, json!({"wasm": build_plugin(&ns, "increment")}));

    let response = wait_for_allocation(
        &ns,
        &merge_json(build_allocation("a"), json!({"spec": additions})),
    )
    .await;
    assert_eq!(response["status"]["counters"]["rooms"]["count"], 3);
    let request = merge_json(build_server_request(&ns, "a"), additions);
    let response = service
        .connect_grpc()
        .allocate(&request, &[])
        .await
        .unwrap();
    assert_eq!(response["counters"]["rooms"]["count"], "3");
    let response = service.post(REST_PATH, &[], &request).await.unwrap();
    assert_eq!(response.body()["counters"]["rooms"]["count"], "3");

    let servers = list_allocated_servers(&ns, "a").await;
    let stored_counts: Vec<_> = servers
        .iter()
        .map(|server| server["status"]["counters"].clone())
        .collect();
    assert_eq!(
        stored_counts,
        vec![json!({"rooms": {"count": 3, "capacity": 6}}); 3]
    );
}

#[tokio::test]
async fn concurrent_plugins_lose_no_update_and_retry_skips_plugin() {
    let ns = create_plugin_namespace(3).await;
    let allocator = ns.cluster.get_allocator_service().await.connect_grpc();
    let request = merge_json(
        build_counter_request(&ns, "a"),
        json!({"counters": null, "wasm": build_plugin(&ns, "increment")}),
    );
    let allocate = async |index: usize| {
        let key = index.to_string();
        let response = wait_until("an allocation", async || {
            allocator
                .allocate(&request, &[(RETRY_KEY_HEADER, &key)])
                .await
        })
        .await;
        get_string(&response, "/gameServerName").to_owned()
    };
    let server_names = join_all((0..15).map(allocate)).await;
    assert_eq!(join_all((0..15).map(allocate)).await, server_names);
    for server in list_allocated_servers(&ns, "a").await {
        let allocation_count = server_names
            .iter()
            .filter(|name| *name == get_string(&server, "/metadata/name"))
            .count();
        assert_eq!(
            server["status"]["counters"]["rooms"]["count"],
            allocation_count
        );
    }
    let distinct_names: BTreeSet<_> = server_names.iter().collect();
    assert_eq!(distinct_names.len(), 3);

    let wrong_hash_request = merge_json(request.clone(), json!({"wasm": {"hash": "00"}}));
    let response = allocator
        .allocate(&wrong_hash_request, &[(RETRY_KEY_HEADER, "0")])
        .await
        .unwrap();
    assert_eq!(response["gameServerName"], server_names[0]);
}

#[tokio::test]
async fn failing_plugin_allocates_nothing() {
    let ns = create_plugin_namespace(1).await;
    let external_service = json!({
        "metadata": {"name": "external"},
        "spec": {"type": "ExternalName", "externalName": "wasm.invalid"},
    });
    ns.objects("v1", "Service").create(&external_service).await;
    let service = ns.cluster.get_allocator_service().await;
    let build_service_patch = |service: Value| json!({"from": {"url": {"service": service}}});
    let build_increment_patch =
        |pattern: &str| json!({"function": "increment", "config": {"a": pattern}});
    for (patch, expected) in [
        (json!({"hash": "00"}), "hash mismatch"),
        (json!({"function": "absent"}), "exports no function absent"),
        (
            json!({"function": "fail", "config": {"a": "no session is free"}}),
            "no session is free",
        ),
        (
            json!({"function": "no_output"}),
            "its output is not a GameServer",
        ),
        (json!({"function": "grow"}), "its memory would grow past"),
        (
            build_increment_patch("\"nodeName\":\"192.0.2."),
            "status.nodeName: Forbidden",
        ),
        (
            build_increment_patch("\"agones.dev/fleet\":\""),
            "Dromos acts on this key",
        ),
        (
            build_increment_patch("\"image\":\""),
            "spec.template.spec.containers[0].image: Forbidden",
        ),
        (
            build_service_patch(json!({"path": "/absent"})),
            "bad status code 404",
        ),
        (
            build_service_patch(json!({"path": "/truncated.wasm"})),
            "the Wasm module is not valid",
        ),
        (
            build_service_patch(json!({"path": "/huge.wasm"})),
            "the reply is over",
        ),
        (
            build_service_patch(json!({"path": "/unlisted"})),
            "wasmAllowedUrls",
        ),
        (
            build_service_patch(json!({"name": "external"})),
            "has the type ExternalName",
        ),
        (
            build_service_patch(json!({"name": "absent"})),
            "reading the Service absent",
        ),
    ] {
        let plugin = merge_json(build_plugin(&ns, "allocate"), patch);
        let error = ns
            .allocations()
            .try_create(&build_plugin_allocation("a", plugin.clone()))
            .await
            .unwrap_err();
        assert!(
            error.message.contains(PLUGIN_ERROR_MESSAGE) && error.message.contains(expected),
            "{error}"
        );
        assert_eq!(error.code, 500);
        let status = service
            .connect_grpc()
            .allocate(
                &merge_json(build_server_request(&ns, "a"), json!({"wasm": plugin})),
                &[],
            )
            .await
            .unwrap_err();
        assert!(
            status.code() == tonic::Code::Unknown && status.message().contains(expected),
            "{status}"
        );
    }
    assert_eq!(list_allocated_servers(&ns, "a").await.len(), 0);
    let redirected_plugin = merge_json(
        build_plugin(&ns, "allocate"),
        build_service_patch(json!({"path": "/moved"})),
    );
    assert_eq!(
        get_state(
            &ns.create(&build_plugin_allocation("a", redirected_plugin))
                .await
        ),
        "Allocated"
    );
}

#[tokio::test]
async fn module_loads_only_from_own_namespace_or_allowed_url() {
    let ns = Namespace::new_idle("plugins").await;
    create_ready_fleet(&ns, "a", 1, json!({})).await;
    let listener = TcpListener::bind((Cluster::NODE_IP, ALLOWED_PORT))
        .await
        .unwrap();
    tokio::spawn(axum::serve(listener, build_router()).into_future());
    let build_url = |path: &str| format!("http://{}:{ALLOWED_PORT}/{path}", Cluster::NODE_IP);
    let allowed_url = build_url("allowed/plugin.wasm");
    for (endpoint, expected) in [
        (json!(null), "spec.wasm.from: Required"),
        (json!({}), "spec.wasm.from.url: Required"),
        (
            json!({"url": allowed_url, "service": {"name": "wasm"}}),
            "spec.wasm.from.url.url: Duplicate",
        ),
        (json!({"url": "no url"}), "spec.wasm.from.url.url: Invalid"),
        (
            json!({"url": allowed_url, "caBundle": "cGVt"}),
            "spec.wasm.from.url.caBundle: Invalid",
        ),
        (
            json!({"url": build_url("plugin.wasm")}),
            "spec.wasm.from.url: Forbidden",
        ),
        (
            json!({"service": {"name": "wasm"}}),
            "wasm.default.svc is not a Service in the namespace",
        ),
    ] {
        let request = build_plugin_allocation("a", json!({"from": {"url": endpoint}}));
        let error = ns.allocations().try_create(&request).await.unwrap_err();
        assert!(
            error.code == 422 && error.message.contains(expected),
            "{error}"
        );
    }
    wait_for_allocation(
        &ns,
        &build_plugin_allocation("a", json!({"from": {"url": {"url": allowed_url}}})),
    )
    .await;
}

#[tokio::test]
async fn nonterminating_plugin_times_out_and_blocks_no_server() {
    let ns = create_plugin_namespace(2).await;
    let nonterminating_request = build_plugin_allocation("a", build_plugin(&ns, "spin"));
    let other_requests = async {
        wait_for_allocation(
            &ns,
            &build_plugin_allocation("a", build_plugin(&ns, "increment")),
        )
        .await;
    };
    let allocations = ns.allocations();
    let (result, ()) = tokio::join!(
        allocations.try_create(&nonterminating_request),
        other_requests
    );
    let error = result.unwrap_err();
    assert!(error.message.contains("it ran out of time"), "{error}");
    wait_for_allocation(&ns, &build_allocation("a")).await;
    assert_eq!(list_allocated_servers(&ns, "a").await.len(), 2);
}
