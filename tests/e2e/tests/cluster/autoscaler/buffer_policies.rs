//! The Buffer, Counter and List autoscaler policies.

use std::time::Duration;

use dromos_e2e::{
    Namespace, assert_holds_for, build_allocation, build_autoscaler, build_buffer_policy,
    merge_json,
};
use serde_json::json;

use super::{
    LONG_SYNC_INTERVAL_SECONDS, create_autoscaled_fleet, patch_policy, wait_for_status_field,
};
use crate::fleet::{
    FLEET_NAME, allocate_server, allocate_with_request, build_development_fleet, list_server_names,
    set_server_state, wait_for_condition, wait_for_replica_counts,
};

#[tokio::test]
async fn buffer_scales_up_immediately_to_maximum_and_down_only_on_sync() {
    let ns = Namespace::new_idle("buffer").await;
    create_autoscaled_fleet(
        &ns,
        json!({}),
        build_autoscaler(
            FLEET_NAME,
            build_buffer_policy(2, 4),
            LONG_SYNC_INTERVAL_SECONDS,
        ),
    )
    .await;
    wait_for_replica_counts(&ns, 2, 0).await;
    let mut allocated_names = Vec::new();
    for (ready_count, allocated_count) in [(2, 1), (2, 2), (1, 3)] {
        allocated_names.push(allocate_server(&ns).await);
        wait_for_replica_counts(&ns, ready_count, allocated_count).await;
    }
    let status = wait_for_status_field(&ns, "scalingLimited", json!(true)).await;
    assert_eq!(
        (&status["desiredReplicas"], &status["lastAppliedPolicy"]),
        (&json!(4), &json!("Buffer"))
    );
    assert!(
        status["ableToScale"] == true && status["lastScaleTime"].is_string(),
        "{status}"
    );
    ns.wait_for_event(
        "FleetAutoscaler",
        FLEET_NAME,
        "limited to maximum size of 4",
    )
    .await;

    for server_name in &allocated_names {
        set_server_state(&ns, server_name, "Shutdown").await;
    }
    wait_for_replica_counts(&ns, 4, 0).await;
    ns.autoscalers()
        .patch(
            FLEET_NAME,
            json!({"spec": {"sync": {"fixedInterval": {"seconds": 1}}}}),
        )
        .await;
    wait_for_replica_counts(&ns, 2, 0).await;
    wait_for_status_field(&ns, "scalingLimited", json!(false)).await;
}

#[tokio::test]
async fn counter_and_list_policies_keep_available_capacity() {
    let players: Vec<_> = (0..6).map(|index| format!("player-{index}")).collect();
    for (policy_type, field, action) in [
        (
            "Counter",
            "counters",
            json!({"action": "Increment", "amount": 6}),
        ),
        ("List", "lists", json!({"addValues": players})),
    ] {
        let ns = Namespace::new_idle("capacity").await;
        let policy_field = policy_type.to_lowercase();
        let build_policy = |buffer_size| {
            json!({
                "type": policy_type,
                policy_field.as_str(): {
                    "key": "seats",
                    "bufferSize": buffer_size,
                    "maxCapacity": 100,
                },
            })
        };
        create_autoscaled_fleet(
            &ns,
            json!({field: {"seats": {"capacity": 10}}}),
            build_autoscaler(FLEET_NAME, build_policy(15), LONG_SYNC_INTERVAL_SECONDS),
        )
        .await;
        wait_for_replica_counts(&ns, 2, 0).await;
        allocate_with_request(
            &ns,
            &merge_json(
                build_allocation(FLEET_NAME),
                json!({"spec": {field: {"seats": action}}}),
            ),
        )
        .await;
        wait_for_replica_counts(&ns, 2, 1).await;
        patch_policy(&ns, build_policy(4)).await;
        wait_for_replica_counts(&ns, 0, 1).await;

        patch_policy(&ns, json!({policy_field.as_str():  {"key": "absent"}})).await;
        let message = wait_for_condition(ns.autoscalers(), "Ready", "False", "PolicyFailed").await;
        assert_eq!(
            message,
            format!("{policy_type} key absent does not exist in the Fleet's template")
        );
    }
}

#[tokio::test]
async fn reapplied_replicas_field_removes_no_server() {
    let ns = Namespace::new_idle("reapply").await;
    let manifest = build_development_fleet(2, json!({}));
    ns.fleets().apply(&manifest).await;
    ns.create(&build_autoscaler(
        FLEET_NAME,
        build_buffer_policy(15, 20),
        LONG_SYNC_INTERVAL_SECONDS,
    ))
    .await;
    wait_for_replica_counts(&ns, 15, 0).await;
    let ready_names = list_server_names(&ns, "Ready", "").await;
    for _ in 0..3 {
        assert_eq!(ns.fleets().apply(&manifest).await["spec"]["replicas"], 2);
        assert_holds_for(Duration::from_secs(10), "the same servers", async || {
            list_server_names(&ns, "Ready", "").await == ready_names
        })
        .await;
        ns.fleets()
            .wait_until(FLEET_NAME, "restored", |fleet| {
                fleet["spec"]["replicas"] == 15
            })
            .await;
    }
    ns.autoscalers().delete(FLEET_NAME).await;
    ns.kubectl(&["scale", "fleet", FLEET_NAME, "--replicas=2"])
        .await
        .assert_success();
    wait_for_replica_counts(&ns, 2, 0).await;
}

#[tokio::test]
async fn autoscaler_waits_for_missing_fleet() {
    let ns = Namespace::new_idle("no-fleet").await;
    ns.create(&build_autoscaler(
        FLEET_NAME,
        build_buffer_policy(2, 4),
        LONG_SYNC_INTERVAL_SECONDS,
    ))
    .await;
    wait_for_condition(ns.autoscalers(), "Ready", "False", "FailedGetFleet").await;
    ns.create(&build_development_fleet(0, json!({}))).await;
    wait_for_replica_counts(&ns, 2, 0).await;
    ns.fleets().delete(FLEET_NAME).await;
    assert_eq!(
        wait_for_status_field(&ns, "ableToScale", json!(false)).await["desiredReplicas"],
        0
    );
}
