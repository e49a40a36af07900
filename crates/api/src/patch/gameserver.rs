//! The merge patch of a GameServer.

use serde::Serialize;

use super::generic::{MapPatch, Patch, Patchable};
use crate::{Address, Counter, GameServerSpec, List, Players, Port, State, StatusPort};

/// A merge patch of a GameServer. Its status is not a subresource, so one patch changes all parts.
pub type GameServerPatch = Patch<GameServerSpecPatch, GameServerStatusPatch>;

impl Patchable for GameServerSpec {
    type Patch = GameServerPatch;
}

/// Changes to a GameServer's `spec`.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct GameServerSpecPatch {
    /// Replaces all ports.
    pub ports: Vec<Port>,
}

/// Changes to a GameServer's `status`.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct GameServerStatusPatch {
    /// The new state.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<State>,
    /// The node of the Pod.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_name: Option<String>,
    /// The address that players connect to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub address: Option<String>,
    /// Replaces all ports.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ports: Option<Vec<StatusPort>>,
    /// Replaces or removes all addresses.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub addresses: Option<Option<Vec<Address>>>,
    /// An RFC 3339 time. It is text, because [`Time`](crate::Time) drops fractions of a second.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reserved_until: Option<Option<String>>,
    /// Changes or removes the players.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub players: Option<Option<PlayersPatch>>,
    /// Counters to set or remove.
    #[serde(skip_serializing_if = "MapPatch::is_empty")]
    pub counters: MapPatch<Counter>,
    /// Lists to set or remove.
    #[serde(skip_serializing_if = "ListsPatch::is_empty")]
    pub lists: ListsPatch,
}

/// Changes to a GameServer's `status.lists`.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum ListsPatch {
    /// Sets or removes single lists.
    Entries(MapPatch<List>),
    /// Removes the field, with all lists.
    RemoveAll,
}

impl ListsPatch {
    /// Whether it changes nothing.
    pub fn is_empty(&self) -> bool {
        matches!(self, Self::Entries(entries) if entries.is_empty())
    }
}

impl Default for ListsPatch {
    fn default() -> Self {
        Self::Entries(MapPatch::new())
    }
}

/// Changes to a GameServer's `status.players`.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct PlayersPatch {
    /// The number of connected players.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub count: Option<i64>,
    /// The maximum number of players.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub capacity: Option<i64>,
    /// Replaces or removes the players' ids.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ids: Option<Option<Vec<String>>>,
}

impl From<Players> for PlayersPatch {
    fn from(players: Players) -> Self {
        Self {
            count: Some(players.count),
            capacity: Some(players.capacity),
            ids: Some(Some(players.ids)),
        }
    }
}
