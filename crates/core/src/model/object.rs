//! Objects as the API server sends them, parsed only as far as needed.

use std::fmt;
use std::sync::Arc;

use dromos_api::patch::Patchable;
use dromos_api::{HasKind, Kind, Map, names, null_as_default, size};
use jiff::Timestamp;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::value::RawValue;

/// Holds a copy of the whole manifest, so it is never cached.
const LAST_APPLIED_ANNOTATION: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// Kubernetes sends a `resourceVersion` as a decimal string, whose value may need 128 bits.
pub type ResourceVersion = u128;

/// Names an object of a known kind. The namespace of a cluster-wide object is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    /// The namespace.
    pub namespace: Arc<str>,
    /// The name.
    pub name: Arc<str>,
}

impl Key {
    /// Returns the key of the object `name` in `namespace`.
    pub fn new(namespace: impl Into<Arc<str>>, name: impl Into<Arc<str>>) -> Self {
        Self {
            namespace: namespace.into(),
            name: name.into(),
        }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

/// The parts of an object's `metadata` that are cached.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(try_from = "WireMeta")]
pub struct Meta {
    /// The namespace and name.
    pub key: Key,
    /// The `uid`.
    pub uid: Arc<str>,
    /// The `resourceVersion`. Within one kind, a later write has a larger one.
    pub resource_version: ResourceVersion,
    /// The `generation`, which increases with each change of the spec.
    pub generation: i64,
    /// The `creationTimestamp`.
    pub created_at: Timestamp,
    /// Whether the object has a `deletionTimestamp`.
    pub is_deleting: bool,
    /// The `deletionTimestamp`. For a Pod it is the end of the grace period.
    pub deletion_time: Option<Timestamp>,
    /// The labels.
    pub labels: Map,
    /// The annotations, without kubectl's last applied configuration.
    pub annotations: Map,
    /// The owner that is marked as the controller.
    pub owner: Option<Owner>,
    /// The finalizers.
    pub finalizers: Vec<String>,
}

/// An owner reference.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Owner {
    /// The owner's kind.
    pub kind: Arc<str>,
    /// The owner's name.
    pub name: Arc<str>,
    /// The owner's uid.
    pub uid: Arc<str>,
    /// Whether the owner is the controller.
    pub controller: bool,
}

impl Meta {
    /// Returns the value of the label `key`.
    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels.get(key).map(String::as_str)
    }

