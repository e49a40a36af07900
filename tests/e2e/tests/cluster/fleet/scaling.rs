//! Fleet scaling, server replacement, status aggregation and write counts.

use std::collections::BTreeSet;
use std::time::Duration;

use dromos_e2e::{
    GameClient, Namespace, SYSTEM_NAMESPACE, assert_holds_for, build_autoscaler,
    build_buffer_policy, build_fleet, get_name, merge_json, wait_until,
};
use serde_json::json;

use super::{
    FLEET_NAME, allocate_server, build_development_fleet, count_server_creates, list_server_names,
    patch_fleet_spec, set_server_state, wait_for_condition, wait_for_replica_counts,
};

#[tokio::test]
async fn server_takes_at_most_six_writes_and_idle_fleet_takes_none() {
    const SERVER_COUNT: usize = 6;
    let ns = Namespace::new("fleet-writes").await;
    ns.create(&build_fleet(FLEET_NAME, 1, &["READY"])).await;
    wait_for_replica_counts(&ns, 1, 0).await;
    patch_fleet_spec(&ns, json!({"replicas": SERVER_COUNT})).await;
    ns.kubectl(&[
        "wait",
        "fleet",
        FLEET_NAME,
        "--for=condition=Ready",
        "--timeout=2m",
    ])
    .await
    .assert_success();
    assert_eq!(
        ns.fleets().get(FLEET_NAME).await["status"]["readyReplicas"],
        SERVER_COUNT
    );
    ns.create(&build_autoscaler(
        FLEET_NAME,
        build_buffer_policy(SERVER_COUNT, 10),
        1,
    ))
    .await;
    wait_for_condition(ns.autoscalers(), "Ready", "True", "PolicyApplied").await;

    let list_system_writes = || {
        let mut writes = ns.cluster.read_audit_log(&ns.name);
        writes.retain(|write| write.is_from_system());
        writes
    };
    let writes = wait_until("five intervals with no write", async || {
        let earlier_writes = list_system_writes();
        tokio::time::sleep(Duration::from_secs(5)).await;
        (list_system_writes().len() == earlier_writes.len()).then_some(earlier_writes)
    })
    .await;
    // Status and Event writes are bounded by time and not by the server count. The benchmark counts
    // them too.
    let server_writes = writes
        .iter()
        .filter(|write| ["gameservers", "pods"].contains(&&*write.resource));
    // The first Pod is rejected with 403 until the namespace has the SDK service account.
    assert!(
        server_writes.filter(|write| write.code != 403).count() <= 6 * SERVER_COUNT,
        "{writes:#?}"
    );
}

#[tokio::test]
async fn terminated_servers_are_replaced_and_fleet_deletion_cascades() {
    let ns = Namespace::new("fleet-replace").await;
    ns.create(&build_fleet(FLEET_NAME, 3, &["READY"])).await;
    let selector = wait_for_replica_counts(&ns, 3, 0).await["status"]["labelSelector"].take();
    assert_eq!(
        ns.pods()
            .list_by_label(selector.as_str().unwrap())
            .await
            .len(),
        3
    );
    let initial_servers = ns.game_servers().list().await;
    GameClient::from_status(&initial_servers[0])
        .send_command("ALLOCATE\nSHUTDOWN")
        .await;
    set_server_state(&ns, get_name(&initial_servers[1]), "Unhealthy").await;
    ns.pods().delete(get_name(&initial_servers[2])).await;
    for server in &initial_servers {
        ns.game_servers().wait_for_deletion(get_name(server)).await;
    }
    wait_until("three new servers", async || {
        list_server_names(&ns, "Ready", "").await.len() == 3
    })
    .await;
    assert_eq!(
        ns.fleets().get(FLEET_NAME).await["status"]["allocations"],
        1
    );
    ns.fleets().delete(FLEET_NAME).await;
    wait_until("the servers to be deleted", async || {
        ns.game_servers().list().await.is_empty()
    })
    .await;
}

#[tokio::test]
async fn scale_down_keeps_servers_in_use_and_applies_allocation_overflow() {
    let ns = Namespace::new_idle("fleet-down").await;
    let overflow = json!({"labels": {"leave": "soon"}, "annotations": {"why": "scaled down"}});
    ns.create(&build_development_fleet(
        5,
        json!({"allocationOverflow": overflow}),
    ))
    .await;
    wait_for_replica_counts(&ns, 5, 0).await;
    let allocated_names = BTreeSet::from([allocate_server(&ns).await, allocate_server(&ns).await]);
    let reserved_name = list_server_names(&ns, "Ready", "")
        .await
        .pop_first()
        .unwrap();
    set_server_state(&ns, &reserved_name, "Reserved").await;
    for (replicas_flag, overflow_count) in [("--replicas=1", 1), ("--replicas=0", 2)] {
        ns.kubectl(&["scale", "fleet", FLEET_NAME, replicas_flag])
            .await
            .assert_success();
        wait_for_replica_counts(&ns, 0, 3).await;
        wait_until("the overflow labels", async || {
            list_server_names(&ns, "Allocated", "leave=soon")
                .await
                .len()
                == overflow_count
        })
        .await;
    }
    assert_eq!(
        list_server_names(&ns, "Allocated", "leave=soon").await,
        allocated_names
    );
    let overflow_server = ns
        .game_servers()
        .get(allocated_names.first().unwrap())
        .await;
    assert_eq!(
        overflow_server["metadata"]["annotations"]["why"],
        "scaled down"
    );
    set_server_state(&ns, &reserved_name, "Ready").await;
    ns.game_servers().wait_for_deletion(&reserved_name).await;
}

