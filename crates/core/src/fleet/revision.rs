//! A Fleet's template and its rollout state, stored as a ControllerRevision that outlives its set.

use std::sync::Arc;

use dromos_api::fleet::ServerTemplate;
use dromos_api::patch::{MergePatch, MetadataPatch, Patchable};
use dromos_api::{HasKind, Kind, Map, ObjectMeta, names, template};
use jiff::Timestamp;
use serde::de::Error as _;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::set::lifetimes::VersionFailure;
use crate::model::{CacheEntry, Fleet, Meta, RawObject};

const STATE_ANNOTATION: &str = "dromos/revision-state";
const HASH_BYTES: usize = 8;

/// A digest that is equal for templates that produce the same servers.
pub type TemplateHash = Arc<str>;

/// A cached ControllerRevision of a Fleet.
#[derive(Clone, Debug)]
pub struct Revision {
    /// The object's metadata.
    pub meta: Meta,
    /// The `revision` field. The latest template to become the Fleet's has the highest number.
    pub number: i64,
    /// The hash of the template in `data`.
    pub template_hash: TemplateHash,
    pub(super) state: RevisionState,
    /// The template. It is parsed only to create a set from it again.
    pub(super) data: Box<RawValue>,
}

/// The value of a revision's state annotation.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RevisionState {
    /// Since when this version has served the whole Fleet.
    pub serving_since: Option<Timestamp>,
    /// The version has served for so long that its failure does not restore an older one.
    pub is_stable: bool,
    pub failure: Option<VersionFailure>,
}

/// The body of the request that creates a revision.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RevisionManifest {
    api_version: &'static str,
    kind: &'static str,
    metadata: ObjectMeta,
    revision: i64,
    data: Box<RawValue>,
}

/// The merge patch that updates a revision's number and state.
#[derive(Serialize)]
pub struct RevisionPatch {
    metadata: MetadataPatch,
    revision: i64,
}

impl HasKind for Revision {
    const KIND: Kind = Kind::CONTROLLER_REVISION;
}

impl Patchable for Revision {
    type Patch = RevisionPatch;
}

impl CacheEntry for Revision {
    fn from_raw(raw_object: RawObject) -> serde_json::Result<Self> {
        let meta = raw_object.meta;
        let Some(data) = raw_object.data else {
            return Err(serde_json::Error::missing_field("data"));
        };
        let hash_annotation = meta.annotation(names::TEMPLATE_HASH_ANNOTATION);
        let state = meta
            .annotation(STATE_ANNOTATION)
            .and_then(|text| serde_json::from_str(text).ok());
        Ok(Self {
            number: raw_object.revision.unwrap_or(0),
            template_hash: hash_annotation.unwrap_or_default().into(),
            state: state.unwrap_or_default(),
            data,
            meta,
        })
    }

    fn meta(&self) -> &Meta {
        &self.meta
    }
}

impl Revision {
    /// Parses the revision's `data`.
    pub fn parse_template(&self) -> serde_json::Result<ServerTemplate> {
        serde_json::from_str(self.data.get())
    }
}

impl RevisionManifest {
    pub(super) fn new(
        fleet: &Fleet,
        template: &ServerTemplate,
        template_hash: &str,
        number: i64,
        state: &RevisionState,
    ) -> Self {
        let fleet_name = &*fleet.meta.key.name;
        // The uid prevents a collision with the revisions of a deleted Fleet of the same name.
        let name_suffix = hash_text(&format!("{}/{template_hash}", fleet.meta.uid));
        let annotations = Map::from([
            (names::TEMPLATE_HASH_ANNOTATION.into(), template_hash.into()),
            (STATE_ANNOTATION.into(), to_json(state).to_string()),
        ]);
        let owner = Kind::FLEET.build_controller_reference(fleet_name, &fleet.meta.uid);
        Self {
            api_version: Revision::KIND.api_version,
            kind: Revision::KIND.name,
            metadata: ObjectMeta {
                name: Some(format!("{fleet_name}-{name_suffix}")),
                labels: Some(Map::from([(names::FLEET_LABEL.into(), fleet_name.into())])),
                annotations: Some(annotations),
                owner_references: Some(vec![owner]),
                ..ObjectMeta::default()
            },
            revision: number,
            data: encode_template(template),
        }
    }
}

impl RevisionPatch {
    pub(super) fn new(number: i64, state: &RevisionState) -> Self {
        let mut metadata = MetadataPatch::default();
        metadata.set_annotation(STATE_ANNOTATION, to_json(state).to_string());
        Self {
            metadata,
            revision: number,
        }
    }
}

impl MergePatch for RevisionPatch {
    fn metadata_mut(&mut self) -> &mut MetadataPatch {
        &mut self.metadata
    }
}

pub fn hash_template(template: &ServerTemplate) -> TemplateHash {
    let canonical_template = template::canonicalize(&to_json(template));
    hash_text(&canonical_template.to_string())
}

/// Returns the first `HASH_BYTES` of the SHA-256 of `text`, in hexadecimal.
fn hash_text(text: &str) -> Arc<str> {
    let digest = ring::digest::digest(&ring::digest::SHA256, text.as_bytes());
    let prefix = &digest.as_ref()[..HASH_BYTES];
    data_encoding::HEXLOWER.encode(prefix).into()
}

/// Encodes `template` as a revision's `data`, with the escapes of Go's JSON encoder.
///
/// The API server rejects a patch that changes the bytes of `data`, and it escapes these characters
/// when it applies any patch.
pub fn encode_template(template: &ServerTemplate) -> Box<RawValue> {
    let mut text = to_json(template).to_string();
    for character in ['<', '>', '&', '\u{2028}', '\u{2029}'] {
        text = text.replace(character, &format!("\\u{:04x}", u32::from(character)));
    }
    RawValue::from_string(text).expect("the escaped characters occur only in JSON strings")
}

/// A `Value` sorts its keys. Template hashes and the bytes of `data` depend on that order.
fn to_json(value: &impl Serialize) -> Value {
    serde_json::to_value(value).expect("templates and revision states have string keys")
}
