//! The service's shared state, and the dispatch of each call to its handler.

use std::sync::Arc;

use bytes::Bytes;
use dromos_proto::{alpha, v1};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tonic::Status;
use tracing::Span;

use super::call::Call;
use super::lifecycle::{Lifecycle, build_allocation_message, generate_allocation_id};
use super::recorder::CallRecorder;
use super::{counters, lists, local_allocation, metadata, players};
use crate::format::Format;
use crate::health::HealthMonitor;
use crate::limits::{MAX_WATCHES, truncate_input};
use crate::store::Store;
use crate::writes::{StateChange, WriteBuffer};

pub struct Sdk {
    pub store: Arc<Store>,
    pub health: HealthMonitor,
    pub lifecycle: Lifecycle,
    /// Ends streams and waiting calls. Cancelled once the process has nothing left to store.
    pub stop_token: CancellationToken,
    pub config: SdkConfig,
    pub(super) watch_permits: Arc<Semaphore>,
}

pub struct SdkConfig {
    pub is_local: bool,
    pub max_list_items: i64,
    /// Set by `--test`.
    pub recorder: Option<CallRecorder>,
}

impl Sdk {
    pub fn new(store: Arc<Store>, config: SdkConfig) -> Arc<Self> {
        Arc::new(Self {
            lifecycle: Lifecycle::new(store.clone()),
            store,
            health: HealthMonitor::new(),
            stop_token: CancellationToken::new(),
            config,
            watch_permits: Arc::new(Semaphore::new(MAX_WATCHES)),
        })
    }

    /// The span of a gRPC or REST request for `path`. It is disabled above the debug level.
    pub fn create_request_span(&self, path: &str) -> Span {
        tracing::debug_span!(
            "sdk_request",
            gameserver = self
                .store
                .read(|buffer| buffer.stored().metadata.name.clone()),
            path = truncate_input(path),
        )
    }

    pub fn handle_ping(&self) {
        self.record_call_name("health");
        self.health.record_ping();
        if self.config.is_local {
            self.health.start_checks();
        }
    }

    /// Runs `call`, and returns its response encoded in `format`.
    pub async fn handle_call(&self, call: Call, format: Format) -> Result<Bytes, Status> {
        if let Some(recorder) = &self.config.recorder {
            self.store
                .read(|buffer| recorder.record_call(&call, buffer.view()));
        }
        let lifecycle = &self.lifecycle;
        match call {
            Call::Ready => lifecycle.change_state(StateChange::Ready).await?,
            Call::Allocate => {
                let id = generate_allocation_id();
                lifecycle.change_state(StateChange::Allocate { id }).await?;
            }
            Call::Shutdown => lifecycle.change_state(StateChange::Shutdown).await?,
            Call::Reserve(duration) => lifecycle.reserve_server(duration.seconds).await?,
            Call::ReadyIfSeen(seen) => {
                self.run_until_stopped(lifecycle.mark_ready_if_seen(&seen.id))
                    .await?;
            }
            Call::Flush => {
                self.run_until_stopped(lifecycle.flush_writes()).await?;
                let journaled = self.store.has_journal();
                return Ok(format.encode(&v1::FlushResult { journaled }));
            }
            Call::WaitForAllocation(seen) => {
                let allocation = self
                    .run_until_stopped(lifecycle.wait_for_allocation(&seen.id))
                    .await?;
                return Ok(format.encode(&allocation));
            }
            call => {
                return self
                    .store
                    .update(|buffer| self.handle_synchronous_call(call, buffer, format));
            }
        }
        Ok(format.encode_empty())
    }

    fn handle_synchronous_call(
        &self,
        call: Call,
        buffer: &mut WriteBuffer,
        format: Format,
    ) -> Result<Bytes, Status> {
        let encode_empty = |()| format.encode_empty();
        let encode_bool = |value| format.encode(&alpha::Bool { bool: value });
        let encode_count = |count| format.encode(&alpha::Count { count });
        let max_list_items = self.config.max_list_items;
        match call {
            Call::GetGameServer => Ok(buffer.snapshot().encode(format)),
            Call::SetLabel(pair) => metadata::set_label(buffer, pair).map(encode_empty),
            Call::SetAnnotation(pair) => metadata::set_annotation(buffer, pair).map(encode_empty),
            Call::UpdateMetadata(update) => {
                metadata::update_metadata(buffer, update).map(encode_empty)
            }

            Call::PlayerConnect(player) => {
                players::connect_player(buffer, player.player_id).map(encode_bool)
            }
            Call::PlayerDisconnect(player) => {
                players::disconnect_player(buffer, player.player_id).map(encode_bool)
            }
            Call::SetPlayerCapacity(capacity) => {
                players::set_capacity(buffer, capacity.count).map(encode_empty)
            }
            Call::GetPlayerCapacity => Ok(encode_count(players::get_capacity(buffer))),
            Call::GetPlayerCount => Ok(encode_count(players::count_players(buffer))),
            Call::IsPlayerConnected(player) => Ok(encode_bool(players::is_connected(
                buffer,
                &player.player_id,
            ))),
            Call::GetConnectedPlayers => {
                let list = players::get_ids(buffer).to_vec();
                Ok(format.encode(&alpha::PlayerIdList { list }))
            }

            Call::GetCounter(request) => {
                Ok(format.encode(&counters::get_counter(buffer, request.name)?))
            }
            Call::UpdateCounter(request) => {
                Ok(format.encode(&counters::update_counter(buffer, request)?))
            }
            Call::GetList(request) => lists::get_list(buffer, &request.name, format),
            Call::UpdateList(request) => {
                lists::update_list(buffer, request, max_list_items, format)
            }
            Call::AddListValue(request) => lists::add_value(buffer, request, format),
            Call::RemoveListValue(request) => lists::remove_value(buffer, request, format),

            Call::AllocateLocally(request) if self.config.is_local => {
                let id = generate_allocation_id();
                local_allocation::allocate_server(buffer, *request, id, max_list_items)?;
                Ok(format.encode(&build_allocation_message(buffer.snapshot())))
            }
            Call::AllocateLocally(_) => Err(Status::unimplemented(
                "only a sidecar in local mode allocates on request",
            )),
            call => unreachable!("{call:?} is asynchronous, so `handle_call` handles it"),
        }
    }

    /// Records the call `name` for `--test`.
    pub(super) fn record_call_name(&self, name: &'static str) {
        if let Some(recorder) = &self.config.recorder {
            recorder.record_name(name);
        }
    }

    /// Returns the output of `future`, or Unavailable if the sidecar stops first.
    pub async fn run_until_stopped<T>(
        &self,
        future: impl Future<Output = Result<T, Status>>,
    ) -> Result<T, Status> {
        tokio::select! {
            biased;
            result = future => result,
            () = self.stop_token.cancelled() => Err(Status::unavailable("the sidecar is stopping")),
        }
    }
}
