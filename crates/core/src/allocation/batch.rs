//! The requests that share one write, and the patch that stores them.

use std::sync::Arc;

use dromos_api::allocation::{AllocationStatus, Metadata};
use dromos_api::epoch::read_epoch;
use dromos_api::metadata::count_annotation_bytes;
use dromos_api::patch::{
    GameServerPatch, GameServerStatusPatch, ListsPatch, MetadataPatch, diff_maps,
};
use dromos_api::size::MAX_USER_ANNOTATION_BYTES;
use dromos_api::{State, names};
use jiff::{SignedDuration, Timestamp};

use super::ids::RequestId;
use super::mutation::{build_allocated_status, set_allocation_time};
use super::pending_request::PendingRequest;
use super::reply_records::{REPLIES_ANNOTATION, ReplyRecords};
use super::retry_keys::{
    ALLOCATION_EPOCH_ANNOTATION, KEYS_ANNOTATION, KeyDigest, MAX_KEYS_PER_SERVER,
    compute_next_epoch, format_keys_annotation,
};
use super::write_id::{WRITE_IDS_ANNOTATION, WriteId};
use crate::model::Server;

/// Well below the number of keys that a server stores, so that a write never evicts its own keys.
const MAX_REQUESTS_PER_BATCH: usize = 100;
const _: () = assert!(MAX_REQUESTS_PER_BATCH < MAX_KEYS_PER_SERVER);

pub struct Batch {
    /// The stored version that the write is conditional on.
    base: Arc<Server>,
    /// The server after all requests so far.
    pub updated_server: Server,
    /// Each request's response, which describes the server immediately after that request.
    pub allocations: Vec<(RequestId, AllocationStatus)>,
    /// The labels and annotations that the requests so far have set.
    changed_metadata: Metadata,
    key_digests: Vec<KeyDigest>,
    reply_records: ReplyRecords,
    /// Whether the retry keys of `base` belong to an earlier match.
    has_expired_keys: bool,
    epoch: u64,
    is_closed: bool,
    now: Timestamp,
}

impl Batch {
    pub fn new(base: Arc<Server>, has_expired_keys: bool, now: Timestamp) -> Self {
        let mut updated_server = Server::clone(&base);
        set_allocation_time(&mut updated_server, now);
        let epoch = compute_next_epoch(&base);
        if epoch != read_epoch(&base.meta.annotations) {
            let annotations = &mut updated_server.meta.annotations;
            annotations.insert(names::EPOCH_ANNOTATION.into(), epoch.to_string());
        }
        Self {
            reply_records: ReplyRecords::from_server(&base),
            base,
            updated_server,
            allocations: Vec::new(),
            changed_metadata: Metadata::default(),
            key_digests: Vec::new(),
            has_expired_keys,
            epoch,
            is_closed: false,
            now,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.allocations.is_empty()
    }

    /// The game must observe each value of a label or annotation, so requests that set different
    /// values for one key get separate writes.
    pub fn can_add(&self, pending: &PendingRequest) -> bool {
        if self.is_empty() {
            return true;
        }
        let changes = pending.get_changed_metadata();
        !self.is_closed && !pending.is_unbatchable && !self.changed_metadata.conflicts_with(changes)
    }

    pub fn add_request(&mut self, request_id: RequestId, pending: &PendingRequest) {
        let changes = pending.get_changed_metadata();
        self.reply_records
            .save_values(&self.updated_server.meta, changes);
        if let Some(key_digest) = pending.key_digest {
            let has_plugin = pending.edit.is_some();
            self.reply_records.add_allocation(key_digest, has_plugin);
            self.key_digests.push(key_digest);
        }
        pending.apply_to(&mut self.updated_server);
        self.changed_metadata.labels.extend(changes.labels.clone());
        self.changed_metadata
            .annotations
            .extend(changes.annotations.clone());
        let status = build_allocated_status(&self.updated_server);
        self.allocations.push((request_id, status));
        self.is_closed = pending.is_unbatchable || self.allocations.len() == MAX_REQUESTS_PER_BATCH;
    }

    /// Returns a patch with only the changed entries, since the API server's work on it limits the
    /// allocation rate. Call it once: it consumes `reply_records`.
    pub fn build_patch(&mut self, write_id: WriteId) -> GameServerPatch {
        let keys = self.format_keys();
        let replies = self.take_replies_annotation(&keys);
        let keys = if keys.is_empty() { None } else { Some(keys) };

        let base = &*self.base;
        let updated = &self.updated_server;
        let mut metadata = MetadataPatch {
            labels: diff_maps(&base.meta.labels, &updated.meta.labels),
            annotations: diff_maps(&base.meta.annotations, &updated.meta.annotations),
            ..MetadataPatch::default()
        };
        metadata.set_annotation(WRITE_IDS_ANNOTATION, write_id.format_annotation(base));
        metadata.set_annotation(ALLOCATION_EPOCH_ANNOTATION, self.epoch.to_string());
        for (name, value) in [(REPLIES_ANNOTATION, replies), (KEYS_ANNOTATION, keys)] {
            if value.as_deref() != base.meta.annotation(name) {
                metadata.annotations.insert(name.into(), value);
            }
        }
        let status = GameServerStatusPatch {
            state: Some(State::Allocated),
            counters: diff_maps(&base.status.counters, &updated.status.counters),
            lists: ListsPatch::Entries(diff_maps(&base.status.lists, &updated.status.lists)),
            ..GameServerStatusPatch::default()
        };
        GameServerPatch {
            metadata,
            spec: None,
            status: Some(status),
        }
    }

    /// Returns the new value of [`KEYS_ANNOTATION`], which may be empty.
    fn format_keys(&self) -> String {
        if !self.has_expired_keys {
            return format_keys_annotation(Some(&self.base), &self.key_digests, self.now);
        }
        let keys = format_keys_annotation(None, &self.key_digests, self.now);
        if self.base.meta.annotation(KEYS_ANNOTATION) != Some(&keys) {
            return keys;
        }
        // The expired keys were reused within the same second, and they stay expired unless the
        // annotation changes.
        let next_second = self.now + SignedDuration::from_secs(1);
        format_keys_annotation(None, &self.key_digests, next_second)
    }

    /// Returns the new value of [`REPLIES_ANNOTATION`], within the bytes that the other
    /// annotations leave available.
    fn take_replies_annotation(&mut self, keys_annotation: &str) -> Option<String> {
        let stored_replies = self.base.meta.annotation(REPLIES_ANNOTATION);
        let other_bytes = count_annotation_bytes(&self.updated_server.meta.annotations)
            .saturating_sub(stored_replies.map_or(0, str::len));
        let available_bytes = MAX_USER_ANNOTATION_BYTES.saturating_sub(other_bytes);
        std::mem::take(&mut self.reply_records).into_annotation(keys_annotation, available_bytes)
    }
}
