//! A plugin's changes to a server. They are valid only for the state that the plugin ran on.

use std::sync::Arc;

use dromos_api::allocation::Metadata;
use dromos_api::patch::diff_maps;
use dromos_api::reserved::is_record_key;
use dromos_api::size::count_json_bytes;
use dromos_api::{Counter, List, Map};

use crate::model::Server;

/// The parts of a server that a plugin may change, after the request's changes and the plugin's.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Edit {
    /// All labels.
    pub labels: Map,
    /// All annotations. Dromos's own records among them are ignored.
    pub annotations: Map,
    /// All counters.
    pub counters: Map<Counter>,
    /// All lists.
    pub lists: Map<List>,
}

/// An [`Edit`] with the server state that is its precondition.
pub struct ConditionalEdit {
    /// The server before the request's changes.
    base: Arc<Server>,
    edit: Edit,
    /// The entries that differ from `base`. A removed entry has an empty value.
    pub changed_metadata: Metadata,
}

impl ConditionalEdit {
    pub fn new(base: Arc<Server>, edit: Edit) -> Self {
        let changed_metadata = Metadata {
            labels: collect_changes(&base.meta.labels, &edit.labels),
            annotations: collect_changes(&base.meta.annotations, &edit.annotations),
        };
        Self {
            base,
            edit,
            changed_metadata,
        }
    }

    /// Whether `server` differs from `base` only in its records and its `resourceVersion`.
    pub fn is_valid_for(&self, server: &Server) -> bool {
        let base = &*self.base;
        base.meta.uid == server.meta.uid
            && base.status == server.status
            && base.meta.labels == server.meta.labels
            && iterate_user_entries(&base.meta.annotations)
                .eq(iterate_user_entries(&server.meta.annotations))
    }

    /// Applies the edit. Afterwards, `server.encoded_bytes` is an upper bound.
    pub fn apply_to(&self, server: &mut Server) {
        let Edit {
            labels,
            annotations,
            counters,
            lists,
        } = &self.edit;
        server.encoded_bytes += count_json_bytes(&(&self.changed_metadata, counters, lists));
        server.meta.labels.clone_from(labels);
        server.meta.annotations.retain(|key, _| is_record_key(key));
        for (key, value) in iterate_user_entries(annotations) {
            server.meta.annotations.insert(key.clone(), value.clone());
        }
        server.status.counters.clone_from(counters);
        server.status.lists.clone_from(lists);
    }
}

fn iterate_user_entries(entries: &Map) -> impl Iterator<Item = (&String, &String)> {
    entries.iter().filter(|(key, _)| !is_record_key(key))
}

fn collect_changes(old: &Map, new: &Map) -> Map {
    diff_maps(old, new)
        .into_iter()
        .filter(|(key, _)| !is_record_key(key))
        .map(|(key, value)| (key, value.unwrap_or_default()))
        .collect()
}
