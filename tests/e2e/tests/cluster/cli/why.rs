//! `dromos why`, for GameServers and Fleets.

use dromos_e2e::{
    GAME_IMAGE, Namespace, build_fleet, build_game_server, get_string, merge_json, wait_until,
};
use serde_json::{Value, json};

use super::{run_dromos, run_dromos_json};

/// Repeats `dromos why` for `name` until its output contains all of `expected_texts`.
async fn wait_for_diagnosis(ns: &Namespace, name: &str, expected_texts: &[&str]) {
    wait_until(
        &format!("why {name} to print {expected_texts:?}"),
        async || {
            let diagnosis = run_dromos(ns, &format!("why {name}"), "")
                .await
                .assert_success();
            if expected_texts
                .iter()
                .all(|expected_text| diagnosis.contains(expected_text))
            {
                Ok(())
            } else {
                Err(diagnosis)
            }
        },
    )
    .await;
}

/// Builds a GameServer patch that merges `fields` into the game container.
fn build_container_patch(fields: Value) -> Value {
    let container = merge_json(json!({"name": "game", "image": GAME_IMAGE}), fields);
    json!({"spec": {"template": {"spec": {"containers": [container]}}}})
}

#[tokio::test]
async fn why_diagnoses_blocked_and_terminated_servers() {
    let ns = Namespace::new("cli-why").await;
    let build_pod_patch = |fields: Value| json!({"spec": {"template": {"spec": fields}}});
    let secret_env =
        json!([{"name": "KEY", "valueFrom": {"secretKeyRef": {"name": "missing", "key": "key"}}}]);
    let container_with_mount = json!({
        "name": "game",
        "image": GAME_IMAGE,
        "volumeMounts": [{"name": "maps", "mountPath": "/maps"}],
    });
    let short_health_timeout = json!({
        "spec": {"health": {"initialDelaySeconds": 1, "periodSeconds": 2, "failureThreshold": 1}},
    });
    let cases: [(&str, &[&str], Value, &[&str]); 9] = [
        (
            "fine",
            &["READY"],
            json!({}),
            &["GameServer fine is Ready at 10.77.0.1, port "],
        ),
        (
            "huge",
            &[],
            build_container_patch(json!({"resources": {"requests": {"cpu": 9000}}})),
            &["No node has room", "Insufficient cpu"],
        ),
        (
            "selector",
            &[],
            build_pod_patch(json!({"nodeSelector": {"gpu": "yes"}})),
            &["No node meets the Pod's nodeSelector"],
        ),
        (
            "typo",
            &[],
            build_container_patch(json!({"image": "local/typo:1", "imagePullPolicy": "Never"})),
            &["local/typo:1 cannot be pulled"],
        ),
        (
            "secret",
            &[],
            build_container_patch(json!({"env": secret_env})),
            &["The game cannot be started.", "\"missing\" not found"],
        ),
        (
            "volume",
            &[],
            build_pod_patch(json!({
                "containers": [container_with_mount],
                "volumes": [{"name": "maps", "configMap": {"name": "maps"}}],
            })),
            &["A volume cannot be mounted.", "\"maps\" not found"],
        ),
        (
            "not-ready",
            &[],
            json!({}),
            &[
                "its state is Scheduled",
                "The game runs, but has not called Ready.",
            ],
        ),
        (
            "crash",
            &["READY", "JUMP"],
            json!({}),
            &[
                "is Unhealthy",
                "The game exited with code 101.",
                "JUMP is no command",
            ],
        ),
        (
            "no-pings",
            &["READY", "PINGS off"],
            short_health_timeout,
            &["The game stopped sending health pings."],
        ),
    ];
    for (name, script, patch, _) in &cases {
        ns.create(&merge_json(build_game_server(name, script), patch.clone()))
            .await;
    }
    for (name, _, _, expected_texts) in cases {
        wait_for_diagnosis(&ns, name, expected_texts).await;
        assert_eq!(
            run_dromos_json(&ns, &format!("why gs/{name}")).await["ok"],
            name == "fine"
        );
    }
    ns.game_servers().delete("crash").await;
    wait_for_diagnosis(
        &ns,
        "crash",
        &["GameServer crash is gone.", "exited with code 101"],
    )
    .await;
}

#[tokio::test]
async fn why_groups_causes_of_missing_fleet_replicas() {
    let ns = Namespace::new_idle("cli-short").await;
    let unschedulable_patch =
        build_container_patch(json!({"resources": {"requests": {"cpu": 9000}}}));
    ns.create(&merge_json(
        build_fleet("huge", 4, &[]),
        json!({"spec": {"template": unschedulable_patch}}),
    ))
    .await;
    wait_for_diagnosis(
        &ns,
        "huge",
        &[
            "Fleet huge lacks 4 of its 4 servers",
            "No node has room",
            "and 1 other\n",
        ],
    )
    .await;
    let diagnosis = run_dromos_json(&ns, "why fleet huge").await;
    assert!(
        diagnosis["ok"] == false
            && get_string(&diagnosis, "/causes/0/servers/3").starts_with("huge-"),
        "{diagnosis}"
    );

    ns.objects("v1", "ResourceQuota")
        .create(&json!({"metadata": {"name": "none"}, "spec": {"hard": {"pods": 0}}}))
        .await;
    ns.objects("v1", "ResourceQuota")
        .wait_until("none", "initialized", |quota| {
            quota["status"]["used"].is_object()
        })
        .await;
    ns.create(&build_fleet("capped", 1, &["READY"])).await;
    wait_for_diagnosis(
        &ns,
        "capped",
        &["quota allows no further Pod", "exceeded quota"],
    )
    .await;
}
