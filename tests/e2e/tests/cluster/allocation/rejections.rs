//! Allocation requests that are rejected before any write.

use dromos_e2e::{Namespace, get_name, get_state, get_string, merge_json};
use serde_json::json;

use super::{
    REST_PATH, build_allocation_from_spec, build_capacity_spec, build_server_request,
    create_ready_fleet, list_allocated_servers, wait_for_allocation,
};

#[tokio::test]
async fn metadata_with_reserved_key_is_rejected() {
    let ns = Namespace::new_idle("reserved-keys").await;
    create_ready_fleet(&ns, "a", 1, json!({})).await;
    let service = ns.cluster.get_allocator_service().await;
    for (field, key) in [
        ("annotations", "agones.dev/dev-address"),
        ("annotations", "dromos/sdk-epoch"),
        ("annotations", "dromos/force-delete"),
        ("labels", "agones.dev/fleet"),
        ("labels", "agones.dev/gameserverset"),
    ] {
        let metadata = json!({"metadata": {field: {key: "192.0.2.9"}}});
        let error = ns
            .allocations()
            .try_create(&build_allocation_from_spec(metadata.clone()))
            .await
            .unwrap_err();
        assert!(
            error.code == 422 && error.message.contains(&format!("spec.metadata.{field}")),
            "{error}"
        );
        let response = service
            .post(
                REST_PATH,
                &[],
                merge_json(build_server_request(&ns, "a"), metadata),
            )
            .await
            .unwrap();
        assert!(
            response.status() == 400 && get_string(response.body(), "/message").contains(key),
            "{response:?}"
        );
    }
    assert!(list_allocated_servers(&ns, "a").await.is_empty());
}

#[tokio::test]
async fn unknown_field_that_would_change_selection_is_rejected() {
    let ns = Namespace::new_idle("unknown-fields").await;
    create_ready_fleet(&ns, "a", 2, json!({})).await;
    let service = ns.cluster.get_allocator_service().await;
    let selectors = json!([{"matchLabels": {"agones.dev/fleet": "b"}}]);

    let response = service
        .post(
            REST_PATH,
            &[],
            json!({"namespace": ns.name, "selectors": selectors}),
        )
        .await
        .unwrap();
    assert_eq!(response.status(), 400, "{response:?}");
    let message = get_string(response.body(), "/message");
    assert!(
        message.contains("\"selectors\"") && message.contains("\"gameServerSelectors\""),
        "{message}"
    );

    let misspelt_request = build_allocation_from_spec(json!({"gameServerSelectors": selectors}));
    let error = ns
        .allocations()
        .try_create(&misspelt_request)
        .await
        .unwrap_err();
    assert!(
        error.code == 400 && error.message.contains("\"spec.selectors\""),
        "{error}"
    );
    assert!(list_allocated_servers(&ns, "a").await.is_empty());

    let path = format!("{}?fieldValidation=Ignore", ns.allocations().path());
    let response = ns
        .cluster
        .request("POST", &path, &misspelt_request)
        .await
        .unwrap();
    assert_eq!(get_state(&response), "Allocated");
    let request = merge_json(
        build_server_request(&ns, "a"),
        json!({"matchId": 7, "selectors": []}),
    );
    let response = service.post(REST_PATH, &[], request).await.unwrap();
    assert_eq!(response.status(), 200);
}

#[tokio::test]
async fn allocation_that_exceeds_server_size_limit_is_rejected_without_write() {
    let ns = Namespace::new_idle("too-large").await;
    create_ready_fleet(&ns, "a", 1, build_capacity_spec(10)).await;
    let selectors = json!([{"gameServerState": "Allocated"}, {}]);
    let build_list_growth = |byte_count| {
        json!({
            "selectors": selectors,
            "lists": {"players": {"addValues": ["x".repeat(byte_count)]}},
        })
    };
    let build_annotation_growth = |key: &str, byte_count| {
        json!({
            "selectors": selectors,
            "metadata": {"annotations": {key: "x".repeat(byte_count)}},
        })
    };
    let first_spec = merge_json(
        build_list_growth(560_000),
        build_annotation_growth("a", 70_000),
    );
    let first_response = wait_for_allocation(&ns, &build_allocation_from_spec(first_spec)).await;

    let annotation_growth = build_annotation_growth("b", 200_000);
    for (spec, limit) in [
        (build_list_growth(1_000_000), "1310720"),
        (annotation_growth.clone(), "258048"),
    ] {
        let error = ns
            .allocations()
            .try_create(&build_allocation_from_spec(spec))
            .await
            .map(drop)
            .unwrap_err();
        assert!(
            error.code == 400 && error.message.contains(limit),
            "{error}"
        );
    }
    let mut rejected_writes = ns.cluster.read_audit_log(&ns.name);
    rejected_writes
        .retain(|write| write.resource == "gameservers" && [413, 422, 500].contains(&write.code));
    assert!(rejected_writes.is_empty(), "{rejected_writes:?}");

    create_ready_fleet(&ns, "b", 1, build_capacity_spec(10)).await;
    let second_response =
        wait_for_allocation(&ns, &build_allocation_from_spec(annotation_growth)).await;
    assert_ne!(get_name(&second_response), get_name(&first_response));
}
