//! Fleets whose servers crash, cannot start or exceed a quota.

use std::time::Duration;

use dromos_e2e::{
    Namespace, TEST_TIMEOUT, assert_holds_for, build_fleet, build_game_server_spec,
    wait_until_with_timeout,
};
use serde_json::{Value, json};

use super::{
    FLEET_NAME, build_development_fleet, count_server_creates, list_server_names, patch_fleet_spec,
    wait_for_condition, wait_for_replica_counts,
};

const FAILED_AT_ANNOTATION: &str = "agones.dev/unhealthy-before-ready-at";

#[tokio::test]
async fn failing_template_keeps_old_servers_and_reports_cause() {
    let ns = Namespace::new("failing").await;
    let working_fleet = build_development_fleet(4, json!({}));
    ns.create(&working_fleet).await;
    wait_for_replica_counts(&ns, 4, 0).await;
    let old_names = list_server_names(&ns, "Ready", "").await;

    let missing_image_container =
        json!({"name": "game", "image": "local/absent:dev", "imagePullPolicy": "Never"});
    for (spec, reason, expected_text) in [
        (
            build_game_server_spec(&["EXIT 3"]),
            "ServersFailing",
            "exited with code 3",
        ),
        (
            json!({"template": {"spec": {"containers": [missing_image_container]}}}),
            "CannotStart",
            "local/absent:dev",
        ),
    ] {
        patch_fleet_spec(&ns, json!({"template": {"metadata": null, "spec": spec}})).await;
        let message = wait_for_condition(ns.fleets(), "Stalled", "True", reason).await;
        assert!(message.contains(expected_text), "{message}");
        assert_eq!(
            ns.wait_for_event("Fleet", FLEET_NAME, expected_text).await["type"],
            "Warning"
        );
        wait_for_condition(ns.fleets(), "Available", "True", "EnoughReady").await;
        assert_eq!(list_server_names(&ns, "Ready", "").await, old_names);
    }
    ns.kubectl(&[
        "wait",
        "fleet",
        FLEET_NAME,
        "--for=condition=Ready",
        "--timeout=1s",
    ])
    .await
    .assert_failure();

    let mut rollback = working_fleet;
    rollback["spec"]["template"]["spec"]["ports"] = Value::Null;
    ns.fleets().patch(FLEET_NAME, rollback).await;
    wait_for_condition(ns.fleets(), "Ready", "True", "ServersReady").await;
    assert_eq!(list_server_names(&ns, "Ready", "").await, old_names);
}

#[tokio::test]
async fn exceeded_quota_limits_creates_and_sets_stalled_condition() {
    let ns = Namespace::new_idle("quota").await;
    let quotas = ns.objects("v1", "ResourceQuota");
    quotas
        .create(&json!({"metadata": {"name": "few"}, "spec": {"hard": {"pods": "5"}}}))
        .await;
    quotas
        .wait_until("few", "initialized", |quota| {
            quota["status"]["used"]["pods"] == "0"
        })
        .await;
    ns.create(&build_fleet(FLEET_NAME, 20, &["READY"])).await;
    let observation_timer = tokio::time::sleep(Duration::from_secs(120));

    let message = wait_for_condition(ns.fleets(), "Stalled", "True", "QuotaExceeded").await;
    assert!(message.contains("exceeded quota: few"), "{message}");
    observation_timer.await;
    assert!(
        count_server_creates(&ns) < 100,
        "{} creates",
        count_server_creates(&ns)
    );
    assert_holds_for(Duration::from_secs(1), "five Ready", async || {
        list_server_names(&ns, "Ready", "").await.len() == 5
    })
    .await;
    wait_for_condition(ns.fleets(), "Stalled", "True", "QuotaExceeded").await;

    quotas.delete("few").await;
    wait_for_replica_counts(&ns, 20, 0).await;
    wait_for_condition(ns.fleets(), "Ready", "True", "ServersReady").await;
}

#[tokio::test]
async fn server_that_fails_before_ready_counts_as_replica_until_template_is_fixed() {
    let ns = Namespace::new_idle("retained").await;
    ns.create(&build_fleet(FLEET_NAME, 1, &["EXIT 3"])).await;
    let list_failed = async || list_server_names(&ns, "Unhealthy", "").await;
    // The first failure is not retained, so this spans several Pods on a busy kubelet.
    let retained_names = wait_until_with_timeout(
        3 * TEST_TIMEOUT,
        "an Unhealthy server that stays and counts as the replica",
        async || {
            let failed_names = list_failed().await;
            tokio::time::sleep(Duration::from_secs(5)).await;
            let is_counted = ns.fleets().get(FLEET_NAME).await["status"]["replicas"] == 1;
            let servers = ns.game_servers().list().await;
            let is_annotated = |server: &Value| {
                server["metadata"]["annotations"][FAILED_AT_ANNOTATION].is_string()
            };
            let is_retained = failed_names.len() == 1 && list_failed().await == failed_names;
            let is_only_server = servers.len() == 1 && is_annotated(&servers[0]);
            (is_retained && is_counted && is_only_server).then_some(failed_names)
        },
    )
    .await;
    wait_for_condition(ns.fleets(), "Stalled", "True", "ServersFailing").await;

    patch_fleet_spec(
        &ns,
        json!({"template": {"spec": build_game_server_spec(&["READY"])}}),
    )
    .await;
    wait_for_replica_counts(&ns, 1, 0).await;
    ns.game_servers()
        .wait_for_deletion(retained_names.first().unwrap())
        .await;
}
