//! The allocator service's gRPC and REST interfaces.

use std::time::Duration;

use dromos_e2e::{AllocatorService, Namespace, merge_json};
use serde_json::{Value, json};
use tonic::Code;
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::{HealthCheckRequest, health_client::HealthClient};

use super::{
    REST_PATH, RETRY_KEY_HEADER, WAIT_HEADER, build_capacity_spec, build_counter_request,
    build_server_request, create_ready_fleet, list_allocated_servers,
};

#[tokio::test]
async fn grpc_and_rest_share_port_and_return_same_results() {
    let ns = Namespace::new_idle("service").await;
    create_ready_fleet(&ns, "a", 1, build_capacity_spec(2)).await;
    let service = ns.cluster.get_allocator_service().await;
    let grpc_client = service.connect_grpc();
    let request = build_counter_request(&ns, "a");
    let health = HealthClient::new(service.connect_channel())
        .check(HealthCheckRequest::default())
        .await
        .unwrap();
    assert_eq!(health.into_inner().status(), ServingStatus::Serving);

    let grpc_response = grpc_client.allocate(&request, &[]).await.unwrap();
    assert_eq!(
        [
            &grpc_response["address"],
            &grpc_response["source"],
            &grpc_response["counters"]["rooms"]["count"]
        ],
        ["192.0.2.1", "local", "1"]
    );
    let rest_response = service
        .post(REST_PATH, &[], &request)
        .await
        .unwrap()
        .into_body();
    assert_eq!(
        rest_response["gameServerName"],
        grpc_response["gameServerName"]
    );
    assert_eq!(
        rest_response["counters"]["rooms"],
        json!({"count": "2", "capacity": "2"})
    );

    let status = grpc_client
        .allocate(&request, &[(WAIT_HEADER, "300ms")])
        .await
        .unwrap_err();
    assert_eq!(
        (status.code(), status.message()),
        (
            Code::ResourceExhausted,
            "there is no available GameServer to allocate"
        )
    );
    assert_eq!(status.metadata().get("dromos-reason").unwrap(), "NoRoom");
    let response = service.post(REST_PATH, &[], &request).await.unwrap();
    assert_eq!(
        (response.status().as_u16(), &response.body()["code"]),
        (429, &json!(8))
    );
    assert_eq!(response.headers()["dromos-reason"], "NoRoom");

    let invalid_request = merge_json(request, json!({"counters": {"rooms": {"amount": -1}}}));
    let status = grpc_client
        .allocate(&invalid_request, &[])
        .await
        .unwrap_err();
    assert!(
        status.code() == Code::InvalidArgument
            && status.message().contains("counters[rooms].amount"),
        "{status}"
    );
    for body in [
        invalid_request.to_string(),
        "{".into(),
        "[".repeat(100_000),
        "{}".into(),
    ] {
        assert_eq!(
            service.post(REST_PATH, &[], body).await.unwrap().status(),
            400
        );
    }
}

#[tokio::test]
async fn client_without_trusted_certificate_is_rejected() {
    let ns = Namespace::new_idle("untrusted").await;
    create_ready_fleet(&ns, "a", 1, json!({})).await;
    let service = ns.cluster.get_allocator_service().await;
    let self_signed = rcgen::generate_simple_self_signed(["client".into()]).unwrap();
    for certificate in [String::new(), self_signed.cert.pem()] {
        let untrusted_client = AllocatorService {
            certificate,
            key: self_signed.signing_key.serialize_pem(),
            ..service.clone()
        };
        untrusted_client
            .post(REST_PATH, &[], build_server_request(&ns, "a"))
            .await
            .unwrap_err();
    }
    assert!(list_allocated_servers(&ns, "a").await.is_empty());
}

#[tokio::test]
async fn retry_key_allocates_once_across_replicas() {
    let ns = Namespace::new_idle("keys").await;
    create_ready_fleet(&ns, "a", 2, build_capacity_spec(5)).await;
    let service = ns.cluster.get_allocator_service().await;
    let request = build_counter_request(&ns, "a");
    let pods = ns.cluster.list_system_pods("allocator").await;
    let replicas: Vec<_> = pods
        .iter()
        .map(|pod| service.for_pod(pod).connect_grpc())
        .collect();
    let concurrent_requests = replicas
        .iter()
        .cycle()
        .take(10)
        .map(|replica| replica.allocate(&request, &[(RETRY_KEY_HEADER, "match-1")]));
    let mut responses = futures::future::try_join_all(concurrent_requests)
        .await
        .unwrap();
    let rest_response = service
        .post(REST_PATH, &[(RETRY_KEY_HEADER, "match-1")], &request)
        .await
        .unwrap();
    responses.push(rest_response.into_body());
    let [server] = &list_allocated_servers(&ns, "a").await[..] else {
        panic!("expected exactly one Allocated server")
    };
    assert!(
        responses
            .iter()
            .all(|response| response["gameServerName"] == server["metadata"]["name"])
    );
    assert_eq!(server["status"]["counters"]["rooms"]["count"], 1);

    let other_key_response: Value = replicas[0]
        .allocate(&request, &[(RETRY_KEY_HEADER, "match-2")])
        .await
        .unwrap();
    assert_eq!(other_key_response["counters"]["rooms"]["count"], "2");
}

#[tokio::test]
async fn waiting_request_gets_released_capacity_unless_cancelled() {
    let ns = Namespace::new_idle("waiting").await;
    create_ready_fleet(&ns, "a", 1, build_capacity_spec(1)).await;
    let allocator = ns.cluster.get_allocator_service().await.connect_grpc();
    let request = build_counter_request(&ns, "a");
    let server_name = allocator.allocate(&request, &[]).await.unwrap()["gameServerName"].take();
    let allocate_with_wait = || allocator.allocate(&request, &[(WAIT_HEADER, "100s")]);
    tokio::time::timeout(Duration::from_secs(1), allocate_with_wait())
        .await
        .unwrap_err();

    let (result, _) = tokio::join!(allocate_with_wait(), async {
        tokio::time::sleep(Duration::from_secs(3)).await;
        let release_patch = json!({"status": {"counters": {"rooms": {"count": 0}}}});
        ns.game_servers()
            .patch(server_name.as_str().unwrap(), release_patch)
            .await
    });
    assert_eq!(result.unwrap()["gameServerName"], server_name);
}
