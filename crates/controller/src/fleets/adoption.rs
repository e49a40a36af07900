//! Adopts objects that lost their owner, in a restore from a backup or by `--cascade=orphan`.

use dromos_api::patch::MetadataPatch;
use dromos_api::{Kind, ObjectMeta};
use dromos_core::model::{CacheEntry, Key, Meta, RawObject};
use dromos_k8s::{ApiClient, ApiError, ApiErrorKind, Cache};
use serde::Deserialize;

#[derive(Deserialize)]
struct ObjectWithMetadata {
    metadata: ObjectMeta,
}

/// Makes `owner` the controller of each of `orphan_keys` in `cache`.
pub async fn adopt_orphans<T: CacheEntry>(
    client: &ApiClient,
    owner_kind: Kind,
    owner: &Meta,
    cache: &Cache<T>,
    orphan_keys: &[Key],
) -> Result<(), ApiError> {
    if orphan_keys.is_empty() {
        return Ok(());
    }
    // `--cascade=orphan` orphans the objects of a terminating owner, and adopting them would delete
    // them with it. The cache may not show the owner's deletion yet.
    let latest_owner: RawObject = client.get_with_kind(owner_kind, &owner.key).await?;
    if latest_owner.meta.uid != owner.uid || latest_owner.meta.is_deleting {
        let verb = "adopt objects for";
        return Err(ApiError::new(
            verb,
            owner_kind,
            &owner.key,
            ApiErrorKind::Conflict,
        ));
    }
    for key in orphan_keys {
        let Some(orphan) = cache.get(key) else {
            continue;
        };
        if orphan.meta().owner.is_some() {
            continue;
        }
        // The cache keeps only the controller reference, and a patch replaces all references.
        let latest_orphan: ObjectWithMetadata = client.get_with_kind(cache.kind(), key).await?;
        let mut references = latest_orphan.metadata.owner_references.unwrap_or_default();
        references.push(owner_kind.build_controller_reference(&owner.key.name, &owner.uid));
        let patch = MetadataPatch {
            owner_references: Some(references),
            ..MetadataPatch::default()
        };
        cache.patch_metadata(orphan.meta(), patch).await?;
    }
    Ok(())
}
