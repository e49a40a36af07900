//! Rollouts from one Fleet template to the next.

use std::collections::{BTreeSet, HashMap};

use dromos_e2e::{
    GAME_IMAGE, Namespace, Watch, build_game_server_spec, get_name, get_state, get_string,
    merge_json, wait_until,
};
use futures::future::join_all;
use serde_json::{Value, json};

use super::{
    FLEET_NAME, allocate_server, build_development_fleet, is_in_state, list_server_names,
    patch_fleet_spec, send_staggered_allocations, set_server_state, wait_for_condition,
    wait_for_replica_counts,
};

fn build_version_patch(number: &str) -> Value {
    json!({"template": {"metadata": {"labels": {"version": number}}}})
}

/// Applies the events of `watch` to `initial_servers` until there are `ready_count` idle servers,
/// all Ready and labelled `version=2`. Returns the minimum number of Ready servers and the maximum
/// number of servers that were not terminating.
async fn observe_rollout(
    mut watch: Watch,
    initial_servers: Vec<Value>,
    ready_count: usize,
) -> (usize, usize) {
    let mut servers: HashMap<String, Value> = initial_servers
        .into_iter()
        .map(|server| (get_name(&server).into(), server))
        .collect();
    let is_ready = |server: &&Value| is_in_state(server, "Ready");
    let is_updated = |server: &Value| server["metadata"]["labels"]["version"] == "2";
    let mut min_ready_count = usize::MAX;
    let mut max_server_count = 0;
    loop {
        min_ready_count = min_ready_count.min(servers.values().filter(is_ready).count());
        max_server_count = max_server_count.max(servers.len());
        let idle_servers: Vec<_> = servers
            .values()
            .filter(|server| !is_in_state(server, "Allocated"))
            .collect();
        let are_all_updated = idle_servers
            .iter()
            .all(|server| is_ready(server) && is_updated(server));
        if idle_servers.len() == ready_count && are_all_updated {
            return (min_ready_count, max_server_count);
        }

        let (_, server) = watch.next().await;
        let is_deleting = !server["metadata"]["deletionTimestamp"].is_null();
        if is_deleting || get_state(&server) == "Shutdown" {
            servers.remove(get_name(&server));
        } else {
            servers.insert(get_name(&server).into(), server);
        }
    }
}

#[tokio::test]
async fn busy_fleet_keeps_nine_of_ten_ready_during_slow_rollout() {
    let ns = Namespace::new("roll-busy").await;
    let strategy = json!({
        "type": "RollingUpdate",
        "rollingUpdate": {"maxSurge": "10%", "maxUnavailable": "10%"},
    });
    ns.create(&build_development_fleet(100, json!({"strategy": strategy})))
        .await;
    wait_for_replica_counts(&ns, 100, 0).await;
    let allocations = join_all((0..90).map(|_| allocate_server(&ns))).await;
    let allocated_names: BTreeSet<_> = allocations.into_iter().collect();
    wait_for_replica_counts(&ns, 10, 90).await;

    let watch = ns.game_servers().watch().await;
    let initial_servers = ns.game_servers().list().await;
    let slow_start_patch = json!({"template": {
        "metadata": {"annotations": null},
        "spec": build_game_server_spec(&["SLEEP 5", "READY"]),
    }});
    patch_fleet_spec(&ns, merge_json(slow_start_patch, build_version_patch("2"))).await;
    let (min_ready_count, max_server_count) = observe_rollout(watch, initial_servers, 20).await;
    assert!(
        min_ready_count >= 9 && max_server_count <= 110,
        "minimum Ready count: {min_ready_count}, maximum server count: {max_server_count}"
    );
    assert_eq!(
        (
            list_server_names(&ns, "Allocated", "").await,
            allocated_names.len()
        ),
        (allocated_names, 90)
    );
}

#[tokio::test]
async fn rolling_update_respects_bounds_and_deletes_old_set_after_last_match() {
    let ns = Namespace::new_idle("roll").await;
    ns.create(&build_development_fleet(
        21,
        json!({"allocationOverflow": {"labels": {"outdated": "true"}}}),
    ))
    .await;
    wait_for_replica_counts(&ns, 21, 0).await;
    let allocated_name = allocate_server(&ns).await;
    let watch = ns.game_servers().watch().await;
    let initial_servers = ns.game_servers().list().await;
    patch_fleet_spec(&ns, build_version_patch("2")).await;
    let (min_ready_count, max_server_count) = observe_rollout(watch, initial_servers, 21).await;
    assert!(
        min_ready_count >= 15 && max_server_count <= 27,
        "minimum Ready count: {min_ready_count}, maximum server count: {max_server_count}"
    );
    wait_for_condition(ns.fleets(), "Ready", "True", "ServersReady").await;
    wait_until("the overflow label", async || {
        list_server_names(&ns, "Allocated", "outdated")
            .await
            .contains(&allocated_name)
    })
    .await;
    assert_eq!(ns.sets().list().await.len(), 2);

    set_server_state(&ns, &allocated_name, "Shutdown").await;
    assert_eq!(
        wait_for_replica_counts(&ns, 21, 0).await["status"]["updatedReplicas"],
        21
    );
    wait_until("the old set to be deleted", async || {
        ns.sets().list().await.len() == 1
    })
    .await;
}

