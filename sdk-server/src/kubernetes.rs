//! Cluster mode: the API server stores the GameServer.

mod backoff;
mod client;
mod connector;
mod error;
mod events;
mod ordering;
mod watcher;
mod writer;

use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use client::ApiClient;
use dromos_api::State;
use tokio::sync::Notify;
use tokio::time::timeout;
use tokio_util::task::TaskTracker;
use tracing::Level;
use watcher::GameServerWatcher;
use writer::Writer;

use crate::gameserver::GameServer;
use crate::health::MissedPings;
use crate::journal::Journal;
use crate::options::{ClusterOptions, Options};
use crate::sdk::{Sdk, SdkConfig};
use crate::serve::{ProbeServer, SdkServer};
use crate::signals::Signals;
use crate::store::Store;
use crate::writes::{Mutation, StateChange, StateRules, WriteBuffer};

/// How long pending writes get after SIGTERM. It equals the kubelet's default grace period.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(30);
/// How long Event requests that are in flight get at exit.
const EVENT_DRAIN_TIMEOUT: Duration = Duration::from_millis(500);

pub async fn run(options: Options, mut signals: Signals) -> anyhow::Result<ExitCode> {
    initialize_logging(options.log_level);
    let cluster = &options.cluster;
    let client = ApiClient::connect(cluster).await?;
    let probe_server = ProbeServer::start(cluster.health_port)?;
    let initial_list = signals
        .run_until_signal(watcher::load_server(&client))
        .await;
    let Some((server, list_version)) = initial_list else {
        return Ok(ExitCode::SUCCESS);
    };

    // Only an SDK call moves a server this far, so an earlier sidecar process has served the game.
    let is_restart = server.status.state >= State::RequestReady;
    let (buffer, journal) = restore_buffer(server, cluster);
    let (store, event_receiver) = Store::new(buffer, journal);
    let config = SdkConfig {
        is_local: false,
        max_list_items: options.max_list_items,
        recorder: None,
    };
    let sdk = Sdk::new(store.clone(), config);
    probe_server.set_sdk(&sdk);
    let sdk_server = SdkServer::start(&sdk, &options)?;
    tracing::info!(
        grpc = %sdk_server.grpc_address,
        http = %sdk_server.http_address,
        version = dromos_api::names::VERSION,
        "serving the SDK"
    );
    sdk_server.print_assigned_ports(&options);

    let relist_signal = Arc::new(Notify::new());
    let event_requests = TaskTracker::new();
    let writer = Writer::new(
        client.clone(),
        store.clone(),
        relist_signal.clone(),
        cluster.write_interval(),
    );
    tokio::spawn(writer.run());
    let watcher = GameServerWatcher::new(client.clone(), store.clone(), list_version);
    tokio::spawn(watcher.run(relist_signal));
    tokio::spawn(ordering::decide_ready_calls(client.clone(), store.clone()));
    tokio::spawn(events::record_events(
        client,
        store.clone(),
        event_receiver,
        event_requests.clone(),
    ));
    tokio::spawn(store.clone().expire_reservations());
    tokio::spawn(run_health_checks(sdk.clone(), is_restart));

    signals.wait_for_signal().await;
    if cluster.should_outlive_game() && (is_restart || sdk.lifecycle.has_state_call()) {
        tracing::info!("serving until the game shuts down");
        signals.run_until_signal(wait_for_shutdown(&sdk)).await;
    }
    signals
        .run_until_signal(timeout(DRAIN_TIMEOUT, drain_writes(&store)))
        .await;
    sdk_server.shut_down().await;
    event_requests.close();
    let _ = timeout(EVENT_DRAIN_TIMEOUT, event_requests.wait()).await;
    if store.read(WriteBuffer::has_pending_writes) {
        anyhow::bail!("stopped before the API server had stored every write");
    }
    Ok(ExitCode::SUCCESS)
}

fn initialize_logging(max_level: Level) {
    tracing_subscriber::fmt()
        .json()
        .flatten_event(true)
        .with_target(false)
        .with_max_level(max_level)
        .with_writer(std::io::stderr)
        .init();
}

/// Creates the write buffer, with the pending writes from the journal if there is one.
fn restore_buffer(server: GameServer, options: &ClusterOptions) -> (WriteBuffer, Option<Journal>) {
    let rules = StateRules {
        can_write_ready: options.write_ready,
        pod_ips: options.pod_ips.clone(),
        annotate_unhealthy_before_ready: !options.is_plain_container(),
        ..StateRules::default()
    };
    let mut buffer = WriteBuffer::new(server, rules, fastrand::u64(..));
    let Some(directory) = &options.journal_directory else {
        return (buffer, None);
    };
    let journal = Journal::open(directory, &mut buffer);
    (buffer, Some(journal))
}

/// Makes the server Unhealthy when the game has missed too many pings.
async fn run_health_checks(sdk: Arc<Sdk>, is_restart: bool) {
    let handle_result = |missed: Option<MissedPings>| {
        let Some(missed) = missed else {
            return;
        };
        if sdk
            .store
            .read(|buffer| buffer.view().terminal_reason().is_some())
        {
            return;
        }
        tracing::warn!(
            missed = missed.count,
            threshold = missed.threshold,
            "no health ping for a period"
        );
        if missed.is_unhealthy() {
            sdk.store.enqueue_state_change(StateChange::Unhealthy);
        }
    };
    sdk.health
        .run_checks(&sdk.store, is_restart, handle_result)
        .await;
}

/// Waits until the game calls Shutdown, or the stored server is Shutdown or deleted.
async fn wait_for_shutdown(sdk: &Sdk) {
    let is_shut_down = |buffer: &WriteBuffer| {
        buffer.is_deleted() || buffer.stored().status.state == State::Shutdown
    };
    let stored_shutdown = sdk.store.wait_until(is_shut_down);
    sdk.lifecycle
        .shutdown_requested
        .run_until_cancelled(stored_shutdown)
        .await;
}

/// Waits until no write is pending, including those that the game adds meanwhile.
async fn drain_writes(store: &Store) {
    while store.read(WriteBuffer::has_pending_writes) {
        // A Flush exempts the writes from the normal rate limit.
        if let Ok(flush) = store.submit(Mutation::Flush) {
            let _ = flush.wait_for_result().await;
        } else {
            store
                .wait_until(|buffer| !buffer.has_pending_writes())
                .await;
        }
    }
}
