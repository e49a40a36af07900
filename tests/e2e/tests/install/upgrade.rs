//! Upgrade, certificate rotation and uninstall of a default install, with Helm's server-side apply.

use std::time::Duration;

use dromos_e2e::{Cluster, Namespace, build_fleet, build_game_server, get_name, wait_until};
use serde_json::{Value, json};

use crate::certificates::{
    CustomCertificate, WEBHOOK_SECRET, renew_certificate, wait_for_webhook_certificate,
};
use crate::common::{
    assert_uninstalled, build_test_values, create_remote_policy, create_system_namespace,
    deploy_chart, get_pod_identity, get_system_resources, run_helm, start_cluster,
};
use crate::matchmaker::Matchmaker;
use crate::workload::{assert_echo, create_and_allocate, run_with_workload};

const SERVER_SIDE_FLAG: &str = "--server-side=true";

#[tokio::test]
async fn upgrades_and_rotations_preserve_availability_and_uninstall_removes_all_objects() {
    let cluster = start_cluster().await;
    create_system_namespace(&cluster).await;
    deploy_chart(
        &cluster,
        "dromos",
        SERVER_SIDE_FLAG,
        &build_test_values(json!({})),
    )
    .await;
    cluster.wait_for_system_ready().await;

    let ns = cluster.create_namespace("games").await;
    ns.create(&build_fleet("idle", 1, &["READY"])).await;
    let game = ns.start_game(&build_game_server("match", &["READY"])).await;
    game.send_command("ALLOCATE").await;
    let is_running = |pod: &Value| pod["status"]["containerStatuses"][0]["started"] == true;
    let initial_pod = get_pod_identity(&ns.pods().wait_until("match", "running", is_running).await);
    crate::argocd::verify_argocd_health(&ns, "idle", "match").await;
    crate::user_roles::verify_user_permissions(&ns).await;

    let matchmaker = Matchmaker::with_default_certificates(&cluster).await;
    run_with_workload(
        rotate_and_upgrade_twice(&cluster),
        Duration::from_millis(500),
        async |round_index| {
            create_and_allocate(&ns, &matchmaker, &format!("round-{round_index}")).await;
            assert_echo(game, "ECHO still here").await;
        },
    )
    .await;
    assert_eq!(get_pod_identity(&ns.pods().get("match").await), initial_pod);

    verify_uninstall_is_rejected(&ns).await;
    create_and_allocate(&ns, &matchmaker, "after-rejection").await;
    assert_echo(game, "ECHO still here").await;
    crate::restore::verify_recovery_from_restore(&cluster).await;
    assert_echo(game, "ECHO still here").await;
    verify_forced_uninstall_removes_all_objects(&ns).await;
}

/// Each upgrade replaces every system Pod. The first runs concurrently with certificate rotation,
/// and the second installs a custom webhook certificate.
async fn rotate_and_upgrade_twice(cluster: &Cluster) {
    let upgrade = async |feature_gates: &str, extensions: Value| {
        let list_pods = async || get_system_resources(cluster, "v1", "Pod").list().await;
        let old_pods = list_pods().await;
        let values = json!({"agones": {"featureGates": feature_gates, "extensions": extensions}});
        deploy_chart(
            cluster,
            "dromos",
            SERVER_SIDE_FLAG,
            &build_test_values(values),
        )
        .await;
        let is_old = |pod: &Value| {
            old_pods
                .iter()
                .any(|old_pod| get_name(old_pod) == get_name(pod))
        };
        wait_until("the old Pods to be deleted", async || {
            !list_pods().await.iter().any(is_old)
        })
        .await;
    };
    tokio::join!(
        upgrade("Example=true", json!({})),
        renew_certificate(cluster, WEBHOOK_SECRET),
        renew_certificate(cluster, "dromos-allocation-channel"),
        renew_certificate(cluster, "allocator-tls"),
    );
    let certificate = CustomCertificate::for_webhooks();
    upgrade(
        "Example=false",
        json!({"tlsCert": certificate.chain(), "tlsKey": certificate.key}),
    )
    .await;
    wait_for_webhook_certificate(cluster, &certificate).await;
}

async fn verify_uninstall_is_rejected(ns: &Namespace) {
    let rejection = run_helm(&ns.cluster, "uninstall dromos")
        .await
        .assert_failure();
    assert!(
        rejection.contains("matches are live") && rejection.contains(&format!("{}/match", ns.name)),
        "{rejection}"
    );
    run_helm(&ns.cluster, "rollback dromos 3")
        .await
        .assert_success();
    assert!(
        run_helm(&ns.cluster, "status dromos")
            .await
            .assert_success()
            .contains("STATUS: deployed")
    );
}

async fn verify_forced_uninstall_removes_all_objects(ns: &Namespace) {
    let cluster = &ns.cluster;
    create_remote_policy(ns).await;
    let unrelated = cluster.create_namespace("unrelated").await;
    let force_patch = json!({"metadata": {"annotations": {"dromos/force-uninstall": "true"}}});
    get_system_resources(cluster, "apps/v1", "Deployment")
        .patch("agones-controller", force_patch)
        .await;
    run_helm(cluster, "uninstall dromos").await.assert_success();
    assert_uninstalled(cluster).await;
    wait_until("the games' Pods to be deleted", async || {
        ns.pods().list().await.is_empty()
    })
    .await;

    let namespaces = cluster.objects("v1", "Namespace");
    let delete = async |name| {
        namespaces.delete(name).await;
        namespaces.wait_for_deletion(name).await;
    };
    tokio::join!(delete(&ns.name), delete(&unrelated.name));
}
