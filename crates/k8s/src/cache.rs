//! The objects of one kind, updated by a watch and by the responses to this process's writes.

use std::sync::Arc;

use dromos_api::patch::{MergePatch, MetadataPatch, Patch, Patchable};
use dromos_api::{HasKind, Kind};
use dromos_core::model::{CacheEntry, Change, Key, Meta, RawObject};
use kube::core::params::VersionMatch;
use parking_lot::Mutex;
use serde::Serialize;
use serde_json::value::RawValue;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;

use crate::client::{ApiClient, Page, Precondition};
use crate::error::{ApiError, ignore_not_found, to_indeterminate};
use crate::events::Events;
use crate::paging::Pager;
use crate::scope::Scope;
use crate::store::Store;
use crate::watch::{RelistRequest, Watch};

/// Every cached object as an addition, and then each change in order. The channel is unbounded.
pub type Changes<T> = mpsc::UnboundedReceiver<Change<T>>;

/// A write-through cache: the result of a write is cached, and listeners are notified, before the
/// write returns.
///
/// Clones share the objects. The watch ends when the last clone is dropped.
pub struct Cache<T> {
    inner: Arc<Inner<T>>,
}

struct Inner<T> {
    client: ApiClient,
    kind: Kind,
    store: Arc<Mutex<Store<T>>>,
    /// One sender for the watch of each namespace.
    relist_senders: Vec<mpsc::UnboundedSender<RelistRequest>>,
    _watches: JoinSet<()>,
}

impl<T> Clone for Cache<T> {
    fn clone(&self) -> Self {
        Self {
            inner: self.inner.clone(),
        }
    }
}

impl<T: CacheEntry + HasKind> Cache<T> {
    /// Starts watching `scope`, and returns once the first list is cached. It has no timeout.
    pub async fn start(client: &ApiClient, scope: Scope) -> Self {
        Self::start_with_kind(client, T::KIND, scope).await
    }
}

impl<T: CacheEntry> Cache<T> {
    /// Like [`Cache::start`], for a `T` that is a partial view of any kind, such as `MetadataOnly`.
    pub async fn start_with_kind(client: &ApiClient, kind: Kind, scope: Scope) -> Self {
        let store = Arc::new(Mutex::new(Store::new(&scope.namespaces)));
        let mut watches = JoinSet::new();
        let mut relist_senders = Vec::new();
        let mut first_lists = Vec::new();
        for namespace in &scope.namespaces {
            let (relist_sender, relist_receiver) = mpsc::unbounded_channel();
            let (first_request, first_list) = oneshot::channel();
            let watch = Watch {
                client: client.clone(),
                kind,
                namespace: namespace.clone(),
                scope: scope.clone(),
                store: store.clone(),
            };
            watches.spawn(watch.run(first_request, relist_receiver));
            relist_senders.push(relist_sender);
            first_lists.push(first_list);
        }
        futures::future::join_all(first_lists).await;
        let inner = Inner {
            client: client.clone(),
            kind,
            store,
            relist_senders,
            _watches: watches,
        };
        Self {
            inner: Arc::new(inner),
        }
    }

    /// Returns the kind of the objects.
    pub fn kind(&self) -> Kind {
        self.inner.kind
    }

    /// Lists all objects again, and returns once the cache has every write that preceded the call.
    pub async fn resync(&self) {
        let mut lists = Vec::new();
        for sender in &self.inner.relist_senders {
            let (request, list) = oneshot::channel();
            let _ = sender.send(request);
            lists.push(list);
        }
        futures::future::join_all(lists).await;
    }

    /// Records a Warning Event for each object that does not parse, including earlier ones.
    pub fn report_parse_errors(&self, events: &Events) {
        self.inner
            .store
            .lock()
            .parse_errors
            .set_events(events.clone());
    }

    /// Returns false while the watch is disconnected, when the cache may be arbitrarily stale.
    pub fn is_watch_active(&self) -> bool {
        self.inner.store.lock().is_watch_active()
    }

    /// Returns the cached object `key`.
    pub fn get(&self, key: &Key) -> Option<Arc<T>> {
        self.inner.store.lock().objects.get(key).cloned()
    }

    /// Returns all cached objects. For frequent lookups, build an index from [`Cache::subscribe`].
    pub fn list(&self) -> Vec<Arc<T>> {
        self.inner.store.lock().objects.values().cloned().collect()
    }

    /// Returns a stream of the cached objects and their changes.
    pub fn subscribe(&self) -> Changes<T> {
        let (sender, changes) = mpsc::unbounded_channel();
        self.add_listener(move |change| sender.send(change.clone()).is_ok());
        changes
    }

    /// Like [`Cache::subscribe`], but calls `listener` synchronously, until it returns false.
    /// It runs under the cache's lock, so it must be quick and must not call this cache.
    pub fn add_listener(&self, listener: impl FnMut(&Change<T>) -> bool + Send + 'static) {
        self.inner.store.lock().add_listener(Box::new(listener));
    }

