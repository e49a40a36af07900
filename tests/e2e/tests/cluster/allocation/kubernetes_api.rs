//! The GameServerAllocation API, as kubectl and Kubernetes clients use it.

use std::time::Duration;

use dromos_e2e::{
    AllocatorService, GameClient, Namespace, SYSTEM_NAMESPACE, build_allocation, build_game_server,
    build_podless_fleet, decode_secret_entry, get_name, get_state, get_string, merge_json,
    wait_until,
};
use serde_json::{Value, json};

use super::{
    build_allocation_from_spec, create_ready_fleet, list_allocated_servers, wait_for_allocation,
};

#[tokio::test]
async fn allocated_game_is_reachable_and_receives_metadata() {
    let ns = Namespace::new("allocate").await;
    ns.start_game(&build_game_server("a", &["READY"])).await;
    let metadata = json!({"labels": {"mode": "duel"}, "annotations": {"map": "harbor \"night\""}});
    let response = wait_for_allocation(
        &ns,
        &build_allocation_from_spec(json!({"metadata": metadata})),
    )
    .await;
    let status = &response["status"];
    assert_eq!(
        [
            get_name(&response),
            get_string(status, "/source"),
            get_string(status, "/nodeName")
        ],
        ["a", "local", "node-1"]
    );
    assert_eq!(status["metadata"]["labels"]["mode"], "duel");

    let stored = ns.game_servers().get("a").await;
    assert_eq!(get_state(&stored), "Allocated");
    assert!(stored["metadata"]["annotations"]["agones.dev/last-allocated"].is_string());
    wait_until("the game to see its map", async || {
        let sdk_response = GameClient::from_status(&response)
            .send_command("SDK GET /gameserver")
            .await;
        let sdk_server: Value = serde_json::from_str(&sdk_response).unwrap();
        sdk_server["object_meta"]["annotations"]["map"] == metadata["annotations"]["map"]
    })
    .await;
}

#[tokio::test]
async fn kubectl_create_and_explain_support_allocations() {
    let ns = Namespace::new("kubectl").await;
    create_ready_fleet(&ns, "a", 2, json!({})).await;
    let manifest = "\u{feff}# One match\r\napiVersion: allocation.agones.dev/v1\r\n\
                    kind: GameServerAllocation\r\n\
                    spec:\r\n  selectors:\r\n  - matchLabels: {agones.dev/fleet: a}\r\n";
    let create_allocation = async |manifest: &str, dry_run_flag| {
        ns.kubectl_with_input(
            &[
                "create",
                "-f",
                "-",
                "-o",
                "jsonpath={.status.state}",
                dry_run_flag,
            ],
            manifest,
        )
        .await
    };
    assert_eq!(
        create_allocation(manifest, "--dry-run=server")
            .await
            .assert_success(),
        ""
    );
    let error = create_allocation(
        &manifest.replace("matchLabels", "matchLabel"),
        "--dry-run=none",
    )
    .await
    .assert_failure();
    assert!(error.contains("matchLabel"), "{error}");
    assert_eq!(
        create_allocation(manifest, "--dry-run=none")
            .await
            .assert_success(),
        "Allocated"
    );
    assert_eq!(list_allocated_servers(&ns, "a").await.len(), 1);

    let explanation = ns
        .kubectl(&["explain", "gsa.spec.selectors.counters"])
        .await
        .assert_success();
    assert!(
        explanation.contains("minAvailable") && explanation.contains("Bounds on counters"),
        "{explanation}"
    );
}

#[tokio::test]
async fn invalid_request_gets_422_with_field_path() {
    let ns = Namespace::new_idle("invalid").await;
    let build_annotated_request = |annotations| {
        merge_json(
            build_allocation_from_spec(json!({})),
            json!({"metadata": {"annotations": annotations}}),
        )
    };
    for (request, field) in [
        (
            build_allocation_from_spec(json!({"scheduling": "Tight"})),
            "spec.scheduling",
        ),
        (
            build_allocation_from_spec(json!({"selectors": [{"gameServerState": "Reserved"}]})),
            "spec.selectors[0].gameServerState",
        ),
        (
            build_allocation_from_spec(json!({"counters": {"rooms": {"action": "Increment"}}})),
            "spec.counters[rooms].amount",
        ),
        (
            build_allocation_from_spec(json!({"metadata": {"labels": {"a": "b c"}}})),
            "spec.metadata.labels",
        ),
        (
            build_annotated_request(json!({"dromos/wait": "51s"})),
            "metadata.annotations[dromos/wait]",
        ),
        (
            build_annotated_request(json!({"dromos/retry-key": ""})),
            "metadata.annotations[dromos/retry-key]",
        ),
    ] {
        let error = ns.allocations().try_create(&request).await.unwrap_err();
        assert!(
            error.code == 422 && error.message.contains(field),
            "{field}: {error}"
        );
    }
    let oversized_request = build_allocation_from_spec(
        json!({"metadata": {"annotations": {"a": "x".repeat(1 << 20)}}}),
    );
    assert_eq!(
        ns.allocations()
            .try_create(&oversized_request)
            .await
            .unwrap_err()
            .code,
        413
    );
}

#[tokio::test]
async fn extension_accepts_only_api_server_certificate() {
    let ns = Namespace::new_idle("direct").await;
    create_ready_fleet(&ns, "a", 1, json!({})).await;
    let service = ns
        .cluster
        .objects_in(SYSTEM_NAMESPACE, "v1", "Service")
        .get("agones-controller-service")
        .await;
    let api_services = ns
        .cluster
        .objects("apiregistration.k8s.io/v1", "APIService");
    let ca_bundle = api_services.get("v1.allocation.agones.dev").await["spec"]["caBundle"].take();
    let wrong_ca_client = AllocatorService {
        address: format!("{}:443", get_string(&service, "/spec/clusterIP"))
            .parse()
            .unwrap(),
        server_name: format!("agones-controller-service.{SYSTEM_NAMESPACE}.svc"),
        ca_certificate: decode_secret_entry(&json!({"data": {"ca": ca_bundle}}), "ca"),
        ..ns.cluster.get_allocator_service().await
    };
    let anonymous_client = AllocatorService {
        certificate: String::new(),
        ..wrong_ca_client.clone()
    };
    for client in [anonymous_client, wrong_ca_client] {
        let response = client
            .post(ns.allocations().path(), &[], build_allocation("a"))
            .await
            .unwrap();
        assert_eq!(response.status(), 401, "{}", response.body());
    }
    assert!(list_allocated_servers(&ns, "a").await.is_empty());
}

#[tokio::test]
async fn annotations_set_retry_key_and_wait() {
    let ns = Namespace::new_idle("annotations").await;
    let annotations = json!({"dromos/retry-key": "match-1", "dromos/wait": "50s"});
    let request = merge_json(
        build_allocation("a"),
        json!({"metadata": {"annotations": annotations}}),
    );
    let fleet = build_podless_fleet("a", 2, "192.0.2.1");
    let (first_response, _) = tokio::join!(ns.create(&request), async {
        tokio::time::sleep(Duration::from_secs(1)).await;
        ns.create(&fleet).await
    });
    assert_eq!(get_state(&first_response), "Allocated");
    assert_eq!(
        get_name(&ns.create(&request).await),
        get_name(&first_response)
    );
    assert_eq!(list_allocated_servers(&ns, "a").await.len(), 1);
}
