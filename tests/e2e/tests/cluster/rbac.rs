//! The RBAC permissions, admission policies and flow schemas of the install's service accounts.

use dromos_e2e::{
    Cluster, Namespace, RequestError, SYSTEM_NAMESPACE, build_allocation, build_game_server,
    get_string, merge_json, wait_until,
};
use serde_json::{Value, json};

/// Builds a client with a token that is bound to `pod_name`, like the one that the kubelet gives to
/// that Pod's sidecar.
async fn build_sidecar_client(ns: &Namespace, pod_name: &str) -> kube::Client {
    let request =
        json!({"spec": {"boundObjectRef": {"apiVersion": "v1", "kind": "Pod", "name": pod_name}}});
    let path = format!(
        "/api/v1/namespaces/{}/serviceaccounts/agones-sdk/token",
        ns.name
    );
    let token_response = ns.cluster.request("POST", &path, &request).await.unwrap();
    let mut config = ns.cluster.config();
    config.auth_info = Default::default();
    config.auth_info.token = Some(get_string(&token_response, "/status/token").into());
    config.try_into().unwrap()
}

#[tokio::test]
async fn sidecar_can_patch_only_sdk_fields_of_own_server() {
    let ns = Namespace::new("sidecar-token").await;
    let own_server = merge_json(
        build_game_server("a", &["READY"]),
        json!({"metadata": {"labels": {"mode": "duel"}}}),
    );
    let other_server = build_game_server("b", &["READY"]);
    tokio::join!(ns.start_game(&own_server), ns.start_game(&other_server));
    let client = build_sidecar_client(&ns, "a").await;
    let patch_server = async |name: &str, patch: Value| {
        let request = http::Request::patch(format!("{}/{name}", ns.game_servers().path()));
        let request = request.header("content-type", "application/merge-patch+json");
        client
            .request::<Value>(request.body(patch.to_string().into_bytes()).unwrap())
            .await
    };

    let sdk_patch = json!({
        "metadata": {"labels": {"agones.dev/sdk-map": "harbor"}},
        "status": {"state": "Allocated"},
    });
    patch_server("a", sdk_patch.clone()).await.unwrap();
    let failure_time = json!({"agones.dev/unhealthy-before-ready-at": "2026-01-01T00:00:00Z"});
    patch_server("a", json!({"metadata": {"annotations": failure_time}}))
        .await
        .unwrap();
    let foreign_addresses = json!([{"type": "ExternalIP", "address": "192.0.2.1"}]);
    for (name, change, expected_text) in [
        ("b", sdk_patch, "only its own GameServer"),
        (
            "a",
            json!({"spec": {"health": {"disabled": true}}}),
            "may not change the spec",
        ),
        (
            "a",
            json!({"metadata": {"finalizers": null}}),
            "may not change the spec, the finalizers",
        ),
        (
            "a",
            json!({"metadata": {"labels": {"agones.dev/fleet": "other"}}}),
            "only the labels",
        ),
        (
            "a",
            json!({"metadata": {"labels": {"mode": null}}}),
            "only the labels",
        ),
        (
            "a",
            json!({"metadata": {"annotations": {"agones.dev/dev-address": "192.0.2.1"}}}),
            "only the annotations",
        ),
        (
            "a",
            json!({"status": {"address": "192.0.2.1"}}),
            "of the status",
        ),
        ("a", json!({"status": {"ports": null}}), "of the status"),
        (
            "a",
            json!({"status": {"addresses": foreign_addresses}}),
            "only add PodIP entries",
        ),
    ] {
        let error = patch_server(name, change.clone())
            .await
            .expect_err(&change.to_string())
            .to_string();
        assert!(error.contains(expected_text), "{change}: {error}");
    }
    assert_eq!(ns.game_servers().get("b").await["status"]["state"], "Ready");
}

/// Returns whether a SubjectAccessReview allows `user` the resource attributes in `action`.
async fn is_allowed(cluster: &Cluster, user: &str, action: Value) -> bool {
    let review = json!({"spec": {"user": user, "resourceAttributes": action}});
    let reviews = cluster.objects("authorization.k8s.io/v1", "SubjectAccessReview");
    reviews.create(&review).await["status"]["allowed"] == true
}

