//! Kinds of Kubernetes objects, and the trait that ties a kind to a Rust type.

use k8s_openapi::api::{admissionregistration, apps, coordination, core, policy, rbac};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions;
pub use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use k8s_openapi::kube_aggregator::pkg::apis::apiregistration;

/// A kind, with the parts of its URL path on the API server.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Kind {
    /// `group/version`, or `v1` for the core group.
    pub api_version: &'static str,
    /// The value of an object's `kind` field.
    pub name: &'static str,
    /// The resource name in URL paths and RBAC rules.
    pub plural: &'static str,
}

/// A type that represents objects of one kind, or the spec of such objects.
pub trait HasKind {
    /// The kind of the objects.
    const KIND: Kind;
}

impl<T: k8s_openapi::Resource> HasKind for T {
    const KIND: Kind = Kind::from_resource::<T>();
}

impl Kind {
    /// Dromos's GameServer.
    pub const GAME_SERVER: Kind = Kind {
        api_version: "agones.dev/v1",
        name: "GameServer",
        plural: "gameservers",
    };
    /// Dromos's GameServerSet.
    pub const SET: Kind = Kind {
        api_version: "agones.dev/v1",
        name: "GameServerSet",
        plural: "gameserversets",
    };
    /// Dromos's Fleet.
    pub const FLEET: Kind = Kind {
        api_version: "agones.dev/v1",
        name: "Fleet",
        plural: "fleets",
    };
    /// Dromos's FleetAutoscaler.
    pub const AUTOSCALER: Kind = Kind {
        api_version: "autoscaling.agones.dev/v1",
        name: "FleetAutoscaler",
        plural: "fleetautoscalers",
    };
    /// Dromos's GameServerAllocationPolicy.
    pub const ALLOCATION_POLICY: Kind = Kind {
        api_version: "multicluster.agones.dev/v1",
        name: "GameServerAllocationPolicy",
        plural: "gameserverallocationpolicies",
    };

    /// Kubernetes's ValidatingAdmissionPolicy.
    pub const ADMISSION_POLICY: Kind =
        Kind::from_resource::<admissionregistration::v1::ValidatingAdmissionPolicy>();
    /// Kubernetes's ValidatingAdmissionPolicyBinding.
    pub const ADMISSION_POLICY_BINDING: Kind =
        Kind::from_resource::<admissionregistration::v1::ValidatingAdmissionPolicyBinding>();
    /// Kubernetes's MutatingWebhookConfiguration.
    pub const MUTATING_WEBHOOKS: Kind =
        Kind::from_resource::<admissionregistration::v1::MutatingWebhookConfiguration>();
    /// Kubernetes's ValidatingWebhookConfiguration.
    pub const VALIDATING_WEBHOOKS: Kind =
        Kind::from_resource::<admissionregistration::v1::ValidatingWebhookConfiguration>();
    /// Kubernetes's ControllerRevision.
    pub const CONTROLLER_REVISION: Kind = Kind::from_resource::<apps::v1::ControllerRevision>();
    /// Kubernetes's Deployment.
    pub const DEPLOYMENT: Kind = Kind::from_resource::<apps::v1::Deployment>();
    /// Kubernetes's Lease.
    pub const LEASE: Kind = Kind::from_resource::<coordination::v1::Lease>();
    /// Kubernetes's ConfigMap.
    pub const CONFIG_MAP: Kind = Kind::from_resource::<core::v1::ConfigMap>();
    /// Kubernetes's Event.
    pub const EVENT: Kind = Kind::from_resource::<core::v1::Event>();
    /// Kubernetes's Namespace.
    pub const NAMESPACE: Kind = Kind::from_resource::<core::v1::Namespace>();
    /// Kubernetes's Node.
    pub const NODE: Kind = Kind::from_resource::<core::v1::Node>();
    /// Kubernetes's Pod.
    pub const POD: Kind = Kind::from_resource::<core::v1::Pod>();
    /// Kubernetes's Secret.
    pub const SECRET: Kind = Kind::from_resource::<core::v1::Secret>();
    /// Kubernetes's Service.
    pub const SERVICE: Kind = Kind::from_resource::<core::v1::Service>();
    /// Kubernetes's ServiceAccount.
    pub const SERVICE_ACCOUNT: Kind = Kind::from_resource::<core::v1::ServiceAccount>();
    /// Kubernetes's PodDisruptionBudget.
    pub const DISRUPTION_BUDGET: Kind = Kind::from_resource::<policy::v1::PodDisruptionBudget>();
    /// Kubernetes's RoleBinding.
    pub const ROLE_BINDING: Kind = Kind::from_resource::<rbac::v1::RoleBinding>();
    /// Kubernetes's APIService.
    pub const API_SERVICE: Kind = Kind::from_resource::<apiregistration::v1::APIService>();
    /// Kubernetes's CustomResourceDefinition.
    pub const CUSTOM_RESOURCE_DEFINITION: Kind =
        Kind::from_resource::<apiextensions::v1::CustomResourceDefinition>();

    /// Returns the kind of the built-in type `T`.
    pub const fn from_resource<T: k8s_openapi::Resource>() -> Self {
        Self {
            api_version: T::API_VERSION,
            name: T::KIND,
            plural: T::URL_PATH_SEGMENT,
        }
    }

    /// Returns the API group and version. The core group is the empty string.
    pub fn group_version(self) -> (&'static str, &'static str) {
        self.api_version
            .split_once('/')
            .unwrap_or(("", self.api_version))
    }

    /// Returns the owner reference that names the object `name` of this kind as the controller.
    pub fn build_controller_reference(self, name: &str, uid: &str) -> OwnerReference {
        OwnerReference {
            api_version: self.api_version.into(),
            kind: self.name.into(),
            name: name.into(),
            uid: uid.into(),
            controller: Some(true),
            block_owner_deletion: Some(true),
        }
    }
}
