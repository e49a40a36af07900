//! Creates and shuts down a GameServerSet's servers, to keep the set at its size.

use std::sync::Arc;

use dromos_api::fleet::Overflow;
use dromos_api::patch::{GameServerPatch, MetadataPatch};
use dromos_api::{GameServer, Kind, State, names};
use dromos_core::fleet::{
    CreateResults, Uid, build_server, generate_server_key, get_owner_fleet_key,
};
use dromos_core::model::{GameServerSet, Key, Server};
use dromos_k8s::{Action, ApiError, ApiErrorKind, ControllerContext};
use futures::future::join_all;
use jiff::Timestamp;
use tokio::time::Instant;

use super::adoption::adopt_orphans;
use super::context::{FleetContext, to_requeue_action};
use super::metrics::record_creation_duration;

const CREATE_OPERATION: &str = "create GameServers";

type WriteResult = Result<Arc<Server>, ApiError>;

/// Passes over one set never overlap, and each write's response is in the index before the next
/// pass begins.
pub async fn reconcile_set(context: Arc<FleetContext>, uid: Uid) -> Action {
    let Some(set) = context.index.read(|index| index.get_set(&uid)) else {
        return Action::AwaitChange;
    };
    if let Err(error) = discover_untracked_servers(&context, &set).await {
        let operation = "fetch and adopt its GameServers";
        return context.handle_failure(Kind::SET, &set.meta, operation, &error);
    }
    let pass = context
        .index
        .update(|index| index.begin_set_pass(&uid, Timestamp::now()));
    let Some((set, plan)) = pass else {
        return Action::AwaitChange;
    };

    let new_keys: Vec<Key> = (0..plan.create_count)
        .map(|_| generate_server_key(&set))
        .collect();
    let creates = new_keys.iter().map(|key| {
        let server = build_server(&set, key, plan.is_trial);
        create_server(&context.controller, key, server)
    });
    let (create_results, shutdown_results, overflow_results, label_result) = tokio::join!(
        join_all(creates),
        patch_servers(&context, &plan.servers_to_remove, build_shutdown_patch),
        patch_servers(&context, &plan.servers_to_mark, |_| {
            build_overflow_patch(&plan.overflow)
        }),
        restore_fleet_label(&context, &set),
    );
    record_create_results(&context, &set, &new_keys, &create_results);
    emit_event(
        &context,
        &set,
        "SuccessfulCreate",
        "Created",
        &create_results,
    );
    emit_event(
        &context,
        &set,
        "SuccessfulDelete",
        "Deleted",
        &shutdown_results,
    );

    let mut action = to_requeue_action(plan.recheck_at);
    for (operation, error) in [
        (CREATE_OPERATION, find_error(&create_results)),
        ("shut down GameServers", find_error(&shutdown_results)),
        ("apply allocationOverflow", find_error(&overflow_results)),
        ("restore its Fleet label", label_result.as_ref().err()),
    ] {
        if let Some(error) = error {
            action = context.handle_failure(Kind::SET, &set.meta, operation, error);
        }
    }
    action
}

fn find_error(results: &[WriteResult]) -> Option<&ApiError> {
    results.iter().find_map(|result| result.as_ref().err())
}

/// Fetches unconfirmed creates and adopts orphans, which would otherwise be created a second time.
async fn discover_untracked_servers(
    context: &FleetContext,
    set: &GameServerSet,
) -> Result<(), ApiError> {
    let ControllerContext {
        client, servers, ..
    } = &context.controller;
    let unconfirmed_keys = context
        .index
        .read(|index| index.list_unconfirmed_creates(&set.meta.uid));
    for key in &unconfirmed_keys {
        servers.fetch(key).await?;
    }
    let orphan_keys = context
        .index
        .read(|index| index.list_orphan_servers(&set.meta.key));
    adopt_orphans(client, Kind::SET, &set.meta, servers, &orphan_keys).await
}

