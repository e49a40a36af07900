//! Restores the install's admission objects if they are deleted while game servers exist.
//!
//! Kubernetes calls no webhook for these kinds, so the deletion guard cannot protect them. A
//! `kubectl delete -f` that the guard rejects would still delete them, and a second run would end
//! the matches.

use std::time::Duration;

use dromos_api::patch::MetadataPatch;
use dromos_api::{Kind, names};
use dromos_core::backoff::compute_backoff_delay;
use dromos_core::model::{Key, MetadataOnly, RawObject};
use dromos_k8s::{ApiClient, ApiError, Cache, ControllerContext, Scope, ignore_not_found};
use futures::future::join_all;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::core::params::PatchParams;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::time::sleep;
use tracing::Instrument;

use super::config::Config;
use super::ownership::fetch_owner_references;
use super::registration::{Registration, Webhook, WebhooksPatch};
use crate::object_names::CONTROLLER_DEPLOYMENT;

/// An annotation of the controller's Deployment. Helm updates the Deployment before it deletes the
/// objects that a new revision lacks. So the old leader restores nothing during a rollback, or
/// during an upgrade that disables the guard.
const RESTORE_ANNOTATION: &str = "dromos/restore-admission";
/// Excludes the policies that restrict the controller, which must have no permission to write them.
const POLICY_NAMES: [&str; 2] = ["dromos-sidecar", "dromos-allocation-policies"];
const DEFAULT_FIELD_MANAGER: &str = "dromos";
const MAX_RETRY_DELAY: Duration = Duration::from_secs(10);

/// A webhook configuration, which has `webhooks`, or a policy or binding, which has `spec`.
#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct AdmissionObject {
    api_version: String,
    kind: String,
    metadata: ObjectMeta,
    #[serde(skip_serializing_if = "Option::is_none")]
    webhooks: Option<Vec<Webhook>>,
    /// Restored verbatim.
    #[serde(skip_serializing_if = "Option::is_none")]
    spec: Option<Value>,
}

pub async fn run(context: &ControllerContext, config: &Config) {
    if !config.restore_admission {
        return;
    }
    let mut watches = Vec::new();
    for registration in [
        Registration::ValidatingWebhook,
        Registration::MutatingWebhook,
    ] {
        watches.push(watch_object(
            context,
            registration.kind(),
            registration.key(),
        ));
    }
    for name in POLICY_NAMES {
        for kind in [Kind::ADMISSION_POLICY, Kind::ADMISSION_POLICY_BINDING] {
            watches.push(watch_object(context, kind, Key::new("", name)));
        }
    }
    join_all(watches).await;
}

/// Reconciles the object `key` after each of its changes, and retries until that succeeds.
async fn watch_object(context: &ControllerContext, kind: Kind, key: Key) {
    let scope = Scope::cluster().with_name(&key.name);
    let cache = Cache::<MetadataOnly>::start_with_kind(&context.client, kind, scope).await;
    let mut changes = cache.subscribe();
    let mut snapshot = None;
    let name = &*key.name;
    while changes.recv().await.is_some() {
        for failure_count in 1.. {
            let span = tracing::info_span!("restore_admission", kind = kind.name, name);
            let reconcile = reconcile_object(context, kind, &key, &mut snapshot);
            let Err(error) = reconcile.instrument(span).await else {
                break;
            };
            tracing::warn!(kind = kind.name, name, %error, "cannot restore an object; retrying");
            sleep(compute_backoff_delay(failure_count, MAX_RETRY_DELAY)).await;
        }
    }
}

/// Updates `snapshot` if the object exists, and otherwise restores the object from it.
async fn reconcile_object(
    context: &ControllerContext,
    kind: Kind,
    key: &Key,
    snapshot: &mut Option<AdmissionObject>,
) -> Result<(), ApiError> {
    if let Some(object) = ignore_not_found(context.client.get_with_kind(kind, key).await)? {
        *snapshot = Some(object);
    } else if let Some(deleted_object) = snapshot
        && is_restore_required(context).await?
    {
        restore_object(&context.client, kind, key, deleted_object).await?;
        tracing::warn!(
            kind = kind.name,
            name = &*key.name,
            "restored an object that was deleted while servers exist"
        );
    }
    Ok(())
}

async fn is_restore_required(context: &ControllerContext) -> Result<bool, ApiError> {
    if context.servers.list().is_empty() {
        return Ok(false);
    }
    let key = Key::new(
        context.settings.system_namespace.as_str(),
        CONTROLLER_DEPLOYMENT,
    );
    let response = context
        .client
        .get_with_kind::<RawObject>(Kind::DEPLOYMENT, &key)
        .await;
    let Some(deployment) = ignore_not_found(response)? else {
        return Ok(false);
    };
    let is_set = |annotation| deployment.meta.annotation(annotation) == Some("true");
    Ok(is_set(RESTORE_ANNOTATION) && !is_set(names::FORCE_UNINSTALL_ANNOTATION))
}

/// Uses server-side apply, which RBAC can limit to one name, unlike a POST.
async fn restore_object(
    client: &ApiClient,
    kind: Kind,
    key: &Key,
    deleted_object: &AdmissionObject,
) -> Result<(), ApiError> {
    let deleted_metadata = &deleted_object.metadata;
    let mut object = deleted_object.clone();
    object.metadata = ObjectMeta {
        name: Some(key.name.to_string()),
        labels: Some(deleted_metadata.labels.clone().unwrap_or_default()),
        annotations: Some(deleted_metadata.annotations.clone().unwrap_or_default()),
        owner_references: fetch_owner_references(client).await?,
        ..ObjectMeta::default()
    };
    // An applied `caBundle` would belong to the installer's field manager, whose next apply would
    // remove it. So a separate merge patch sets it.
    for webhook in object.webhooks.iter_mut().flatten() {
        webhook.client_config.ca_bundle = None;
    }
    let params = PatchParams::apply(find_field_manager(deleted_metadata));
    client
        .apply::<IgnoredAny>(kind, key, &params, &object)
        .await?;
    if let Some(webhooks) = &deleted_object.webhooks
        && object.webhooks != deleted_object.webhooks
    {
        let patch = WebhooksPatch {
            metadata: MetadataPatch::default(),
            webhooks,
        };
        client.merge_patch::<IgnoredAny>(kind, key, &patch).await?;
    }
    Ok(())
}

/// Returns the field manager that had applied the object, so that its next server-side apply has
/// no conflict.
fn find_field_manager(metadata: &ObjectMeta) -> &str {
    let mut entries = metadata.managed_fields.iter().flatten();
    let apply_entry = entries.find(|entry| entry.operation.as_deref() == Some("Apply"));
    let manager = apply_entry.and_then(|entry| entry.manager.as_deref());
    manager.unwrap_or(DEFAULT_FIELD_MANAGER)
}
