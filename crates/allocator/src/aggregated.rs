//! The aggregated API: serves the GameServerAllocation requests that the API server proxies.

mod create;
mod discovery;
mod front_proxy;
mod manifest;
mod openapi;
mod schema;
mod status;
mod wait_limit;

use std::sync::Arc;

use axum::routing::post;
use axum::{Router, middleware};
use dromos_api::Settings;
use dromos_k8s::ApiClient;
use dromos_server::{ClientAuth, Identity, Readiness, TlsSettings, Watched, secrets};
use http::StatusCode;
use tokio_util::sync::CancellationToken;

use self::create::{CreateState, handle_create};
use self::front_proxy::FrontProxy;
pub use self::manifest::validate_manifest;
use self::status::StatusResponse;
use self::wait_limit::WaitLimit;
use crate::front_end::FrontEnd;
use crate::http_server::bind_listener;

#[derive(Clone, Debug, clap::Args)]
pub struct AggregatedArgs {
    /// The TLS port for the webhooks and the allocation API
    #[arg(long, env = "TLS_PORT", default_value_t = 8081)]
    pub tls_port: u16,
}

/// Serves the allocation API to the API server only, and `webhooks` to any client, until `stop` is
/// cancelled.
pub async fn serve(
    client: ApiClient,
    settings: Arc<Settings>,
    args: AggregatedArgs,
    webhooks: Router,
    readiness: Readiness,
    stop: CancellationToken,
) -> anyhow::Result<()> {
    let identity = Watched::from_secret(
        client.kube_client(),
        &settings.system_namespace,
        secrets::WEBHOOK,
        Identity::from_entries,
    );
    let front_end = FrontEnd::start(&client, settings);
    let front_proxy = FrontProxy::watch(&client);
    let tls = TlsSettings {
        identity,
        client_auth: ClientAuth::Optional(front_proxy.trust_store.clone()),
    };
    let startup = tls.wait_until_loaded();
    if stop.run_until_cancelled(startup).await.is_none() {
        return Ok(());
    }

    let router = build_router(front_end, front_proxy).merge(webhooks);
    let listener = bind_listener(args.tls_port).await?;
    readiness.set(true);
    dromos_server::serve(listener, router, Some(tls), stop).await;
    Ok(())
}

fn build_router(front_end: FrontEnd, front_proxy: FrontProxy) -> Router {
    let state = Arc::new(CreateState {
        front_end,
        wait_limit: WaitLimit::new(),
    });
    let collection_route = post(handle_create)
        .fallback(handle_unsupported_method)
        .with_state(state);
    let auth_layer = middleware::from_fn_with_state(front_proxy, FrontProxy::authenticate);
    discovery::build_router()
        .route(&openapi::build_collection_path(), collection_route)
        .route_layer(auth_layer)
}

async fn handle_unsupported_method() -> StatusResponse {
    StatusResponse::new(
        StatusCode::METHOD_NOT_ALLOWED,
        "allocations can only be created",
    )
}