/// Creates `server` with its defaults and host ports in one write. The webhooks skip the
/// controller's own requests.
async fn create_server(
    controller: &ControllerContext,
    key: &Key,
    mut server: GameServer,
) -> WriteResult {
    server.apply_defaults();
    // The reservation lasts until the response is in the cache, which then counts the ports.
    let _port_reservation = match controller.ports.assign(&mut server.spec.ports) {
        Ok(reservation) => reservation,
        Err(error) => {
            let cause = ApiErrorKind::Rejected {
                code: 422,
                message: error.to_string(),
            };
            return Err(ApiError::new("create", Kind::GAME_SERVER, key, cause));
        }
    };
    server.status.state = State::Creating;
    let started_at = Instant::now();
    let result = controller.servers.create(&key.namespace, &server).await;
    let registry = controller.client.metrics();
    record_creation_duration(registry, &server, result.is_ok(), started_at.elapsed());
    result
}

async fn restore_fleet_label(context: &FleetContext, set: &GameServerSet) -> Result<(), ApiError> {
    if let Some(fleet_key) = get_owner_fleet_key(set)
        && set.meta.label(names::FLEET_LABEL) != Some(&fleet_key.name)
    {
        let mut patch = MetadataPatch::default();
        patch.set_label(names::FLEET_LABEL, &*fleet_key.name);
        context.sets.patch_metadata(&set.meta, patch).await?;
    }
    Ok(())
}

/// Patches `servers` concurrently, each on the condition that its `resourceVersion` is unchanged.
async fn patch_servers(
    context: &FleetContext,
    servers: &[Arc<Server>],
    build_patch: impl Fn(&Server) -> GameServerPatch,
) -> Vec<WriteResult> {
    let cache = &context.controller.servers;
    let requests = servers
        .iter()
        .map(|server| cache.patch(&server.meta, build_patch(server)));
    join_all(requests).await
}

/// The patch also removes Dromos's finalizer, which saves a later write.
fn build_shutdown_patch(server: &Server) -> GameServerPatch {
    let finalizers = server.meta.foreign_finalizers();
    let mut patch = GameServerPatch::default();
    patch.metadata.finalizers = Some(finalizers.into_iter().map(String::from).collect());
    patch.status_mut().state = Some(State::Shutdown);
    patch
}

fn build_overflow_patch(overflow: &Overflow) -> GameServerPatch {
    let mut metadata = MetadataPatch::default();
    for (key, value) in &overflow.labels {
        metadata.set_label(key, value);
    }
    for (key, value) in &overflow.annotations {
        metadata.set_annotation(key, value);
    }
    GameServerPatch::from_metadata(metadata)
}

/// `results` are those of the create requests for `keys`, in the same order.
fn record_create_results(
    context: &FleetContext,
    set: &GameServerSet,
    keys: &[Key],
    results: &[WriteResult],
) {
    if keys.is_empty() {
        return;
    }
    let mut summary = CreateResults::default();
    for (key, result) in keys.iter().zip(results) {
        let Err(error) = result else {
            continue;
        };
        match &error.kind {
            ApiErrorKind::Indeterminate(_) => summary.unconfirmed_keys.push(key.clone()),
            ApiErrorKind::Rejected { message, .. } if summary.rejection_message.is_none() => {
                summary.rejection_message = Some(message.clone());
            }
            _ => {}
        }
    }
    if results.iter().all(Result::is_err)
        && let Some(error) = find_error(results)
    {
        let events = &context.controller.events;
        let is_persistent = events.report_failure(Kind::SET, &set.meta, CREATE_OPERATION, error);
        if is_persistent && summary.rejection_message.is_none() {
            summary.persistent_failure = Some(format!("cannot {CREATE_OPERATION}: {}", error.kind));
        }
    }
    context
        .index
        .update(|index| index.record_create_results(&set.meta.uid, summary, Timestamp::now()));
}

/// Records one Event for all the successful writes in `results`.
fn emit_event(
    context: &FleetContext,
    set: &GameServerSet,
    reason: &str,
    verb: &str,
    results: &[WriteResult],
) {
    let mut written_servers = results.iter().flatten();
    let Some(first_server) = written_servers.next() else {
        return;
    };
    let name = &first_server.meta.key.name;
    let message = match written_servers.count() {
        0 => format!("{verb} gameserver: {name}"),
        other_count => format!("{verb} gameserver: {name}, and {other_count} more"),
    };
    let events = &context.controller.events;
    events.record_normal(Kind::SET, &set.meta, reason, message);
}
