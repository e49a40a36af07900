//! The clients treat overload and contention as definite rejections.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::Router;
use dromos_e2e::{AllocatorClientConfig, Namespace, TEST_TIMEOUT, get_string, wait_until};
use dromos_proto::allocation::ListAction;
use dromos_proto::allocation_errors::{CONTENTION_MESSAGE, NOTHING_ALLOCATED};
use dromos_sdk::allocator::{AllocationRequest, Allocator, Error, Options, Tls};
use futures::StreamExt;
use futures::future::join_all;
use futures::stream::FuturesUnordered;
use tokio::net::TcpListener;
use tonic::{Code, Status};

use super::python::build_python_command;
use super::{build_request, build_wait_options};

#[tokio::test]
async fn overload_is_definite_rejection_in_rust_and_python() {
    let ns = Namespace::new_exclusive("overload").await;
    let pods = ns.cluster.list_system_pods("allocator").await;
    let endpoint = format!("{}:8443", get_string(&pods[0], "/status/podIP"));
    let client_config = AllocatorClientConfig {
        endpoint,
        ..ns.cluster.create_allocator_client_config().await
    };
    let tls = Some(Tls {
        server_name: Some("agones-allocator".into()),
        ..client_config.tls()
    });
    let allocator = Allocator::new(Options {
        tls,
        retry: false,
        ..client_config.options()
    })
    .unwrap();
    let action = ListAction {
        add_values: vec!["x".repeat(1_000_000)],
        ..ListAction::default()
    };
    let large_request = AllocationRequest {
        lists: [("players".into(), action)].into(),
        ..build_request(&ns)
    };

    // 16 requests fill the namespace's 16 MiB budget, so the first to return is the rejected 17th.
    let mut calls: FuturesUnordered<_> = (0..17)
        .map(|_| allocator.allocate_with(large_request.clone(), build_wait_options()))
        .collect();
    let error = calls.next().await.unwrap().unwrap_err();
    std::assert_matches!(error, Error::Unavailable(status) if status.code() == Code::Unavailable);
    drop(calls);

    let occupy_budget = async || {
        loop {
            allocator
                .allocate_with(large_request.clone(), build_wait_options())
                .await
                .unwrap_err();
        }
    };
    let python_rejection = wait_until("the Python client's rejection", async || {
        let mut script = build_python_command(
            "tests/e2e/tests/cluster/clients/overload.py",
            &client_config,
            &ns,
        );
        let output = script.output().await.unwrap();
        if output.status.success() {
            Ok(())
        } else {
            Err(String::from_utf8_lossy(&output.stderr).into_owned())
        }
    });
    tokio::select! {
        () = python_rejection => {}
        _ = join_all((0..16).map(|_| occupy_budget())) => unreachable!("the loops never end"),
    }
}

/// Calls a mock service that returns `statuses` in order. Returns the client's error and the number
/// of attempts.
async fn call_mock_service(statuses: Vec<Status>, retry: bool) -> (Error, usize) {
    let attempt_count = Arc::new(AtomicUsize::new(0));
    let service_attempt_count = attempt_count.clone();
    let router = Router::new().fallback(move |_body: axum::body::Bytes| {
        let attempt_index = service_attempt_count.fetch_add(1, Ordering::Relaxed);
        let status = statuses[attempt_index].clone();
        std::future::ready(status.into_http::<axum::body::Body>())
    });
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let endpoint = listener.local_addr().unwrap().to_string();
    tokio::spawn(axum::serve(listener, router).into_future());
    let allocator = Allocator::new(Options {
        endpoint,
        tls: None,
        timeout: TEST_TIMEOUT,
        retry,
    })
    .unwrap();
    let error = allocator
        .allocate(AllocationRequest::default())
        .await
        .unwrap_err();
    (error, attempt_count.load(Ordering::Relaxed))
}

#[tokio::test]
async fn definite_rejections_are_retried_and_never_cause_in_doubt_error() {
    let contention = Status::aborted(CONTENTION_MESSAGE);
    let overload = Status::unavailable(format!(
        "too many allocations are in progress{NOTHING_ALLOCATED}"
    ));
    let invalid = Status::invalid_argument("namespace");
    let proxy_failure = Status::unavailable("upstream reset");

    let result = call_mock_service(vec![contention.clone()], false).await;
    std::assert_matches!(result, (Error::Unavailable(status), 1) if status.code() == Code::Aborted);
    let result = call_mock_service(vec![contention, overload.clone(), invalid.clone()], true).await;
    std::assert_matches!(result, (Error::Refused(_), 3));
    let result = call_mock_service(vec![proxy_failure, overload, invalid], true).await;
    std::assert_matches!(result, (Error::InDoubt { .. }, 3));
}
