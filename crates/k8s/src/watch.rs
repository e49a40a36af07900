//! Lists and then watches one kind in one namespace, or in all.
//!
//! kube's watcher hides the `resourceVersion` of its lists, which the store needs to order write
//! responses among watch events.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use dromos_api::Kind;
use dromos_core::api_error::ApiErrorKind;
use dromos_core::backoff::compute_backoff_delay;
use dromos_core::model::{CacheEntry, Key, Meta, RawObject};
use futures::StreamExt;
use kube::core::WatchEvent;
use kube::core::params::WatchParams;
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep, sleep_until, timeout};

use crate::client::{ApiClient, Page, create_request_builder};
use crate::error::{ApiError, to_indeterminate};
use crate::metrics::KindLabels;
use crate::paging::Pager;
use crate::scope::Scope;
use crate::store::Store;

const PAGE_SIZE: u32 = 500;
/// The API server ends each watch request after this time.
const SERVER_TIMEOUT: Duration = Duration::from_secs(280);
/// A watch request that is still open after this time has failed.
const CLIENT_TIMEOUT: Duration = Duration::from_secs(290);
const MIN_WATCH_INTERVAL: Duration = Duration::from_millis(250);
/// An API server that has just started may respond 403 until it has loaded the RBAC roles.
const MIN_FORBIDDEN_DURATION: Duration = Duration::from_secs(5);
const MAX_RETRY_DELAY: Duration = Duration::from_secs(5);

/// Completed when a list that started after the request is in the store.
pub(crate) type RelistRequest = oneshot::Sender<()>;

pub(crate) struct Watch<T> {
    pub client: ApiClient,
    pub kind: Kind,
    /// One of the namespaces of `scope`.
    pub namespace: Arc<str>,
    pub scope: Scope,
    pub store: Arc<Mutex<Store<T>>>,
}

impl<T: CacheEntry> Watch<T> {
    /// Runs until it is dropped.
    pub async fn run(
        self,
        first_request: RelistRequest,
        mut requests: mpsc::UnboundedReceiver<RelistRequest>,
    ) {
        let mut pending_requests = vec![first_request];
        let mut failure_count = 0;
        let mut forbidden_since = None;
        let mut pager = Pager::new(PAGE_SIZE);
        loop {
            while let Ok(request) = requests.try_recv() {
                pending_requests.push(request);
            }
            let result = self.list(&mut pager).await;
            let is_forbidden = result
                .as_ref()
                .is_err_and(|error| error.rejection_code() == Some(403));
            if is_forbidden && self.scope.skips_forbidden {
                forbidden_since.get_or_insert_with(Instant::now);
            } else {
                forbidden_since = None;
            }
            let should_skip =
                forbidden_since.is_some_and(|since| since.elapsed() >= MIN_FORBIDDEN_DURATION);
            let resource_version = match result {
                Ok(resource_version) => resource_version,
                Err(error) if should_skip => {
                    // The other namespaces must not wait for this one.
                    tracing::warn!(
                        kind = self.kind.name,
                        namespace = &*self.namespace,
                        %error,
                        "skipping the namespace",
                    );
                    self.store.lock().set_watch_active(&self.namespace, true);
                    complete_requests(&mut pending_requests);
                    if let Ok(Some(request)) = timeout(MAX_RETRY_DELAY, requests.recv()).await {
                        pending_requests.push(request);
                    }
                    continue;
                }
                Err(error) => {
                    self.back_off(&mut failure_count, &error).await;
                    continue;
                }
            };
            complete_requests(&mut pending_requests);
            let started_at = Instant::now();
            tokio::select! {
                error = self.watch_until_error(resource_version) => {
                    if started_at.elapsed() > MAX_RETRY_DELAY {
                        failure_count = 0;
                    }
                    self.back_off(&mut failure_count, &error).await;
                }
                Some(request) = requests.recv() => pending_requests.push(request),
            }
        }
    }

    /// Lists all objects into the store, and returns the list's `resourceVersion`.
    async fn list(&self, pager: &mut Pager) -> Result<String, ApiError> {
        let labels = KindLabels {
            kind: self.kind.name,
        };
        self.client.client_metrics.lists.get(labels).inc();
        self.store.lock().begin_list(&self.namespace);
        let mut params = self.scope.to_list_params();
        loop {
            let page = pager
                .fetch_page(&self.client, self.kind, &self.namespace, params.clone())
                .await?;
            for raw_object in page.items {
                let mut store = self.store.lock();
                if store.record_listed(&self.namespace, &raw_object.meta) {
                    self.parse_and_insert(&mut store, raw_object);
                }
            }
            if page.metadata.continue_token.is_empty() {
                let resource_version = page.metadata.resource_version;
                let parsed_version = resource_version
                    .parse()
                    .map_err(|cause| self.build_error(to_indeterminate(&cause)))?;
                self.store.lock().end_list(&self.namespace, parsed_version);
                return Ok(resource_version);
            }
            params.continue_token = Some(page.metadata.continue_token);
        }
    }

