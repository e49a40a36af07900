//! The deletion guard. `tests/e2e/tests/install` covers `kubectl delete -f` of a whole install.

use dromos_e2e::{
    Namespace, RequestError, SYSTEM_NAMESPACE, build_allocation, build_podless_fleet, get_name,
    get_state, get_string, wait_until,
};
use serde_json::{Value, json};

/// Creates a Fleet of one development server, allocates that server, and returns its name.
async fn start_match(ns: &Namespace, fleet_name: &str) -> String {
    ns.create(&build_podless_fleet(fleet_name, 1, "192.0.2.1"))
        .await;
    let response = wait_until("an allocation", async || {
        let response = ns.create(&build_allocation(fleet_name)).await;
        (get_state(&response) == "Allocated").then_some(response)
    });
    get_string(&response.await, "/status/gameServerName").to_owned()
}

#[track_caller]
fn assert_rejected(result: Result<Value, RequestError>, expected_text: &str) {
    let rejection = result.expect_err("the deletion should be rejected");
    assert_eq!(rejection.code, 403, "{rejection}");
    assert!(rejection.message.contains(expected_text), "{rejection}");
    assert!(
        rejection.message.contains("dromos/force-delete: \"true\""),
        "{rejection}"
    );
}

#[tokio::test]
async fn fleet_or_set_with_live_match_is_not_deleted_in_any_mode() {
    let ns = Namespace::new_idle("guard").await;
    let server_name = start_match(&ns, "duel").await;
    let server_key = format!("{}/{server_name}", ns.name);
    let set_name = get_name(&ns.sets().list().await[0]).to_owned();
    for state in ["Allocated", "Reserved"] {
        // The guard follows owner references, so it needs no label.
        let patch =
            json!({"metadata": {"labels": {"agones.dev/fleet": null}}, "status": {"state": state}});
        ns.game_servers().patch(&server_name, patch).await;
        for (objects, name) in [(ns.fleets(), "duel"), (ns.sets(), set_name.as_str())] {
            for policy in ["Background", "Foreground", "Orphan"] {
                let path = format!("{}/{name}?propagationPolicy={policy}", objects.path());
                assert_rejected(
                    ns.cluster.request("DELETE", &path, &Value::Null).await,
                    &server_key,
                );
            }
            assert_rejected(
                ns.cluster
                    .request("DELETE", objects.path(), &Value::Null)
                    .await,
                &server_key,
            );
        }
    }

    ns.create(&build_podless_fleet("idle", 1, "192.0.2.1"))
        .await;
    ns.fleets().delete("idle").await;
    ns.game_servers().delete(&server_name).await;
    ns.fleets().delete("duel").await;
    wait_until("the servers to be deleted", async || {
        ns.game_servers().list().await.is_empty()
    })
    .await;
}

#[tokio::test]
async fn force_delete_annotation_and_namespace_deletion_bypass_guard() {
    let ns = Namespace::new_idle("guard-force").await;
    let (background_server, foreground_server, _) = tokio::join!(
        start_match(&ns, "background"),
        start_match(&ns, "foreground"),
        start_match(&ns, "remaining")
    );
    ns.fleets().force_delete("background").await;
    ns.kubectl(&[
        "annotate",
        "fleet",
        "foreground",
        "dromos/force-delete=true",
    ])
    .await
    .assert_success();
    ns.kubectl(&[
        "delete",
        "fleet",
        "foreground",
        "--cascade=foreground",
        "--timeout=120s",
    ])
    .await
    .assert_success();
    ns.game_servers()
        .wait_for_deletion(&background_server)
        .await;
    ns.game_servers()
        .wait_for_deletion(&foreground_server)
        .await;

    let namespaces = ns.cluster.objects("v1", "Namespace");
    namespaces.delete(&ns.name).await;
    namespaces.wait_for_deletion(&ns.name).await;
}

#[tokio::test]
async fn install_is_not_deleted_during_match() {
    let ns = Namespace::new_idle("guard-install").await;
    start_match(&ns, "duel").await;
    let dry_run_delete = async |path: &str| {
        ns.cluster
            .request("DELETE", &format!("{path}?dryRun=All"), &Value::Null)
            .await
    };
    for name in ["gameservers", "gameserversets", "fleets"] {
        let path =
            format!("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{name}.agones.dev");
        assert_rejected(dry_run_delete(&path).await, "matches are live");
    }
    for path in [
        format!("/api/v1/namespaces/{SYSTEM_NAMESPACE}"),
        format!("/api/v1/namespaces/{SYSTEM_NAMESPACE}/serviceaccounts/agones-controller"),
        format!("/api/v1/namespaces/{SYSTEM_NAMESPACE}/services/agones-controller-service"),
        format!("/apis/apps/v1/namespaces/{SYSTEM_NAMESPACE}/deployments/agones-controller"),
        "/apis/rbac.authorization.k8s.io/v1/clusterroles/agones-sdk".into(),
        "/apis/apiregistration.k8s.io/v1/apiservices/v1.allocation.agones.dev".into(),
    ] {
        assert_rejected(dry_run_delete(&path).await, "game servers exist");
    }
    dry_run_delete(&format!(
        "/api/v1/namespaces/{SYSTEM_NAMESPACE}/serviceaccounts/default"
    ))
    .await
    .unwrap();
}
