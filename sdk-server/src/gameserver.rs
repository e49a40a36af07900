//! The part of a GameServer that the sidecar reads. The Pod template is skipped, not parsed.

use std::borrow::Cow;
use std::fmt;

use dromos_api::epoch::read_epoch;
use dromos_api::names::LAST_ALLOCATED_ANNOTATION;
use dromos_api::{GameServerStatus, Health, Map, State, Time, null_as_default};
use jiff::Timestamp;
use serde::Deserialize;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct GameServer {
    #[serde(deserialize_with = "null_as_default")]
    pub metadata: Metadata,
    #[serde(deserialize_with = "null_as_default")]
    pub spec: Spec,
    #[serde(deserialize_with = "null_as_default")]
    pub status: GameServerStatus,
    /// The JSON size of the whole stored object, with the parts that are skipped.
    #[serde(skip)]
    pub encoded_bytes: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub name: String,
    pub namespace: String,
    pub uid: String,
    pub resource_version: String,
    pub generation: i64,
    pub creation_timestamp: Option<Time>,
    pub deletion_timestamp: Option<Time>,
    #[serde(deserialize_with = "null_as_default")]
    pub labels: Map,
    #[serde(deserialize_with = "null_as_default")]
    pub annotations: Map,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Spec {
    #[serde(deserialize_with = "null_as_default")]
    pub health: Health,
}

/// Why a server will never host another match. It is displayed after "the server is".
#[derive(Clone, Copy, Debug)]
pub enum TerminalReason {
    /// The state is Shutdown, Error or Unhealthy.
    State(State),
    /// `metadata.deletionTimestamp` is set.
    Terminating,
    Deleted,
}

impl fmt::Display for TerminalReason {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::State(state) => state.as_str(),
            Self::Terminating => "being deleted",
            Self::Deleted => "deleted",
        })
    }
}

impl GameServer {
    pub fn parse_json(json: &str) -> serde_json::Result<Self> {
        Ok(Self {
            encoded_bytes: json.len(),
            ..serde_json::from_str(json)?
        })
    }

    /// The id of the current allocation. If the state was set to Allocated without an id, one is
    /// derived from the epoch.
    pub fn allocation_id(&self) -> Option<Cow<'_, str>> {
        if self.status.state != State::Allocated {
            return None;
        }
        let annotations = &self.metadata.annotations;
        match annotations.get(LAST_ALLOCATED_ANNOTATION) {
            Some(id) if !id.is_empty() => Some(Cow::Borrowed(id)),
            _ => Some(Cow::Owned(format!("epoch-{}", read_epoch(annotations)))),
        }
    }

    pub fn terminal_reason(&self) -> Option<TerminalReason> {
        if self.status.state.is_final() {
            Some(TerminalReason::State(self.status.state))
        } else if self.metadata.deletion_timestamp.is_some() {
            Some(TerminalReason::Terminating)
        } else {
            None
        }
    }

    /// The expiry time of the current reservation.
    pub fn reserved_until(&self) -> Option<Timestamp> {
        if self.status.state != State::Reserved {
            return None;
        }
        self.status.reserved_until.as_ref().map(|time| time.0)
    }

    /// Compares two versions of one object. Resource versions are decimal numbers of any length.
    pub fn is_newer_than(&self, other: &Self) -> bool {
        let version = &self.metadata.resource_version;
        let other_version = &other.metadata.resource_version;
        (version.len(), version) > (other_version.len(), other_version)
    }
}
