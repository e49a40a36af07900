//! Ownership of GameServerSets, and which set is current for a Fleet's template.

use std::time::Duration;

use axum::Json;
use base64::prelude::{BASE64_STANDARD, Engine};
use dromos_e2e::{Namespace, assert_holds_for, get_name, get_string, merge_json, wait_until};
use serde_json::{Value, json};

use super::{
    FLEET_NAME, build_development_fleet, list_server_names, patch_fleet_spec, wait_for_condition,
    wait_for_replica_counts,
};
use crate::support::webhook_server::serve_webhook;

async fn list_set_names(ns: &Namespace) -> Vec<String> {
    ns.sets()
        .list()
        .await
        .iter()
        .map(|set| get_name(set).to_owned())
        .collect()
}

#[tokio::test]
async fn fleet_adopts_its_orphaned_set_and_set_its_orphaned_servers() {
    let ns = Namespace::new_idle("orphans").await;
    ns.create(&build_development_fleet(3, json!({}))).await;
    wait_for_replica_counts(&ns, 3, 0).await;
    let set_names = list_set_names(&ns).await;

    ns.kubectl(&["delete", "fleet", FLEET_NAME, "--cascade=orphan"])
        .await
        .assert_success();
    let set = ns.sets().get(&set_names[0]).await;
    ns.kubectl(&["delete", "gameserverset", &set_names[0], "--cascade=orphan"])
        .await
        .assert_success();
    let restored_metadata = json!({"name": set_names[0], "labels": set["metadata"]["labels"]});
    ns.create(&json!({
        "apiVersion": set["apiVersion"],
        "kind": set["kind"],
        "metadata": restored_metadata,
        "spec": set["spec"],
    }))
    .await;
    // A Fleet that is reconciled before the watch delivers the set would create a second one.
    wait_until("the controller to observe the set", async || {
        let set = ns.sets().get(&set_names[0]).await;
        set["status"]["readyReplicas"] == 3
    })
    .await;
    ns.create(&build_development_fleet(3, json!({}))).await;
    wait_for_replica_counts(&ns, 3, 0).await;
    // If its watch lags, the set may create servers before it observes the orphans. It then deletes
    // the surplus.
    let set_uid = ns.sets().get(&set_names[0]).await["metadata"]["uid"].take();
    wait_until("three servers, all owned by the set", async || {
        let servers = ns.game_servers().list().await;
        servers.len() == 3
            && servers
                .iter()
                .all(|server| server["metadata"]["ownerReferences"][0]["uid"] == set_uid)
    })
    .await;
    assert_eq!(list_set_names(&ns).await, set_names);

    patch_fleet_spec(
        &ns,
        json!({"template": {"metadata": {"labels": {"version": "2"}}}}),
    )
    .await;
    wait_until("the old version to be deleted", async || {
        list_server_names(&ns, "Ready", "!version").await.is_empty()
    })
    .await;
    wait_for_replica_counts(&ns, 3, 0).await;
}

#[tokio::test]
async fn set_regains_its_fleet_label() {
    let ns = Namespace::new_idle("set-label").await;
    ns.create(&build_development_fleet(1, json!({}))).await;
    wait_for_replica_counts(&ns, 1, 0).await;
    let set_name = &list_set_names(&ns).await[0];
    ns.sets()
        .patch(
            set_name,
            json!({"metadata": {"labels": {"agones.dev/fleet": null}}}),
        )
        .await;
    patch_fleet_spec(&ns, json!({"replicas": 3})).await;
    wait_for_replica_counts(&ns, 3, 0).await;
    assert_eq!(
        list_server_names(&ns, "Ready", "agones.dev/fleet=duel")
            .await
            .len(),
        3
    );
    ns.sets()
        .wait_until(set_name, "labelled", |set| {
            set["metadata"]["labels"]["agones.dev/fleet"] == FLEET_NAME
        })
        .await;
}

#[tokio::test]
async fn empty_namespace_selector_starts_a_rollout() {
    let ns = Namespace::new_idle("empty-selector").await;
    let build_spec = |term: Value| {
        let affinity =
            json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}});
        json!({"template": {"spec": {"template": {"spec": {"affinity": affinity}}}}})
    };
    ns.create(&build_development_fleet(
        1,
        build_spec(json!({"topologyKey": "zone"})),
    ))
    .await;
    wait_for_replica_counts(&ns, 1, 0).await;
    let old_servers = list_server_names(&ns, "Ready", "").await;
    patch_fleet_spec(
        &ns,
        build_spec(json!({"topologyKey": "zone", "namespaceSelector": {}})),
    )
    .await;
    wait_until("the old server to be deleted", async || {
        list_server_names(&ns, "Ready", "")
            .await
            .is_disjoint(&old_servers)
    })
    .await;
    wait_for_replica_counts(&ns, 1, 0).await;
}

#[tokio::test]
async fn set_that_another_webhook_rewrites_stays_current() {
    const IMAGE_POINTER: &str = "/spec/template/spec/template/spec/containers/0/image";
    let ns = Namespace::new_idle("rewritten").await;
    let rewrite_image = async |Json(review): Json<Value>| {
        let patch = json!([{"op": "replace", "path": IMAGE_POINTER, "value": "mirror/game:1"}]);
        let patch = BASE64_STANDARD.encode(patch.to_string());
        let response = json!({
            "uid": review["request"]["uid"],
            "allowed": true,
            "patchType": "JSONPatch",
            "patch": patch,
        });
        Json(json!({
            "apiVersion": review["apiVersion"],
            "kind": review["kind"],
            "response": response,
        }))
    };
    let router = axum::Router::new().route("/", axum::routing::post(rewrite_image));
    let webhook = json!({
        "name": "mirror.example.com",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": serve_webhook(router).await,
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": ns.name}},
        "rules": [
            {
                "apiGroups": ["agones.dev"],
                "apiVersions": ["v1"],
                "resources": ["gameserversets"],
                "operations": ["CREATE"],
            },
        ],
    });
    let configurations = ns.cluster.objects(
        "admissionregistration.k8s.io/v1",
        "MutatingWebhookConfiguration",
    );
    configurations
        .create(&json!({"metadata": {"name": ns.name}, "webhooks": [webhook]}))
        .await;
    let probe_set = merge_json(
        build_development_fleet(0, json!({})),
        json!({"kind": "GameServerSet"}),
    );
    wait_until("the API server to call the webhook", async || {
        let path = format!("{}?dryRun=All", ns.sets().path());
        let result = ns.cluster.request("POST", &path, &probe_set).await;
        result.is_ok_and(|set| get_string(&set, IMAGE_POINTER) == "mirror/game:1")
    })
    .await;

    ns.create(&build_development_fleet(2, json!({}))).await;
    wait_for_condition(ns.fleets(), "Ready", "True", "ServersReady").await;
    let set_names = list_set_names(&ns).await;
    assert_holds_for(Duration::from_secs(3), "the same set", async || {
        list_set_names(&ns).await == set_names
    })
    .await;
    assert_eq!(set_names.len(), 1);
    configurations.delete(&ns.name).await;
}