#[tokio::test]
async fn only_controller_can_write_and_other_roles_read_only_own_secrets() {
    let ns = Namespace::new_idle("rights").await;
    let build_action = |verb, group, resource| {
        json!({
            "namespace": ns.name,
            "verb": verb,
            "group": group,
            "resource": resource,
        })
    };
    let build_secret_action = |name| {
        json!({
            "namespace": SYSTEM_NAMESPACE,
            "verb": "list",
            "resource": "secrets",
            "name": name,
        })
    };
    let roles = ["controller", "extensions", "allocator"];
    for (action, allowed_by_role) in [
        (build_action("create", "", "pods"), [true, false, false]),
        (
            build_action("patch", "agones.dev", "gameservers"),
            [true, false, false],
        ),
        (build_action("list", "", "secrets"), [false, false, false]),
        (
            build_secret_action("dromos-webhook-tls"),
            [true, true, false],
        ),
        (build_secret_action("allocator-tls"), [true, false, true]),
        (
            build_secret_action("dromos-allocator-ca"),
            [true, false, false],
        ),
    ] {
        for (role, allowed) in roles.into_iter().zip(allowed_by_role) {
            let user = format!("system:serviceaccount:{SYSTEM_NAMESPACE}:agones-{role}");
            assert_eq!(
                is_allowed(&ns.cluster, &user, action.clone()).await,
                allowed,
                "{role}: {action}"
            );
        }
    }
}

#[tokio::test]
async fn lease_allocation_and_sidecar_requests_use_separate_flow_schemas() {
    let ns = Namespace::new_idle("flows").await;
    let controller_user = format!("system:serviceaccount:{SYSTEM_NAMESPACE}:agones-controller");
    let sidecar_user = format!("system:serviceaccount:{}:agones-sdk", ns.name);
    let server_path = format!("{}/absent", ns.game_servers().path());
    let lease_path =
        format!("/apis/coordination.k8s.io/v1/namespaces/{SYSTEM_NAMESPACE}/leases/absent");
    let schemas = ns
        .cluster
        .objects("flowcontrol.apiserver.k8s.io/v1", "FlowSchema");
    for (user, method, path, schema) in [
        (&controller_user, "PATCH", &lease_path, "dromos-lease"),
        (&controller_user, "PATCH", &server_path, "dromos-allocation"),
        (
            &controller_user,
            "DELETE",
            &server_path,
            "dromos-controller",
        ),
        (&sidecar_user, "PATCH", &server_path, "dromos-sidecars"),
    ] {
        let request = http::Request::builder()
            .method(method)
            .uri(path)
            .header("Impersonate-User", user);
        let response = ns
            .cluster
            .client()
            .send(request.body(Vec::new().into()).unwrap())
            .await
            .unwrap();
        let matched_uid = &response.headers()["x-kubernetes-pf-flowschema-uid"];
        assert_eq!(
            matched_uid,
            get_string(&schemas.get(schema).await, "/metadata/uid"),
            "{schema}"
        );
    }
}

/// Sends a request as `user`. A PATCH is a merge patch.
async fn send_as_user(
    cluster: &Cluster,
    user: &str,
    method: &str,
    path: &str,
    body: &Value,
) -> Result<Value, RequestError> {
    let media_type = if method == "PATCH" {
        "application/merge-patch+json"
    } else {
        "application/json"
    };
    let request = http::Request::builder()
        .method(method)
        .uri(path)
        .header("Impersonate-User", user);
    cluster
        .send(
            request
                .header("content-type", media_type)
                .body(body.to_string().into_bytes()),
        )
        .await
}

fn get_controller_user() -> String {
    format!("system:serviceaccount:{SYSTEM_NAMESPACE}:agones-controller")
}

fn build_policy(name: &str, connection_info: Value) -> Value {
    json!({
        "apiVersion": "multicluster.agones.dev/v1",
        "kind": "GameServerAllocationPolicy",
        "metadata": {"name": name},
        "spec": {"priority": 1, "weight": 1, "connectionInfo": connection_info},
    })
}

