//! A restore of etcd to an earlier revision, under running controllers.

use dromos_e2e::{
    Cluster, Namespace, build_allocation, build_game_server, build_podless_fleet,
    build_podless_server, get_state, get_string, merge_json, wait_until,
};
use serde_json::json;

/// Enough that the restored cluster does not reach its former revision during the test.
const DISCARDED_WRITE_COUNT: usize = 1500;

/// Leaves the install working, and deletes the servers that it creates.
pub async fn verify_recovery_from_restore(cluster: &Cluster) {
    let ns = cluster.create_namespace("restore").await;
    ns.create(&build_podless_fleet("a", 1, "192.0.2.1")).await;
    wait_for_ready_count(&ns, 1).await;
    // This server has no Fleet. A set may replace a Ready server while its caches are listed again
    // one by one.
    ns.create(&merge_json(
        build_podless_server("standalone"),
        json!({"metadata": {"labels": {"role": "standalone"}}}),
    ))
    .await;
    ns.wait_for_state("standalone", "Ready").await;
    let snapshot = cluster.state_directory().join("snapshot.db");
    cluster.save_etcd_snapshot(&snapshot).await;

    let config_maps = ns.objects("v1", "ConfigMap");
    config_maps
        .create(&json!({"metadata": {"name": "revision"}}))
        .await;
    for index in 0..DISCARDED_WRITE_COUNT {
        config_maps
            .patch("revision", json!({"data": {"index": index.to_string()}}))
            .await;
    }
    let server_name = allocate_server(&ns).await;
    ns.fleets()
        .patch("a", json!({"spec": {"replicas": 2}}))
        .await;
    wait_for_ready_count(&ns, 2).await;

    cluster.restore_etcd_snapshot(&snapshot).await;
    cluster.wait_for_system_ready().await;
    assert_eq!(
        get_state(&ns.game_servers().get(&server_name).await),
        "Ready"
    );
    assert_eq!(allocate_server(&ns).await, server_name);
    ns.fleets()
        .patch("a", json!({"spec": {"replicas": 4}}))
        .await;
    wait_for_ready_count(&ns, 4).await;
    // Once a new Pod runs, the restarted kubelet has also reported the system's Pods again.
    let server = build_game_server("new", &["READY"]);
    wait_until("the webhooks", async || {
        ns.game_servers().try_apply(&server).await
    })
    .await;
    ns.wait_for_state("new", "Ready").await;
    cluster.wait_for_system_ready().await;

    ns.fleets()
        .patch("a", json!({"spec": {"replicas": 0}}))
        .await;
    ns.game_servers().delete(&server_name).await;
    ns.game_servers().delete("new").await;
    wait_until("the servers to be deleted", async || {
        ns.game_servers().list().await.is_empty()
    })
    .await;
}

async fn wait_for_ready_count(ns: &Namespace, expected: usize) {
    ns.fleets()
        .wait_until("a", &format!("at {expected} Ready servers"), |fleet| {
            let status = &fleet["status"];
            status["readyReplicas"] == expected && status["replicas"] == fleet["spec"]["replicas"]
        })
        .await;
}

/// Retries with one key, so that a call whose outcome is unknown allocates no second server.
async fn allocate_server(ns: &Namespace) -> String {
    let mut request = build_allocation("a");
    request["spec"]["selectors"] = json!([{"matchLabels": {"role": "standalone"}}]);
    request["metadata"] =
        json!({"annotations": {"dromos/retry-key": fastrand::u64(..).to_string()}});
    wait_until("an allocation", async || {
        match ns.allocations().try_create(&request).await {
            Ok(response) if get_state(&response) == "Allocated" => {
                Ok(get_string(&response, "/status/gameServerName").to_owned())
            }
            result => Err(format!("{result:?}")),
        }
    })
    .await
}
