//! The player tracking calls. A server without `status.players` has a capacity of zero.

use tonic::Status;

use super::status::accept_mutation;
use crate::writes::{ListTarget, Mutation, WriteBuffer};

pub fn get_ids(buffer: &WriteBuffer) -> &[String] {
    let players = buffer.view().status.players.as_ref();
    players.map_or(&[], |players| &players.ids)
}

pub fn get_capacity(buffer: &WriteBuffer) -> i64 {
    let players = buffer.view().status.players.as_ref();
    players.map_or(0, |players| players.capacity)
}

pub fn count_players(buffer: &WriteBuffer) -> i64 {
    get_ids(buffer).len() as i64
}

pub fn is_connected(buffer: &WriteBuffer, player_id: &str) -> bool {
    ListTarget::Players.contains(&buffer.view().status, player_id)
}

/// Returns `false` if the player was connected already.
pub fn connect_player(buffer: &mut WriteBuffer, player_id: String) -> Result<bool, Status> {
    if is_connected(buffer, &player_id) {
        return Ok(false);
    }
    if count_players(buffer) >= get_capacity(buffer) {
        return Err(Status::unknown("players are already at capacity"));
    }
    accept_mutation(buffer, Mutation::Add(ListTarget::Players, player_id))?;
    Ok(true)
}

/// Returns `false` if the player was not connected.
pub fn disconnect_player(buffer: &mut WriteBuffer, player_id: String) -> Result<bool, Status> {
    if !is_connected(buffer, &player_id) {
        return Ok(false);
    }
    accept_mutation(buffer, Mutation::Remove(ListTarget::Players, player_id))?;
    Ok(true)
}

pub fn set_capacity(buffer: &mut WriteBuffer, capacity: i64) -> Result<(), Status> {
    if capacity < 0 {
        return Err(Status::unknown(format!(
            "out of range. The player capacity may not be negative: {capacity}"
        )));
    }
    accept_mutation(buffer, Mutation::PlayerCapacity(capacity))
}