/// Returns how many servers the default `maxSurge` adds to `replicas` for the Allocated servers of
/// older versions.
async fn compute_surge(ns: &Namespace, replicas: usize) -> usize {
    let spec = ns.fleets().get(FLEET_NAME).await["spec"].take();
    if spec["strategy"]["type"] == "Recreate" {
        return 0;
    }
    let old_selector = format!(
        "version!={}",
        get_string(&spec, "/template/metadata/labels/version")
    );
    let old_allocated_count = list_server_names(ns, "Allocated", &old_selector)
        .await
        .len();
    let max_surge = replicas.div_ceil(4);
    old_allocated_count.min(max_surge)
}

#[tokio::test]
async fn rollout_and_scale_down_never_remove_allocated_server() {
    let ns = Namespace::new_idle("roll-race").await;
    ns.create(&build_development_fleet(
        10,
        json!({"strategy": {"type": "Recreate"}}),
    ))
    .await;
    let mut allocated_names = BTreeSet::new();
    for patch in [
        build_version_patch("2"),
        json!({"strategy": {"type": "RollingUpdate"}, "replicas": 0}),
        build_version_patch("3"),
    ] {
        patch_fleet_spec(&ns, json!({"replicas": allocated_names.len() + 10})).await;
        let expected_ready = 10 + compute_surge(&ns, allocated_names.len() + 10).await;
        wait_for_replica_counts(&ns, expected_ready, allocated_names.len() as u64).await;
        let (new_names, _) = tokio::join!(
            send_staggered_allocations(&ns, 10),
            patch_fleet_spec(&ns, patch)
        );
        allocated_names.extend(new_names);
    }
    patch_fleet_spec(&ns, json!({"replicas": 0})).await;
    wait_for_replica_counts(&ns, 0, allocated_names.len() as u64).await;
    assert!(!allocated_names.is_empty());
    assert_eq!(
        list_server_names(&ns, "Allocated", "").await,
        allocated_names
    );
}

#[tokio::test]
async fn equivalent_template_starts_no_rollout_and_settings_update_in_place() {
    let ns = Namespace::new_idle("roll-respelt").await;
    let build_cpu_request_patch = |cpu: &str| {
        let game =
            json!({"name": "game", "image": GAME_IMAGE, "resources": {"requests": {"cpu": cpu}}});
        json!({"template": {"spec": {"template": {"spec": {"containers": [game]}}}}})
    };
    ns.create(&build_development_fleet(
        2,
        build_cpu_request_patch("1000m"),
    ))
    .await;
    wait_for_replica_counts(&ns, 2, 0).await;
    let go_zero_values = json!({
        "template": {"spec": {"health": {}, "sdkServer": {}, "template": {"metadata": {}}}},
    });
    patch_fleet_spec(
        &ns,
        merge_json(
            merge_json(build_cpu_request_patch("1"), go_zero_values),
            json!({"scheduling": "Distributed", "replicas": 3}),
        ),
    )
    .await;
    wait_for_replica_counts(&ns, 3, 0).await;
    let servers = ns.game_servers().list().await;
    let distributed_servers = servers
        .iter()
        .filter(|server| server["spec"]["scheduling"] == "Distributed");
    assert_eq!(
        (
            ns.sets().list().await.len(),
            servers.len(),
            distributed_servers.count()
        ),
        (1, 3, 1)
    );
}

#[tokio::test]
async fn full_fleet_is_ready_only_once_its_template_has_produced_a_ready_server() {
    let ns = Namespace::new_idle("roll-full").await;
    ns.create(&build_development_fleet(0, json!({}))).await;
    wait_for_condition(ns.fleets(), "Reconciling", "False", "ScaledToZero").await;
    ns.kubectl(&[
        "wait",
        "fleet",
        FLEET_NAME,
        "--for=condition=Ready",
        "--timeout=1s",
    ])
    .await
    .assert_failure();

    patch_fleet_spec(&ns, json!({"replicas": 1})).await;
    wait_for_condition(ns.fleets(), "Ready", "True", "ServersReady").await;
    allocate_server(&ns).await;
    let unschedulable = json!({"template": {"spec": {"nodeSelector": {"pool": "absent"}}}});
    let spec = merge_json(build_game_server_spec(&[]), unschedulable);
    patch_fleet_spec(&ns, json!({"template": {"metadata": null, "spec": spec}})).await;
    wait_for_condition(ns.fleets(), "Ready", "False", "Unschedulable").await;

    let fixed_template =
        build_development_fleet(1, build_version_patch("2"))["spec"]["template"].take();
    let mut patch = json!({"template": fixed_template});
    patch["template"]["spec"]["ports"] = Value::Null;
    patch_fleet_spec(&ns, patch).await;
    wait_for_replica_counts(&ns, 1, 1).await;
    wait_for_condition(ns.fleets(), "Ready", "True", "ServersReady").await;
}
