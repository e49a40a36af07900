//! Creates a server's Pod, and reports persistent failures.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use dromos_api::{GameServerSpec, Kind, State, TerminationCode};
use dromos_core::lifecycle::{self, Termination};
use dromos_core::model::{Key, Pod, RawObject, Server};
use dromos_k8s::{Action, ApiError, ApiErrorKind, ControllerContext, FairPermit, FairSemaphore};
use jiff::{SignedDuration, Timestamp};
use tokio::sync::{broadcast, watch};
use tokio::time::timeout;

use super::events::report_blocked;
use super::termination::terminate_server;

/// How long a Pod's creation waits for its namespace to be provisioned. The API server rejects a
/// Pod whose service account does not exist.
const PROVISIONING_TIMEOUT: Duration = Duration::from_secs(1);
/// A transient rejection is reported if it still occurs this long after the server's creation.
const REJECTION_REPORT_DELAY: SignedDuration = SignedDuration::from_secs(10);
/// These two limit the specs in memory that are too large to be cached.
const MAX_LARGE_SPECS_PER_NAMESPACE: usize = 4;
const MAX_LARGE_SPECS: usize = 12;

/// A server's complete spec, including the Pod template.
struct LoadedSpec {
    spec: serde_json::Result<GameServerSpec>,
    /// Present if the spec was read from the API server.
    _permit: Option<FairPermit>,
}

pub struct PodCreator {
    context: ControllerContext,
    provisioned_namespaces: watch::Receiver<HashSet<Arc<str>>>,
    failure_sender: broadcast::Sender<(Key, String)>,
    large_spec_permits: FairSemaphore,
}

impl PodCreator {
    pub fn new(
        context: ControllerContext,
        provisioned_namespaces: watch::Receiver<HashSet<Arc<str>>>,
        failure_sender: broadcast::Sender<(Key, String)>,
    ) -> Self {
        Self {
            context,
            provisioned_namespaces,
            failure_sender,
            large_spec_permits: FairSemaphore::new(MAX_LARGE_SPECS_PER_NAMESPACE, MAX_LARGE_SPECS),
        }
    }

    /// Creates the Pod of `server`, or moves `server` to Error if that cannot succeed.
    pub async fn create_pod(&self, server: &Server) -> Result<Action, ApiError> {
        let context = &self.context;
        let namespace = &server.meta.key.namespace;
        self.wait_for_provisioning(namespace).await;
        let LoadedSpec { spec, _permit } = self.load_spec(server).await?;
        let spec = match spec {
            Ok(spec) => spec,
            Err(error) => return self.handle_rejection(server, &error.to_string()).await,
        };
        let port_range = context.settings.sidecar_port_range;
        let selection = lifecycle::select_sidecar_ports(&spec, port_range, &context.ports);
        let (ports, _port_reservation) = match selection {
            Ok(selection) => selection,
            Err(error) => {
                let code = TerminationCode::PortsUnavailable;
                return self.fail_server(server, code, error.to_string()).await;
            }
        };
        let pod = match lifecycle::build_pod(server, spec, ports, &context.settings) {
            Ok(pod) => pod,
            Err(error) => return self.handle_rejection(server, &error.to_string()).await,
        };
        match context.pods.create(namespace, &pod).await {
            Ok(_) => Ok(Action::AwaitChange),
            Err(error) => self.handle_create_error(server, error).await,
        }
    }

    /// Whether a replacement of the unschedulable `pod` would get less used sidecar ports.
    pub async fn can_improve_sidecar_ports(
        &self,
        server: &Server,
        pod: &Pod,
    ) -> Result<bool, ApiError> {
        let range = self.context.settings.sidecar_port_range;
        let host_ports = &self.context.ports;
        // This check rules out most Pods without a request to the API server.
        if !lifecycle::may_improve_sidecar_ports(pod, range, host_ports) {
            return Ok(false);
        }
        let LoadedSpec { spec, _permit } = self.load_spec(server).await?;
        let Ok(spec) = spec else {
            return Ok(false);
        };
        Ok(lifecycle::can_improve_sidecar_ports(
            &spec, pod, range, host_ports,
        ))
    }

    async fn wait_for_provisioning(&self, namespace: &Arc<str>) {
        let mut receiver = self.provisioned_namespaces.clone();
        let provisioning = receiver.wait_for(|namespaces| namespaces.contains(namespace));
        let _ = timeout(PROVISIONING_TIMEOUT, provisioning).await;
    }

    /// Fails with a conflict if the stored server is no longer at the resourceVersion of `server`.
    async fn load_spec(&self, server: &Server) -> Result<LoadedSpec, ApiError> {
        if let Some(cached_spec) = &server.pending_spec {
            return Ok(LoadedSpec {
                spec: serde_json::from_str(cached_spec.get()),
                _permit: None,
            });
        }
        let key = &server.meta.key;
        let permit = self.large_spec_permits.acquire(&key.namespace).await;
        let stored: RawObject = self
            .context
            .client
            .get_with_kind(Kind::GAME_SERVER, key)
            .await?;
        if stored.meta.resource_version != server.meta.resource_version {
            return Err(ApiError::new(
                "get",
                Kind::GAME_SERVER,
                key,
                ApiErrorKind::Conflict,
            ));
        }
        Ok(LoadedSpec {
            spec: stored.spec(),
            _permit: Some(permit),
        })
    }

    async fn handle_create_error(
        &self,
        server: &Server,
        error: ApiError,
    ) -> Result<Action, ApiError> {
        let events = &self.context.events;
        let is_persistent = match &error.kind {
            ApiErrorKind::AlreadyExists => return Err(error),
            ApiErrorKind::Rejected { message, .. } => {
                if !self.is_transient_rejection(message) {
                    return self.handle_rejection(server, message).await;
                }
                let server_age = Timestamp::now().duration_since(server.meta.created_at);
                let is_persistent = server_age >= REJECTION_REPORT_DELAY;
                if is_persistent {
                    report_blocked(events, server, message);
                }
                is_persistent
            }
            _ => {
                tracing::warn!(server = %server.meta.key, %error, "Pod creation failed; retrying");
                events.report_failure(Kind::GAME_SERVER, &server.meta, "create the Pod", &error)
            }
        };
        if is_persistent {
            // Sending fails only if there is no receiver.
            let failure = (server.meta.key.clone(), error.kind.to_string());
            let _ = self.failure_sender.send(failure);
        }
        Ok(Action::RetryWithBackoff)
    }

    /// The API server's admission plugins read service accounts and quota statuses from caches,
    /// which lag behind a new object. Only `message` distinguishes these rejections.
    fn is_transient_rejection(&self, message: &str) -> bool {
        let account_name = &self.context.settings.sidecar.service_account;
        message.contains(&format!("serviceaccount {account_name:?} not found"))
            || message.contains("status unknown for quota")
    }

    async fn handle_rejection(&self, server: &Server, cause: &str) -> Result<Action, ApiError> {
        let reason = format!("the Pod was refused: {cause}");
        self.fail_server(server, TerminationCode::PodRejected, reason)
            .await
    }

    /// Moves `server` to Error.
    async fn fail_server(
        &self,
        server: &Server,
        code: TerminationCode,
        reason: String,
    ) -> Result<Action, ApiError> {
        let termination = Termination::new(State::Error, code, reason);
        terminate_server(&self.context, server, &termination).await?;
        Ok(Action::AwaitChange)
    }
}
