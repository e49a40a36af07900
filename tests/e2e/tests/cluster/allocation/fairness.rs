//! Failures and backlog in one namespace do not block allocation in another.

use std::panic::{AssertUnwindSafe, resume_unwind};
use std::time::Duration;

use dromos_e2e::{Namespace, build_allocation, get_state, get_string, merge_json, wait_until};
use futures::future::join_all;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use serde_json::{Value, json};

use super::{
    build_server_request, create_ready_fleet, list_allocated_servers, wait_for_allocation,
};
use crate::support::broken_webhook::BrokenWebhook;

const WRITE_SLOT_COUNT: usize = 64;
const REQUEST_COUNT: usize = WRITE_SLOT_COUNT + 2;

async fn assert_broken_webhook_affects_only_its_namespace(is_hanging: bool) {
    let broken_ns = Namespace::new_exclusive("broken-webhook").await;
    let healthy_ns = broken_ns.cluster.create_namespace("healthy").await;
    create_ready_fleet(&broken_ns, "a", REQUEST_COUNT, json!({})).await;
    create_ready_fleet(&healthy_ns, "a", 3, json!({})).await;
    let allocator = broken_ns
        .cluster
        .get_allocator_service()
        .await
        .connect_grpc();
    let webhook = BrokenWebhook::install(&broken_ns, "Fail").await;
    if is_hanging {
        webhook.start_hanging();
    }

    let send_failing_requests = async || {
        loop {
            allocator
                .allocate(&build_server_request(&broken_ns, "a"), &[])
                .await
                .unwrap_err();
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    };
    let assertions = async {
        webhook.wait_for_calls(WRITE_SLOT_COUNT).await;
        for _ in 0..3 {
            allocator
                .allocate(&build_server_request(&healthy_ns, "a"), &[])
                .await
                .unwrap();
        }
        let is_expected_event = |event: &Value| {
            let message = get_string(event, "/message");
            event["type"] == "Warning"
                && message.contains("allocation")
                && message.contains("broken.example.com")
        };
        wait_until("an Event that names the webhook", async || {
            let events = broken_ns.objects("v1", "Event").list().await;
            events.iter().any(is_expected_event)
        })
        .await;
    };
    let failing_requests = join_all((0..REQUEST_COUNT).map(|_| send_failing_requests()));
    let result = tokio::select! {
        result = AssertUnwindSafe(assertions).catch_unwind() => result,
        _ = failing_requests => unreachable!("the loops never end"),
    };
    assert!(list_allocated_servers(&broken_ns, "a").await.is_empty());
    webhook.uninstall().await;
    if let Err(panic) = result {
        resume_unwind(panic);
    }
    create_ready_fleet(&broken_ns, "b", 1, json!({})).await;
    wait_for_allocation(&broken_ns, &build_allocation("b")).await;
}

#[tokio::test]
async fn webhook_that_is_down_affects_only_its_namespace() {
    assert_broken_webhook_affects_only_its_namespace(false).await;
}

#[tokio::test]
async fn webhook_that_hangs_affects_only_its_namespace() {
    assert_broken_webhook_affects_only_its_namespace(true).await;
}

#[tokio::test]
async fn waiting_requests_of_service_account_have_own_priority_level_and_limit() {
    let ns = Namespace::new_idle("account-waits").await;
    create_ready_fleet(&ns, "a", 2, json!({})).await;
    ns.kubectl(&[
        "create",
        "role",
        "allocate",
        "--verb=create",
        "--resource=gameserverallocations",
    ])
    .await
    .assert_success();
    let account = format!("--serviceaccount={}:default", ns.name);
    ns.kubectl(&[
        "create",
        "rolebinding",
        "allocate",
        "--role=allocate",
        &account,
    ])
    .await
    .assert_success();
    // Unlike the cluster's shared client, this one cancels the requests that are dropped.
    let client = kube::Client::try_from(ns.cluster.config()).unwrap();
    let send_allocation = async |fleet: &str, wait: &str| {
        let body = merge_json(
            build_allocation(fleet),
            json!({"metadata": {"annotations": {"dromos/wait": wait}}}),
        );
        let request = http::Request::post(ns.allocations().path())
            .header(
                "Impersonate-User",
                format!("system:serviceaccount:{}:default", ns.name),
            )
            .header("content-type", "application/json");
        let request = request.body(body.to_string().into_bytes().into()).unwrap();
        let (head, body) = client.send(request).await.unwrap().into_parts();
        let bytes = http_body_util::BodyExt::collect(body)
            .await
            .unwrap()
            .to_bytes();
        http::Response::from_parts(head, serde_json::from_slice::<Value>(&bytes).unwrap())
    };

    let response = wait_until("the role to apply", async || {
        let response = send_allocation("absent", "0s").await;
        (response.status() == 201).then_some(response)
    })
    .await;
    let levels = ns.cluster.objects(
        "flowcontrol.apiserver.k8s.io/v1",
        "PriorityLevelConfiguration",
    );
    let level_uid = response.headers()["x-kubernetes-pf-prioritylevel-uid"]
        .to_str()
        .unwrap();
    assert_eq!(
        level_uid,
        get_string(
            &levels.get("dromos-allocation-requests").await,
            "/metadata/uid"
        )
    );

    let request_count = 160;
    let max_waiting_count = 64 * ns.cluster.list_system_pods("extensions").await.len();
    let mut responses: FuturesUnordered<_> = (0..request_count)
        .map(|_| send_allocation("absent", "50s"))
        .collect();
    for _ in max_waiting_count..request_count {
        let response = responses.next().await.unwrap();
        let message = get_string(response.body(), "/message");
        assert_eq!(response.status(), 503, "{}", response.body());
        assert!(
            message.contains("at most 64") && message.contains("allocator service"),
            "{message}"
        );
    }
    for wait in ["0s", "50s"] {
        assert_eq!(
            get_state(send_allocation("a", wait).await.body()),
            "Allocated"
        );
    }
}