#[tokio::test]
async fn controller_reads_no_secret_and_creates_nothing_in_system_namespaces() {
    let ns = Namespace::new_idle("system-rights").await;
    let controller = get_controller_user();
    let role_reference = json!({
        "apiGroup": "rbac.authorization.k8s.io",
        "kind": "ClusterRole",
        "name": "agones-sdk",
    });
    let objects = [
        (
            "v1",
            "Pod",
            json!({"spec": {"containers": [{"name": "game", "image": "game"}]}}),
        ),
        ("v1", "ServiceAccount", json!({})),
        (
            "rbac.authorization.k8s.io/v1",
            "RoleBinding",
            json!({"roleRef": role_reference}),
        ),
        ("policy/v1", "PodDisruptionBudget", json!({})),
        (
            "apps/v1",
            "ControllerRevision",
            json!({"revision": 1, "data": {}}),
        ),
    ];
    for namespace in [
        "kube-system",
        "kube-public",
        "kube-node-lease",
        SYSTEM_NAMESPACE,
    ] {
        let read_secret_action =
            json!({"namespace": namespace, "verb": "get", "resource": "secrets", "name": "other"});
        assert!(
            !is_allowed(&ns.cluster, &controller, read_secret_action).await,
            "{namespace}"
        );
    }
    for (api_version, kind, object) in objects {
        let object = merge_json(object, json!({"metadata": {"name": "probe"}}));
        let dry_run_create = async |namespace: &str| {
            let path = format!(
                "{}?dryRun=All",
                ns.cluster.objects_in(namespace, api_version, kind).path()
            );
            send_as_user(&ns.cluster, &controller, "POST", &path, &object).await
        };
        dry_run_create(&ns.name).await.unwrap();
        for namespace in [
            "kube-system",
            "kube-public",
            "kube-node-lease",
            SYSTEM_NAMESPACE,
        ] {
            let rejection = dry_run_create(namespace)
                .await
                .expect_err(&format!("{kind} in {namespace}"));
            assert!(
                rejection.message.contains("in a system namespace"),
                "{kind} in {namespace}: {rejection}"
            );
        }
    }
}

#[tokio::test]
async fn controller_cannot_point_webhooks_at_another_service() {
    let ns = Namespace::new_idle("registrations").await;
    let configurations = ns.cluster.objects(
        "admissionregistration.k8s.io/v1",
        "MutatingWebhookConfiguration",
    );
    let mut webhooks = configurations.get("agones-mutation-webhook").await["webhooks"].take();
    webhooks[0]["clientConfig"]["service"]["namespace"] = ns.name.as_str().into();
    let api_service_path =
        "/apis/apiregistration.k8s.io/v1/apiservices/v1.allocation.agones.dev".to_owned();
    for (path, patch) in [
        (
            format!("{}/agones-mutation-webhook", configurations.path()),
            json!({"webhooks": webhooks}),
        ),
        (
            api_service_path,
            json!({"spec": {"service": {"namespace": ns.name}}}),
        ),
    ] {
        let result = send_as_user(
            &ns.cluster,
            &get_controller_user(),
            "PATCH",
            &format!("{path}?dryRun=All"),
            &patch,
        )
        .await;
        let rejection = result.expect_err(&path);
        assert!(
            rejection.message.contains("may register only"),
            "{rejection}"
        );
    }
}

#[tokio::test]
async fn controller_reads_secrets_only_while_policy_names_one() {
    let ns = Namespace::new_idle("policy-secrets").await;
    let read_secret_action =
        json!({"namespace": ns.name, "verb": "get", "resource": "secrets", "name": "remote"});
    let can_read_secret = async || {
        is_allowed(
            &ns.cluster,
            &get_controller_user(),
            read_secret_action.clone(),
        )
        .await
    };
    assert!(!can_read_secret().await);
    ns.create(&build_policy(
        "remote",
        json!({"namespace": ns.name, "secretName": "remote"}),
    ))
    .await;
    wait_until("the binding", can_read_secret).await;
    ns.objects("multicluster.agones.dev/v1", "GameServerAllocationPolicy")
        .delete("remote")
        .await;
    wait_until("the binding to be deleted", async || {
        !can_read_secret().await
    })
    .await;
}

