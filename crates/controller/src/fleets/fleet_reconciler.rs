//! Creates, resizes and deletes a Fleet's sets, and stores its revisions.

use std::sync::Arc;
use std::time::Duration;

use dromos_api::fleet::ServerTemplate;
use dromos_api::patch::{Replacement, SetPatch, SetSettings, SetSpecPatch};
use dromos_api::{Kind, names};
use dromos_core::fleet::{
    FleetPlan, FleetView, HistoryPlan, Revision, build_set_manifest, plan_fleet,
};
use dromos_core::model::{Fleet, GameServerSet, Key};
use dromos_k8s::{Action, ApiError, ApiErrorKind, Precondition, Scope};
use jiff::Timestamp;

use super::adoption::adopt_orphans;
use super::context::{FleetContext, to_requeue_action};

/// The delay after each pass over a Fleet, during which changes are batched.
const BATCH_DELAY: Duration = Duration::from_millis(20);
/// The same during a rollout, which would otherwise resize its sets for every server.
const ROLLOUT_BATCH_DELAY: Duration = Duration::from_millis(250);
const CURRENT_SET_OPERATION: &str = "write its current GameServerSet";

pub async fn reconcile_fleet(context: Arc<FleetContext>, key: Key) -> Action {
    let cached_fleet = context.fleets.get(&key);
    let Some(fleet) = cached_fleet.filter(|fleet| !fleet.meta.is_deleting) else {
        return Action::AwaitChange;
    };
    if let Err(error) = adopt_sets_and_revisions(&context, &fleet).await {
        let operation = "adopt its GameServerSets and revisions";
        return context.handle_failure(Kind::FLEET, &fleet.meta, operation, &error);
    }
    let view = context
        .index
        .update(|index| index.begin_fleet_pass(&key, Timestamp::now()));
    let Some(view) = view else {
        return Action::AwaitChange;
    };
    let plan = plan_fleet(&view);
    context
        .index
        .update(|index| index.set_trial_mode(&key, plan.is_trial));

    let history_result = store_history(&context, &view, &plan.history).await;
    let current_result = update_current_set(&context, &view, &plan).await;
    // A revision that cannot be stored blocks only the deletion of old sets, which then keep the
    // templates.
    let may_delete = history_result.is_ok() && current_result.is_ok();
    let old_result = update_old_sets(&context, &view, &plan, may_delete).await;

    let batch_delay = if view.is_rolling_out() {
        ROLLOUT_BATCH_DELAY
    } else {
        BATCH_DELAY
    };
    tokio::time::sleep(batch_delay).await;

    let mut action = to_requeue_action(plan.recheck_at);
    for (operation, result) in [
        ("store its ControllerRevisions", history_result),
        (CURRENT_SET_OPERATION, current_result),
        ("write its older GameServerSets", old_result),
    ] {
        if let Err(error) = result {
            action = context.handle_failure(Kind::FLEET, &view.fleet.meta, operation, &error);
        }
    }
    action
}

async fn adopt_sets_and_revisions(context: &FleetContext, fleet: &Fleet) -> Result<(), ApiError> {
    let client = &context.controller.client;
    let owner = &fleet.meta;
    let orphans = context
        .index
        .read(|index| index.list_fleet_orphans(&owner.key));
    adopt_orphans(client, Kind::FLEET, owner, &context.sets, &orphans.set_keys).await?;
    adopt_orphans(
        client,
        Kind::FLEET,
        owner,
        &context.revisions,
        &orphans.revision_keys,
    )
    .await
}

async fn store_history(
    context: &FleetContext,
    view: &FleetView,
    history: &HistoryPlan,
) -> Result<(), ApiError> {
    let revisions = &context.revisions;
    let namespace = &view.fleet.meta.key.namespace;
    for record in history.iter_changed_records() {
        if let Some(stored) = &record.stored {
            revisions.patch(&stored.meta, record.build_patch()).await?;
        } else {
            let manifest = record.build_manifest(view);
            revisions.create(namespace, &manifest).await?;
        }
    }
    for expired in &history.expired_revisions {
        revisions
            .delete(&expired.meta, Precondition::SameUid)
            .await?;
    }
    Ok(())
}

async fn update_current_set(
    context: &FleetContext,
    view: &FleetView,
    plan: &FleetPlan,
) -> Result<(), ApiError> {
    let fleet = &view.fleet;
    let size = plan.current_size;
    if let Some(current_set) = &view.current_set {
        update_set_settings(context, fleet, &current_set.set).await?;
        return resize_set(context, fleet, &current_set.set, size, "active").await;
    }
    let result = create_set(
        context,
        fleet,
        &fleet.spec.template,
        &view.template_hash,
        size,
    )
    .await;
    if let Err(error) = &result {
        let events = &context.controller.events;
        let is_persistent =
            events.report_failure(Kind::FLEET, &fleet.meta, CURRENT_SET_OPERATION, error);
        if is_persistent || error.rejection_code().is_some() {
            let message = error.kind.to_string();
            context
                .index
                .update(|index| index.record_set_rejection(&fleet.meta.key, message));
        }
    }
    result
}

