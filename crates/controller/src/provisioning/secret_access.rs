//! Lets the controller read Secrets only in the namespaces where a multi-cluster allocation policy
//! refers to one.

use std::sync::Arc;

use dromos_api::Kind;
use dromos_api::allocation::PolicySpec;
use dromos_core::model::{CacheEntry, Key, MetadataOnly, Object};
use dromos_k8s::{
    Action, ApiError, ApiErrorKind, Cache, ControllerContext, Precondition, Queue, Scope,
    ignore_not_found,
};
use serde::de::IgnoredAny;

use super::error::{is_namespace_terminating, log_and_retry};
use super::namespace_resources::build_role_binding;
use super::ownership::build_managed_metadata;

pub const BINDING_NAME: &str = "dromos-policy-secrets";
const CLUSTER_ROLE_NAME: &str = "dromos-controller-secrets";
/// Records the binding's subject, which an upgrade may rename.
const ACCOUNT_ANNOTATION: &str = "dromos/account";
const RECONCILE_CONCURRENCY: usize = 8;

type AllocationPolicy = Object<PolicySpec, IgnoredAny>;

struct SecretAccessReconciler {
    context: ControllerContext,
    account_name: String,
    policies: Cache<AllocationPolicy>,
    bindings: Cache<MetadataOnly>,
}

/// `account_name` is the controller's service account, or `None` if the chart or the user creates
/// the bindings.
pub async fn run(context: &ControllerContext, account_name: Option<&str>) {
    let Some(account_name) = account_name else {
        return;
    };
    let client = &context.client;
    let policy_scope = Scope::game_namespaces(&context.settings);
    let binding_scope = policy_scope.clone().with_name(BINDING_NAME);
    let (policies, bindings) = tokio::join!(
        Cache::start_with_kind(client, Kind::ALLOCATION_POLICY, policy_scope),
        Cache::start_with_kind(client, Kind::ROLE_BINDING, binding_scope),
    );
    let queue = Queue::new("secret-access", client.metrics());
    enqueue_namespace_on_change(&policies, &queue);
    enqueue_namespace_on_change(&bindings, &queue);

    let reconciler = Arc::new(SecretAccessReconciler {
        context: context.clone(),
        account_name: account_name.into(),
        policies,
        bindings,
    });
    let reconcile = |namespace| reconciler.clone().reconcile(namespace);
    queue.run(RECONCILE_CONCURRENCY, reconcile).await;
}

fn enqueue_namespace_on_change<T: CacheEntry>(cache: &Cache<T>, queue: &Queue<Arc<str>>) {
    let sender = queue.sender();
    cache.add_listener(move |change| {
        let namespace = change.object().meta().key.namespace.clone();
        sender.send(namespace).is_ok()
    });
}

impl SecretAccessReconciler {
    async fn reconcile(self: Arc<Self>, namespace: Arc<str>) -> Action {
        match self.reconcile_binding(&namespace).await {
            Ok(()) => Action::AwaitChange,
            Err(error) => log_and_retry(namespace, &error.into()),
        }
    }

    async fn reconcile_binding(&self, namespace: &str) -> Result<(), ApiError> {
        if self.context.settings.check_namespace(namespace).is_err() {
            return Ok(());
        }
        let is_required = self.policies.list().iter().any(|policy| {
            &*policy.meta.key.namespace == namespace
                && !policy.spec.connection_info.secret_name.is_empty()
        });
        let Some(binding) = self.bindings.get(&Key::new(namespace, BINDING_NAME)) else {
            if is_required {
                self.create_binding(namespace).await?;
            }
            return Ok(());
        };
        // The deletion of an outdated binding triggers the reconcile that creates its replacement.
        let is_outdated = binding.meta.annotation(ACCOUNT_ANNOTATION) != Some(&self.account_name);
        if !is_required || is_outdated {
            ignore_not_found(
                self.bindings
                    .delete(&binding.meta, Precondition::SameUid)
                    .await,
            )?;
        }
        Ok(())
    }

    async fn create_binding(&self, namespace: &str) -> Result<(), ApiError> {
        let annotations = [(ACCOUNT_ANNOTATION.into(), self.account_name.clone())].into();
        let metadata =
            build_managed_metadata(&self.context.client, BINDING_NAME, Some(annotations)).await?;
        let binding = build_role_binding(
            metadata,
            CLUSTER_ROLE_NAME,
            &self.account_name,
            Some(&self.context.settings.system_namespace),
        );
        match self.bindings.create(namespace, &binding).await {
            Ok(_) => Ok(()),
            Err(error) if error.kind == ApiErrorKind::AlreadyExists => Ok(()),
            Err(error) if is_namespace_terminating(&error) => Ok(()),
            Err(error) => Err(error),
        }
    }
}
