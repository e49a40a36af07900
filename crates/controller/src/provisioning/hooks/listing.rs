//! Lists and watches objects for the hooks, with a timeout.

use std::sync::Arc;
use std::time::Duration;

use dromos_api::{Kind, names};
use dromos_core::model::CacheEntry;
use dromos_k8s::{ApiClient, Cache, Scope};
use tokio::time::timeout;

use crate::provisioning::error::Error;

/// How often a hook checks a cache for the result of its writes.
pub const POLL_INTERVAL: Duration = Duration::from_millis(200);
const LIST_TIMEOUT: Duration = Duration::from_secs(60);

/// Starts a cache, and fails if its first list exceeds `LIST_TIMEOUT`.
pub async fn start_cache<T: CacheEntry>(
    client: &ApiClient,
    kind: Kind,
    scope: Scope,
) -> Result<Cache<T>, Error> {
    let result = timeout(LIST_TIMEOUT, Cache::start_with_kind(client, kind, scope)).await;
    result.map_err(|_| Error::ListTimeout {
        kind,
        timeout: LIST_TIMEOUT,
    })
}

pub async fn list_objects<T: CacheEntry>(
    client: &ApiClient,
    kind: Kind,
    scope: Scope,
) -> Result<Vec<Arc<T>>, Error> {
    Ok(start_cache(client, kind, scope).await?.list())
}

/// Returns the label selector of the Pods with `role`.
pub fn format_role_selector(role: &str) -> String {
    format!("{}={role}", names::ROLE_LABEL)
}
