//! Creates each [`NamespaceResource`] in every namespace that has game servers, or that the
//! settings list.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use dromos_api::patch::MetadataPatch;
use dromos_api::{Map, Settings};
use dromos_core::model::{Change, Key, MetadataOnly, Server};
use dromos_k8s::{
    Action, ApiClient, ApiError, ApiErrorKind, Cache, ControllerContext, Queue, Scope,
};
use futures::future::join_all;
use parking_lot::Mutex;
use tokio::sync::watch;

use super::config::Config;
use super::error::{is_namespace_terminating, log_and_retry};
use super::namespace_resources::NamespaceResource;
use super::ownership::build_managed_metadata;

const RECONCILE_CONCURRENCY: usize = 8;

struct NamespaceReconciler {
    client: ApiClient,
    settings: Arc<Settings>,
    config: Arc<Config>,
    /// The enabled resources, in order of creation.
    caches: Vec<(NamespaceResource, Cache<MetadataOnly>)>,
    /// Has no entry for a namespace without servers.
    server_counts: Mutex<HashMap<Arc<str>, usize>>,
    provisioned_namespaces: watch::Sender<HashSet<Arc<str>>>,
}

pub async fn run(
    context: &ControllerContext,
    config: &Arc<Config>,
    provisioned_namespaces: watch::Sender<HashSet<Arc<str>>>,
) {
    let reconciler = Arc::new(NamespaceReconciler {
        client: context.client.clone(),
        settings: context.settings.clone(),
        config: config.clone(),
        caches: start_caches(context, config).await,
        server_counts: Mutex::default(),
        provisioned_namespaces,
    });

    let queue = Queue::<Arc<str>>::new("namespaces", context.client.metrics());
    for namespace in &context.settings.namespaces {
        let _ = queue.sender().send(namespace.as_str().into());
    }
    for (_, cache) in &reconciler.caches {
        let sender = queue.sender();
        cache.add_listener(move |change| {
            let namespace = change.object().meta.key.namespace.clone();
            sender.send(namespace).is_ok()
        });
    }
    // The server cache outlives this leadership term, so its listener must not own the reconciler.
    let weak_reconciler = Arc::downgrade(&reconciler);
    let sender = queue.sender();
    context.servers.add_listener(move |change| {
        if let Some(reconciler) = weak_reconciler.upgrade()
            && reconciler.update_server_count(change)
        {
            let _ = sender.send(change.object().meta.key.namespace.clone());
        }
        !sender.is_closed()
    });
    let reconcile = |namespace| reconciler.clone().reconcile(namespace);
    queue.run(RECONCILE_CONCURRENCY, reconcile).await;
}

/// Starts a cache for each resource that `config` enables.
async fn start_caches(
    context: &ControllerContext,
    config: &Config,
) -> Vec<(NamespaceResource, Cache<MetadataOnly>)> {
    let is_enabled = |resource: &NamespaceResource| match resource {
        NamespaceResource::DisruptionBudget => true,
        NamespaceResource::RoleBinding => config.sdk_bindings,
        NamespaceResource::ServiceAccount => config.sdk_accounts,
    };
    let start_cache = |resource: NamespaceResource| async move {
        let name = resource.name(&context.settings);
        let scope = Scope::game_namespaces(&context.settings).with_name(&name);
        let cache = Cache::start_with_kind(&context.client, resource.kind(), scope).await;
        (resource, cache)
    };
    let enabled_resources = NamespaceResource::ALL.into_iter().filter(is_enabled);
    join_all(enabled_resources.map(start_cache)).await
}

impl NamespaceReconciler {
    /// Returns true if `change` adds the first server of its namespace, or removes the last.
    fn update_server_count(&self, change: &Change<Server>) -> bool {
        let namespace = &change.object().meta.key.namespace;
        match (&change.old, &change.new) {
            (None, _) => {
                let mut server_counts = self.server_counts.lock();
                let count = server_counts.entry(namespace.clone()).or_default();
                *count += 1;
                *count == 1
            }
            (_, None) => {
                let mut server_counts = self.server_counts.lock();
                match server_counts.get_mut(namespace) {
                    Some(count) if *count > 1 => {
                        *count -= 1;
                        false
                    }
                    _ => {
                        server_counts.remove(namespace);
                        true
                    }
                }
            }
            _ => false,
        }
    }

    fn has_servers(&self, namespace: &str) -> bool {
        self.server_counts.lock().contains_key(namespace)
    }

    async fn reconcile(self: Arc<Self>, namespace: Arc<str>) -> Action {
        let result = self.provision_namespace(&namespace).await;
        self.provisioned_namespaces.send_if_modified(|namespaces| {
            if self.has_servers(&namespace) {
                namespaces.insert(namespace.clone())
            } else {
                namespaces.remove(&namespace)
            }
        });
        match result {
            Ok(()) => Action::AwaitChange,
            Err(error) => log_and_retry(namespace, &error.into()),
        }
    }

    async fn provision_namespace(&self, namespace: &str) -> Result<(), ApiError> {
        let is_allowed = self.settings.check_namespace(namespace).is_ok();
        let is_listed = self
            .settings
            .namespaces
            .iter()
            .any(|name| name == namespace);
        let is_required = is_listed || self.has_servers(namespace);
        if !is_allowed || !is_required {
            return Ok(());
        }
        for (resource, cache) in &self.caches {
            match self.provision_resource(namespace, *resource, cache).await {
                Ok(()) => {}
                Err(error) if error.kind == ApiErrorKind::AlreadyExists => {}
                Err(error) if is_namespace_terminating(&error) => break,
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// Creates `resource` if it is missing. An existing object keeps the user's changes, except to
    /// the annotations that the chart configures.
    async fn provision_resource(
        &self,
        namespace: &str,
        resource: NamespaceResource,
        cache: &Cache<MetadataOnly>,
    ) -> Result<(), ApiError> {
        let name = resource.name(&self.settings);
        let annotations = self.get_desired_annotations(namespace, resource);
        let Some(existing) = cache.get(&Key::new(namespace, name.as_str())) else {
            let metadata =
                build_managed_metadata(&self.client, &name, annotations.cloned()).await?;
            let manifest = resource.build_manifest(metadata, &self.settings);
            cache.create(namespace, &manifest).await?;
            return Ok(());
        };
        let mut patch = MetadataPatch::default();
        for (key, value) in annotations.into_iter().flatten() {
            if existing.meta.annotation(key) != Some(value) {
                patch.set_annotation(key, value);
            }
        }
        if !patch.is_empty() {
            cache.patch_metadata(&existing.meta, patch).await?;
        }
        Ok(())
    }

    fn get_desired_annotations(
        &self,
        namespace: &str,
        resource: NamespaceResource,
    ) -> Option<&Map> {
        match resource {
            NamespaceResource::ServiceAccount => self.config.sdk_annotations.get(namespace),
            NamespaceResource::DisruptionBudget | NamespaceResource::RoleBinding => None,
        }
    }
}
