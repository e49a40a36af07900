//! Tests of a local allocator whose watches have stalled, on a fake API server.

use std::sync::atomic::{AtomicUsize, Ordering};

use axum::body::Body;
use dromos_k8s::ApiClient;
use dromos_test_support::{build_podless_server, merge_json, wait_until};
use futures::future::join_all;
use http_body_util::BodyExt;
use serde_json::{Value, json};
use tokio::sync::Notify;

use super::*;

type ApiRequest = http::Request<kube::client::Body>;

/// Starts the caches on a fake API server, which responds with the JSON from `handle_request`.
async fn start_context<Reply>(
    handle_request: impl Fn(ApiRequest) -> Reply + Send + 'static,
) -> ControllerContext
where
    Reply: Future<Output = Value> + Send + 'static,
{
    let service = tower::service_fn(move |request| {
        let reply = handle_request(request);
        async move {
            let body = Body::from(reply.await.to_string());
            Ok::<_, tower::BoxError>(http::Response::new(body))
        }
    });
    let kube_client = kube::Client::new(service, "games");
    let client = ApiClient::from(kube_client);
    ControllerContext::start(client, Arc::default()).await
}

fn start_allocator(context: ControllerContext) -> LocalAllocator {
    let demand = watch::Sender::default();
    let deleted_sets = watch::Sender::default().subscribe();
    LocalAllocator::start(context, demand, deleted_sets, CancellationToken::new())
}

/// Starts an allocator whose API server returns `ready_server` only in a LIST of Ready servers.
/// Also returns the number of such LISTs.
async fn start_with_stalled_watch(
    ready_server: Option<Value>,
) -> (LocalAllocator, Arc<AtomicUsize>) {
    let list_count = Arc::new(AtomicUsize::new(0));
    let shared_list_count = list_count.clone();
    let context = start_context(move |request| {
        let ready_server = ready_server.clone();
        let list_count = shared_list_count.clone();
        async move {
            if is_watch(&request) {
                return std::future::pending().await;
            }
            if request.method() == http::Method::PATCH {
                let body = request.collect().await.unwrap().to_bytes();
                let patch = serde_json::from_slice(&body).unwrap();
                let patched = merge_json(ready_server.unwrap(), patch);
                return merge_json(patched, json!({"metadata": {"resourceVersion": "3"}}));
            }
            let mut items = Vec::new();
            if is_ready_server_list(&request) {
                list_count.fetch_add(1, Ordering::Relaxed);
                items.extend(ready_server);
            }
            sleep(Duration::from_millis(10)).await;
            json!({"metadata": {"resourceVersion": "1"}, "items": items})
        }
    });
    (start_allocator(context.await), list_count)
}

fn is_watch(request: &ApiRequest) -> bool {
    let query = request.uri().query().unwrap_or_default();
    query.contains("watch=true")
}

fn is_ready_server_list(request: &ApiRequest) -> bool {
    let query = request.uri().query().unwrap_or_default();
    query.contains("labelSelector=fleet%3Dduel")
        && query.contains("fieldSelector=status.state%3DReady")
}

async fn request_allocation(allocator: &LocalAllocator) -> AllocationState {
    let spec = json!({"selectors": [{"matchLabels": {"fleet": "duel"}}]});
    let request = Request {
        namespace: "games".into(),
        spec: serde_json::from_value(spec).unwrap(),
        ..Request::default()
    };
    let Ok(response) = allocator.allocate(request).await else {
        panic!("the request was misdirected");
    };
    response.result.unwrap().state
}

#[tokio::test]
async fn ready_server_missing_from_watch_is_allocated() {
    let stored_fields = json!({
        "metadata": {
            "namespace": "games",
            "uid": "1",
            "resourceVersion": "2",
            "labels": {"fleet": "duel"},
        },
        "status": {"state": "Ready", "address": "192.0.2.1"},
    });
    let server = merge_json(build_podless_server("a"), stored_fields);
    let (allocator, _) = start_with_stalled_watch(Some(server)).await;
    let first_state = request_allocation(&allocator).await;
    assert_eq!(first_state, AllocationState::Allocated);
    let second_state = request_allocation(&allocator).await;
    assert_eq!(second_state, AllocationState::UnAllocated);
}

#[tokio::test]
async fn concurrent_unallocated_requests_share_list_calls() {
    let (allocator, list_count) = start_with_stalled_watch(None).await;
    let states = join_all((0..200).map(|_| request_allocation(&allocator))).await;
    assert_eq!(states, [AllocationState::UnAllocated; 200]);
    let shared_list_count = list_count.load(Ordering::Relaxed);
    assert!(
        (1..10).contains(&shared_list_count),
        "{shared_list_count} LISTs"
    );

    // A later request cannot use those LISTs.
    request_allocation(&allocator).await;
    assert_eq!(list_count.load(Ordering::Relaxed), shared_list_count + 1);
}

#[tokio::test]
async fn unallocated_request_waits_for_relist_after_watch_failure() {
    let list_count = Arc::new(AtomicUsize::new(0));
    let relist_gate = Arc::new(Notify::new());
    let context = start_context(move |request| {
        let list_count = list_count.clone();
        let relist_gate = relist_gate.clone();
        async move {
            let is_for_servers = request.uri().path().ends_with("/gameservers");
            if is_watch(&request) {
                if !is_for_servers || list_count.load(Ordering::Relaxed) > 1 {
                    return std::future::pending().await;
                }
                return json!({"type": "ERROR", "object": {"status": "Failure", "code": 410}});
            }
            if is_ready_server_list(&request) {
                relist_gate.notify_one();
            } else if is_for_servers && list_count.fetch_add(1, Ordering::Relaxed) == 1 {
                // The relist ends only after the request has found no server.
                relist_gate.notified().await;
                sleep(Duration::from_millis(50)).await;
            }
            json!({"metadata": {"resourceVersion": "1"}, "items": []})
        }
    })
    .await;
    wait_until("the watch to fail", async || {
        !context.servers.is_watch_active()
    })
    .await;
    let state = request_allocation(&start_allocator(context)).await;
    assert_eq!(state, AllocationState::UnAllocated);
}
