//! Allocations that are stored after their caller has disconnected.

use dromos_e2e::{Namespace, build_allocation, get_name, wait_until};
use serde_json::json;

use super::{REST_PATH, build_server_request, create_ready_fleet, list_allocated_servers};
use crate::monitoring::scrape_leader;
use crate::support::broken_webhook::BrokenWebhook;

async fn read_undelivered_count(ns: &Namespace) -> u64 {
    let metrics_page = scrape_leader(&ns.cluster).await;
    let sample = metrics_page
        .lines()
        .find(|line| line.starts_with("dromos_undelivered_allocations_total"));
    let sample = sample.expect("the counter is not exported, although it starts at zero");
    let value = sample.rsplit(' ').next().unwrap();
    value.parse().unwrap()
}

#[tokio::test]
async fn disconnected_caller_without_key_causes_event_and_metric() {
    let ns = Namespace::new_idle("undelivered").await;
    create_ready_fleet(&ns, "a", 3, json!({})).await;
    let initial_count = read_undelivered_count(&ns).await;
    let service = ns.cluster.get_allocator_service().await;
    // Each write is stored once the webhook has timed out.
    let webhook = BrokenWebhook::install(&ns, "Ignore").await;
    webhook.start_hanging();
    {
        let grpc_client = service.connect_grpc();
        let service_request = build_server_request(&ns, "a");
        let kube_client = kube::Client::try_from(ns.cluster.config()).unwrap();
        let kube_request = http::Request::post(ns.allocations().path())
            .body(build_allocation("a").to_string().into_bytes());
        tokio::select! {
            () = webhook.wait_for_calls(3) => {}
            response = grpc_client.allocate(&service_request, &[]) => {
                panic!("gRPC responded before the write: {response:?}")
            }
            response = service.post(REST_PATH, &[], &service_request) => {
                panic!("REST responded before the write: {response:?}")
            }
            response = kube_client.request_text(kube_request.unwrap()) => {
                panic!("Kubernetes responded before the write: {response:?}")
            }
        }
    }
    wait_until("three stored allocations", async || {
        list_allocated_servers(&ns, "a").await.len() == 3
    })
    .await;
    webhook.uninstall().await;

    for server in list_allocated_servers(&ns, "a").await {
        let event = ns
            .wait_for_event("GameServer", get_name(&server), "no retry key")
            .await;
        assert_eq!(
            [&event["type"], &event["reason"]],
            ["Warning", "AllocationNotDelivered"]
        );
    }
    assert!(read_undelivered_count(&ns).await >= initial_count + 3);
}
