//! Reads, stops and scales the controller's Deployment.

use std::time::Duration;

use dromos_api::Kind;
use dromos_api::patch::Patch;
use dromos_core::model::{Key, MetadataOnly, RawObject};
use dromos_k8s::{ApiClient, ApiError, Scope, ignore_not_found};
use k8s_openapi::api::autoscaling::v1::ScaleSpec;
use serde::de::IgnoredAny;
use tokio::time::{Instant, sleep};

use super::listing::{POLL_INTERVAL, format_role_selector, start_cache};
use crate::object_names::CONTROLLER_DEPLOYMENT;
use crate::provisioning::error::Error;

/// Slightly exceeds a Pod's termination grace period.
const POD_DELETION_TIMEOUT: Duration = Duration::from_secs(40);

pub async fn get_controller_deployment(
    client: &ApiClient,
    system_namespace: &str,
) -> Result<Option<RawObject>, ApiError> {
    let key = Key::new(system_namespace, CONTROLLER_DEPLOYMENT);
    ignore_not_found(client.get_with_kind(Kind::DEPLOYMENT, &key).await)
}

pub async fn scale_controller(
    client: &ApiClient,
    system_namespace: &str,
    scale: ScaleSpec,
) -> Result<(), ApiError> {
    let key = Key::new(system_namespace, CONTROLLER_DEPLOYMENT);
    let patch = Patch::<ScaleSpec>::from_spec(scale);
    client
        .merge_patch_subresource::<IgnoredAny>(Kind::DEPLOYMENT, &key, "scale", &patch)
        .await?;
    Ok(())
}

/// Scales the controller to zero, and waits up to `POD_DELETION_TIMEOUT` for its Pods to be
/// deleted. A timeout is not an error, because a Pod on an unreachable node is never deleted.
pub async fn stop_controller(client: &ApiClient, system_namespace: &str) -> Result<(), Error> {
    let selector = format_role_selector("controller");
    let scope = Scope::namespace(system_namespace).with_label_selector(&selector);
    let pods = start_cache::<MetadataOnly>(client, Kind::POD, scope).await?;
    scale_controller(client, system_namespace, ScaleSpec { replicas: Some(0) }).await?;
    let deadline = Instant::now() + POD_DELETION_TIMEOUT;
    while !pods.list().is_empty() && Instant::now() < deadline {
        sleep(POLL_INTERVAL).await;
    }
    Ok(())
}
