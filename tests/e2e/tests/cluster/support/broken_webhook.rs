//! A failing third-party admission webhook for the GameServer updates of one namespace.

use std::sync::Arc;

use dromos_e2e::{Cluster, Namespace, ResourceClient, get_name, wait_until};
use parking_lot::Mutex;
use serde_json::json;
use tokio::net::{TcpListener, TcpStream};

pub struct BrokenWebhook {
    name: String,
    configurations: ResourceClient,
    state: Arc<Mutex<ListenerState>>,
}

#[derive(Default)]
struct ListenerState {
    call_count: usize,
    is_hanging: bool,
    open_sockets: Vec<TcpStream>,
}

impl BrokenWebhook {
    /// Registers the webhook with `failure_policy`, and returns once the API server calls it. It
    /// closes each connection immediately. `ns` must contain a GameServer.
    pub async fn install(ns: &Namespace, failure_policy: &str) -> Self {
        let listener = ns
            .cluster
            .spawn(TcpListener::bind((Cluster::NODE_IP, 0)))
            .await
            .unwrap()
            .unwrap();
        let webhook = json!({
            "name": "broken.example.com",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "failurePolicy": failure_policy,
            "timeoutSeconds": 8,
            "clientConfig": {"url": format!("https://{}/", listener.local_addr().unwrap())},
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": ns.name}},
            "rules": [
                {
                    "apiGroups": ["agones.dev"],
                    "apiVersions": ["v1"],
                    "resources": ["gameservers"],
                    "operations": ["UPDATE"],
                },
            ],
        });
        let state = Arc::new(Mutex::new(ListenerState::default()));
        let listener_state = state.clone();
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                let mut state = listener_state.lock();
                state.call_count += 1;
                if state.is_hanging {
                    state.open_sockets.push(socket);
                }
            }
        });
        let configurations = ns.cluster.objects(
            "admissionregistration.k8s.io/v1",
            "ValidatingWebhookConfiguration",
        );
        configurations
            .create(&json!({"metadata": {"name": ns.name}, "webhooks": [webhook]}))
            .await;

        let servers = ns.game_servers();
        let dry_run_path = format!(
            "{}/{}?dryRun=All",
            servers.path(),
            get_name(&servers.list().await[0])
        );
        wait_until("the API server to call the webhook", async || {
            let _ = ns
                .cluster
                .request(
                    "PATCH",
                    &dry_run_path,
                    &json!({"metadata": {"labels": {"a": "b"}}}),
                )
                .await;
            std::mem::take(&mut state.lock().call_count) > 0
        })
        .await;
        Self {
            name: ns.name.clone(),
            configurations,
            state,
        }
    }

    /// Keeps later connections open without responding.
    pub fn start_hanging(&self) {
        self.state.lock().is_hanging = true;
    }

    pub async fn wait_for_calls(&self, expected_count: usize) {
        let description = format!("{expected_count} calls to the webhook");
        wait_until(&description, async || {
            self.state.lock().call_count >= expected_count
        })
        .await;
    }

    pub async fn uninstall(&self) {
        self.configurations.delete(&self.name).await;
        let mut state = self.state.lock();
        state.is_hanging = false;
        state.open_sockets.clear();
    }
}
