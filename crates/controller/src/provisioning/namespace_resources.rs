//! The objects that the Pods in a game namespace need.

use dromos_api::{Kind, Settings, names};
use k8s_openapi::api::core::v1::ServiceAccount;
use k8s_openapi::api::policy::v1::{PodDisruptionBudget, PodDisruptionBudgetSpec};
use k8s_openapi::api::rbac::v1::{RoleBinding, RoleRef, Subject};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, ObjectMeta};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NamespaceResource {
    /// Blocks the eviction of Pods that are not safe to evict.
    DisruptionBudget,
    /// Binds the sidecars' ClusterRole to their ServiceAccount.
    RoleBinding,
    /// The sidecars' ServiceAccount.
    ServiceAccount,
}

/// The body of the request that creates a [`NamespaceResource`].
#[derive(Serialize)]
#[serde(untagged)]
pub enum Manifest {
    DisruptionBudget(PodDisruptionBudget),
    RoleBinding(RoleBinding),
    ServiceAccount(ServiceAccount),
}

impl NamespaceResource {
    /// In order of creation. The ServiceAccount is last, because Pods are created as soon as it
    /// exists, and they need the other objects.
    pub const ALL: [Self; 3] = [
        Self::DisruptionBudget,
        Self::RoleBinding,
        Self::ServiceAccount,
    ];

    pub fn kind(self) -> Kind {
        match self {
            Self::DisruptionBudget => Kind::DISRUPTION_BUDGET,
            Self::RoleBinding => Kind::ROLE_BINDING,
            Self::ServiceAccount => Kind::SERVICE_ACCOUNT,
        }
    }

    pub fn name(self, settings: &Settings) -> String {
        let account_name = &settings.sidecar.service_account;
        match self {
            Self::DisruptionBudget => "agones-gameserver-safe-to-evict-false".into(),
            Self::RoleBinding => format!("{account_name}-access"),
            Self::ServiceAccount => account_name.clone(),
        }
    }

    pub fn build_manifest(self, metadata: ObjectMeta, settings: &Settings) -> Manifest {
        match self {
            Self::DisruptionBudget => Manifest::DisruptionBudget(build_disruption_budget(metadata)),
            Self::RoleBinding => {
                // The sidecars' ClusterRole has the name of their ServiceAccount.
                let name = &settings.sidecar.service_account;
                Manifest::RoleBinding(build_role_binding(metadata, name, name, None))
            }
            Self::ServiceAccount => Manifest::ServiceAccount(ServiceAccount {
                metadata,
                ..ServiceAccount::default()
            }),
        }
    }
}

/// Binds a ClusterRole to a ServiceAccount. If `account_namespace` is `None`, the account is in the
/// namespace of the binding.
pub fn build_role_binding(
    metadata: ObjectMeta,
    cluster_role_name: &str,
    account_name: &str,
    account_namespace: Option<&str>,
) -> RoleBinding {
    let subject = Subject {
        kind: Kind::SERVICE_ACCOUNT.name.into(),
        name: account_name.into(),
        namespace: account_namespace.map(String::from),
        api_group: None,
    };
    RoleBinding {
        metadata,
        role_ref: RoleRef {
            api_group: Some("rbac.authorization.k8s.io".into()),
            kind: "ClusterRole".into(),
            name: cluster_role_name.into(),
        },
        subjects: Some(vec![subject]),
    }
}

fn build_disruption_budget(metadata: ObjectMeta) -> PodDisruptionBudget {
    let selector = LabelSelector {
        match_labels: Some([(names::SAFE_TO_EVICT_LABEL.into(), "false".into())].into()),
        match_expressions: None,
    };
    let spec = PodDisruptionBudgetSpec {
        max_unavailable: Some(IntOrString::String("0%".into())),
        selector: Some(selector),
        ..PodDisruptionBudgetSpec::default()
    };
    PodDisruptionBudget {
        metadata,
        spec: Some(spec),
        status: None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn manifests_contain_only_intended_fields() {
        let [budget, binding, account] = NamespaceResource::ALL.map(|resource| {
            json!(resource.build_manifest(ObjectMeta::default(), &Settings::default()))
        });
        let selector = json!({"matchLabels": {"agones.dev/safe-to-evict": "false"}});
        assert_eq!(
            budget["spec"],
            json!({"maxUnavailable": "0%", "selector": selector})
        );
        let role_reference = json!({
            "apiGroup": "rbac.authorization.k8s.io",
            "kind": "ClusterRole",
            "name": "agones-sdk",
        });
        assert_eq!(binding["roleRef"], role_reference);
        assert_eq!(
            binding["subjects"],
            json!([{"kind": "ServiceAccount", "name": "agones-sdk"}])
        );
        assert_eq!(
            account,
            json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {}})
        );
    }
}
