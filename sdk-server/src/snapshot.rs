//! One stored version of the GameServer, encoded at most once per format for all its readers.

use std::borrow::Cow;
use std::sync::OnceLock;

use bytes::Bytes;
use dromos_api::names::LAST_ALLOCATED_ANNOTATION;
use dromos_api::{Counter, GameServerStatus, Health, List, Time};
use dromos_proto::sdk::{self, game_server, game_server::status};

use crate::format::Format;
use crate::gameserver::{GameServer, Metadata};

/// An HTTP watch wraps each GameServer's JSON in these.
const WATCH_LINE_PREFIX: &[u8] = br#"{"result":"#;
const WATCH_LINE_SUFFIX: &[u8] = b"}\n";

#[derive(Clone, Debug)]
pub struct Snapshot {
    server: GameServer,
    cache: EncodingCache,
}

#[derive(Clone, Debug, Default)]
struct EncodingCache {
    grpc_message: OnceLock<Bytes>,
    /// The plain JSON is a slice of this.
    watch_line: OnceLock<Bytes>,
}

impl Snapshot {
    pub fn new(server: GameServer) -> Self {
        Self {
            server,
            cache: EncodingCache::default(),
        }
    }

    pub fn server(&self) -> &GameServer {
        &self.server
    }

    /// Invalidates the cached encodings.
    pub fn server_mut(&mut self) -> &mut GameServer {
        self.cache = EncodingCache::default();
        &mut self.server
    }

    pub fn encode(&self, format: Format) -> Bytes {
        match format {
            Format::Grpc => {
                let encode_message = || format.encode(&self.to_message());
                self.cache.grpc_message.get_or_init(encode_message).clone()
            }
            Format::Json => {
                let line = self.encode_watch_line();
                line.slice(WATCH_LINE_PREFIX.len()..line.len() - WATCH_LINE_SUFFIX.len())
            }
        }
    }

    pub fn encode_watch_line(&self) -> Bytes {
        let line = self.cache.watch_line.get_or_init(|| {
            let json = Format::Json.encode(&self.to_message());
            [WATCH_LINE_PREFIX, &json, WATCH_LINE_SUFFIX]
                .concat()
                .into()
        });
        line.clone()
    }

    pub fn to_message(&self) -> sdk::GameServer {
        let GameServer {
            mut metadata,
            spec,
            status,
            ..
        } = self.server.clone();
        // SDKs read the allocation's id from this annotation, so a derived id goes there too.
        if let Some(Cow::Owned(derived_id)) = self.server.allocation_id() {
            metadata
                .annotations
                .insert(LAST_ALLOCATED_ANNOTATION.to_owned(), derived_id);
        }
        sdk::GameServer {
            object_meta: Some(convert_metadata(metadata)),
            spec: Some(game_server::Spec {
                health: Some(convert_health(spec.health)),
            }),
            status: Some(convert_status(status)),
        }
    }
}

fn convert_metadata(metadata: Metadata) -> game_server::ObjectMeta {
    let to_unix_seconds = |time: Option<Time>| time.map_or(0, |time| time.0.as_second());
    game_server::ObjectMeta {
        name: metadata.name,
        namespace: metadata.namespace,
        uid: metadata.uid,
        resource_version: metadata.resource_version,
        generation: metadata.generation,
        creation_timestamp: to_unix_seconds(metadata.creation_timestamp),
        deletion_timestamp: to_unix_seconds(metadata.deletion_timestamp),
        annotations: metadata.annotations.into_iter().collect(),
        labels: metadata.labels.into_iter().collect(),
    }
}

fn convert_health(health: Health) -> game_server::spec::Health {
    game_server::spec::Health {
        disabled: health.disabled,
        period_seconds: health.period_seconds,
        failure_threshold: health.failure_threshold,
        initial_delay_seconds: health.initial_delay_seconds,
    }
}

fn convert_status(status: GameServerStatus) -> game_server::Status {
    let addresses = status.addresses.into_iter().map(|entry| status::Address {
        r#type: entry.kind,
        address: entry.address,
    });
    let ports = status.ports.into_iter().map(|port| status::Port {
        name: port.name,
        port: port.port,
    });
    let players = status.players.map(|players| status::PlayerStatus {
        count: players.count,
        capacity: players.capacity,
        ids: players.ids,
    });
    let counters = status
        .counters
        .into_iter()
        .map(|(name, Counter { count, capacity })| {
            (name, status::CounterStatus { count, capacity })
        });
    let lists = status
        .lists
        .into_iter()
        .map(|(name, List { capacity, values })| (name, status::ListStatus { capacity, values }));
    game_server::Status {
        state: status.state.to_string(),
        address: status.address,
        addresses: addresses.collect(),
        ports: ports.collect(),
        players,
        counters: counters.collect(),
        lists: lists.collect(),
    }
}