    /// Renews the watch until it fails, after which the caller must list again: etcd may have been
    /// restored, and the API server accepts a watch from a future version and sends it no events.
    async fn watch_until_error(&self, mut resource_version: String) -> ApiError {
        loop {
            let started_at = Instant::now();
            match timeout(CLIENT_TIMEOUT, self.apply_events(&mut resource_version)).await {
                Ok(Ok(())) => {}
                Ok(Err(cause)) => return self.build_error(to_indeterminate(&cause)),
                Err(elapsed) => return self.build_error(to_indeterminate(&elapsed)),
            }
            // A busy API server ends a watch that falls behind. A full list would add to its load.
            let has_ended_early = started_at.elapsed() < SERVER_TIMEOUT - Duration::from_secs(1);
            if has_ended_early {
                sleep_until(started_at + MIN_WATCH_INTERVAL).await;
                if let Err(error) = self.check_version_reached(&resource_version).await {
                    return error;
                }
            }
        }
    }

    /// Fails unless a consistent read shows that the API server has reached `resource_version`.
    async fn check_version_reached(&self, resource_version: &str) -> Result<(), ApiError> {
        let params = self.scope.to_list_params().limit(1);
        let page: Page = self
            .client
            .list(self.kind, &self.namespace, &params)
            .await?;
        let latest_version = page.metadata.resource_version;
        // Decimal numbers order by their length, and then as text.
        if (latest_version.len(), latest_version.as_str())
            < (resource_version.len(), resource_version)
        {
            let message =
                format!("resourceVersion decreased from {resource_version} to {latest_version}");
            return Err(self.build_error(ApiErrorKind::Unavailable(message)));
        }
        Ok(())
    }

    /// Makes one watch request, applies its events to the store, and advances `resource_version`.
    async fn apply_events(&self, resource_version: &mut String) -> kube::Result<()> {
        let params = WatchParams {
            label_selector: self.scope.label_selector.clone(),
            field_selector: self.scope.field_selector.clone(),
            timeout: Some(SERVER_TIMEOUT.as_secs() as u32),
            bookmarks: true,
            ..WatchParams::default()
        };
        let request = create_request_builder(self.kind, &self.namespace)
            .watch(&params, resource_version)
            .map_err(kube::Error::BuildRequest)?;
        let mut events = pin!(
            self.client
                .kube_client()
                .request_events::<RawObject>(request)
                .await?
        );
        self.store.lock().set_watch_active(&self.namespace, true);
        let labels = KindLabels {
            kind: self.kind.name,
        };
        self.client.client_metrics.watches.get(labels).inc();
        while let Some(event) = events.next().await {
            let (raw_object, is_deleted) = match event? {
                WatchEvent::Added(object) | WatchEvent::Modified(object) => (object, false),
                WatchEvent::Deleted(object) => (object, true),
                WatchEvent::Bookmark(bookmark) => {
                    *resource_version = bookmark.metadata.resource_version;
                    continue;
                }
                WatchEvent::Error(status) => return Err(kube::Error::Api(status)),
            };
            *resource_version = raw_object.meta.resource_version.to_string();
            let mut store = self.store.lock();
            let is_newer = store.record_watch_event(&self.namespace, &raw_object.meta);
            if is_deleted {
                store.remove_unless_replaced(&raw_object.meta);
            } else if is_newer {
                self.parse_and_insert(&mut store, raw_object);
            }
        }
        Ok(())
    }

    /// An object that does not parse is removed from `store` and reported.
    fn parse_and_insert(&self, store: &mut Store<T>, raw_object: RawObject) {
        let meta = Meta {
            key: raw_object.meta.key.clone(),
            uid: raw_object.meta.uid.clone(),
            ..Meta::default()
        };
        match T::from_raw(raw_object) {
            Ok(object) => store.insert(Arc::new(object)),
            Err(error) => {
                tracing::error!(
                    kind = self.kind.name,
                    key = %meta.key,
                    %error,
                    "an object cannot be parsed",
                );
                store.remove(&meta.key);
                store
                    .parse_errors
                    .report(self.kind, meta, error.to_string());
            }
        }
    }

    async fn back_off(&self, failure_count: &mut u32, error: &ApiError) {
        *failure_count += 1;
        self.store.lock().set_watch_active(&self.namespace, false);
        tracing::warn!(
            kind = self.kind.name,
            namespace = &*self.namespace,
            %error,
            "the watch failed; listing again",
        );
        sleep(compute_backoff_delay(*failure_count, MAX_RETRY_DELAY)).await;
    }

    fn build_error(&self, cause: ApiErrorKind) -> ApiError {
        ApiError::new(
            "watch",
            self.kind,
            &Key::new(self.namespace.clone(), ""),
            cause,
        )
    }
}

fn complete_requests(requests: &mut Vec<RelistRequest>) {
    for request in requests.drain(..) {
        let _ = request.send(());
    }
}
