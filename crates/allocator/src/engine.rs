//! The allocation engine of a controller replica: the RPC server that the front ends call.

mod metrics;

use std::collections::HashSet;
use std::sync::Arc;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::{DefaultBodyLimit, State};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use dromos_core::allocation::{AllocationError, AllocationResult, Request};
use dromos_core::model::Demand;
use dromos_k8s::ControllerContext;
use dromos_server::{ClientAuth, TlsSettings};
use futures::StreamExt;
use http::StatusCode;
use tokio::sync::watch;
use tokio::time::{Instant, Interval, MissedTickBehavior, interval_at};
use tokio_util::sync::CancellationToken;
use tracing::{Instrument, debug_span};

use self::metrics::{RequestLabels, RequestMetrics};
use crate::front_end::MAX_REQUEST_BYTES;
use crate::http_server::{bind_listener, build_json_response};
use crate::local_allocator::{LocalAllocator, Misdirected};
use crate::multi_cluster::{MultiClusterAllocator, MultiClusterArgs};
use crate::rpc::{
    ALLOCATE_PATH, ALLOCATE_WITH_PLUGIN_PATH, Credentials, HEARTBEAT_INTERVAL, ROLE_PATH, Role,
};

/// JSON may encode one byte of a gRPC request in six.
const MAX_RPC_BODY_BYTES: usize = 8 * MAX_REQUEST_BYTES;

#[derive(Clone, Debug, clap::Args)]
pub struct EngineArgs {
    /// The port on which the allocation front ends reach this replica
    #[arg(long, env = "ALLOCATION_PORT", default_value_t = 8082)]
    pub allocation_port: u16,
    #[command(flatten)]
    multi_cluster: MultiClusterArgs,
}

struct Engine {
    local_allocator: Arc<LocalAllocator>,
    multi_cluster_allocator: MultiClusterAllocator,
    metrics: RequestMetrics,
    leadership: watch::Receiver<bool>,
    stop: CancellationToken,
    started_at: Instant,
}

/// Serves the front ends until `stop` is cancelled, and then finishes the writes in flight.
///
/// It publishes the requests that found no server to `demand`, for autoscalers. It does not
/// allocate the servers of the sets whose UIDs are in `deleted_sets`.
pub async fn run(
    context: ControllerContext,
    args: EngineArgs,
    demand: watch::Sender<Vec<Demand>>,
    deleted_sets: watch::Receiver<HashSet<Arc<str>>>,
    stop: CancellationToken,
) -> anyhow::Result<()> {
    let listener = bind_listener(args.allocation_port).await?;
    let credentials = Credentials::watch(&context.client, &context.settings.system_namespace);
    let tls = TlsSettings {
        identity: credentials.identity,
        client_auth: ClientAuth::Required(credentials.trust_store),
    };
    let local_allocator =
        LocalAllocator::start(context.clone(), demand, deleted_sets, stop.clone());
    let local_allocator = Arc::new(local_allocator);
    let engine = Engine {
        metrics: RequestMetrics::register(context.client.metrics()),
        leadership: context.watch_leadership(),
        multi_cluster_allocator: MultiClusterAllocator::new(
            context,
            local_allocator.clone(),
            args.multi_cluster,
        ),
        local_allocator,
        stop: stop.clone(),
        started_at: Instant::now(),
    };

    let allocate_route = post(handle_allocate).layer(DefaultBodyLimit::max(MAX_RPC_BODY_BYTES));
    let router = Router::new()
        .route(ALLOCATE_PATH, allocate_route.clone())
        .route(ALLOCATE_WITH_PLUGIN_PATH, allocate_route)
        .route(ROLE_PATH, get(stream_heartbeats))
        .with_state(Arc::new(engine));
    dromos_server::serve(listener, router, Some(tls), stop).await;
    Ok(())
}

impl Engine {
    async fn allocate(&self, request: Request) -> Result<AllocationResult, Misdirected> {
        self.local_allocator.check_routing(&request)?;
        let started_at = Instant::now();
        let is_lookup = request.is_lookup();
        let mut labels = RequestLabels::from_request(&request);
        let response = if request.spec.multi_cluster_setting.enabled {
            let cluster_result = self.multi_cluster_allocator.allocate(&request).await?;
            labels.cluster_name = cluster_result.cluster_name;
            cluster_result.result.into()
        } else {
            self.local_allocator.allocate(request).await?
        };
        if !is_lookup {
            let is_leader = *self.leadership.borrow();
            self.metrics
                .record_request(&labels, &response, started_at.elapsed(), is_leader);
        }
        Ok(response.result)
    }
}

async fn handle_allocate(State(engine): State<Arc<Engine>>, body: Bytes) -> Response {
    let request: Request = match serde_json::from_slice(&body) {
        Ok(request) => request,
        Err(error) => {
            let cause = format!("the controller cannot parse the request: {error}");
            let result: AllocationResult = Err(AllocationError::Unavailable(cause));
            return build_json_response(StatusCode::OK, &result);
        }
    };
    let span = debug_span!("allocate", namespace = request.namespace);
    match engine.allocate(request).instrument(span).await {
        Ok(result) => build_json_response(StatusCode::OK, &result),
        Err(Misdirected) => StatusCode::MISDIRECTED_REQUEST.into_response(),
    }
}

async fn stream_heartbeats(State(engine): State<Arc<Engine>>) -> Body {
    // All streams tick at the same instants, since a wakeup costs more than a heartbeat.
    let mut interval = interval_at(engine.started_at, HEARTBEAT_INTERVAL);
    interval.set_missed_tick_behavior(MissedTickBehavior::Skip);
    let timer = HeartbeatTimer {
        interval,
        leadership: engine.leadership.clone(),
    };
    let heartbeats = futures::stream::unfold(timer, async |mut timer| {
        let role = timer.wait_for_heartbeat().await;
        Some((Ok::<_, !>(vec![role as u8]), timer))
    });
    Body::from_stream(heartbeats.take_until(engine.stop.clone().cancelled_owned()))
}

struct HeartbeatTimer {
    interval: Interval,
    leadership: watch::Receiver<bool>,
}

impl HeartbeatTimer {
    /// Waits for the next tick or change of leadership, and returns the current role.
    async fn wait_for_heartbeat(&mut self) -> Role {
        tokio::select! {
            _ = self.interval.tick() => {}
            Ok(()) = self.leadership.changed() => {}
        }
        if *self.leadership.borrow_and_update() {
            Role::Leader
        } else {
            Role::Standby
        }
    }
}
