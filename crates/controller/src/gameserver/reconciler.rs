//! Reconciles one GameServer. Every patch of a server is conditional on the resourceVersion that
//! the planner observed.

use std::sync::Arc;
use std::time::Duration;

use dromos_api::patch::GameServerPatch;
use dromos_api::{Kind, State, TerminationCode};
use dromos_core::lifecycle::{self, Action, Observation, Termination};
use dromos_core::model::{CacheEntry, Key, Node, Pod, Server};
use dromos_k8s::{
    Action as QueueAction, ApiError, ApiErrorKind, ControllerContext, Precondition,
    ignore_not_found,
};
use jiff::Timestamp;
use parking_lot::Mutex;

use super::events::{report_blocked, report_dropped_writes, report_parse_error};
use super::node_index::NodeIndex;
use super::pod_creator::PodCreator;
use super::service_accounts::ServiceAccountWatcher;
use super::termination::terminate_server;

/// How often a server whose Pod has a host port conflict searches for less used ports.
const PORT_SEARCH_INTERVAL: Duration = Duration::from_secs(5);
/// How often a Pod is polled if the watch omits it, because its role label was removed.
const UNWATCHED_POD_POLL_INTERVAL: Duration = Duration::from_secs(5);

pub struct Reconciler {
    pub context: ControllerContext,
    pub node_index: Arc<Mutex<NodeIndex>>,
    pub service_accounts: ServiceAccountWatcher,
    pub pod_creator: PodCreator,
}

impl Reconciler {
    /// Executes the next action for the server `key`, and handles its errors.
    pub async fn reconcile(self: Arc<Self>, key: Key) -> QueueAction {
        let Some(server) = self.context.servers.get(&key) else {
            return QueueAction::AwaitChange;
        };
        let events = &self.context.events;
        if let Some(parse_error) = &server.parse_error {
            report_parse_error(events, &server, parse_error);
        }
        let error = match self.reconcile_server(&server).await {
            Ok(queue_action) => return queue_action,
            Err(error) => error,
        };
        if error.is_conflict() {
            self.refresh_stale_server(&server).await;
        } else if !error.is_not_found() {
            tracing::warn!(server = %key, %error, "reconcile failed; retrying");
            let operation = "reconcile the GameServer";
            events.report_failure(Kind::GAME_SERVER, &server.meta, operation, &error);
        }
        QueueAction::RetryWithBackoff
    }

    /// While the watch lags, every retry with the cached resourceVersion would conflict again.
    async fn refresh_stale_server(&self, server: &Server) {
        let servers = &self.context.servers;
        if let Some(cached) = servers.get(&server.meta.key)
            && cached.meta.resource_version == server.meta.resource_version
        {
            let _ = servers.fetch(&server.meta.key).await;
        }
    }

    async fn reconcile_server(&self, server: &Server) -> Result<QueueAction, ApiError> {
        let pod = self.context.pods.get(&server.meta.key);
        let action = self.plan_action(server, pod.as_deref());
        if action == Action::ConfirmPodDeleted {
            return self.reconcile_with_uncached_pod(server).await;
        }
        match self.execute_action(action, server, pod.as_deref()).await {
            Err(error) if error.kind == ApiErrorKind::AlreadyExists => {
                self.reconcile_with_uncached_pod(server).await
            }
            result => result,
        }
    }

    async fn reconcile_with_uncached_pod(&self, server: &Server) -> Result<QueueAction, ApiError> {
        let pod = self.fetch_pod(&server.meta.key).await?;
        let action = self.plan_action(server, pod.as_ref());
        self.execute_action(action, server, pod.as_ref()).await?;
        Ok(QueueAction::RequeueAfter(UNWATCHED_POD_POLL_INTERVAL))
    }

    /// Does not cache the Pod, because the watch may omit it and so never report its deletion.
    async fn fetch_pod(&self, key: &Key) -> Result<Option<Pod>, ApiError> {
        let response = self.context.client.get_with_kind(Kind::POD, key).await;
        let Some(raw_pod) = ignore_not_found(response)? else {
            return Ok(None);
        };
        match Pod::from_raw(raw_pod) {
            Ok(pod) => Ok(Some(pod)),
            Err(cause) => {
                let error_kind = ApiErrorKind::Indeterminate(cause.to_string());
                Err(ApiError::new("parse", Kind::POD, key, error_kind))
            }
        }
    }

