//! The deletion rules for the objects of the install: its CRDs and its system objects.

use std::time::Duration;

use dromos_api::{Kind, names};
use dromos_core::model::{Key, Meta};
use dromos_k8s::{ApiError, ApiErrorKind};
use tokio::time::{Instant, sleep};

use super::decision::Decision;
use super::reader::UncachedReader;
use crate::object_names::{CONTROLLER_DEPLOYMENT, GAME_SERVER_CRD};

const DRAIN_TIMEOUT: Duration = Duration::from_secs(25);
const DRAIN_POLL_INTERVAL: Duration = Duration::from_millis(500);

#[derive(Clone, Copy)]
enum ServerFilter {
    All,
    /// Allocated or Reserved, and not terminating.
    Live,
}

/// Checks the deletion of one of Dromos's CRDs.
pub async fn check_crd(reader: &UncachedReader) -> Result<Decision, ApiError> {
    if wait_for_drain(reader).await? || is_uninstall_forced(reader).await? {
        return Ok(Decision::Allow);
    }
    let live_servers = list_servers(reader, ServerFilter::Live).await?;
    Ok(Decision::from_live_servers(&live_servers))
}

/// Checks the deletion of `object`, which the controller needs in order to run.
pub async fn check_system_object(
    reader: &UncachedReader,
    object: &Meta,
) -> Result<Decision, ApiError> {
    match list_dependent_servers(reader, object).await {
        Ok(servers) => Ok(Decision::from_dependent_servers(&servers)),
        // The guard's own account or role is already deleted, so a rejection would be permanent.
        Err(error) if is_access_lost(&error) => Ok(Decision::Allow),
        Err(error) => Err(error),
    }
}

/// Lists the servers that block the deletion of `object`.
async fn list_dependent_servers(
    reader: &UncachedReader,
    object: &Meta,
) -> Result<Vec<Meta>, ApiError> {
    let namespace = &*object.key.namespace;
    if !namespace.is_empty() && reader.is_namespace_terminating(namespace).await? {
        return Ok(Vec::new());
    }
    // A forced uninstall waits too. Otherwise it would stop the controller before the finalizers
    // are removed.
    wait_for_drain(reader).await?;
    if is_uninstall_forced(reader).await? {
        return Ok(Vec::new());
    }
    list_servers(reader, ServerFilter::All).await
}

/// Waits up to `DRAIN_TIMEOUT` while the GameServer CRD is terminating, which lasts until its last
/// server is deleted. Returns true if the CRD is terminating or deleted.
async fn wait_for_drain(reader: &UncachedReader) -> Result<bool, ApiError> {
    let deadline = Instant::now() + DRAIN_TIMEOUT;
    let key = Key::new("", GAME_SERVER_CRD);
    while let Some(crd) = reader
        .get_metadata(Kind::CUSTOM_RESOURCE_DEFINITION, &key)
        .await?
    {
        if !crd.is_deleting || Instant::now() >= deadline {
            return Ok(crd.is_deleting);
        }
        sleep(DRAIN_POLL_INTERVAL).await;
    }
    Ok(true)
}

async fn is_uninstall_forced(reader: &UncachedReader) -> Result<bool, ApiError> {
    let system_namespace = reader.settings.system_namespace.as_str();
    let key = Key::new(system_namespace, CONTROLLER_DEPLOYMENT);
    let Some(deployment) = reader.get_metadata(Kind::DEPLOYMENT, &key).await? else {
        return Ok(false);
    };
    Ok(deployment.annotation(names::FORCE_UNINSTALL_ANNOTATION) == Some("true"))
}

/// Lists the servers that match `filter` in every game namespace.
async fn list_servers(
    reader: &UncachedReader,
    filter: ServerFilter,
) -> Result<Vec<Meta>, ApiError> {
    let list_in_namespace = async |namespace: &str| match filter {
        ServerFilter::All => reader.list_objects(Kind::GAME_SERVER, namespace).await,
        ServerFilter::Live => reader.list_live_servers(namespace).await,
    };
    if reader.settings.namespaces.is_empty() {
        return list_in_namespace("").await;
    }
    let mut servers = Vec::new();
    for namespace in &reader.settings.namespaces {
        match list_in_namespace(namespace).await {
            Ok(namespace_servers) => servers.extend(namespace_servers),
            Err(error) => {
                // Deleting a namespace also deletes the guard's RoleBinding in it. The remaining
                // namespaces must still be checked.
                let is_namespace_deleted =
                    is_access_lost(&error) && reader.is_namespace_terminating(namespace).await?;
                if !is_namespace_deleted {
                    return Err(error);
                }
            }
        }
    }
    Ok(servers)
}

/// True for the HTTP statuses 401, 403 and 404.
fn is_access_lost(error: &ApiError) -> bool {
    match &error.kind {
        ApiErrorKind::NotFound(_) | ApiErrorKind::Rejected { code: 403, .. } => true,
        ApiErrorKind::Unavailable(message) => message == "Unauthorized",
        _ => false,
    }
}
