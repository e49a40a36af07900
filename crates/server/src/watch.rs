//! Watches a few Kubernetes objects, and lists them again whenever a watch ends.
//!
//! kube's `watcher` resumes from its last resource version instead. After a restore of etcd that
//! version is in the future, and the API server accepts the watch but sends nothing.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::pin::pin;
use std::time::Duration;

use futures::TryStreamExt;
use kube::api::{ListParams, WatchEvent, WatchParams};
use kube::{Api, Resource, ResourceExt};
use serde::de::DeserializeOwned;
use tokio::time::error::Elapsed;
use tokio::time::{Instant, sleep, timeout};

/// Exceeds the 290 s after which the API server ends a watch.
const WATCH_TIMEOUT: Duration = Duration::from_secs(300);
const LIST_TIMEOUT: Duration = Duration::from_secs(15);
const MIN_RETRY_DELAY: Duration = Duration::from_millis(250);
const MAX_RETRY_DELAY: Duration = Duration::from_secs(8);

#[derive(Debug, thiserror::Error)]
enum WatchError {
    #[error("the list request exceeded the timeout of {LIST_TIMEOUT:?}")]
    ListTimeout(#[from] Elapsed),
    #[error(transparent)]
    Api(#[from] kube::Error),
}

/// Calls `on_change` with all objects that match the selectors in `params`, by name, after each
/// list and each change.
pub async fn watch_objects<K>(
    api: Api<K>,
    params: ListParams,
    mut on_change: impl FnMut(&BTreeMap<String, K>),
) -> !
where
    K: Resource<DynamicType = ()> + Clone + DeserializeOwned + Debug,
{
    let mut retry_delay = MIN_RETRY_DELAY;
    loop {
        let started_at = Instant::now();
        let result = timeout(WATCH_TIMEOUT, list_and_watch(&api, &params, &mut on_change)).await;
        if let Ok(Err(error)) = result {
            let selector = params
                .field_selector
                .as_ref()
                .or(params.label_selector.as_ref());
            tracing::warn!(kind = %K::kind(&()), selector, %error, "cannot watch");
        }
        if started_at.elapsed() > MAX_RETRY_DELAY {
            retry_delay = MIN_RETRY_DELAY;
        }
        sleep(retry_delay).await;
        retry_delay = MAX_RETRY_DELAY.min(retry_delay * 2);
    }
}

async fn list_and_watch<K>(
    api: &Api<K>,
    params: &ListParams,
    on_change: &mut impl FnMut(&BTreeMap<String, K>),
) -> Result<(), WatchError>
where
    K: Resource + Clone + DeserializeOwned + Debug,
{
    let list = timeout(LIST_TIMEOUT, api.list(params)).await??;
    let resource_version = list.metadata.resource_version.unwrap_or_default();
    let mut objects = BTreeMap::new();
    for object in list.items {
        objects.insert(object.name_any(), object);
    }
    on_change(&objects);

    let watch_params = WatchParams {
        label_selector: params.label_selector.clone(),
        field_selector: params.field_selector.clone(),
        bookmarks: false,
        ..WatchParams::default()
    };
    let mut events = pin!(api.watch(&watch_params, &resource_version).await?);
    while let Some(event) = events.try_next().await? {
        match event {
            WatchEvent::Added(object) | WatchEvent::Modified(object) => {
                objects.insert(object.name_any(), object);
            }
            WatchEvent::Deleted(object) => {
                objects.remove(&object.name_any());
            }
            WatchEvent::Bookmark(_) => continue,
            WatchEvent::Error(status) => return Err(kube::Error::Api(status).into()),
        }
        on_change(&objects);
    }
    Ok(())
}