#[tokio::test]
async fn status_aggregates_counters_lists_and_players_and_priorities_order_scale_down() {
    let ns = Namespace::new_idle("fleet-sums").await;
    let server_spec = json!({
        "counters": {"rooms": {"count": 1, "capacity": 10}},
        "lists": {"maps": {"values": ["harbor"], "capacity": 4}},
        "players": {"initialCapacity": 8},
    });
    let priorities = json!([{"type": "Counter", "key": "rooms", "order": "Descending"}]);
    ns.create(&build_development_fleet(
        4,
        json!({"template": {"spec": server_spec}, "priorities": priorities}),
    ))
    .await;
    wait_for_replica_counts(&ns, 4, 0).await;
    allocate_server(&ns).await;
    let highest_count_name = list_server_names(&ns, "Ready", "")
        .await
        .pop_first()
        .unwrap();
    ns.game_servers()
        .patch(
            &highest_count_name,
            json!({"status": {"counters": {"rooms": {"count": 7}}}}),
        )
        .await;
    let fleet = ns
        .fleets()
        .wait_until(FLEET_NAME, "aggregated", |fleet| {
            fleet["status"]["counters"]["rooms"]["count"] == 10
        })
        .await;
    let status = &fleet["status"];
    let build_totals = |count, capacity, allocated_capacity| {
        json!({
            "count": count,
            "capacity": capacity,
            "allocatedCount": 1,
            "allocatedCapacity": allocated_capacity,
        })
    };
    assert_eq!(status["counters"]["rooms"], build_totals(10, 40, 10));
    assert_eq!(status["lists"]["maps"], build_totals(4, 16, 4));
    assert_eq!(status["players"], json!({"count": 0, "capacity": 32}));
    patch_fleet_spec(&ns, json!({"replicas": 2})).await;
    wait_for_replica_counts(&ns, 1, 1).await;
    assert_eq!(
        list_server_names(&ns, "Ready", "").await,
        [highest_count_name].into()
    );
}

#[tokio::test]
async fn horizontal_pod_autoscaler_scales_fleet() {
    let ns = Namespace::new_idle("fleet-hpa").await;
    ns.create(&build_development_fleet(1, json!({}))).await;
    wait_for_replica_counts(&ns, 1, 0).await;
    let target = json!({"apiVersion": "agones.dev/v1", "kind": "Fleet", "name": FLEET_NAME});
    ns.create(&json!({
        "apiVersion": "autoscaling/v2",
        "kind": "HorizontalPodAutoscaler",
        "metadata": {"name": FLEET_NAME},
        "spec": {"scaleTargetRef": target, "minReplicas": 3, "maxReplicas": 5},
    }))
    .await;
    wait_for_replica_counts(&ns, 3, 0).await;
}

#[tokio::test]
async fn standalone_set_scales_and_has_immutable_template() {
    let ns = Namespace::new_idle("set").await;
    ns.create(&merge_json(
        build_development_fleet(2, json!({})),
        json!({"kind": "GameServerSet"}),
    ))
    .await;
    ns.kubectl(&["scale", "gameserverset", FLEET_NAME, "--replicas=3"])
        .await
        .assert_success();
    ns.sets()
        .wait_until(FLEET_NAME, "at 3 Ready replicas", |set| {
            set["status"]["readyReplicas"] == 3
        })
        .await;
    let selector = "agones.dev/gameserverset=duel,!agones.dev/fleet";
    assert_eq!(list_server_names(&ns, "Ready", selector).await.len(), 3);
    let template_patch = json!({"spec": {"template": {"metadata": {"labels": {"version": "2"}}}}});
    let error = ns
        .sets()
        .try_patch(FLEET_NAME, template_patch)
        .await
        .unwrap_err();
    assert!(
        error.code == 422 && error.message.contains("spec.template: Forbidden"),
        "{error}"
    );
}

#[tokio::test]
async fn leader_failover_keeps_servers_and_autoscaled_size() {
    let ns = Namespace::new_exclusive("fleet-failover").await;
    ns.create(&build_development_fleet(0, json!({}))).await;
    ns.create(&build_autoscaler(
        FLEET_NAME,
        build_buffer_policy(8, 20),
        3600,
    ))
    .await;
    allocate_server(&ns).await;
    wait_for_replica_counts(&ns, 8, 1).await;
    let ready_names = list_server_names(&ns, "Ready", "").await;
    let leader = ns.cluster.wait_for_leader().await;
    ns.cluster
        .objects_in(SYSTEM_NAMESPACE, "v1", "Pod")
        .delete(get_name(&leader))
        .await;
    patch_fleet_spec(&ns, json!({"replicas": 2})).await;
    assert_ne!(
        get_name(&ns.cluster.wait_for_leader().await),
        get_name(&leader)
    );
    ns.fleets()
        .wait_until(FLEET_NAME, "restored", |fleet| {
            fleet["spec"]["replicas"] == 9
        })
        .await;
    assert_holds_for(Duration::from_secs(2), "the same servers", async || {
        list_server_names(&ns, "Ready", "").await == ready_names
    })
    .await;
    assert_eq!(
        (
            count_server_creates(&ns),
            &wait_for_replica_counts(&ns, 8, 1).await["status"]["allocations"]
        ),
        (9, &json!(1))
    );
}
