//! Concurrent allocations that share servers through a counter.

use dromos_e2e::{AllocatorClient, Namespace};
use futures::{StreamExt, stream};
use serde_json::{Value, json};
use tonic::Code;

use super::{
    build_capacity_spec, build_counter_request, create_ready_fleet, list_allocated_servers,
};

/// Sends `request` `request_count` times, round-robin over `replicas` and `concurrency` at a time.
/// Returns the number of successes, and asserts that every failure is `ResourceExhausted`.
async fn count_successful_allocations(
    replicas: &[AllocatorClient],
    request: &Value,
    request_count: usize,
    concurrency: usize,
) -> usize {
    let requests = replicas
        .iter()
        .cycle()
        .take(request_count)
        .map(|replica| replica.allocate(request, &[]));
    let results: Vec<_> = stream::iter(requests)
        .buffer_unordered(concurrency)
        .collect()
        .await;
    for status in results.iter().filter_map(|result| result.as_ref().err()) {
        assert_eq!(status.code(), Code::ResourceExhausted, "{status}");
    }
    results.iter().flatten().count()
}

/// Returns the count of the counter `rooms` on each Allocated server of `fleet`, as a JSON array.
async fn list_counter_values(ns: &Namespace, fleet: &str) -> Value {
    list_allocated_servers(ns, fleet)
        .await
        .iter()
        .map(|server| server["status"]["counters"]["rooms"]["count"].clone())
        .collect()
}

#[tokio::test]
async fn counter_allocations_pack_onto_one_server_through_any_replicas() {
    let ns = Namespace::new("packing").await;
    let service = ns.cluster.get_allocator_service().await;
    let pods = ns.cluster.list_system_pods("allocator").await;
    let replicas: Vec<_> = pods
        .iter()
        .map(|pod| service.for_pod(pod).connect_grpc())
        .collect();
    assert!(replicas.len() > 1);
    for (fleet, replicas) in [("one", &replicas[..1]), ("all", &replicas)] {
        create_ready_fleet(&ns, fleet, 3, build_capacity_spec(300)).await;
        assert_eq!(
            count_successful_allocations(replicas, &build_counter_request(&ns, fleet), 250, 50)
                .await,
            250
        );
        assert_eq!(list_counter_values(&ns, fleet).await, json!([250]));
    }
}

#[tokio::test]
async fn counter_allocations_fill_capacity_exactly() {
    let ns = Namespace::new("capacity").await;
    create_ready_fleet(&ns, "a", 1, build_capacity_spec(600)).await;
    let allocator = ns.cluster.get_allocator_service().await.connect_grpc();
    assert_eq!(
        count_successful_allocations(&[allocator], &build_counter_request(&ns, "a"), 1000, 5).await,
        600
    );
    assert_eq!(list_counter_values(&ns, "a").await, json!([600]));
}

#[tokio::test]
async fn allocation_takes_one_write() {
    let ns = Namespace::new_idle("one-write").await;
    create_ready_fleet(&ns, "a", 1, build_capacity_spec(9)).await;
    let allocator = ns.cluster.get_allocator_service().await.connect_grpc();
    let mut watch = ns.game_servers().watch().await;
    for expected_count in 1..=3 {
        allocator
            .allocate(&build_counter_request(&ns, "a"), &[])
            .await
            .unwrap();
        let (_, server) = watch.next().await;
        assert_eq!(
            server["status"]["counters"]["rooms"]["count"],
            expected_count
        );
    }
}
