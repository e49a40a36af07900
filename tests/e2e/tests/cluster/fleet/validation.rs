//! Defaults and validation of Fleets and FleetAutoscalers, and the example manifests.

use std::time::Duration;

use dromos_e2e::{
    GameClient, Namespace, build_autoscaler, build_buffer_policy, merge_json, wait_until,
};
use serde_json::{Value, json};

use super::{FLEET_NAME, build_development_fleet};

#[tokio::test]
async fn defaults_are_applied_and_errors_name_their_field() {
    let ns = Namespace::new_idle("fleet-errors").await;
    let stored = ns
        .create(&build_development_fleet(0, json!({"replicas": null})))
        .await;
    let default_strategy = json!({
        "type": "RollingUpdate",
        "rollingUpdate": {"maxSurge": "25%", "maxUnavailable": "25%"},
    });
    let spec = &stored["spec"];
    assert_eq!(
        (&spec["replicas"], &spec["scheduling"], &spec["strategy"]),
        (&json!(0), &json!("Packed"), &default_strategy)
    );
    for (patch, field) in [
        (json!({"spec": {"replicas": -1}}), "spec.replicas"),
        (json!({"spec": {"strategy": null}}), "spec.strategy.type"),
        (
            json!({"spec": {"strategy": {"rollingUpdate": {"maxSurge": "100%"}}}}),
            "rollingUpdate.maxSurge",
        ),
        (
            json!({"spec": {"priorities": [{"type": "Players", "key": "a"}]}}),
            "spec.priorities[0].type",
        ),
        (
            json!({"spec": {"allocationOverflow": {"labels": {"a b": ""}}}}),
            "spec.allocationOverflow.labels",
        ),
        (
            json!({"spec": {"template": {"spec": {"ports": [{"name": "a"}]}}}}),
            "spec.template.spec.ports[0]",
        ),
        (
            json!({"metadata": {"annotations": {"dromos/evict-idle": "yes"}}}),
            "dromos/evict-idle",
        ),
        (
            json!({"metadata": {"annotations": {"dromos/fallback": "no"}}}),
            "dromos/fallback",
        ),
        (
            json!({"metadata": {"annotations": {"dromos/progress-deadline": "0s"}}}),
            "dromos/progress-deadline",
        ),
        (
            json!({"spec": {
                "allocationOverflow": {"annotations": {"agones.dev/dev-address": "192.0.2.9"}},
            }}),
            "spec.allocationOverflow.annotations",
        ),
        (
            json!({"spec": {
                "template": {"metadata": {"annotations": {"dromos/allocation-keys": "a"}}},
            }}),
            "spec.template.metadata.annotations",
        ),
    ] {
        let error = ns.fleets().try_patch(FLEET_NAME, patch).await.unwrap_err();
        assert!(
            error.code == 422 && error.message.contains(field),
            "{field}: {error}"
        );
    }

    let stored = ns
        .create(&merge_json(
            build_autoscaler("absent", build_buffer_policy(2, 9), 1),
            json!({"spec": {"sync": null}}),
        ))
        .await;
    assert_eq!(
        stored["spec"]["sync"],
        json!({"type": "FixedInterval", "fixedInterval": {"seconds": 30}})
    );
    for (patch, field) in [
        (
            json!({"spec": {"policy": build_buffer_policy(10, 9)}}),
            "spec.policy.buffer.maxReplicas",
        ),
        (
            json!({"spec": {"policy": {"type": "Webhook"}}}),
            "spec.policy.webhook",
        ),
        (
            json!({"metadata": {"annotations": {"dromos/scale-to-zero-after": "soon"}}}),
            "dromos/scale-to-zero-after",
        ),
    ] {
        let error = ns
            .autoscalers()
            .try_patch("absent", patch)
            .await
            .unwrap_err();
        assert!(
            error.code == 422 && error.message.contains(field),
            "{field}: {error}"
        );
    }
}

#[tokio::test]
async fn example_manifests_are_accepted_and_example_fleet_serves_player() {
    let ns = Namespace::new("fleet-examples").await;
    ns.kubectl(&[
        "create",
        "--dry-run=server",
        "--validate=strict",
        "-f",
        "examples/fleets",
    ])
    .await
    .assert_success();
    ns.kubectl(&["apply", "-f", "examples/fleets/fleet.yaml"])
        .await
        .assert_success();
    // `kubectl wait` fails if the Fleet is not yet in the API server's watch cache. A status shows
    // that it is.
    ns.fleets()
        .wait_until(FLEET_NAME, "reconciled", |fleet| {
            fleet["status"]["conditions"].is_array()
        })
        .await;
    ns.kubectl(&[
        "wait",
        "fleet",
        FLEET_NAME,
        "--for=condition=Ready",
        "--timeout=2m",
    ])
    .await
    .assert_success();
    let create_args = [
        "create",
        "-f",
        "examples/allocation.yaml",
        "-o",
        "jsonpath={.status.gameServerName}",
    ];
    let server_name = ns.kubectl(&create_args).await.assert_success();
    let game = GameClient::from_status(&ns.game_servers().get(&server_name).await);
    wait_until("the game to respond", async || {
        game.exchange_packet("hello", Duration::from_secs(1)).await
    })
    .await;
}

#[tokio::test]
async fn replace_with_the_original_manifest_gives_the_same_spec() {
    let ns = Namespace::new_idle("replace").await;
    let fleet = build_development_fleet(
        0,
        json!({"priorities": [{"type": "Counter", "key": "rooms"}]}),
    );
    let set = merge_json(
        build_development_fleet(0, json!({})),
        json!({"kind": "GameServerSet", "metadata": {"name": "standalone"}}),
    );
    let autoscaler = merge_json(
        build_autoscaler("absent", build_buffer_policy(2, 9), 1),
        json!({"spec": {"sync": null}}),
    );
    for manifest in [fleet, set, autoscaler] {
        let created = ns.create(&manifest).await;
        // kubectl reads the resourceVersion first, so a status write in between is a conflict.
        let stdout = wait_until("a replace without a conflict", async || {
            let command_output = ns
                .kubectl_with_input(&["replace", "-o", "json", "-f", "-"], &manifest.to_string())
                .await;
            if command_output.stderr.contains("Conflict") {
                None
            } else {
                Some(command_output.assert_success())
            }
        })
        .await;
        let replaced: Value = serde_json::from_str(&stdout).unwrap();
        assert_eq!(replaced["spec"], created["spec"]);
        assert_eq!(
            replaced["metadata"]["annotations"],
            created["metadata"]["annotations"]
        );
    }
}