async fn update_old_sets(
    context: &FleetContext,
    view: &FleetView,
    plan: &FleetPlan,
    may_delete: bool,
) -> Result<(), ApiError> {
    let fleet = &view.fleet;
    if let Some((revision, size)) = &plan.set_to_restore {
        restore_set(context, fleet, revision, *size).await?;
    }
    for (old_set, &size) in view.old_sets.iter().zip(&plan.old_sizes) {
        let is_drained = size == 0 && old_set.set.spec.replicas == 0 && old_set.is_empty();
        if may_delete && is_drained {
            delete_set(context, fleet, &old_set.set).await?;
        } else {
            resize_set(context, fleet, &old_set.set, size, "inactive").await?;
        }
    }
    Ok(())
}

/// Creates the fallback's set again from its `revision`.
async fn restore_set(
    context: &FleetContext,
    fleet: &Fleet,
    revision: &Revision,
    replicas: i64,
) -> Result<(), ApiError> {
    let template = revision.parse_template().map_err(|error| {
        let key = &revision.meta.key;
        let name = &key.name;
        let cause = ApiErrorKind::Rejected {
            code: 422,
            message: format!("the data of ControllerRevision {name} is not a template: {error}"),
        };
        ApiError::new("parse", Kind::CONTROLLER_REVISION, key, cause)
    })?;
    create_set(context, fleet, &template, &revision.template_hash, replicas).await?;
    let message = format!(
        "The Fleet's template does not work, so revision {} serves in its place",
        revision.number
    );
    let events = &context.controller.events;
    events.record_warning(Kind::FLEET, &fleet.meta, "FallingBack", message);
    Ok(())
}

async fn create_set(
    context: &FleetContext,
    fleet: &Fleet,
    template: &ServerTemplate,
    template_hash: &str,
    replicas: i64,
) -> Result<(), ApiError> {
    let manifest = build_set_manifest(fleet, template, template_hash, replicas);
    let namespace = &fleet.meta.key.namespace;
    let created_set = context.sets.create(namespace, &manifest).await?;
    let message = format!("Created GameServerSet {}", created_set.meta.key.name);
    emit_event(context, fleet, "CreatingGameServerSet", message);
    Ok(())
}

/// Copies the fields that change without a rollout from `fleet` to `set`.
async fn update_set_settings(
    context: &FleetContext,
    fleet: &Fleet,
    set: &GameServerSet,
) -> Result<(), ApiError> {
    let existing_settings = SetSettings {
        scheduling: set.spec.scheduling,
        priorities: set.spec.priorities.clone(),
        allocation_overflow: set.spec.allocation_overflow.clone(),
    };
    let desired_settings = SetSettings {
        scheduling: fleet.spec.scheduling,
        priorities: fleet.spec.priorities.clone(),
        allocation_overflow: fleet.spec.allocation_overflow.clone(),
    };
    if existing_settings == desired_settings {
        return Ok(());
    }
    let patch = SetPatch::from_spec(SetSpecPatch {
        replicas: None,
        settings: Some(Replacement::new(&existing_settings, &desired_settings)),
    });
    let key = &set.meta.key;
    context.sets.patch_unconditionally(key, &patch).await?;
    let message = format!("Updated GameServerSet {}", key.name);
    emit_event(context, fleet, "UpdatingGameServerSet", message);
    Ok(())
}

/// `role` is `active` or `inactive`, for the Event.
async fn resize_set(
    context: &FleetContext,
    fleet: &Fleet,
    set: &GameServerSet,
    size: i64,
    role: &str,
) -> Result<(), ApiError> {
    let previous_size = i64::from(set.spec.replicas);
    if size == previous_size {
        return Ok(());
    }
    let patch = SetPatch::from_spec(SetSpecPatch {
        replicas: Some(size),
        settings: None,
    });
    let key = &set.meta.key;
    context.sets.patch_unconditionally(key, &patch).await?;
    let name = &key.name;
    let message = format!("Scaling {role} GameServerSet {name} from {previous_size} to {size}");
    emit_event(context, fleet, "ScalingGameServerSet", message);
    Ok(())
}

/// Deleting a set deletes its servers, so an uncached read must first confirm that it has none.
async fn delete_set(
    context: &FleetContext,
    fleet: &Fleet,
    set: &GameServerSet,
) -> Result<(), ApiError> {
    let key = &set.meta.key;
    let selector = format!("{}={}", names::SET_LABEL, key.name);
    let server_scope = Scope::namespace(&key.namespace).with_label_selector(&selector);
    let servers = &context.controller.servers;
    if servers.has_matching_objects(&server_scope).await? {
        return Err(ApiError::new(
            "delete",
            Kind::SET,
            key,
            ApiErrorKind::Conflict,
        ));
    }
    let precondition = Precondition::SameResourceVersion;
    context.sets.delete(&set.meta, precondition).await?;
    let message = format!("Deleting inactive GameServerSet {}", key.name);
    emit_event(context, fleet, "DeletingGameServerSet", message);
    Ok(())
}

fn emit_event(context: &FleetContext, fleet: &Fleet, reason: &str, message: String) {
    let events = &context.controller.events;
    events.record_normal(Kind::FLEET, &fleet.meta, reason, message);
}