    fn plan_action(&self, server: &Server, pod: Option<&Pod>) -> Action {
        let node_name = pod.map_or("", |pod| &pod.node);
        let node = self.context.nodes.get(&Node::key(node_name));
        let node_addresses_age = self.node_index.lock().get_addresses_age(node_name);
        let now = Timestamp::now();
        let is_token_revoked =
            pod.is_some_and(|pod| self.service_accounts.is_token_revoked(pod, now));
        lifecycle::plan_action(&Observation {
            server,
            pod,
            node: node.as_deref(),
            node_addresses_age,
            is_token_revoked,
            now,
        })
    }

    async fn execute_action(
        &self,
        action: Action,
        server: &Server,
        pod: Option<&Pod>,
    ) -> Result<QueueAction, ApiError> {
        let context = &self.context;
        match action {
            Action::Wait(Some(delay)) => return Ok(QueueAction::RequeueAfter(delay)),
            Action::Wait(None) => {}
            Action::ReportBlocked(reason) => report_blocked(&context.events, server, &reason),
            Action::ReassignPorts(reason) => {
                if let Some(pod) = pod {
                    self.reassign_ports(server, pod, &reason).await?;
                    return Ok(QueueAction::RequeueAfter(PORT_SEARCH_INTERVAL));
                }
            }
            Action::AssignPorts => self.assign_ports(server).await?,
            Action::CreatePod => return self.pod_creator.create_pod(server).await,
            Action::UpdateStatus(update) => {
                let patch = lifecycle::build_status_patch(server, update);
                self.patch_server(server, patch).await?;
            }
            Action::Terminate(termination) => {
                terminate_server(context, server, &termination).await?;
                // The kubelet does not restart a sidecar after the game has exited, so the
                // sidecar's journal is never replayed.
                let is_sidecar_down = pod.is_some_and(|pod| pod.is_sidecar_down);
                if is_sidecar_down && server.status.state >= State::Ready {
                    report_dropped_writes(&context.events, server);
                }
            }
            // `pod` comes from an uncached read here. See `reconcile_server`.
            Action::ConfirmPodDeleted => {
                let code = TerminationCode::PodDeleted;
                let termination = Termination::new(State::Unhealthy, code, "the Pod is gone");
                terminate_server(context, server, &termination).await?;
            }
            Action::DeleteServer => {
                context
                    .servers
                    .delete(&server.meta, Precondition::SameUid)
                    .await?;
            }
            Action::DeletePod => {
                if let Some(pod) = pod {
                    context
                        .pods
                        .delete(&pod.meta, Precondition::SameUid)
                        .await?;
                }
            }
            Action::RemoveFinalizer => {
                let patch = lifecycle::build_finalizer_removal_patch(server);
                self.patch_server(server, patch).await?;
            }
        }
        Ok(QueueAction::AwaitChange)
    }

    async fn assign_ports(&self, server: &Server) -> Result<(), ApiError> {
        let mut ports = server.ports.clone();
        match self.context.ports.assign(&mut ports) {
            Ok(_reservation) => {
                let patch = lifecycle::build_ports_patch(ports);
                self.patch_server(server, patch).await
            }
            Err(error) => {
                let code = TerminationCode::PortsUnavailable;
                let termination = Termination::new(State::Error, code, error.to_string());
                terminate_server(&self.context, server, &termination).await
            }
        }
    }

    /// Marks the unschedulable `pod` for replacement if less used game or sidecar ports exist.
    /// Otherwise reports `reason`.
    async fn reassign_ports(
        &self,
        server: &Server,
        pod: &Pod,
        reason: &str,
    ) -> Result<(), ApiError> {
        let mut ports = server.ports.clone();
        let reservation = self.context.ports.reassign_contended_port(&mut ports);
        if reservation.is_some()
            || self
                .pod_creator
                .can_improve_sidecar_ports(server, pod)
                .await?
        {
            let patch = lifecycle::build_pod_replacement_patch(ports, pod);
            self.patch_server(server, patch).await?;
        } else {
            report_blocked(&self.context.events, server, reason);
        }
        Ok(())
    }

    async fn patch_server(&self, server: &Server, patch: GameServerPatch) -> Result<(), ApiError> {
        self.context.servers.patch(&server.meta, patch).await?;
        Ok(())
    }
}
