//! The cached view of a GameServer.

use dromos_api::patch::{GameServerPatch, Patchable};
use dromos_api::{GameServerStatus, HasKind, Kind, Port, State, names, null_as_default};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::object::{CacheEntry, Meta, RawObject};

/// A larger spec is not cached, and is read again when the Pod is made.
const MAX_PENDING_SPEC_BYTES: usize = 16 * 1024;

/// A GameServer without its Pod template.
#[derive(Clone, Debug, Default)]
pub struct Server {
    /// The metadata.
    pub meta: Meta,
    /// The name of the game's container.
    pub container: String,
    /// `spec.ports`.
    pub ports: Vec<Port>,
    /// The whole status.
    pub status: GameServerStatus,
    /// The whole spec, if it is small, and only until the Pod is made from it.
    pub pending_spec: Option<Box<RawValue>>,
    /// The approximate size of the stored object as JSON.
    pub encoded_bytes: usize,
    /// Why the spec or the status does not parse. Only `meta` and the state, node and address are
    /// reliable then.
    pub parse_error: Option<String>,
}

impl Server {
    /// The address of a development server, which has no Pod.
    pub fn dev_address(&self) -> Option<&str> {
        self.meta.annotation(names::DEV_ADDRESS_ANNOTATION)
    }

    /// Shut down or being deleted.
    pub fn is_terminating(&self) -> bool {
        self.meta.is_deleting || self.status.state == State::Shutdown
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    container: String,
    #[serde(deserialize_with = "null_as_default")]
    ports: Vec<Port>,
}

/// The fields of a status whose schema admits only values that parse.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct MinimalStatus {
    state: State,
    node_name: String,
    address: String,
}

impl HasKind for Server {
    const KIND: Kind = Kind::GAME_SERVER;
}

impl Patchable for Server {
    type Patch = GameServerPatch;
}

impl CacheEntry for Server {
    /// Never fails: a server outside the cache would keep its finalizer forever.
    fn from_raw(raw: RawObject) -> serde_json::Result<Self> {
        let mut parse_error = None;
        let Spec {
            container,
            mut ports,
        } = raw.spec().unwrap_or_else(|error| {
            parse_error = Some(error.to_string());
            Spec::default()
        });
        ports.shrink_to_fit();
        let status = raw.status().unwrap_or_else(|error| {
            parse_error = Some(error.to_string());
            let MinimalStatus {
                state,
                node_name,
                address,
            } = raw.status().unwrap_or_default();
            GameServerStatus {
                state,
                node_name,
                address,
                ..GameServerStatus::default()
            }
        });
        let encoded_bytes = raw.encoded_bytes();
        let pending_spec = raw.spec.filter(|spec| {
            status.state <= State::Creating && spec.get().len() <= MAX_PENDING_SPEC_BYTES
        });
        Ok(Self {
            meta: raw.meta,
            container,
            ports,
            status,
            pending_spec,
            encoded_bytes,
            parse_error,
        })
    }

    fn meta(&self) -> &Meta {
        &self.meta
    }
}
