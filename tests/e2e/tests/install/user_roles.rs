//! The ClusterRoles for users, and their aggregation to `view`, `edit` and `admin`.

use dromos_e2e::{Namespace, wait_until};
use serde_json::json;

use crate::rendering::RenderedChart;

fn list_aggregation_targets<'a>(chart: &'a RenderedChart, role_name: &str) -> Vec<&'a str> {
    let labels = chart.get("ClusterRole", role_name)["metadata"]["labels"]
        .as_object()
        .unwrap();
    let targets = labels
        .keys()
        .filter_map(|key| key.strip_prefix("rbac.authorization.k8s.io/aggregate-to-"));
    let mut targets: Vec<&str> = targets.collect();
    targets.sort_unstable();
    targets
}

#[tokio::test]
async fn values_control_aggregation() {
    let chart =
        RenderedChart::with_values(json!({"agones": {"userRoles": {"aggregateOperate": true}}}))
            .await;
    assert_eq!(
        list_aggregation_targets(&chart, "dromos-operate"),
        ["admin", "edit"]
    );

    let chart = RenderedChart::with_values(
        json!({"agones": {"userRoles": {"aggregate": false, "aggregateOperate": true}}}),
    )
    .await;
    for role_name in ["dromos-view", "dromos-edit", "dromos-operate"] {
        assert!(
            list_aggregation_targets(&chart, role_name).is_empty(),
            "{role_name}"
        );
    }
}

/// Binds each role to a user of the same name in `ns`, and checks that user's permissions under the
/// default values.
pub async fn verify_user_permissions(ns: &Namespace) {
    let role_names = ["view", "edit", "admin", "dromos-operate"];
    for role_name in role_names {
        let role_flag = format!("--clusterrole={role_name}");
        let user_flag = format!("--user={role_name}");
        ns.kubectl(&[
            "create",
            "rolebinding",
            &format!("user-{role_name}"),
            &role_flag,
            &user_flag,
        ])
        .await
        .assert_success();
    }
    let reviews = ns
        .cluster
        .objects("authorization.k8s.io/v1", "SubjectAccessReview");
    // The last element has the expected decision for each of `role_names`.
    let cases = [
        (
            "list",
            "agones.dev",
            "gameservers",
            "",
            [true, true, true, false],
        ),
        (
            "watch",
            "autoscaling.agones.dev",
            "fleetautoscalers",
            "",
            [true, true, true, false],
        ),
        (
            "create",
            "agones.dev",
            "fleets",
            "",
            [false, true, true, false],
        ),
        (
            "patch",
            "agones.dev",
            "fleets",
            "scale",
            [false, true, true, false],
        ),
        (
            "patch",
            "agones.dev",
            "fleets",
            "status",
            [false, false, false, false],
        ),
        (
            "create",
            "autoscaling.agones.dev",
            "fleetautoscalers",
            "",
            [false, false, false, true],
        ),
        (
            "patch",
            "multicluster.agones.dev",
            "gameserverallocationpolicies",
            "",
            [false, false, false, true],
        ),
        (
            "create",
            "allocation.agones.dev",
            "gameserverallocations",
            "",
            [false, false, false, true],
        ),
    ];
    for (verb, group, resource, subresource, expected) in cases {
        let action = json!({
            "namespace": ns.name,
            "verb": verb,
            "group": group,
            "resource": resource,
            "subresource": subresource,
        });
        for (user, is_allowed) in role_names.into_iter().zip(expected) {
            let review = json!({"spec": {"user": user, "resourceAttributes": action}});
            let description = format!("allowed to be {is_allowed} for {review}");
            wait_until(&description, async || {
                reviews.create(&review).await["status"]["allowed"] == is_allowed
            })
            .await;
        }
    }
    for role_name in role_names {
        ns.objects("rbac.authorization.k8s.io/v1", "RoleBinding")
            .delete(&format!("user-{role_name}"))
            .await;
    }
}
