//! Marks the objects that provisioning creates outside the system namespace, for their deletion.
//!
//! Their owner is the GameServer CRD, so the garbage collector deletes them after the last server,
//! however the install is deleted. The CRD outlives upgrades, rollbacks and an uninstall that keeps
//! the servers.

use dromos_api::{Kind, Map};
use dromos_core::model::{Key, RawObject};
use dromos_k8s::{ApiClient, ApiError};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};

use crate::object_names::GAME_SERVER_CRD;

const MANAGED_BY_LABEL: &str = "app.kubernetes.io/managed-by";
const MANAGER_NAME: &str = "dromos";

/// Returns the value for `metadata.ownerReferences`. Fails if the CRD does not exist, so that no
/// object is created after its deletion.
pub async fn fetch_owner_references(
    client: &ApiClient,
) -> Result<Option<Vec<OwnerReference>>, ApiError> {
    let kind = Kind::CUSTOM_RESOURCE_DEFINITION;
    let key = Key::new("", GAME_SERVER_CRD);
    let crd: RawObject = match client.get_with_kind(kind, &key).await {
        Ok(crd) => crd,
        // With `rbacEnabled=false`, the user's role may lack this permission. Games also run if
        // the objects have no owner.
        Err(error) if error.rejection_code() == Some(403) => return Ok(None),
        Err(error) => return Err(error),
    };
    Ok(Some(vec![OwnerReference {
        api_version: kind.api_version.into(),
        kind: kind.name.into(),
        name: GAME_SERVER_CRD.into(),
        uid: crd.meta.uid.to_string(),
        ..OwnerReference::default()
    }]))
}

/// Returns the metadata for a new object `name`, with the owner and the `managed-by` label.
pub async fn build_managed_metadata(
    client: &ApiClient,
    name: &str,
    annotations: Option<Map>,
) -> Result<ObjectMeta, ApiError> {
    Ok(ObjectMeta {
        name: Some(name.into()),
        labels: Some([(MANAGED_BY_LABEL.into(), MANAGER_NAME.into())].into()),
        annotations,
        owner_references: fetch_owner_references(client).await?,
        ..ObjectMeta::default()
    })
}

/// Returns the label selector of the objects that have [`build_managed_metadata`]'s label.
pub fn format_managed_selector() -> String {
    format!("{MANAGED_BY_LABEL}={MANAGER_NAME}")
}
