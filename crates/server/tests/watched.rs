//! A [`Watched`] value on a scripted API server whose etcd is restored to an earlier revision.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::body::Body;
use dromos_server::{SecretData, Watched, get_entry};
use hyper::{Request, Response};

const TIMEOUT: Duration = Duration::from_secs(30);

fn format_list_response(version: u32, value: &str) -> String {
    let metadata = format!(r#"{{"name": "a", "resourceVersion": "{version}"}}"#);
    let item = format!(r#"{{"metadata": {metadata}, "data": {{"key": "{value}"}}}}"#);
    format!(r#"{{"metadata": {metadata}, "items": [{item}]}}"#)
}

/// The first watch ends with `first_watch_body`, and every later one sends nothing.
async fn assert_restored_value_is_read(first_watch_body: &'static str) {
    let is_restored = Arc::new(AtomicBool::new(false));
    let api = tower::service_fn(move |request: Request<kube::client::Body>| {
        let is_restored = is_restored.clone();
        async move {
            let is_watch = request
                .uri()
                .query()
                .is_some_and(|query| query.contains("watch=true"));
            // The restore happens during the first watch.
            let was_restored = is_restored.fetch_or(is_watch, Ordering::Relaxed);
            let body = match (is_watch, was_restored) {
                (false, false) => format_list_response(900, "original"),
                (true, false) => first_watch_body.to_owned(),
                (false, true) => format_list_response(5, "restored"),
                (true, true) => std::future::pending().await,
            };
            Ok::<_, tower::BoxError>(Response::new(Body::from(body)))
        }
    });
    let read_value = |data: &SecretData| get_entry(data, "key").map(<[u8]>::to_vec);
    let mut watched =
        Watched::from_config_map(kube::Client::new(api, "games"), "games", "a", read_value);
    let restored_value = async {
        while *watched.wait_until_loaded().await != b"restored" {
            watched.changed().await;
        }
    };
    tokio::time::timeout(TIMEOUT, restored_value)
        .await
        .expect("the ConfigMap is listed again");
}

#[tokio::test]
async fn value_is_listed_again_after_watch_ends() {
    assert_restored_value_is_read("").await;
}

#[tokio::test]
async fn value_is_listed_again_after_watch_fails() {
    assert_restored_value_is_read(
        "{\"type\": \"ERROR\", \"object\": {\"code\": 504, \"message\": \"timeout\"}}\n",
    )
    .await;
}
