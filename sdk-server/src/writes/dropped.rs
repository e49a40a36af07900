//! Dropped writes that no Flush has reported yet.

use serde::{Deserialize, Serialize};

/// Further drops are only counted.
const MAX_LISTED_DROPS: usize = 10;

/// The serialized names are part of the journal's format.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct DroppedWrites {
    /// The sequence number and description of each drop.
    listed: Vec<(u64, String)>,
    #[serde(rename = "unlisted")]
    unlisted_count: usize,
    #[serde(skip)]
    is_changed: bool,
}

impl DroppedWrites {
    pub fn push(&mut self, sequence: u64, description: String) {
        self.is_changed = true;
        if self.listed.len() < MAX_LISTED_DROPS {
            self.listed.push((sequence, description));
        } else {
            self.unlisted_count += 1;
        }
    }

    /// Removes and returns the descriptions of the drops that precede `flush_sequence`.
    pub fn take_before(&mut self, flush_sequence: u64) -> Vec<String> {
        let mut descriptions: Vec<String> = self
            .listed
            .extract_if(.., |(sequence, _)| *sequence < flush_sequence)
            .map(|(_, description)| description)
            .collect();
        let unlisted_count = std::mem::take(&mut self.unlisted_count);
        if unlisted_count > 0 {
            descriptions.push(format!("{unlisted_count} more writes were dropped"));
        }
        self.is_changed |= !descriptions.is_empty();
        descriptions
    }

    /// Returns whether the contents changed since the last call.
    pub fn take_changed_flag(&mut self) -> bool {
        std::mem::take(&mut self.is_changed)
    }
}
