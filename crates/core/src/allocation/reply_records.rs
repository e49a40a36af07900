//! The data that a retry needs to reproduce the reply to a request with a plugin.
//!
//! A plugin returns values to its caller in labels and annotations, which a later allocation of a
//! shared server overwrites. Each request with a plugin and a retry key therefore has a record of
//! the overwritten values.

use dromos_api::Map;
use dromos_api::allocation::{AllocationStatus, Metadata};
use dromos_api::size::count_json_bytes;
use serde::{Deserialize, Serialize};

use super::error::{AllocationError, AllocationResult};
use super::retry_keys::KeyDigest;
use crate::model::{Meta, Server};

/// The [`ReplyRecords`] as JSON.
pub const REPLIES_ANNOTATION: &str = "dromos/allocation-replies";
const MAX_ANNOTATION_BYTES: usize = 64 << 10;

/// Pairs of a retry key's digest and its record, oldest first. The record is `None` if it was
/// dropped to stay within the size limit.
#[derive(Default, Serialize, Deserialize)]
pub struct ReplyRecords(Vec<(String, Option<OverwrittenValues>)>);

/// The values that a reply contained. A value is `None` if the reply did not have that key.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct OverwrittenValues {
    #[serde(rename = "l", skip_serializing_if = "Map::is_empty")]
    labels: Map<Option<String>>,
    #[serde(rename = "a", skip_serializing_if = "Map::is_empty")]
    annotations: Map<Option<String>>,
}

impl OverwrittenValues {
    fn is_empty(&self) -> bool {
        self.labels.is_empty() && self.annotations.is_empty()
    }
}

impl ReplyRecords {
    /// Parses the annotation of `server`. A missing or invalid annotation has no records.
    pub fn from_server(server: &Server) -> Self {
        server
            .meta
            .annotation(REPLIES_ANNOTATION)
            .and_then(|json| serde_json::from_str(json).ok())
            .unwrap_or_default()
    }

    /// Saves the values in `meta` that `changes` is about to overwrite.
    pub fn save_values(&mut self, meta: &Meta, changes: &Metadata) {
        for record in self.0.iter_mut().filter_map(|(_, record)| record.as_mut()) {
            save_entries(&mut record.labels, &meta.labels, &changes.labels);
            save_entries(
                &mut record.annotations,
                &meta.annotations,
                &changes.annotations,
            );
        }
    }

    /// Registers a new allocation under `key`. It gets a record only if it has a plugin.
    pub fn add_allocation(&mut self, key: KeyDigest, has_plugin: bool) {
        self.0.retain(|(digest, _)| digest != key.as_str());
        if has_plugin {
            let record = OverwrittenValues::default();
            self.0.push((key.as_str().to_owned(), Some(record)));
        }
    }

    /// Returns the value of [`REPLIES_ANNOTATION`], with only the digests in `keys_annotation`.
    /// It drops the oldest records until the value fits in `available_bytes`.
    pub fn into_annotation(
        mut self,
        keys_annotation: &str,
        available_bytes: usize,
    ) -> Option<String> {
        self.0
            .retain(|(digest, _)| keys_annotation.contains(digest));
        if self.0.is_empty() {
            return None;
        }
        let max_bytes = available_bytes.min(MAX_ANNOTATION_BYTES);
        let mut excess_bytes = count_json_bytes(&self).saturating_sub(max_bytes);
        for (_, record) in &mut self.0 {
            if excess_bytes == 0 {
                break;
            }
            let dropped_record = record.take_if(|values| !values.is_empty());
            let freed_bytes =
                count_json_bytes(&dropped_record).saturating_sub(count_json_bytes(record));
            excess_bytes = excess_bytes.saturating_sub(freed_bytes);
        }
        Some(serde_json::to_string(&self).expect("the records have only string keys"))
    }

    /// Returns `status`, which describes the current server, with the labels and annotations of
    /// the first reply under `key`.
    pub fn restore_reply(self, key: KeyDigest, mut status: AllocationStatus) -> AllocationResult {
        let mut records = self.0.into_iter();
        let Some((_, record)) = records.find(|(digest, _)| digest == key.as_str()) else {
            return Ok(status);
        };
        let Some(values) = record else {
            return Err(AllocationError::Rejected(format!(
                "GameServer {} was allocated under this retry key, but its plugin's result is no \
                 longer stored",
                status.game_server_name
            )));
        };
        let metadata = status.metadata.get_or_insert_default();
        restore_entries(&mut metadata.labels, values.labels);
        restore_entries(&mut metadata.annotations, values.annotations);
        Ok(status)
    }
}

fn save_entries(saved: &mut Map<Option<String>>, current: &Map, changes: &Map) {
    for key in changes.keys() {
        if !saved.contains_key(key) {
            saved.insert(key.clone(), current.get(key).cloned());
        }
    }
}

fn restore_entries(entries: &mut Map, saved: Map<Option<String>>) {
    for (key, value) in saved {
        match value {
            Some(value) => entries.insert(key, value),
            None => entries.remove(&key),
        };
    }
}
