//! Fallback to the last working template, which keeps the Fleet's capacity. That template has
//! development servers, so they are Ready immediately.

use dromos_e2e::{
    Namespace, build_autoscaler, build_buffer_policy, build_game_server_spec, get_name, merge_json,
    wait_until,
};
use serde_json::{Value, json};

use super::{
    FLEET_NAME, allocate_server, build_development_fleet, list_server_names, patch_fleet_spec,
    set_server_state, wait_for_condition, wait_for_replica_counts,
};

const OLD_VERSION_SELECTOR: &str = "version=old";

/// Creates a Fleet with the label `version=old`, and waits until it is Ready. The game's arguments
/// contain characters that the API server escapes when it patches a ControllerRevision.
async fn start_working_fleet(ns: &Namespace, replicas: usize) {
    let template = json!({
        "metadata": {"labels": {"version": "old"}},
        "spec": build_game_server_spec(&["ECHO <&>"]),
    });
    let mut fleet = build_development_fleet(
        replicas,
        json!({"template": merge_json(template, json!({"spec": {"ports": null}}))}),
    );
    fleet["metadata"]["annotations"] = json!({"dromos/progress-deadline": "20s"});
    ns.create(&fleet).await;
    wait_for_replica_counts(ns, replicas, 0).await;
}

async fn deploy_server_spec(ns: &Namespace, spec: Value) {
    patch_fleet_spec(ns, json!({"template": {"metadata": null, "spec": spec}})).await;
}

async fn wait_for_old_servers(ns: &Namespace, min_count: usize) {
    wait_until(
        &format!("{min_count} Ready servers of the old version"),
        async || {
            let names = list_server_names(ns, "Ready", OLD_VERSION_SELECTOR).await;
            if names.len() >= min_count {
                Ok(())
            } else {
                Err(format!("there were {names:?}"))
            }
        },
    )
    .await;
}

#[tokio::test]
async fn unschedulable_version_leaves_capacity_with_old_version() {
    let ns = Namespace::new_idle("no-node").await;
    start_working_fleet(&ns, 8).await;
    deploy_server_spec(
        &ns,
        json!({"template": {"spec": {"nodeSelector": {"pool": "misspelt"}}}}),
    )
    .await;
    wait_until("the scheduler's result", async || {
        !list_server_names(&ns, "Starting", "").await.is_empty()
    })
    .await;
    for _ in 0..10 {
        wait_for_old_servers(&ns, 6).await;
        let server_name = allocate_server(&ns).await;
        set_server_state(&ns, &server_name, "Shutdown").await;
    }
    let message = wait_for_condition(ns.fleets(), "Stalled", "True", "Unschedulable").await;
    assert!(message.contains("node affinity/selector"), "{message}");
    wait_for_old_servers(&ns, 8).await;
}

#[tokio::test]
async fn old_version_follows_the_autoscaler_while_the_new_one_hangs() {
    let ns = Namespace::new_idle("hanging").await;
    start_working_fleet(&ns, 2).await;
    ns.create(&build_autoscaler(FLEET_NAME, build_buffer_policy(2, 20), 1))
        .await;
    deploy_server_spec(&ns, build_game_server_spec(&[])).await;
    wait_until("the new set", async || ns.sets().list().await.len() == 2).await;
    for _ in 0..5 {
        allocate_server(&ns).await;
    }
    wait_for_old_servers(&ns, 2).await;
    let message =
        wait_for_condition(ns.fleets(), "Stalled", "True", "ProgressDeadlineExceeded").await;
    assert!(message.contains("20s"), "{message}");
    wait_for_old_servers(&ns, 2).await;
}

async fn assert_old_version_returns(namespace_prefix: &str, spec: Value, expected_cause: &str) {
    let ns = Namespace::new_idle(namespace_prefix).await;
    start_working_fleet(&ns, 2).await;
    ns.fleets()
        .patch(
            FLEET_NAME,
            json!({"metadata": {"annotations": {"dromos/progress-deadline": null}}}),
        )
        .await;
    let old_set_name = get_name(&ns.sets().list().await[0]).to_owned();
    let mut watch = ns.game_servers().watch().await;
    deploy_server_spec(&ns, spec).await;
    ns.sets().wait_for_deletion(&old_set_name).await;

    let is_fallback_server = |server: &Value| {
        server["metadata"]["labels"]["version"] == "old"
            && server["metadata"]["labels"]["agones.dev/gameserverset"] != old_set_name
    };
    watch
        .wait_until("a server of the old version", is_fallback_server)
        .await;
    wait_for_old_servers(&ns, 2).await;
    let message = wait_for_condition(ns.fleets(), "Stalled", "True", "ServersFailing").await;
    assert!(message.contains(expected_cause), "{message}");
    assert_eq!(
        ns.wait_for_event("Fleet", FLEET_NAME, "revision 1 serves")
            .await["reason"],
        "FallingBack"
    );
    let revisions = ns.objects("apps/v1", "ControllerRevision").list().await;
    assert_eq!(revisions.len(), 2);
}

#[tokio::test]
async fn old_version_returns_when_the_new_one_exits_after_ready() {
    let spec = build_game_server_spec(&["READY", "SLEEP 25", "EXIT 3"]);
    assert_old_version_returns("late-exit", spec, "exited with code 3").await;
}

#[tokio::test]
async fn old_version_returns_when_the_new_one_never_pings() {
    let spec = merge_json(
        build_game_server_spec(&["PINGS off", "READY"]),
        json!({"health": {"failureThreshold": 5}}),
    );
    assert_old_version_returns("no-pings", spec, "health pings").await;
}