    /// Returns the value of the annotation `key`.
    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations.get(key).map(String::as_str)
    }

    /// Whether `owner` is the object's controller.
    pub fn is_owned_by(&self, owner: &Meta) -> bool {
        self.owner
            .as_ref()
            .is_some_and(|reference| reference.uid == owner.uid)
    }

    /// Whether the object has a finalizer of Dromos.
    pub fn has_own_finalizer(&self) -> bool {
        self.foreign_finalizers().len() < self.finalizers.len()
    }

    /// Returns the finalizers that are not Dromos's.
    pub fn foreign_finalizers(&self) -> Vec<&str> {
        let finalizers = self.finalizers.iter().map(String::as_str);
        finalizers
            .filter(|name| ![names::FINALIZER, names::LEGACY_FINALIZER].contains(name))
            .collect()
    }

    /// For kinds whose labels and annotations are never read.
    pub(crate) fn without_labels_and_annotations(self) -> Self {
        Self {
            labels: Map::new(),
            annotations: Map::new(),
            finalizers: Vec::new(),
            ..self
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WireMeta {
    name: Arc<str>,
    namespace: Arc<str>,
    uid: Arc<str>,
    resource_version: String,
    generation: i64,
    #[serde(deserialize_with = "null_as_default")]
    creation_timestamp: Timestamp,
    deletion_timestamp: Option<String>,
    labels: Map,
    annotations: Map,
    owner_references: Vec<Owner>,
    finalizers: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("resourceVersion: {0}")]
pub struct InvalidResourceVersion(std::num::ParseIntError);

impl TryFrom<WireMeta> for Meta {
    type Error = InvalidResourceVersion;

    fn try_from(mut wire: WireMeta) -> Result<Self, Self::Error> {
        wire.annotations.remove(LAST_APPLIED_ANNOTATION);
        Ok(Self {
            key: Key {
                namespace: wire.namespace,
                name: wire.name,
            },
            uid: wire.uid,
            resource_version: wire
                .resource_version
                .parse()
                .map_err(InvalidResourceVersion)?,
            generation: wire.generation,
            created_at: wire.creation_timestamp,
            is_deleting: wire.deletion_timestamp.is_some(),
            deletion_time: wire.deletion_timestamp.and_then(|text| text.parse().ok()),
            labels: wire.labels,
            annotations: wire.annotations,
            owner: wire
                .owner_references
                .into_iter()
                .find(|owner| owner.controller),
            finalizers: wire.finalizers,
        })
    }
}

/// Any object, with its spec and status still unread, so that one bad object does not fail a list.
#[derive(Clone, Debug, Deserialize)]
pub struct RawObject {
    /// The parsed metadata.
    #[serde(rename = "metadata")]
    pub meta: Meta,
    /// The JSON of `spec`.
    pub spec: Option<Box<RawValue>>,
    /// The JSON of `status`.
    pub status: Option<Box<RawValue>>,
    /// A ControllerRevision has these two in place of a spec.
    pub data: Option<Box<RawValue>>,
    /// The `revision` of a ControllerRevision.
    pub revision: Option<i64>,
}

impl RawObject {
    /// The approximate size of the object as JSON.
    pub fn encoded_bytes(&self) -> usize {
        let raw_bytes =
            |raw: &Option<Box<RawValue>>| raw.as_deref().map_or(0, |raw| raw.get().len());
        let metadata_bytes = size::count_json_bytes(&(&self.meta.labels, &self.meta.annotations));
        metadata_bytes + raw_bytes(&self.spec) + raw_bytes(&self.status)
    }

    /// A missing spec reads as an empty object.
    pub fn spec<T: DeserializeOwned>(&self) -> serde_json::Result<T> {
        parse_field("spec", self.spec.as_deref().map_or("{}", RawValue::get))
    }

    /// Parses the status. A missing one is the default.
    pub fn status<T: DeserializeOwned + Default>(&self) -> serde_json::Result<T> {
        self.status
            .as_deref()
            .map_or_else(|| Ok(T::default()), |raw| parse_field("status", raw.get()))
    }
}

/// Parses the JSON `text` of the top-level `field`. The error names the path of the value that
/// failed.
fn parse_field<T: DeserializeOwned>(field: &str, text: &str) -> serde_json::Result<T> {
    // Tracking the path allocates for every key, so only a failure pays for it.
    serde_json::from_str(text).or_else(|_| {
        serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(text)).map_err(
            |error| {
                serde::de::Error::custom(format_args!(
                    "{field}.{}: {}",
                    error.path(),
                    error.inner()
                ))
            },
        )
    })
}

/// What a cache keeps of an object.
pub trait CacheEntry: Sized + Send + Sync + 'static {
    /// Parses the parts that are cached.
    fn from_raw(raw: RawObject) -> serde_json::Result<Self>;
    /// Returns the metadata.
    fn meta(&self) -> &Meta;
}

/// A whole object, for kinds that have few. Use `serde::de::IgnoredAny` for a part that does not
/// matter.
#[derive(Clone, Debug, Default)]
pub struct Object<Spec, Status> {
    /// The metadata.
    pub meta: Meta,
    /// The parsed spec.
    pub spec: Spec,
    /// The parsed status.
    pub status: Status,
}

impl<Spec, Status> CacheEntry for Object<Spec, Status>
where
    Spec: DeserializeOwned + Send + Sync + 'static,
    Status: DeserializeOwned + Default + Send + Sync + 'static,
{
    fn from_raw(raw: RawObject) -> serde_json::Result<Self> {
        Ok(Self {
            spec: raw.spec()?,
            status: raw.status()?,
            meta: raw.meta,
        })
    }

    fn meta(&self) -> &Meta {
        &self.meta
    }
}

impl<Spec: HasKind, Status> HasKind for Object<Spec, Status> {
    const KIND: Kind = Spec::KIND;
}

impl<Spec: Patchable, Status> Patchable for Object<Spec, Status> {
    type Patch = Spec::Patch;
}

/// An object of any kind, of which only the metadata is parsed.
pub type MetadataOnly = Object<IgnoredAny, IgnoredAny>;
