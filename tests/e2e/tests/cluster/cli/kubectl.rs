//! kubectl with the minimum RBAC permissions that an allocation needs.

use dromos_e2e::{Namespace, build_podless_server, wait_until};

#[tokio::test]
async fn user_with_only_create_permission_needs_no_validate_flag() {
    let ns = Namespace::new_idle("kubectl-allocate").await;
    ns.create(&build_podless_server("a")).await;
    let resource = "gameserverallocations.allocation.agones.dev";
    ns.kubectl(&[
        "create",
        "role",
        "allocate",
        "--verb=create",
        "--resource",
        resource,
    ])
    .await
    .assert_success();
    ns.kubectl(&[
        "create",
        "rolebinding",
        "allocate",
        "--role=allocate",
        "--user=matchmaker",
    ])
    .await
    .assert_success();
    wait_until("the role to apply", async || {
        let output = ns
            .kubectl(&["auth", "can-i", "create", resource, "--as=matchmaker"])
            .await;
        output.stdout.trim() == "yes"
    })
    .await;

    let create_allocation = async |spec: &str| {
        let manifest = format!(
            "apiVersion: allocation.agones.dev/v1\nkind: GameServerAllocation\nspec: {spec}\n"
        );
        let arguments = [
            "create",
            "-f",
            "-",
            "--as=matchmaker",
            "-o",
            "jsonpath={.status.gameServerName}",
        ];
        ns.kubectl_with_input(&arguments, &manifest).await
    };
    let error = create_allocation("{metadata: {colour: red}}")
        .await
        .assert_failure();
    assert!(error.contains("spec.metadata.colour"), "{error}");
    wait_until("an allocation", async || {
        create_allocation("{}").await.assert_success() == "a"
    })
    .await;
}
