//! Builds a kube client that uses one HTTP/2 connection.
//!
//! kube's own client uses HTTP/1.1, which costs the API server a second connection for every
//! sidecar, and the game a TLS handshake after every idle period.

use std::ffi::OsStr;
use std::time::Duration;

use anyhow::Context;
use hyper_rustls::{FixedServerNameResolver, HttpsConnectorBuilder};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::{Body, ConfigExt};
use kube::config::{Config, Kubeconfig};
use tower::{BoxError, ServiceBuilder};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
/// HTTP/2 pings detect a dead connection while the watch is idle.
const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(20);
const KEEPALIVE_TIMEOUT: Duration = Duration::from_secs(10);

/// Uses the Pod's service account, or else the file at `kubeconfig_path`.
pub async fn load_config(kubeconfig_path: Option<&OsStr>) -> anyhow::Result<Config> {
    match (Config::incluster(), kubeconfig_path) {
        (Ok(config), _) => Ok(config),
        (Err(_), Some(path)) => {
            let kubeconfig = Kubeconfig::read_from(path)?;
            Ok(Config::from_custom_kubeconfig(kubeconfig, &Default::default()).await?)
        }
        (Err(error), None) => {
            Err(error).context("not in a Pod with a service account, and no --kubeconfig")
        }
    }
}

pub fn build_kube_client(config: &Config) -> anyhow::Result<kube::Client> {
    let mut tcp_connector = HttpConnector::new();
    tcp_connector.enforce_http(false);
    tcp_connector.set_nodelay(true);
    tcp_connector.set_connect_timeout(Some(CONNECT_TIMEOUT));

    let mut tls_builder = HttpsConnectorBuilder::new()
        .with_tls_config(config.rustls_client_config()?)
        .https_or_http();
    if let Some(name) = config.tls_server_name.clone() {
        let resolver = FixedServerNameResolver::new(name.try_into()?);
        tls_builder = tls_builder.with_server_name_resolver(resolver);
    }
    let tls_connector = tls_builder
        .enable_all_versions()
        .wrap_connector(tcp_connector);

    let http_client = hyper_util::client::legacy::Builder::new(TokioExecutor::new())
        .timer(TokioTimer::new())
        .pool_idle_timeout(None)
        .http2_keep_alive_interval(KEEPALIVE_INTERVAL)
        .http2_keep_alive_timeout(KEEPALIVE_TIMEOUT)
        .http2_keep_alive_while_idle(true)
        .build::<_, Body>(tls_connector);
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .map_err(BoxError::from)
        .service(http_client);
    Ok(kube::Client::new(service, &config.default_namespace))
}
