//! Objects stored by release 0.1.0 (`tests/fixtures/format-1`) still work on a real cluster.

use std::time::Duration;

use dromos_e2e::{
    Namespace, ResourceClient, assert_holds_for, build_allocation, build_podless_server, get_name,
    get_project_path, get_string, merge_json, wait_until,
};
use serde_json::{Value, json};

/// Returns the fixture without the fields that tie it to the cluster which stored it.
fn read_fixture(name: &str) -> Value {
    let path = get_project_path(&format!("tests/fixtures/format-1/{name}.json"));
    let metadata = json!({
        "namespace": null,
        "uid": null,
        "resourceVersion": null,
        "ownerReferences": null,
        "managedFields": null,
    });
    let content = std::fs::read_to_string(path).unwrap();
    merge_json(
        serde_json::from_str(&content).unwrap(),
        json!({"metadata": metadata}),
    )
}

#[tokio::test]
async fn stored_set_stays_current_for_its_fleet() {
    let ns = Namespace::new_idle("stored-set").await;
    let no_replicas = json!({"spec": {"replicas": 0}});
    let set = ns
        .create(&merge_json(read_fixture("set"), no_replicas.clone()))
        .await;
    assert_eq!(
        set["spec"]["template"],
        read_fixture("set")["spec"]["template"]
    );
    // A status shows that the set is in the controller's cache.
    ns.sets()
        .wait_until(get_name(&set), "reconciled", |set| {
            set["status"].is_object()
        })
        .await;
    ns.create(&merge_json(read_fixture("fleet"), no_replicas))
        .await;
    ns.fleets()
        .patch("duel", json!({"spec": {"replicas": 1}}))
        .await;
    ns.sets()
        .wait_until(get_name(&set), "scaled", |set| set["spec"]["replicas"] == 1)
        .await;
    assert_holds_for(Duration::from_secs(2), "one set", async || {
        ns.sets().list().await.len() == 1
    })
    .await;
    assert_eq!(
        ns.create(&read_fixture("autoscaler")).await["spec"],
        read_fixture("autoscaler")["spec"]
    );
}

#[tokio::test]
async fn stored_retry_key_returns_its_server() {
    let ns = Namespace::new_idle("stored-key").await;
    // The key's digest covers the namespace's name.
    let namespace =
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "format-1"}});
    ns.cluster
        .objects("v1", "Namespace")
        .apply(&namespace)
        .await;
    let get_objects = |api_version, kind| -> ResourceClient {
        ns.cluster.objects_in("format-1", api_version, kind)
    };
    let policies = get_objects("multicluster.agones.dev/v1", "GameServerAllocationPolicy");
    assert_eq!(
        policies.apply(&read_fixture("policy")).await["spec"],
        read_fixture("policy")["spec"]
    );

    // A development server needs no Pod. It gets the fixture's annotations, with the retry key's
    // timestamp set to the current time.
    let stored = read_fixture("server-allocated");
    let (digest, _) = get_string(&stored, "/metadata/annotations/dromos~1allocation-keys")
        .split_once('.')
        .unwrap();
    let mut annotations = stored["metadata"]["annotations"].clone();
    annotations["dromos/allocation-keys"] =
        format!("{digest}.{}", jiff::Timestamp::now().as_second()).into();
    let servers = get_objects("agones.dev/v1", "GameServer");
    let server = servers.create(&build_podless_server("stored-")).await;
    let name = get_name(&server).to_owned();
    servers
        .wait_until(&name, "Ready", |server| {
            server["status"]["state"] == "Ready"
        })
        .await;
    let status = json!({"state": "Allocated", "counters": stored["status"]["counters"]});
    servers
        .patch(
            &name,
            json!({"metadata": {"annotations": annotations}, "status": status}),
        )
        .await;

    let request = merge_json(
        build_allocation("duel"),
        json!({"metadata": {"annotations": {"dromos/retry-key": "match-1"}}}),
    );
    let allocations = get_objects("allocation.agones.dev/v1", "GameServerAllocation");
    wait_until("the key's server", async || {
        allocations.create(&request).await["status"]["gameServerName"] == name
    })
    .await;
    servers.delete(&name).await;
    policies.delete("local").await;
}
