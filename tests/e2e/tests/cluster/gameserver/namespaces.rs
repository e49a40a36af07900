//! GameServers run in any namespace except the system namespaces.

use dromos_e2e::{Namespace, SYSTEM_NAMESPACE, build_game_server, merge_json};
use serde_json::json;

use super::{build_container, build_pod_patch, build_ready_server, get_port, wait_for_running_pod};

#[tokio::test]
async fn namespace_created_after_install_runs_servers_and_can_be_deleted() {
    let ns = Namespace::new("late").await;
    let game = ns.start_game(&build_game_server("a", &["READY"])).await;
    assert_eq!(game.send_command("ECHO hello").await, "hello");
    assert_eq!(ns.pods().get("a").await["metadata"]["namespace"], *ns.name);

    let namespaces = ns.cluster.objects("v1", "Namespace");
    namespaces.delete(&ns.name).await;
    namespaces.wait_for_deletion(&ns.name).await;
}

#[tokio::test]
async fn compliant_game_runs_under_restricted_pod_security() {
    let ns = Namespace::new("restricted").await;
    let enforce_patch =
        json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}});
    ns.cluster
        .objects("v1", "Namespace")
        .patch(&ns.name, enforce_patch)
        .await;
    let security_context = json!({"securityContext": {
        "runAsNonRoot": true,
        "allowPrivilegeEscalation": false,
        "capabilities": {"drop": ["ALL"]},
        "seccompProfile": {"type": "RuntimeDefault"},
    }});
    let ports =
        json!({"ports": [{"name": "default", "portPolicy": "None", "containerPort": 7654}]});
    let compliant_spec = build_pod_patch(
        json!({"containers": [merge_json(build_container("game", &["READY"]), security_context)]}),
    );
    ns.create(&build_ready_server(
        "compliant",
        merge_json(compliant_spec, ports.clone()),
    ))
    .await;
    assert_eq!(
        get_port(&ns.wait_for_state("compliant", "Ready").await, "default"),
        7654
    );

    ns.create(&build_ready_server("lax", ports)).await;
    ns.wait_for_state("lax", "Error").await;
    ns.wait_for_event("GameServer", "lax", "PodSecurity").await;
}

#[tokio::test]
async fn system_namespaces_are_rejected_with_reason() {
    let ns = Namespace::new_idle("system").await;
    for namespace in [SYSTEM_NAMESPACE, "kube-system"] {
        let servers = ns
            .cluster
            .objects_in(namespace, "agones.dev/v1", "GameServer");
        let error = servers
            .try_create(&build_game_server("a", &[]))
            .await
            .unwrap_err();
        assert_eq!(error.code, 422, "{error}");
        assert!(
            error
                .message
                .contains(&format!("{namespace} is a system namespace")),
            "{error}"
        );
    }
}

#[tokio::test]
async fn game_has_token_only_with_custom_service_account() {
    const READ_TOKEN_COMMAND: &str = "FILE /var/run/secrets/kubernetes.io/serviceaccount/token";
    let ns = Namespace::new("token").await;
    let game = ns.start_game(&build_game_server("stock", &["READY"])).await;
    assert_eq!(
        wait_for_running_pod(&ns, "stock").await["spec"]["serviceAccountName"],
        "agones-sdk"
    );
    let error = game.try_send_command(READ_TOKEN_COMMAND).await.unwrap_err();
    assert!(error.contains("No such file"));

    ns.create(
        &json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "studio"}}),
    )
    .await;
    ns.create(&json!({
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "RoleBinding",
        "metadata": {"name": "studio"},
        "roleRef": {
            "apiGroup": "rbac.authorization.k8s.io",
            "kind": "ClusterRole",
            "name": "agones-sdk",
        },
        "subjects": [{"kind": "ServiceAccount", "name": "studio", "namespace": ns.name}],
    }))
    .await;
    let game = ns
        .start_game(&build_ready_server(
            "own",
            build_pod_patch(json!({"serviceAccountName": "studio"})),
        ))
        .await;
    assert!(!game.send_command(READ_TOKEN_COMMAND).await.is_empty());
}
