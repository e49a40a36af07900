//! Helm's pre-delete hook. Without it, nothing would remove the controller's finalizers after the
//! uninstall, and no namespace with a game server could finish its deletion.

use dromos_api::{Kind, Settings, names};
use dromos_core::model::{Key, MetadataOnly, RawObject, Server};
use dromos_k8s::{ApiClient, LEASE_NAME, Precondition, Scope, ignore_not_found};

use super::controller_deployment::{get_controller_deployment, scale_controller, stop_controller};
use super::listing::{format_role_selector, list_objects};
use super::removal::{delete_fleet_revisions, delete_objects, remove_server_finalizers};
use crate::provisioning::error::Error;
use crate::provisioning::namespace_resources::NamespaceResource;
use crate::provisioning::ownership::format_managed_selector;
use crate::provisioning::registration::Registration;
use crate::provisioning::secret::SecretSnapshot;
use crate::provisioning::secret_access;
use crate::provisioning::secret_names::{ALLOCATOR_CLIENT_COPY, list_system_secrets};

/// How many live servers the error of a rejected uninstall names.
const MAX_EXAMPLE_COUNT: usize = 3;

#[derive(Clone, Debug, clap::Args)]
pub struct UninstallArgs {
    /// Continue even if that ends live matches.
    #[arg(long)]
    pub force: bool,
    /// Leave the game servers running, and only remove the controller's finalizer from them.
    #[arg(long)]
    pub keep_servers: bool,
}

/// Stops the controller, and deletes every game server and every provisioned object. It is
/// idempotent.
pub async fn uninstall(
    client: ApiClient,
    settings: &Settings,
    args: UninstallArgs,
) -> Result<(), Error> {
    let client = &client;
    let system_namespace = settings.system_namespace.as_str();
    let is_forced = args.force || args.keep_servers;
    stop_controller_if_idle(client, system_namespace, is_forced).await?;

    delete_webhook_configurations(client).await?;
    let binding_scope = Scope::cluster().with_name(secret_access::BINDING_NAME);
    delete_objects(client, Kind::ROLE_BINDING, binding_scope).await?;
    if args.keep_servers {
        return remove_server_finalizers(client).await;
    }

    for kind in [Kind::AUTOSCALER, Kind::FLEET, Kind::SET, Kind::GAME_SERVER] {
        delete_objects(client, kind, Scope::cluster()).await?;
    }
    // The garbage collector cannot delete these once their owners' CRD is deleted.
    let pod_selector = format_role_selector(names::GAMESERVER_ROLE);
    delete_objects(
        client,
        Kind::POD,
        Scope::cluster().with_label_selector(&pod_selector),
    )
    .await?;
    delete_fleet_revisions(client).await?;

    for resource in NamespaceResource::ALL {
        let scope = Scope::cluster()
            .with_name(&resource.name(settings))
            .with_label_selector(&format_managed_selector());
        delete_objects(client, resource.kind(), scope).await?;
    }
    let lease_scope = Scope::namespace(system_namespace).with_name(LEASE_NAME);
    delete_objects(client, Kind::LEASE, lease_scope).await?;
    delete_managed_secrets(client, system_namespace).await
}

/// Stops the controller. If a match is live and the uninstall is not forced, it fails and leaves
/// the controller running.
async fn stop_controller_if_idle(
    client: &ApiClient,
    system_namespace: &str,
    is_forced_by_args: bool,
) -> Result<(), Error> {
    let deployment = get_controller_deployment(client, system_namespace).await?;
    let is_forced_by_annotation = deployment.as_ref().is_some_and(|deployment| {
        deployment
            .meta
            .annotation(names::FORCE_UNINSTALL_ANNOTATION)
            == Some("true")
    });
    let is_forced = is_forced_by_args || is_forced_by_annotation;
    if !is_forced {
        check_no_live_matches(client, system_namespace).await?;
    }
    let Some(deployment) = deployment else {
        return Ok(());
    };

    stop_controller(client, system_namespace).await?;
    // The controller may have allocated a server since the first check.
    if !is_forced && let Err(error) = check_no_live_matches(client, system_namespace).await {
        let original_scale = deployment.spec().map_err(Error::InvalidDeployment)?;
        scale_controller(client, system_namespace, original_scale).await?;
        return Err(error);
    }
    Ok(())
}

async fn check_no_live_matches(client: &ApiClient, system_namespace: &str) -> Result<(), Error> {
    let mut live_server_keys = Vec::new();
    for server in list_objects::<Server>(client, Kind::GAME_SERVER, Scope::cluster()).await? {
        if server.status.state.is_in_use() && !server.meta.is_deleting {
            live_server_keys.push(server.meta.key.to_string());
        }
    }
    let server_count = live_server_keys.len();
    if server_count == 0 {
        return Ok(());
    }
    live_server_keys.sort();
    live_server_keys.truncate(MAX_EXAMPLE_COUNT);
    Err(Error::LiveMatches {
        server_count,
        example_keys: live_server_keys,
        system_namespace: system_namespace.into(),
    })
}

/// The mutating configuration adds the finalizer to new servers, and the validating one contains
/// the deletion guard.
async fn delete_webhook_configurations(client: &ApiClient) -> Result<(), Error> {
    for registration in [
        Registration::MutatingWebhook,
        Registration::ValidatingWebhook,
    ] {
        let kind = registration.kind();
        let response = client
            .get_with_kind::<RawObject>(kind, &registration.key())
            .await;
        if let Some(object) = ignore_not_found(response)? {
            ignore_not_found(
                client
                    .delete(kind, &object.meta, Precondition::SameUid)
                    .await,
            )?;
        }
    }
    Ok(())
}

/// Deletes the provisioned Secrets, except those with an entry that the user wrote.
async fn delete_managed_secrets(client: &ApiClient, system_namespace: &str) -> Result<(), Error> {
    let mut keys: Vec<_> = list_system_secrets()
        .map(|name| Key::new(system_namespace, name))
        .collect();
    let copy_scope = Scope::cluster().with_name(ALLOCATOR_CLIENT_COPY);
    for copy in list_objects::<MetadataOnly>(client, Kind::SECRET, copy_scope).await? {
        keys.push(copy.meta.key.clone());
    }
    for key in keys {
        let secret = SecretSnapshot::read(client, key).await?;
        if let Some(meta) = &secret.meta
            && secret.is_fully_managed()
        {
            let precondition = Precondition::SameResourceVersion;
            ignore_not_found(client.delete(Kind::SECRET, meta, precondition).await)?;
        }
    }
    Ok(())
}
