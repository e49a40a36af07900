//! Scale to zero, the scale-down delay and Schedule policies.

use std::time::Duration;

use dromos_e2e::{
    GameClient, Namespace, assert_holds_for, build_allocation, build_autoscaler,
    build_buffer_policy, build_fleet, get_state, merge_json,
};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::{
    LONG_SYNC_INTERVAL_SECONDS, create_autoscaled_fleet, patch_policy, wait_for_status_field,
};
use crate::fleet::{
    FLEET_NAME, allocate_server, list_server_names, wait_for_condition, wait_for_replica_counts,
};

fn add_annotation(object: Value, key: &str, value: &str) -> Value {
    merge_json(object, json!({"metadata": {"annotations": {key: value}}}))
}

#[tokio::test]
async fn waiting_allocation_scales_fleet_from_zero_and_gets_server() {
    let ns = Namespace::new("zero").await;
    ns.create(&build_fleet(FLEET_NAME, 0, &["READY"])).await;
    ns.create(&add_annotation(
        build_autoscaler(FLEET_NAME, build_buffer_policy(1, 4), 1),
        "dromos/scale-to-zero-after",
        "3s",
    ))
    .await;
    assert_eq!(
        wait_for_status_field(&ns, "ableToScale", json!(true)).await["desiredReplicas"],
        0
    );
    assert!(ns.game_servers().list().await.is_empty());

    let response = ns
        .create(&add_annotation(
            build_allocation(FLEET_NAME),
            "dromos/wait",
            "50s",
        ))
        .await;
    assert_eq!(get_state(&response), "Allocated", "{response}");
    wait_for_replica_counts(&ns, 1, 1).await;
    GameClient::from_status(&response)
        .send_command("SHUTDOWN")
        .await;
    wait_for_replica_counts(&ns, 0, 0).await;
}

#[tokio::test]
async fn unallocated_request_scales_fleet_from_zero_for_retry() {
    let ns = Namespace::new_idle("zero-retry").await;
    let autoscaler = add_annotation(
        build_autoscaler(
            FLEET_NAME,
            build_buffer_policy(2, 4),
            LONG_SYNC_INTERVAL_SECONDS,
        ),
        "dromos/scale-to-zero-after",
        "1h",
    );
    create_autoscaled_fleet(&ns, json!({}), autoscaler).await;
    assert_eq!(
        wait_for_status_field(&ns, "ableToScale", json!(true)).await["desiredReplicas"],
        0
    );
    allocate_server(&ns).await;
    wait_for_replica_counts(&ns, 2, 1).await;
}

#[tokio::test]
async fn scale_down_delay_postpones_scale_down() {
    let ns = Namespace::new_idle("delay").await;
    create_autoscaled_fleet(
        &ns,
        json!({}),
        add_annotation(
            build_autoscaler(FLEET_NAME, build_buffer_policy(4, 9), 1),
            "dromos/scale-down-delay",
            "1h",
        ),
    )
    .await;
    wait_for_replica_counts(&ns, 4, 0).await;
    patch_policy(&ns, build_buffer_policy(1, 9)).await;
    wait_for_status_field(&ns, "observedGeneration", json!(2)).await;
    assert_holds_for(Duration::from_secs(3), "four servers", async || {
        list_server_names(&ns, "Ready", "").await.len() == 4
    })
    .await;
    ns.autoscalers()
        .patch(
            FLEET_NAME,
            add_annotation(json!({}), "dromos/scale-down-delay", "2s"),
        )
        .await;
    wait_for_replica_counts(&ns, 1, 0).await;
}

#[tokio::test]
async fn schedule_applies_only_after_its_start_time() {
    let ns = Namespace::new_idle("schedule").await;
    let build_schedule = |start_time: Timestamp, buffer_size| {
        let schedule = json!({
            "between": {"start": format!("{start_time:.0}")},
            "policy": build_buffer_policy(buffer_size, 9),
        });
        json!({"type": "Schedule", "schedule": schedule})
    };
    let later_schedule = build_schedule(Timestamp::now() + SignedDuration::from_hours(24), 9);
    create_autoscaled_fleet(
        &ns,
        json!({}),
        build_autoscaler(FLEET_NAME, later_schedule.clone(), 1),
    )
    .await;
    wait_for_condition(ns.autoscalers(), "Ready", "True", "NoActiveSchedule").await;
    wait_for_replica_counts(&ns, 0, 0).await;

    let imminent_schedule = build_schedule(Timestamp::now() + SignedDuration::from_secs(4), 3);
    let chain = json!([
        later_schedule,
        merge_json(imminent_schedule, json!({"id": "event"})),
        build_buffer_policy(1, 9)
    ]);
    patch_policy(
        &ns,
        json!({"type": "Chain", "schedule": null, "chain": chain}),
    )
    .await;
    wait_for_status_field(&ns, "lastAppliedPolicy", json!("Chain:event:Schedule")).await;
    wait_for_replica_counts(&ns, 3, 0).await;
}

#[tokio::test]
async fn schedule_with_every_descriptor_applies() {
    let ns = Namespace::new_idle("every").await;
    let schedule = json!({
        "activePeriod": {"startCron": "@every 1h", "duration": "1h"},
        "policy": build_buffer_policy(2, 9),
    });
    create_autoscaled_fleet(
        &ns,
        json!({}),
        build_autoscaler(
            FLEET_NAME,
            json!({"type": "Schedule", "schedule": schedule}),
            1,
        ),
    )
    .await;
    wait_for_replica_counts(&ns, 2, 0).await;
}
