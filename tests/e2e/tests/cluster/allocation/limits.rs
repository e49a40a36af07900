//! Requests at and above the documented limits. `tests/cluster/values.yaml` limits each role's
//! memory.

use dromos_e2e::{AllocatorClient, Namespace, SYSTEM_NAMESPACE, get_name, merge_json, wait_until};
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use serde_json::{Value, json};
use tonic::Code;

use super::{WAIT_HEADER, build_server_request, create_ready_fleet};

async fn connect_to_first_replica(ns: &Namespace) -> AllocatorClient {
    let service = ns.cluster.get_allocator_service().await;
    let pods = ns.cluster.list_system_pods("allocator").await;
    service.for_pod(&pods[0]).connect_grpc()
}

/// Builds an object with `count` keys `k0`, `k1` and so on, each set to `value`.
fn build_numbered_map(count: usize, value: Value) -> Value {
    let entries = (0..count).map(|index| (format!("k{index}"), value.clone()));
    Value::Object(entries.collect())
}

async fn assert_no_role_ran_out_of_memory(ns: &Namespace) {
    let pods = ns
        .cluster
        .objects_in(SYSTEM_NAMESPACE, "v1", "Pod")
        .list()
        .await;
    for pod in pods {
        assert!(
            !pod["status"].to_string().contains("OOMKilled"),
            "{}: {}",
            get_name(&pod),
            pod["status"]
        );
    }
}

/// Sends `request_count` copies of `request`, and asserts that all but `max_waiting_count` are
/// rejected. While the rest wait, a request that needs no wait must be served, and so must the same
/// request in another namespace.
async fn assert_excess_requests_are_rejected(
    ns: &Namespace,
    request: &Value,
    request_count: usize,
    max_waiting_count: usize,
) {
    create_ready_fleet(ns, "a", 1, json!({})).await;
    let allocator = connect_to_first_replica(ns).await;
    let other_client = connect_to_first_replica(ns).await;
    let mut pending_responses: FuturesUnordered<_> = (0..request_count)
        .map(|_| allocator.allocate(request, &[(WAIT_HEADER, "300s")]))
        .collect();
    for _ in max_waiting_count..request_count {
        let status = pending_responses.next().await.unwrap().unwrap_err();
        assert!(
            status.code() == Code::Unavailable && status.message().starts_with("too many"),
            "{status}"
        );
    }
    other_client
        .allocate(&build_server_request(ns, "a"), &[])
        .await
        .unwrap();
    let other_namespace_request = merge_json(
        request.clone(),
        json!({"namespace": format!("{}-other", ns.name)}),
    );
    let status = other_client
        .allocate(&other_namespace_request, &[(WAIT_HEADER, "1ms")])
        .await
        .unwrap_err();
    assert_eq!(status.code(), Code::ResourceExhausted, "{status}");
    drop(pending_responses);
    let is_admitted = async || {
        let result = other_client
            .allocate(request, &[(WAIT_HEADER, "1ms")])
            .await;
        result.unwrap_err().code() == Code::ResourceExhausted
    };
    wait_until("the request to be admitted again", is_admitted).await;
    assert_no_role_ran_out_of_memory(ns).await;
}

#[tokio::test]
async fn waiting_requests_above_2000_are_rejected() {
    let ns = Namespace::new_exclusive("many").await;
    assert_excess_requests_are_rejected(&ns, &build_server_request(&ns, "absent"), 2500, 2000)
        .await;
}

#[tokio::test]
async fn waiting_requests_above_16_mib_in_total_are_rejected() {
    let ns = Namespace::new_exclusive("large").await;
    let metadata = json!({"metadata": {"annotations": {"roster": "x".repeat(200_000)}}});
    assert_excess_requests_are_rejected(
        &ns,
        &merge_json(build_server_request(&ns, "absent"), metadata),
        1000,
        (16 << 20) / 195_000,
    )
    .await;
}

#[tokio::test]
async fn server_and_request_at_limits_succeed_and_larger_ones_are_rejected() {
    let ns = Namespace::new("wide").await;
    let counters = build_numbered_map(1000, json!({"capacity": 5}));
    let mut lists = build_numbered_map(1000, json!({}));
    lists["k0"]["values"] = (0..1000).map(|number| format!("player-{number}")).collect();
    create_ready_fleet(&ns, "a", 1, json!({"counters": counters, "lists": lists})).await;
    let allocator = connect_to_first_replica(&ns).await;
    let build_request = |selector_count: usize| {
        let fleets = (1..selector_count)
            .map(|number| number.to_string())
            .chain(["a".into()]);
        let selectors: Vec<_> = fleets
            .map(|fleet| json!({"matchLabels": {"agones.dev/fleet": fleet}}))
            .collect();
        let actions = build_numbered_map(1000, json!({"action": "Increment", "amount": 1}));
        json!({"namespace": ns.name, "gameServerSelectors": selectors, "counters": actions})
    };

    let status = allocator
        .allocate(&build_request(101), &[])
        .await
        .unwrap_err();
    assert!(
        status.code() == Code::InvalidArgument && status.message().contains("100"),
        "{status}"
    );
    let oversized_request = merge_json(
        build_server_request(&ns, "a"),
        json!({"metadata": {"annotations": {"a": "x".repeat(1 << 20)}}}),
    );
    let status = allocator
        .allocate(&oversized_request, &[])
        .await
        .unwrap_err();
    assert!(
        status.code() == Code::InvalidArgument && status.message().contains("1048576 bytes"),
        "{status}"
    );
    assert_eq!(
        allocator.allocate(&build_request(100), &[]).await.unwrap()["counters"]["k999"]["count"],
        "1"
    );

    let extra_counter_patch = json!({"spec": {"template": {"spec": {"counters": {"extra": {}}}}}});
    let error = ns
        .fleets()
        .try_patch("a", extra_counter_patch)
        .await
        .unwrap_err();
    assert!(
        error.code == 422 && error.message.contains("1000"),
        "{error}"
    );
    assert_no_role_ran_out_of_memory(&ns).await;
}
