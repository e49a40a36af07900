//! Servers with the most extreme values and sizes that Kubernetes stores can still be parsed,
//! terminated and deleted.

use dromos_e2e::{
    Namespace, build_allocation, build_fleet, build_game_server, build_podless_server, merge_json,
    wait_until,
};
use serde_json::{Value, json};

use super::{
    build_pod_patch, build_ready_server, wait_for_server_and_pod_deletion,
    wait_for_termination_code, wait_for_warning,
};

/// The CRD schema accepts this value in fields whose Rust type has 32 bits.
const OUT_OF_RANGE_INTEGER: i64 = 1 << 40;
const MAX_ETCD_REQUEST_BYTES: usize = 1536 * 1024;

#[tokio::test]
async fn namespace_with_extreme_statuses_can_be_deleted() {
    let ns = Namespace::new("extremes").await;
    let statuses = [
        json!({"state": "Reserved", "reservedUntil": "9999-12-31T23:59:59Z"}),
        json!({"state": "Reserved", "reservedUntil": "0000-01-01T00:00:00+23:59"}),
        json!({
            "counters": {"a": {"count": i64::MAX, "capacity": i64::MAX}},
            "players": {"count": i64::MIN},
        }),
        json!({"state": "Allocated", "ports": [{"name": "a", "port": OUT_OF_RANGE_INTEGER}]}),
    ];
    for (index, status) in statuses.into_iter().enumerate() {
        let name = format!("server-{index}");
        ns.create(&build_podless_server(&name)).await;
        ns.wait_for_state(&name, "Ready").await;
        ns.game_servers()
            .patch(&name, json!({"status": status}))
            .await;
    }
    assert_eq!(
        wait_for_warning(&ns, "server-3", "status.ports[0].port").await,
        "Unreadable"
    );

    let namespaces = ns.cluster.objects("v1", "Namespace");
    namespaces.delete(&ns.name).await;
    namespaces.wait_for_deletion(&ns.name).await;
}

#[tokio::test]
async fn unparsable_allocated_server_terminates_when_game_exits() {
    let ns = Namespace::new("unreadable").await;
    let game = ns
        .start_game(&build_ready_server(
            "a",
            json!({"health": {"disabled": true}}),
        ))
        .await;
    let status =
        json!({"state": "Allocated", "ports": [{"name": "a", "port": OUT_OF_RANGE_INTEGER}]});
    ns.game_servers()
        .patch("a", json!({"status": status}))
        .await;
    wait_for_warning(&ns, "a", "cannot be parsed").await;
    game.send_command("EXIT 1").await;
    assert_eq!(wait_for_termination_code(&ns, "a").await, "GameExited");
    ns.game_servers().delete("a").await;
    wait_for_server_and_pod_deletion(&ns, "a").await;
}

#[tokio::test]
async fn unparsable_policy_gets_warning_event() {
    let ns = Namespace::new_idle("unreadable-policy").await;
    ns.create(&json!({
        "apiVersion": "multicluster.agones.dev/v1",
        "kind": "GameServerAllocationPolicy",
        "metadata": {"name": "a"},
        "spec": {
            "priority": OUT_OF_RANGE_INTEGER,
            "weight": 1,
            "connectionInfo": {"namespace": ns.name},
        },
    }))
    .await;
    // The watch on policies starts with the first multi-cluster request.
    let request = merge_json(
        build_allocation("absent"),
        json!({"spec": {"multiClusterSetting": {"enabled": true}}}),
    );
    ns.allocations().try_create(&request).await.ok();
    let event = ns
        .wait_for_event("GameServerAllocationPolicy", "a", "spec.priority")
        .await;
    assert_eq!(
        (&event["type"], &event["reason"]),
        (&json!("Warning"), &json!("Unreadable"))
    );
}

/// Grows a list in the server's status until the object is within 32 bytes of etcd's size limit.
async fn fill_to_etcd_limit(ns: &Namespace, name: &str) {
    let write_list = async |value_bytes: usize| {
        let status =
            json!({"lists": {"log": {"capacity": 1, "values": ["x".repeat(value_bytes)]}}});
        ns.game_servers()
            .try_patch(
                name,
                json!({"metadata": {"managedFields": [{}]}, "status": status}),
            )
            .await
    };
    // etcd's limit covers the whole request, so the largest value is found by bisection.
    let base_bytes = write_list(0).await.unwrap().to_string().len();
    let mut rejected_bytes = MAX_ETCD_REQUEST_BYTES - base_bytes;
    let lower_bound = rejected_bytes - 512;
    let mut stored_bytes = lower_bound;
    while rejected_bytes - stored_bytes > 32 {
        let value_bytes = usize::midpoint(stored_bytes, rejected_bytes);
        match write_list(value_bytes).await {
            Ok(_) => stored_bytes = value_bytes,
            Err(error) if error.message.contains("too large") => rejected_bytes = value_bytes,
            Err(error) => panic!("{error}"),
        }
    }
    assert!(
        stored_bytes > lower_bound,
        "etcd rejected every value above {lower_bound} bytes"
    );
}

#[tokio::test]
async fn server_at_etcd_size_limit_terminates_and_can_be_deleted() {
    let ns = Namespace::new("etcd-limit").await;
    let game = ns
        .start_game(&build_game_server("crashed", &["READY"]))
        .await;
    game.send_command("ALLOCATE").await;
    ns.wait_for_state("crashed", "Allocated").await;
    fill_to_etcd_limit(&ns, "crashed").await;
    game.send_command("EXIT 1").await;
    assert_eq!(
        wait_for_termination_code(&ns, "crashed").await,
        "GameExited"
    );
    ns.game_servers().delete("crashed").await;
    ns.game_servers().wait_for_deletion("crashed").await;
    ns.pods().wait_for_deletion("crashed").await;

    ns.create(&build_podless_server("live")).await;
    ns.wait_for_state("live", "Ready").await;
    fill_to_etcd_limit(&ns, "live").await;
    let path = format!("{}/live", ns.game_servers().path());
    wait_until("the deletion", async || {
        ns.cluster.request("DELETE", &path, &Value::Null).await
    })
    .await;
    ns.game_servers().wait_for_deletion("live").await;
}

#[tokio::test]
async fn admission_rejects_excess_size_and_counts() {
    let ns = Namespace::new_idle("excess").await;
    let cases = [
        (
            json!({"counters": {"rooms": {"count": 50, "capacity": 10}}}),
            "spec.counters[rooms].count",
        ),
        (
            json!({"lists": {"players": {"capacity": 1, "values": ["a", "b"]}}}),
            "spec.lists[players].values",
        ),
        (
            json!({"lists": {"log": {"values": ["x".repeat(700_000)]}}}),
            "the limit is 1310720",
        ),
        (
            build_pod_patch(json!({"volumes": [{"name": "dromos-token", "emptyDir": {}}]})),
            "spec.volumes[0].name",
        ),
    ];
    for (spec, expected) in cases {
        let server = build_ready_server("a", spec.clone());
        let fleet = merge_json(
            build_fleet("a", 0, &[]),
            json!({"spec": {"template": {"spec": spec}}}),
        );
        for (objects, object) in [(ns.game_servers(), server), (ns.fleets(), fleet)] {
            let error = objects.try_create(&object).await.map(drop).unwrap_err();
            assert!(
                error.code == 422 && error.message.contains(expected),
                "{expected}: {error}"
            );
        }
    }
}
