//! An upgrade from an earlier release, during a match.

use std::path::PathBuf;
use std::time::Duration;

use dromos_e2e::{
    CommandOutput, GameClient, Namespace, SYSTEM_NAMESPACE, assert_holds_for, build_allocation,
    build_fleet, build_game_server, get_build_directory, get_name, get_state, get_string,
    merge_json, wait_until,
};
use serde_json::{Value, json};

use crate::common::{
    CHART_PATH, build_test_values, create_system_namespace, deploy_chart, get_pod_identity,
    get_system_resources, start_cluster,
};

const SERVER_SIDE_FLAG: &str = "--server-side=true";

#[tokio::test]
#[ignore = "needs DROMOS_PREVIOUS_RELEASE"]
async fn upgrade_keeps_old_sidecars_writing_and_rolls_no_fleet() {
    let checkout = std::env::var_os("DROMOS_PREVIOUS_RELEASE").map(PathBuf::from);
    let checkout =
        checkout.expect("DROMOS_PREVIOUS_RELEASE must name a checkout after `cargo xtask images`");
    let cluster = start_cluster().await;
    // Both releases' images have the same tags, so the last one loaded is what new containers run.
    cluster
        .load_images(&checkout.join("target/dist/images"))
        .await;
    create_system_namespace(&cluster).await;
    let mut command = cluster.build_command("helm");
    command
        .args(["install", "dromos"])
        .arg(checkout.join(CHART_PATH));
    command.args([
        "--namespace",
        SYSTEM_NAMESPACE,
        SERVER_SIDE_FLAG,
        "--wait",
        "--values=-",
    ]);
    CommandOutput::capture(&mut command, &build_test_values(json!({})).to_string())
        .await
        .assert_success();
    cluster.wait_for_system_ready().await;

    let ns = cluster.create_namespace("games").await;
    let counters =
        json!({"spec": {"template": {"spec": {"counters": {"rooms": {"capacity": 10}}}}}});
    ns.create(&merge_json(build_fleet("a", 2, &["READY"]), counters))
        .await;
    ns.fleets()
        .wait_until("a", "Ready", |fleet| fleet["status"]["readyReplicas"] == 2)
        .await;
    let request = merge_json(
        build_allocation("a"),
        json!({"metadata": {"annotations": {"dromos/retry-key": "match-1"}}}),
    );
    let allocation = ns.create(&request).await;
    let server_name = get_string(&allocation, "/status/gameServerName");
    for server in ns.game_servers().list().await {
        let is_started = |pod: &Value| pod["status"]["containerStatuses"][0]["started"] == true;
        ns.pods()
            .wait_until(get_name(&server), "running", is_started)
            .await;
    }
    let identities = list_identities(&ns).await;

    cluster
        .load_images(&get_build_directory().join("images"))
        .await;
    let system_pods = get_system_resources(&cluster, "v1", "Pod");
    let old_pods = system_pods.list().await;
    // The changed value replaces every Pod of the system, which the unchanged tag would not.
    deploy_chart(
        &cluster,
        "dromos",
        SERVER_SIDE_FLAG,
        &build_test_values(json!({"agones": {"featureGates": "Example=true"}})),
    )
    .await;
    for pod in &old_pods {
        system_pods.wait_for_deletion(get_name(pod)).await;
    }
    cluster.wait_for_system_ready().await;

    assert_eq!(
        get_string(&ns.create(&request).await, "/status/gameServerName"),
        server_name
    );
    let game = GameClient::from_status(&allocation);
    game.send_command(
        "LABEL map harbor\n\
         SDK PATCH /v1beta1/counters/rooms {\"countDiff\": 1}\n\
         SDK POST /dromos/v1/flush",
    )
    .await;
    let server = ns.game_servers().get(server_name).await;
    assert_eq!(get_state(&server), "Allocated");
    assert_eq!(server["metadata"]["labels"]["agones.dev/sdk-map"], "harbor");
    assert_eq!(server["status"]["counters"]["rooms"]["count"], 1);
    assert_holds_for(Duration::from_secs(10), "no rollout", async || {
        list_identities(&ns).await == identities
    })
    .await;

    game.send_command("READY").await;
    ns.wait_for_state(server_name, "Ready").await;
    for _ in 0..2 {
        wait_until("an allocation", async || {
            get_state(&ns.create(&build_allocation("a")).await) == "Allocated"
        })
        .await;
    }
    ns.start_game(&build_game_server("new", &["READY"])).await;
}

/// Returns a value that changes if a set or a Pod is replaced, or a container restarts.
async fn list_identities(ns: &Namespace) -> Value {
    let set_uids: Vec<_> = ns
        .sets()
        .list()
        .await
        .iter()
        .map(|set| set["metadata"]["uid"].clone())
        .collect();
    let pod_identities: Vec<Value> = ns
        .pods()
        .list()
        .await
        .iter()
        .map(get_pod_identity)
        .collect();
    json!([set_uids, pod_identities])
}
