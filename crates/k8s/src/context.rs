//! The client, caches and leadership state that all parts of a controller replica share.

use std::sync::Arc;

use dromos_api::{Settings, names};
use dromos_core::host_ports::HostPorts;
use dromos_core::model::{Key, Node, Pod, Server};
use dromos_server::metrics::NoLabels;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::cache::Cache;
use crate::client::ApiClient;
use crate::events::Events;
use crate::lease::{Candidate, LEASE_NAME, Lease, watch_lease};
use crate::scope::Scope;

/// The `source.component` of the controller's Events.
const EVENT_COMPONENT: &str = "agones-controller";

/// Clones share all state. A standby replica fills the caches too.
#[derive(Clone)]
pub struct ControllerContext {
    /// The API client, which also has the role's metrics registry.
    pub client: ApiClient,
    /// The install's settings.
    pub settings: Arc<Settings>,
    /// All GameServers.
    pub servers: Cache<Server>,
    /// The Pods of GameServers. A Pod has the key of its server.
    pub pods: Cache<Pod>,
    /// All Nodes.
    pub nodes: Cache<Node>,
    /// The controller's Lease.
    pub leases: Cache<Lease>,
    /// The use counts of host ports, updated from `servers` and `pods`.
    pub ports: HostPorts,
    /// The Event recorder.
    pub events: Events,
    is_leader: watch::Sender<bool>,
}

impl ControllerContext {
    /// Starts the caches, and returns once they are filled.
    pub async fn start(client: ApiClient, settings: Arc<Settings>) -> Self {
        let game_scope = Scope::game_namespaces(&settings);
        let pod_selector = format!("{}={}", names::ROLE_LABEL, names::GAMESERVER_ROLE);
        let pod_scope = game_scope.clone().with_label_selector(&pod_selector);
        let (servers, pods, nodes, leases) = tokio::join!(
            Cache::<Server>::start(&client, game_scope),
            Cache::<Pod>::start(&client, pod_scope),
            Cache::<Node>::start(&client, Scope::cluster()),
            watch_lease(&client, &settings.system_namespace),
        );
        let ports = HostPorts::new(settings.port_ranges.clone());
        let server_ports = ports.clone();
        servers.add_listener(move |change| {
            server_ports.record_server_change(change);
            true
        });
        let sidecar_ports = ports.clone();
        pods.add_listener(move |change| {
            sidecar_ports.record_pod_change(change);
            true
        });
        let events = Events::start(client.clone(), EVENT_COMPONENT);
        Self {
            client,
            settings,
            servers,
            pods,
            nodes,
            leases,
            ports,
            events,
            is_leader: watch::Sender::default(),
        }
    }

    /// The value is true while this replica holds the Lease and `servers` has every write of
    /// earlier leaders.
    pub fn watch_leadership(&self) -> watch::Receiver<bool> {
        self.is_leader.subscribe()
    }

    /// Runs `work` whenever this replica is the leader, and drops it when leadership is lost.
    /// When `stop` is cancelled, it releases the Lease and returns.
    pub async fn run_leader_election<F: Future>(
        &self,
        pod_name: &str,
        stop: &CancellationToken,
        work: impl Fn() -> F,
    ) {
        let candidate = Candidate {
            leases: self.leases.clone(),
            key: Key::new(self.settings.system_namespace.as_str(), LEASE_NAME),
            identity: pod_name.into(),
        };
        let run_terms = async {
            loop {
                self.set_leader(false);
                let acquired_at = candidate.acquire().await;
                let run_term = async {
                    self.servers.resync().await;
                    tracing::info!("leading");
                    self.set_leader(true);
                    work().await;
                };
                tokio::select! {
                    biased;
                    () = candidate.renew_until_lost(acquired_at) => {
                        tracing::warn!("the Lease is lost; standing by");
                    }
                    () = run_term => {}
                }
            }
        };
        stop.run_until_cancelled(run_terms).await;
        self.set_leader(false);
        candidate.release().await;
    }

    fn set_leader(&self, is_leader: bool) {
        self.is_leader.send_replace(is_leader);
        let help = "1 on the controller replica that is the leader.";
        let gauge = self.client.metrics().register_gauge("dromos_leader", help);
        gauge.get(NoLabels).set(is_leader.into());
    }
}