    /// Caches an object that the API server returned, unless the cache has a newer version.
    pub fn observe(&self, raw_object: RawObject) -> Result<Arc<T>, ApiError> {
        let key = raw_object.meta.key.clone();
        let object = match T::from_raw(raw_object) {
            Ok(object) => Arc::new(object),
            Err(cause) => {
                return Err(ApiError::new(
                    "parse",
                    self.kind(),
                    &key,
                    to_indeterminate(&cause),
                ));
            }
        };
        self.inner.store.lock().apply_response(object.clone());
        Ok(object)
    }

    /// Reads the object `key` from the API server, and caches it.
    pub async fn fetch(&self, key: &Key) -> Result<Option<Arc<T>>, ApiError> {
        let response = self.inner.client.get_with_kind(self.kind(), key).await;
        match ignore_not_found(response)? {
            Some(raw_object) => self.observe(raw_object).map(Some),
            None => Ok(None),
        }
    }

    /// Caches up to `limit` objects of each namespace in `scope`, from the API server's watch
    /// cache.
    /// A consistent read would make it decode every object from etcd, unless etcd is recent.
    pub async fn refresh_matching(&self, scope: &Scope, limit: u32) -> Result<(), ApiError> {
        for namespace in &scope.namespaces {
            let params = scope
                .to_list_params()
                .at("1")
                .matching(VersionMatch::NotOlderThan);
            let page = Pager::new(limit)
                .fetch_page(&self.inner.client, self.kind(), namespace, params)
                .await?;
            for raw_object in page.items {
                self.observe(raw_object)?;
            }
        }
        Ok(())
    }

    /// Whether a consistent read from the API server finds an object in `scope`.
    pub async fn has_matching_objects(&self, scope: &Scope) -> Result<bool, ApiError> {
        let params = scope.to_list_params();
        for namespace in &scope.namespaces {
            let page: Page = self
                .inner
                .client
                .list(self.kind(), namespace, &params)
                .await?;
            if !page.items.is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Creates `object` in `namespace`.
    pub async fn create(
        &self,
        namespace: &str,
        object: &impl Serialize,
    ) -> Result<Arc<T>, ApiError> {
        let response = self
            .inner
            .client
            .create_with_kind(self.kind(), namespace, object)
            .await?;
        self.observe(response)
    }

    /// Changes the metadata, if the object is still at the `resourceVersion` of `observed`.
    pub async fn patch_metadata(
        &self,
        observed: &Meta,
        metadata: MetadataPatch,
    ) -> Result<Arc<T>, ApiError> {
        self.patch_conditionally(observed, Patch::<(), ()>::from_metadata(metadata))
            .await
    }

    async fn patch_conditionally(
        &self,
        observed: &Meta,
        mut patch: impl MergePatch,
    ) -> Result<Arc<T>, ApiError> {
        patch.metadata_mut().resource_version = Some(observed.resource_version.to_string());
        let response = self
            .inner
            .client
            .merge_patch(self.kind(), &observed.key, &patch)
            .await?;
        self.observe(response)
    }

    /// Deletes the object. If finalizers or a grace period retain it, the cache shows it as being
    /// deleted. Otherwise it stays cached until the watch reports the deletion.
    pub async fn delete(
        &self,
        observed: &Meta,
        precondition: Precondition,
    ) -> Result<(), ApiError> {
        let response: Box<RawValue> = self
            .inner
            .client
            .delete_with_response(self.kind(), observed, precondition)
            .await?;
        // After an immediate deletion the response is a Status, which does not parse as an object.
        if let Ok(raw_object) = serde_json::from_str(response.get()) {
            self.observe(raw_object)?;
        }
        Ok(())
    }
}

impl<T: CacheEntry + Patchable> Cache<T> {
    /// Applies `patch`, if the object is still at the `resourceVersion` of `observed`.
    pub async fn patch(&self, observed: &Meta, patch: T::Patch) -> Result<Arc<T>, ApiError> {
        self.patch_conditionally(observed, patch).await
    }

    /// Applies `patch` at any `resourceVersion`. For fields whose new value does not depend on the
    /// rest of the object.
    pub async fn patch_unconditionally(
        &self,
        key: &Key,
        patch: &T::Patch,
    ) -> Result<Arc<T>, ApiError> {
        let response = self
            .inner
            .client
            .merge_patch(self.kind(), key, patch)
            .await?;
        self.observe(response)
    }

    /// Like [`Cache::patch_unconditionally`], on the status subresource.
    pub async fn write_status(&self, key: &Key, patch: &T::Patch) -> Result<Arc<T>, ApiError> {
        let response = self
            .inner
            .client
            .merge_patch_subresource(self.kind(), key, "status", patch)
            .await?;
        self.observe(response)
    }
}
