//! The Pod that is built for a GameServer, its eviction, its startup failures and its write count.

use dromos_e2e::{Namespace, RequestError, build_game_server, get_state, merge_json, wait_until};
use serde_json::{Value, json};

use super::{
    build_container, build_pod_patch, build_ready_server, wait_for_running_pod, wait_for_warning,
};

async fn wait_for_pod(ns: &Namespace, name: &str) -> Value {
    ns.pods().wait_until(name, "created", |_| true).await
}

async fn evict_pod(ns: &Namespace, name: &str) -> Result<Value, RequestError> {
    let eviction =
        json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}});
    ns.cluster
        .request(
            "POST",
            &format!("{}/{name}/eviction", ns.pods().path()),
            &eviction,
        )
        .await
}

#[tokio::test]
async fn pod_is_template_plus_sidecar() {
    let ns = Namespace::new("pod").await;
    let template_env = json!({
        "env": [{"name": "AGONES_SDK_HTTP_PORT", "value": "1"}, {"name": "MAP", "value": "harbor"}],
    });
    let spec = json!({
        "sdkServer": {"grpcPort": 9001, "httpPort": 9002},
        "template": {
            "metadata": {"labels": {"mode": "duel"}, "annotations": {"note": "kept"}},
            "spec": {"containers": [merge_json(build_container("game", &["READY"]), template_env)]},
        },
    });
    let game = ns.start_game(&build_ready_server("eu.duel", spec)).await;
    for (variable, expected_value) in [
        ("AGONES_SDK_GRPC_PORT", "9001"),
        ("AGONES_SDK_HTTP_PORT", "9002"),
        ("MAP", "harbor"),
    ] {
        assert_eq!(
            game.send_command(&format!("ENV {variable}")).await,
            expected_value
        );
    }
    let server = ns.game_servers().get("eu.duel").await;
    let pod = ns.pods().get("eu.duel").await;
    assert_eq!(
        pod["metadata"]["labels"],
        json!({
            "mode": "duel", "agones.dev/role": "gameserver", "agones.dev/gameserver": "eu.duel",
            "agones.dev/safe-to-evict": "false",
        })
    );
    assert_eq!(pod["metadata"]["annotations"]["note"], "kept");
    assert_eq!(
        pod["metadata"]["annotations"]["agones.dev/container"],
        "game"
    );
    assert_eq!(
        pod["metadata"]["ownerReferences"][0]["uid"],
        server["metadata"]["uid"]
    );
    assert_eq!(pod["spec"]["hostname"], "eu-duel");
    assert_eq!(pod["spec"]["restartPolicy"], "Never");
    assert_eq!(pod["spec"]["nodeName"], server["status"]["nodeName"]);
    let sidecar = &pod["spec"]["initContainers"][0];
    assert_eq!(
        (&sidecar["name"], &sidecar["restartPolicy"]),
        (&json!("agones-gameserver-sidecar"), &json!("Always"))
    );
    assert!(
        sidecar["env"]
            .as_array()
            .unwrap()
            .contains(&json!({"name": "MAX_LIST_ITEMS", "value": "1000"}))
    );
    assert_eq!(
        pod["spec"]["containers"][0]["livenessProbe"]["httpGet"]["path"],
        "/gshealthz"
    );
}

#[tokio::test]
async fn only_packed_scheduling_adds_pod_affinity() {
    let ns = Namespace::new("scheduling").await;
    for (name, scheduling) in [("packed", "Packed"), ("distributed", "Distributed")] {
        let unschedulable_spec = build_pod_patch(json!({"nodeSelector": {"no-such": "node"}}));
        ns.create(&build_ready_server(
            name,
            merge_json(unschedulable_spec, json!({"scheduling": scheduling})),
        ))
        .await;
    }
    let affinity_term = json!({
        "topologyKey": "kubernetes.io/hostname",
        "labelSelector": {"matchLabels": {"agones.dev/role": "gameserver"}},
    });
    assert_eq!(
        wait_for_pod(&ns, "packed").await["spec"]["affinity"]["podAffinity"],
        json!({"preferredDuringSchedulingIgnoredDuringExecution": [
            {"weight": 100, "podAffinityTerm": affinity_term},
        ]})
    );
    assert_eq!(
        wait_for_pod(&ns, "distributed").await["spec"]["affinity"]["podAffinity"],
        Value::Null
    );
}

