//! The merge patch that turns the stored object into the desired one.

use dromos_api::GameServerStatus;
use dromos_api::patch::{
    GameServerPatch, GameServerStatusPatch, ListsPatch, MetadataPatch, PlayersPatch, diff_maps,
};

use crate::gameserver::GameServer;

/// One PATCH request, for a prefix of the queue.
#[derive(Debug)]
pub struct Batch {
    /// The JSON merge patch.
    pub patch: Vec<u8>,
    /// The version on which the patch is conditional.
    pub resource_version: String,
    /// The sequence number of the last entry that the patch includes.
    pub(super) last_sequence: u64,
}

/// Encodes the differences between `stored` and `desired`, conditional on the version of `stored`.
pub fn encode_patch(stored: &GameServer, desired: &GameServer) -> Vec<u8> {
    let mut patch = GameServerPatch::from_metadata(MetadataPatch {
        resource_version: Some(stored.metadata.resource_version.clone()),
        labels: diff_maps(&stored.metadata.labels, &desired.metadata.labels),
        annotations: diff_maps(&stored.metadata.annotations, &desired.metadata.annotations),
        ..MetadataPatch::default()
    });
    let status = diff_status(&stored.status, &desired.status);
    if status != GameServerStatusPatch::default() {
        patch.status = Some(status);
    }
    serde_json::to_vec(&patch).expect("a patch has only string keys")
}

fn diff_status(stored: &GameServerStatus, desired: &GameServerStatus) -> GameServerStatusPatch {
    let mut patch = GameServerStatusPatch {
        counters: diff_maps(&stored.counters, &desired.counters),
        lists: ListsPatch::Entries(diff_maps(&stored.lists, &desired.lists)),
        ..GameServerStatusPatch::default()
    };
    if desired.state != stored.state {
        patch.state = Some(desired.state);
    }
    let reserved_until = format_reserved_until(desired);
    if reserved_until != format_reserved_until(stored) {
        patch.reserved_until = Some(reserved_until);
    }
    if desired.addresses != stored.addresses {
        patch.addresses = Some(Some(desired.addresses.clone()));
    }
    if desired.players != stored.players {
        patch.players = Some(desired.players.clone().map(PlayersPatch::from));
    }
    patch
}

/// Keeps the milliseconds. `Time` serializes whole seconds, which would shorten a reservation.
fn format_reserved_until(status: &GameServerStatus) -> Option<String> {
    let time = status.reserved_until.as_ref()?;
    Some(format!("{:.3}", time.0))
}
