//! A cache against a scripted API server.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use dromos_core::model::{Key, ResourceVersion, Server};
use dromos_k8s::{ApiClient, Cache, Scope};
use kube::client::Body;
use parking_lot::Mutex;
use serde_json::{Value, json};

/// Serves pages of `servers`, and ends every watch at once with no event. Returns the limit of each
/// list request too.
fn start_api_server(servers: Arc<Mutex<Vec<Value>>>) -> (ApiClient, Arc<Mutex<Vec<usize>>>) {
    let limits = Arc::new(Mutex::new(Vec::new()));
    let recorded_limits = limits.clone();
    let service = tower::service_fn(move |request: http::Request<Body>| {
        let get_parameter = |name: &str| {
            let mut pairs = request.uri().query()?.split('&');
            pairs.find_map(|pair| pair.strip_prefix(name)?.parse::<usize>().ok())
        };
        let mut body = Vec::new();
        if let Some(limit) = get_parameter("limit=") {
            recorded_limits.lock().push(limit);
            let servers = servers.lock();
            let start = get_parameter("continue=").unwrap_or(0);
            let end = servers.len().min(start + limit);
            let continue_token = if end < servers.len() {
                end.to_string()
            } else {
                String::new()
            };
            let versions = servers
                .iter()
                .filter_map(|server| server["metadata"]["resourceVersion"].as_str());
            let page = json!({
                "metadata": {"resourceVersion": versions.max(), "continue": continue_token},
                "items": servers[start..end],
            });
            body = page.to_string().into_bytes();
        }
        std::future::ready(Ok::<_, Infallible>(http::Response::new(Body::from(body))))
    });
    (kube::Client::new(service, "games").into(), limits)
}

fn build_server(index: usize, version: ResourceVersion, template_bytes: usize) -> Value {
    json!({
        "metadata": {
            "namespace": "games",
            "name": index.to_string(),
            "resourceVersion": version.to_string(),
        },
        "spec": {"template": "x".repeat(template_bytes)}, "status": {"state": "Creating"},
    })
}

#[tokio::test(start_paused = true)]
async fn large_objects_are_listed_in_smaller_pages_and_cached_without_their_spec() {
    let servers = Vec::from_iter((0..10).map(|index| build_server(index, 1, 1_000_000)));
    let (client, limits) = start_api_server(Arc::new(Mutex::new(servers)));
    let cache = Cache::<Server>::start(&client, Scope::cluster()).await;
    assert_eq!(*limits.lock(), [500, 63, 8, 8]);
    assert_eq!(cache.list().len(), 10);
    assert!(
        cache
            .list()
            .iter()
            .all(|server| server.pending_spec.is_none())
    );
}

#[tokio::test(start_paused = true)]
async fn watch_that_ends_early_is_followed_by_a_list_only_if_the_version_decreased() {
    let servers = Arc::new(Mutex::new(vec![
        build_server(0, 90, 0),
        build_server(1, 91, 0),
    ]));
    let (client, limits) = start_api_server(servers.clone());
    let cache = Cache::<Server>::start(&client, Scope::cluster()).await;
    tokio::time::sleep(Duration::from_secs(10)).await;
    assert!(cache.is_watch_active() && limits.lock()[1..].iter().all(|limit| *limit == 1));

    *servers.lock() = vec![build_server(0, 5, 0)];
    tokio::time::sleep(Duration::from_secs(10)).await;
    assert_eq!(
        cache
            .get(&Key::new("games", "0"))
            .unwrap()
            .meta
            .resource_version,
        5
    );
    assert_eq!(cache.list().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn resource_versions_may_have_128_bits() {
    let servers = vec![
        build_server(0, u128::MAX - 1, 0),
        build_server(1, u128::MAX, 0),
    ];
    let (client, limits) = start_api_server(Arc::new(Mutex::new(servers)));
    let cache = Cache::<Server>::start(&client, Scope::cluster()).await;
    tokio::time::sleep(Duration::from_secs(10)).await;
    assert_eq!(
        cache
            .get(&Key::new("games", "0"))
            .unwrap()
            .meta
            .resource_version,
        u128::MAX - 1
    );
    assert_eq!(
        cache
            .get(&Key::new("games", "1"))
            .unwrap()
            .meta
            .resource_version,
        u128::MAX
    );
    assert!(
        limits.lock()[1..].iter().all(|limit| *limit == 1),
        "the cache listed again"
    );
}
