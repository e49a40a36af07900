//! Deletes objects, or removes the controller's finalizer from them, in bulk and with retries.

use dromos_api::patch::MetadataPatch;
use dromos_api::{Kind, names};
use dromos_core::model::{Meta, MetadataOnly};
use dromos_k8s::{ApiClient, ApiError, Cache, Precondition, Scope, ignore_not_found};
use futures::{StreamExt, stream};
use tokio::time::sleep;

use super::listing::{POLL_INTERVAL, start_cache};
use crate::provisioning::error::Error;

const REQUEST_CONCURRENCY: usize = 32;
/// After this many rounds in which the number of pending objects does not fall, an error is fatal.
const MAX_STALLED_ROUND_COUNT: u32 = 25;

/// Deletes the objects in `scope`. Returns once each is deleted, or is terminating without the
/// controller's finalizer.
pub async fn delete_objects(client: &ApiClient, kind: Kind, scope: Scope) -> Result<(), Error> {
    let cache = start_cache(client, kind, scope).await?;
    let is_pending = |meta: &Meta| !meta.is_deleting || meta.has_own_finalizer();
    let delete_object = async |meta: &Meta| {
        remove_finalizer(&cache, meta).await?;
        cache.delete(meta, Precondition::SameUid).await
    };
    process_until_done(&cache, is_pending, delete_object).await
}

/// Removes the controller's finalizer from every GameServer.
pub async fn remove_server_finalizers(client: &ApiClient) -> Result<(), Error> {
    let cache = start_cache(client, Kind::GAME_SERVER, Scope::cluster()).await?;
    let process_server = async |meta: &Meta| remove_finalizer(&cache, meta).await;
    process_until_done(&cache, Meta::has_own_finalizer, process_server).await
}

/// Deletes the ControllerRevisions of Fleets. The label alone does not identify them, because the
/// revisions of a StatefulSet or a DaemonSet have its Pods' labels, which may also name a Fleet.
pub async fn delete_fleet_revisions(client: &ApiClient) -> Result<(), Error> {
    let scope = Scope::cluster().with_label_selector(names::FLEET_LABEL);
    let cache = start_cache(client, Kind::CONTROLLER_REVISION, scope).await?;
    let is_pending = |meta: &Meta| {
        let owner = meta.owner.as_ref();
        !meta.is_deleting && owner.is_none_or(|owner| &*owner.kind == Kind::FLEET.name)
    };
    let delete_revision = async |meta: &Meta| cache.delete(meta, Precondition::SameUid).await;
    process_until_done(&cache, is_pending, delete_revision).await
}

/// Calls `process` on each object in `cache` that `is_pending`, in rounds, until none is.
async fn process_until_done(
    cache: &Cache<MetadataOnly>,
    is_pending: impl Fn(&Meta) -> bool,
    process: impl AsyncFn(&Meta) -> Result<(), ApiError>,
) -> Result<(), Error> {
    let kind_name = cache.kind().name;
    let mut min_pending_count = usize::MAX;
    let mut stalled_round_count = 0;
    loop {
        let mut pending_objects = cache.list();
        pending_objects.retain(|object| is_pending(&object.meta));
        let pending_count = pending_objects.len();
        if pending_count == 0 {
            return Ok(());
        }
        tracing::info!(kind = kind_name, count = pending_count, "removing");
        if pending_count < min_pending_count {
            min_pending_count = pending_count;
            stalled_round_count = 0;
        } else {
            stalled_round_count += 1;
        }

        let requests = stream::iter(pending_objects).map(async |object| {
            let result = ignore_not_found(process(&object.meta).await);
            (object, result)
        });
        let results: Vec<_> = requests
            .buffer_unordered(REQUEST_CONCURRENCY)
            .collect()
            .await;
        if stalled_round_count >= MAX_STALLED_ROUND_COUNT {
            for (object, result) in results {
                if let Err(error) = result {
                    return Err(Error::RemovalFailed {
                        kind_name,
                        key: object.meta.key.clone(),
                        cause: error.kind,
                    });
                }
            }
        }
        sleep(POLL_INTERVAL).await;
    }
}

async fn remove_finalizer(cache: &Cache<MetadataOnly>, meta: &Meta) -> Result<(), ApiError> {
    if !meta.has_own_finalizer() {
        return Ok(());
    }
    let finalizers = meta.foreign_finalizers().into_iter().map(String::from);
    let patch = MetadataPatch {
        finalizers: Some(finalizers.collect()),
        ..MetadataPatch::default()
    };
    cache.patch_metadata(meta, patch).await?;
    Ok(())
}