#[tokio::test]
async fn policy_requires_author_to_have_its_permissions() {
    let ns = Namespace::new_idle("policy-author").await;
    let other_ns = ns.cluster.create_namespace("policy-target").await;
    let author = format!("author-{}", ns.name);
    let add_permission = async |namespace: &Namespace, verb: &str, group: &str, resource: &str| {
        let name = format!("{verb}-{resource}");
        let rules = json!([{"apiGroups": [group], "resources": [resource], "verbs": [verb]}]);
        let rbac = "rbac.authorization.k8s.io/v1";
        namespace
            .objects(rbac, "Role")
            .create(&json!({"metadata": {"name": name}, "rules": rules}))
            .await;
        let binding = json!({
            "metadata": {"name": name},
            "roleRef": {"kind": "Role", "name": name},
            "subjects": [{"kind": "User", "name": author}],
        });
        namespace
            .objects(rbac, "RoleBinding")
            .create(&binding)
            .await;
        let action = json!({
            "namespace": namespace.name,
            "verb": verb,
            "group": group,
            "resource": resource,
        });
        wait_until("the role to apply", async || {
            is_allowed(&ns.cluster, &author, action.clone()).await
        })
        .await;
    };
    for verb in ["create", "patch"] {
        add_permission(
            &ns,
            verb,
            "multicluster.agones.dev",
            "gameserverallocationpolicies",
        )
        .await;
    }
    let policies = ns.objects("multicluster.agones.dev/v1", "GameServerAllocationPolicy");
    let create_policy = async |policy: &Value| {
        send_as_user(&ns.cluster, &author, "POST", policies.path(), policy).await
    };
    let patch_policy = async |name: &str, patch: Value| {
        send_as_user(
            &ns.cluster,
            &author,
            "PATCH",
            &format!("{}/{name}", policies.path()),
            &patch,
        )
        .await
    };
    let assert_rejected = |result: Result<Value, RequestError>, field: &str| {
        let rejection = result.expect_err(field);
        assert!(
            rejection.code == 403 && rejection.message.contains(field),
            "{rejection}"
        );
    };

    let cross_namespace_policy = build_policy(
        "other",
        json!({"namespace": other_ns.name, "allocationEndpoints": []}),
    );
    let remote_connection = json!({
        "namespace": other_ns.name,
        "allocationEndpoints": ["remote.invalid"],
        "secretName": "remote",
    });
    let remote_policy = build_policy("remote", remote_connection);
    assert_rejected(
        create_policy(&cross_namespace_policy).await,
        "spec.connectionInfo.namespace",
    );
    assert_rejected(
        create_policy(&remote_policy).await,
        "spec.connectionInfo.secretName",
    );
    create_policy(&build_policy("own", json!({"namespace": ns.name})))
        .await
        .unwrap();
    let namespace_patch = json!({"spec": {"connectionInfo": {"namespace": other_ns.name}}});
    assert_rejected(
        patch_policy("own", namespace_patch.clone()).await,
        "spec.connectionInfo.namespace",
    );
    policies.patch("own", namespace_patch).await;
    patch_policy("own", json!({"metadata": {"labels": {"region": "eu"}}}))
        .await
        .unwrap();

    add_permission(
        &other_ns,
        "create",
        "allocation.agones.dev",
        "gameserverallocations",
    )
    .await;
    create_policy(&cross_namespace_policy).await.unwrap();
    add_permission(&ns, "get", "", "secrets").await;
    create_policy(&remote_policy).await.unwrap();
}

#[tokio::test]
async fn first_allocation_waits_for_permission_to_read_policy_secret() {
    let ns = Namespace::new_idle("policy-lag").await;
    let request = merge_json(
        build_allocation("duel"),
        json!({"spec": {"multiClusterSetting": {"enabled": true}}}),
    );
    let connection = json!({
        "namespace": "default",
        "allocationEndpoints": ["remote.invalid"],
        "secretName": "absent",
    });
    ns.create(&build_policy("remote", connection)).await;
    let rejection = wait_until("the policy to be used", async || {
        let rejection = ns.allocations().try_create(&request).await.unwrap_err();
        let is_policy_missing = rejection
            .message
            .contains("no multi-cluster allocation policy");
        if is_policy_missing {
            None
        } else {
            Some(rejection)
        }
    })
    .await;
    // Without the permission, the API server would return Forbidden instead of NotFound.
    assert!(
        rejection.message.contains("\"absent\" not found"),
        "{rejection}"
    );
}