#[tokio::test]
async fn eviction_safe_controls_annotations_and_disruption_budget() {
    let ns = Namespace::new("eviction").await;
    let cases = [
        ("never", "Never", "false"),
        ("upgrade", "OnUpgrade", "false"),
        ("always", "Always", "true"),
    ];
    for (name, safe, _) in cases {
        ns.create(&build_ready_server(
            name,
            json!({"eviction": {"safe": safe}}),
        ))
        .await;
    }
    for (name, safe, expected_safe_to_evict) in cases {
        assert_eq!(
            ns.wait_for_state(name, "Ready").await["status"]["eviction"]["safe"],
            safe
        );
        let annotations = &wait_for_running_pod(&ns, name).await["metadata"]["annotations"];
        assert_eq!(
            annotations["cluster-autoscaler.kubernetes.io/safe-to-evict"],
            expected_safe_to_evict
        );
        let expected_do_not_disrupt = if safe == "Always" { None } else { Some("true") };
        assert_eq!(
            annotations["karpenter.sh/do-not-disrupt"].as_str(),
            expected_do_not_disrupt
        );
    }
    let budgets = ns.objects("policy/v1", "PodDisruptionBudget");
    budgets
        .wait_until(
            "agones-gameserver-safe-to-evict-false",
            "tracking one healthy Pod",
            |budget| budget["status"]["currentHealthy"] == 1,
        )
        .await;

    assert_eq!(evict_pod(&ns, "never").await.unwrap_err().code, 429);
    for name in ["upgrade", "always"] {
        evict_pod(&ns, name).await.unwrap();
        ns.wait_for_state(name, "Unhealthy").await;
    }
    assert_eq!(get_state(&ns.game_servers().get("never").await), "Ready");
}

#[tokio::test]
async fn do_not_disrupt_follows_template_annotations() {
    let ns = Namespace::new_idle("do-not-disrupt").await;
    let safe_to_evict = "cluster-autoscaler.kubernetes.io/safe-to-evict";
    let do_not_disrupt = "karpenter.sh/do-not-disrupt";
    let cases = [
        (
            "own-value",
            "Never",
            json!({do_not_disrupt: "30m"}),
            Some("30m"),
        ),
        ("evictable", "Never", json!({safe_to_evict: "true"}), None),
        (
            "not-evictable",
            "Always",
            json!({safe_to_evict: "false"}),
            Some("true"),
        ),
    ];
    for (name, safe, annotations, expected) in cases {
        let template = json!({
            "metadata": {"annotations": annotations},
            "spec": {"nodeSelector": {"no-such": "node"}},
        });
        ns.create(&build_ready_server(
            name,
            json!({"eviction": {"safe": safe}, "template": template}),
        ))
        .await;
        assert_eq!(
            wait_for_pod(&ns, name).await["metadata"]["annotations"][do_not_disrupt].as_str(),
            expected,
            "{name}"
        );
    }
}

#[tokio::test]
async fn blocked_server_gets_warning_with_cause() {
    let ns = Namespace::new("stuck").await;
    let build_game_patch = |fields| {
        build_pod_patch(json!({"containers": [merge_json(build_container("game", &[]), fields)]}))
    };
    let cases = [
        (
            "image",
            build_game_patch(json!({"image": "local/absent:1", "imagePullPolicy": "Never"})),
            "local/absent:1",
        ),
        (
            "cpu",
            build_game_patch(json!({"resources": {"requests": {"cpu": "100000"}}})),
            "Insufficient cpu",
        ),
        (
            "secret",
            build_game_patch(json!({"envFrom": [{"secretRef": {"name": "absent-secret"}}]})),
            "absent-secret",
        ),
    ];
    for (name, spec, _) in &cases {
        ns.create(&build_ready_server(name, spec.clone())).await;
    }
    for (name, _, expected_cause) in cases {
        assert_eq!(wait_for_warning(&ns, name, expected_cause).await, "Stuck");
    }
}

#[tokio::test]
async fn server_becomes_ready_in_at_most_seven_writes() {
    let ns = Namespace::new("writes").await;
    // The first server also triggers provisioning of the namespace's SDK service account.
    ns.start_game(&build_game_server("first", &["READY"])).await;
    ns.start_game(&build_game_server("counted", &["READY"]))
        .await;
    let writes = wait_until("the audit log to show the sidecar's Ready", async || {
        let mut writes = ns.cluster.read_audit_log(&ns.name);
        writes.retain(|write| {
            write.is_from_system() && write.name.starts_with("counted") && write.code < 300
        });
        let has_sidecar_write = writes.iter().any(|write| write.is_from_sidecar());
        has_sidecar_write.then_some(writes)
    })
    .await;
    assert!(writes.len() <= 7, "{writes:#?}");
}
