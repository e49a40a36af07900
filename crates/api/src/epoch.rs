//! The match epoch of a GameServer: an integer that increases each time the server returns to
//! Ready.

use crate::{Map, names};

/// Returns the epoch in a server's `annotations`. A server with no readable epoch is in epoch 0.
pub fn read_epoch(annotations: &Map) -> u64 {
    annotations
        .get(names::EPOCH_ANNOTATION)
        .and_then(|text| text.parse().ok())
        .unwrap_or(0)
}
