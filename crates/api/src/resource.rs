//! What every kind has in common.

use std::collections::BTreeMap;

pub use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Value, json};

use crate::{FieldErrors, HasKind, Kind, Settings};

/// Labels, annotations, counters and lists are all ordered maps.
pub type Map<V = String> = BTreeMap<String, V>;

/// A whole object, as users write it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(
    rename_all = "camelCase",
    bound(deserialize = "Spec: Deserialize<'de>, Status: Deserialize<'de> + Default")
)]
pub struct Resource<Spec, Status> {
    /// `group/version`.
    #[serde(default)]
    pub api_version: String,
    /// The name of the kind.
    #[serde(default)]
    pub kind: String,
    /// Kubernetes's standard metadata.
    #[serde(default)]
    pub metadata: ObjectMeta,
    /// The desired state.
    pub spec: Spec,
    /// The observed state.
    #[serde(default, deserialize_with = "null_as_default")]
    pub status: Status,
}

impl<Spec, Status: Default> Resource<Spec, Status> {
    /// Returns an object of `kind` with a default status.
    pub fn new(kind: Kind, metadata: ObjectMeta, spec: Spec) -> Self {
        Self {
            api_version: kind.api_version.into(),
            kind: kind.name.into(),
            metadata,
            spec,
            status: Status::default(),
        }
    }

    /// Returns the value of the annotation `key`.
    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.metadata
            .annotations
            .as_ref()?
            .get(key)
            .map(String::as_str)
    }
}

impl<Spec: HasKind, Status> HasKind for Resource<Spec, Status> {
    const KIND: Kind = Spec::KIND;
}

/// The defaults and rules of a kind. `old` is the stored object on an update.
pub trait Admit: DeserializeOwned {
    /// Returns the values to merge into the user's object. Objects merge key by key, and any other
    /// value replaces.
    fn defaults(&self, _old: Option<&Self>, _settings: &Settings) -> Value {
        json!({})
    }

    /// Every error of an object that has its defaults. Types, enums and fixed bounds are the
    /// schema's to check.
    fn validate(&self, old: Option<&Self>, settings: &Settings) -> FieldErrors;
}

/// For `deserialize_with`: Go clients write empty lists and maps as `null`.
pub fn null_as_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    input: D,
) -> Result<T, D::Error> {
    Ok(Option::deserialize(input)?.unwrap_or_default())
}
