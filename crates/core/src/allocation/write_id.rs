//! Write IDs. Each allocation write stores its ID on the GameServer, so that any later version
//! shows whether the write was committed, even if its response was lost.

use std::fmt;

use crate::model::Server;

/// The [`WriteId`] of each recent writer's last write, oldest first, separated by spaces.
pub const WRITE_IDS_ANNOTATION: &str = "dromos/allocation-receipts";
/// Written only to change the `resourceVersion`, so that a delayed write can no longer commit.
pub const FENCE_ANNOTATION: &str = "dromos/allocation-fence";

const MAX_RECORDED_WRITERS: usize = 4;

/// Identifies one write of one process. It is stored as `writer_id.sequence`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WriteId {
    pub writer_id: u64,
    pub sequence: u64,
}

impl fmt::Display for WriteId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:x}.{}", self.writer_id, self.sequence)
    }
}

impl WriteId {
    /// Returns the value of [`WRITE_IDS_ANNOTATION`] for this write on top of `base`.
    pub fn format_annotation(self, base: &Server) -> String {
        let own_entry = self.to_string();
        let own_prefix = format!("{:x}.", self.writer_id);
        let mut entries: Vec<&str> = iterate_entries(base)
            .filter(|entry| !entry.starts_with(&own_prefix))
            .collect();
        entries.push(&own_entry);
        let evicted_count = entries.len().saturating_sub(MAX_RECORDED_WRITERS);
        entries[evicted_count..].join(" ")
    }

    /// Whether this write, which was conditional on `base`, is part of the version `later`.
    /// Returns `None` if so many other writers followed that its entry may have been evicted.
    pub fn is_committed(self, base: &Server, later: &Server) -> Option<bool> {
        let own_entry = self.to_string();
        let later_entries: Vec<&str> = iterate_entries(later).collect();
        if later_entries.contains(&own_entry.as_str()) {
            return Some(true);
        }
        let has_all_entries_since_base = later_entries.len() < MAX_RECORDED_WRITERS
            || iterate_entries(base).any(|entry| later_entries.contains(&entry));
        if has_all_entries_since_base {
            Some(false)
        } else {
            None
        }
    }
}

fn iterate_entries(server: &Server) -> impl Iterator<Item = &str> {
    let annotation = server.meta.annotation(WRITE_IDS_ANNOTATION);
    annotation.unwrap_or_default().split_ascii_whitespace()
}
