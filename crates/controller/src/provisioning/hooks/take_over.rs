//! The hook that runs before the upgrade from Agones's chart to Dromos's.
//!
//! Helm deletes the objects that only the old chart contains. Without their service account,
//! running sidecars would lose their tokens. Without the allocator's Secrets, matchmakers would
//! lose their certificates.

use dromos_api::patch::Patch;
use dromos_api::{Kind, Settings};
use dromos_core::model::MetadataOnly;
use dromos_k8s::{ApiClient, Scope, ignore_not_found};
use serde::de::IgnoredAny;

use super::certificate_check::warn_about_rejected_certificates;
use super::controller_deployment::{get_controller_deployment, stop_controller};
use super::listing::list_objects;
use crate::provisioning::error::Error;
use crate::provisioning::namespace_resources::NamespaceResource;
use crate::provisioning::secret_names::{ALLOCATOR_CLIENT_COPY, list_system_secrets};

const HELM_RELEASE_NAMESPACE_ANNOTATION: &str = "meta.helm.sh/release-namespace";
const HELM_RESOURCE_POLICY_ANNOTATION: &str = "helm.sh/resource-policy";

/// Warns about unsupported certificates, annotates the objects that Helm must keep, and stops
/// Agones's controller. It is idempotent.
pub async fn take_over(client: ApiClient, settings: &Settings) -> Result<(), Error> {
    let system_namespace = settings.system_namespace.as_str();
    // Helm runs the hook again in any rollback to the revision that replaced Agones.
    if !is_agones_installed(&client, system_namespace).await? {
        return Ok(());
    }
    warn_about_rejected_certificates(&client, system_namespace).await?;
    for resource in NamespaceResource::ALL {
        let scope = Scope::cluster().with_name(&resource.name(settings));
        keep_objects(&client, resource.kind(), scope, system_namespace).await?;
    }
    for name in list_system_secrets() {
        let scope = Scope::namespace(system_namespace).with_name(name);
        keep_objects(&client, Kind::SECRET, scope, system_namespace).await?;
    }
    let scope = Scope::cluster().with_name(ALLOCATOR_CLIENT_COPY);
    keep_objects(&client, Kind::SECRET, scope, system_namespace).await?;
    // The upgrade removes part of the old controller's permissions, and it must not act with the
    // remainder.
    stop_controller(&client, system_namespace).await
}

async fn is_agones_installed(client: &ApiClient, system_namespace: &str) -> Result<bool, Error> {
    let Some(deployment) = get_controller_deployment(client, system_namespace).await? else {
        return Ok(false);
    };
    let chart = deployment.meta.label("chart");
    Ok(chart.is_some_and(|chart| chart.starts_with("agones-")))
}

/// Sets Helm's `keep` policy on the objects in `scope` that belong to a release in
/// `release_namespace`.
async fn keep_objects(
    client: &ApiClient,
    kind: Kind,
    scope: Scope,
    release_namespace: &str,
) -> Result<(), Error> {
    let mut patch = Patch::<(), ()>::default();
    patch
        .metadata
        .set_annotation(HELM_RESOURCE_POLICY_ANNOTATION, "keep");
    for object in list_objects::<MetadataOnly>(client, kind, scope).await? {
        let key = &object.meta.key;
        if object.meta.annotation(HELM_RELEASE_NAMESPACE_ANNOTATION) == Some(release_namespace) {
            ignore_not_found(client.merge_patch::<IgnoredAny>(kind, key, &patch).await)?;
            tracing::info!(kind = kind.name, %key, "kept");
        }
    }
    Ok(())
}
