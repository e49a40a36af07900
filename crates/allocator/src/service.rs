//! The allocator service: gRPC and REST for matchmakers outside the cluster.

#[cfg(test)]
mod fuzz;
mod grpc;
mod rest;

use std::sync::Arc;

use axum::routing::post;
use axum::{Router, middleware};
use clap::ArgAction;
use dromos_api::Settings;
use dromos_k8s::ApiClient;
use dromos_proto::allocation::allocation_service_server::AllocationServiceServer;
use dromos_server::{ClientAuth, Identity, Readiness, TlsSettings, TrustStore, Watched, secrets};
use futures::future::join_all;
use tokio_util::sync::CancellationToken;
use tonic::Code;
use tonic::service::Routes;
use tonic_health::ServingStatus;
use tonic_health::pb::health_server::{Health, HealthServer};

use self::grpc::AllocatorService;
use crate::front_end::FrontEnd;
use crate::http_server::bind_listener;

type GrpcServer = AllocationServiceServer<AllocatorService>;

#[derive(Clone, Debug, clap::Args)]
pub struct ServiceArgs {
    /// A port to serve on. Each port speaks both REST and gRPC
    #[arg(long, env = "HTTP_PORT", default_value_t = 8443)]
    pub http_port: u16,
    /// A second port to serve on
    #[arg(long, env = "GRPC_PORT", default_value_t = 8443)]
    pub grpc_port: u16,
    /// Serve without TLS, and so to anyone
    #[arg(long, env = "DISABLE_TLS", default_value_t = false, action = ArgAction::Set)]
    pub disable_tls: bool,
    /// Ask for no client certificate, and so serve anyone
    #[arg(long, env = "DISABLE_MTLS", default_value_t = false, action = ArgAction::Set)]
    pub disable_mtls: bool,
    /// The HTTP status for "no server is available". gRPC gets the matching code
    #[arg(
        long = "http-unallocated-status-code",
        env = "HTTP_UNALLOCATED_STATUS_CODE",
        default_value = "429"
    )]
    #[arg(value_parser = rest::parse_http_status)]
    pub unallocated_code: Code,
}

/// Serves until `stop` is cancelled, and then finishes the requests in flight. It sets `readiness`
/// once it has its certificates and a connection to a controller replica.
pub async fn run(
    client: ApiClient,
    settings: Arc<Settings>,
    args: ServiceArgs,
    readiness: Readiness,
    stop: CancellationToken,
) -> anyhow::Result<()> {
    let front_end = Arc::new(FrontEnd::start(&client, settings));
    let tls = watch_tls_settings(&client, &front_end.settings.system_namespace, &args);
    let startup = async {
        if let Some(tls) = &tls {
            tls.wait_until_loaded().await;
        }
        front_end.engine_client.wait_until_connected().await;
    };
    if stop.run_until_cancelled(startup).await.is_none() {
        return Ok(());
    }

    let (health_reporter, health_server) = tonic_health::server::health_reporter();
    health_reporter.set_serving::<GrpcServer>().await;
    let service = AllocatorService {
        front_end,
        unallocated_code: args.unallocated_code,
    };
    let router = build_router(service, health_server);

    let mut ports = vec![args.http_port, args.grpc_port];
    ports.dedup();
    let mut servers = Vec::new();
    for port in ports {
        let listener = bind_listener(port).await?;
        let server = dromos_server::serve(listener, router.clone(), tls.clone(), stop.clone());
        servers.push(server);
    }
    readiness.set(true);
    let report_shutdown = async {
        stop.cancelled().await;
        health_reporter
            .set_service_status("", ServingStatus::NotServing)
            .await;
        health_reporter.set_not_serving::<GrpcServer>().await;
    };
    tokio::join!(join_all(servers), report_shutdown);
    Ok(())
}

/// Starts watching the TLS Secrets in `namespace`. Returns `None` if TLS is disabled.
fn watch_tls_settings(
    client: &ApiClient,
    namespace: &str,
    args: &ServiceArgs,
) -> Option<TlsSettings> {
    if args.disable_tls {
        return None;
    }
    let identity = Watched::from_secret(
        client.kube_client(),
        namespace,
        secrets::ALLOCATOR,
        Identity::from_entries,
    );
    let client_auth = if args.disable_mtls {
        ClientAuth::Disabled
    } else {
        ClientAuth::Required(Watched::from_secret(
            client.kube_client(),
            namespace,
            secrets::ALLOCATOR_CLIENT_CA,
            TrustStore::from_entries,
        ))
    };
    Some(TlsSettings {
        identity,
        client_auth,
    })
}

fn build_router(service: AllocatorService, health_server: HealthServer<impl Health>) -> Router {
    let buffer_layer = middleware::from_fn_with_state(service.front_end.clone(), grpc::buffer_body);
    let rest_route = post(rest::handle_allocate).with_state(service.clone());
    Routes::new(GrpcServer::new(service))
        .add_service(health_server)
        .into_axum_router()
        .layer(buffer_layer)
        .route("/gameserverallocation", rest_route)
        .fallback(rest::handle_not_found)
}
