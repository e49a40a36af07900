//! The parts of a merge patch that every kind shares.

use std::marker::PhantomData;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ManagedFieldsEntry;
use serde::{Serialize, Serializer};
use serde_json::Value;

use crate::{Map, OwnerReference};

/// Changes to a map. `None` removes its key, and keys that are absent stay unchanged.
pub type MapPatch<V = String> = Map<Option<V>>;

/// A merge patch of a whole object.
pub trait MergePatch: Serialize {
    /// Returns the changes to `metadata`, where a client sets the `resourceVersion` precondition.
    fn metadata_mut(&mut self) -> &mut MetadataPatch;
}

/// Ties a type that represents objects, or their spec, to the type of their patches.
pub trait Patchable {
    /// The merge patch of the objects.
    type Patch: MergePatch;
}

/// A merge patch, where `Spec` and `Status` are the patches of those fields.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Patch<Spec = (), Status = ()> {
    /// Changes to `metadata`.
    #[serde(skip_serializing_if = "MetadataPatch::is_empty")]
    pub metadata: MetadataPatch,
    /// Changes to `spec`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spec: Option<Spec>,
    /// Changes to `status`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<Status>,
}

impl<Spec, Status> Patch<Spec, Status> {
    /// Returns a patch that changes only `metadata`.
    pub fn from_metadata(metadata: MetadataPatch) -> Self {
        Self {
            metadata,
            ..Self::default()
        }
    }

    /// Returns a patch that changes only `spec`.
    pub fn from_spec(spec: Spec) -> Self {
        Self {
            spec: Some(spec),
            ..Self::default()
        }
    }

    /// Returns a patch that changes only `status`.
    pub fn from_status(status: Status) -> Self {
        Self {
            status: Some(status),
            ..Self::default()
        }
    }
}

impl<Spec, Status: Default> Patch<Spec, Status> {
    /// Returns the changes to `status`, and adds an empty set of them if there is none.
    pub fn status_mut(&mut self) -> &mut Status {
        self.status.get_or_insert_default()
    }
}

impl<Spec, Status> Default for Patch<Spec, Status> {
    fn default() -> Self {
        Self {
            metadata: MetadataPatch::default(),
            spec: None,
            status: None,
        }
    }
}

impl<Spec: Serialize, Status: Serialize> MergePatch for Patch<Spec, Status> {
    fn metadata_mut(&mut self) -> &mut MetadataPatch {
        &mut self.metadata
    }
}

/// Changes to an object's `metadata`.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct MetadataPatch {
    /// A precondition: the API server responds 409 unless the object is at this version.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resource_version: Option<String>,
    /// Labels to set or remove.
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub labels: MapPatch,
    /// Annotations to set or remove.
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub annotations: MapPatch,
    /// Replaces all finalizers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finalizers: Option<Vec<String>>,
    /// Replaces all owner references.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub owner_references: Option<Vec<OwnerReference>>,
    /// Replaces `managedFields`. See [`MetadataPatch::clear_managed_fields`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub managed_fields: Option<Vec<ManagedFieldsEntry>>,
}

impl MetadataPatch {
    /// Whether it has neither a change nor a precondition.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Sets the label `key` to `value`.
    pub fn set_label(&mut self, key: impl Into<String>, value: impl Into<String>) {
        self.labels.insert(key.into(), Some(value.into()));
    }

    /// Sets the annotation `key` to `value`.
    pub fn set_annotation(&mut self, key: impl Into<String>, value: impl Into<String>) {
        self.annotations.insert(key.into(), Some(value.into()));
    }

    /// Clears `managedFields`. The API server requires one empty entry for that, and ignores an
    /// empty list.
    pub fn clear_managed_fields(&mut self) {
        self.managed_fields = Some(vec![ManagedFieldsEntry::default()]);
    }
}

/// The merge patch that replaces one value of `T` with another: every field of the new value, and
/// a null for each key that only the old value has.
#[derive(Clone, Debug, PartialEq)]
pub struct Replacement<T> {
    patch: Value,
    replaced_type: PhantomData<T>,
}

impl<T: Serialize> Replacement<T> {
    /// Returns the patch that turns `old` into `new`.
    pub fn new(old: &T, new: &T) -> Self {
        let to_json = |value| serde_json::to_value(value).expect("API types have string keys");
        let mut patch = to_json(new);
        insert_nulls_for_removed_keys(&to_json(old), &mut patch);
        Self {
            patch,
            replaced_type: PhantomData,
        }
    }
}

impl<T> Serialize for Replacement<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.patch.serialize(serializer)
    }
}

fn insert_nulls_for_removed_keys(old: &Value, new: &mut Value) {
    let (Value::Object(old_fields), Value::Object(new_fields)) = (old, new) else {
        return;
    };
    for (key, old_value) in old_fields {
        let new_value = new_fields.entry(key).or_insert(Value::Null);
        insert_nulls_for_removed_keys(old_value, new_value);
    }
}

/// Returns the entries that `new` adds to `old` or changes, and `None` for each that it removes.
pub fn diff_maps<V: Clone + PartialEq>(old: &Map<V>, new: &Map<V>) -> MapPatch<V> {
    let mut patch = MapPatch::new();
    for (key, value) in new {
        if old.get(key) != Some(value) {
            patch.insert(key.clone(), Some(value.clone()));
        }
    }
    for key in old.keys() {
        if !new.contains_key(key) {
            patch.insert(key.clone(), None);
        }
    }
    patch
}
