//! The setup that every role shares: settings, logging, the API client, probes and signals.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use dromos_api::Settings;
use dromos_k8s::ApiClient;
use dromos_server::metrics::Registry;
use dromos_server::{Readiness, cancel_on_signal, serve_probes};
use tokio_util::sync::CancellationToken;
use tracing::level_filters::LevelFilter;

/// The time for which a Service may still route to a terminating Pod: a busy kube-proxy lags by
/// seconds. With the 20 s for requests in flight, it fits in a Pod's default grace period.
pub const DRAIN_DELAY: Duration = Duration::from_secs(8);

#[derive(clap::Args)]
pub struct CommonArgs {
    /// The install's settings, as JSON.
    #[arg(long, env = "DROMOS_SETTINGS", hide_env_values = true)]
    #[arg(default_value = "{}", value_parser = parse_settings)]
    pub settings: Arc<Settings>,
    /// error, warn, info, debug or trace.
    #[arg(long, env = "LOG_LEVEL", default_value = "info")]
    log_level: LevelFilter,
    /// Where a role serves its probes and metrics.
    #[arg(long, env = "PROBE_PORT", default_value_t = 8080)]
    pub probe_port: u16,
}

/// The resources of a long-running role.
pub struct Process {
    pub client: ApiClient,
    pub readiness: Readiness,
    /// Cancelled when the role must shut down.
    pub stop: CancellationToken,
}

fn parse_settings(json: &str) -> serde_json::Result<Arc<Settings>> {
    serde_json::from_str(json)
}

impl CommonArgs {
    /// Logs one JSON object per line, with the fields of the enclosing spans in `span` and `spans`.
    pub fn init_logging(&self) {
        tracing_subscriber::fmt()
            .json()
            .flatten_event(true)
            .with_max_level(self.log_level)
            .init();
    }

    /// Starts logging, and serves probes and metrics. The returned `stop` is cancelled
    /// `drain_delay` after SIGTERM or SIGINT.
    pub async fn start_process(&self, drain_delay: Duration) -> anyhow::Result<Process> {
        self.init_logging();
        let registry = Registry::default();
        let client = create_client(registry.clone()).await?;
        let readiness = serve_probes(self.probe_port, registry)
            .await
            .context("cannot listen for probes")?;
        let stop = cancel_on_signal(&readiness, drain_delay).context("cannot handle signals")?;
        Ok(Process {
            client,
            readiness,
            stop,
        })
    }
}

/// Creates a client from the kubeconfig or the Pod's service account. It records its metrics in
/// `registry`.
pub async fn create_client(registry: Registry) -> anyhow::Result<ApiClient> {
    let config = kube::Config::infer()
        .await
        .context("cannot find the API server")?;
    ApiClient::new(config, registry).context("cannot create a client for the API server")
}
