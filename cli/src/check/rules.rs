//! Applies the steps of a cluster's admission to one object: the schema, the mutating webhook's
//! defaults and the validating webhook's rules.

use dromos_api::{FieldError, FieldErrors, Kind, Settings, allocation};
use dromos_controller::webhooks::admission;
use serde_json::{Map, Value};

use super::{images, metadata, schema, spelling};

pub struct Rules {
    settings: Settings,
    /// For objects that have no `metadata.namespace`.
    default_namespace: Option<String>,
    /// Every kind that Dromos serves.
    kinds: Vec<KnownKind>,
}

struct KnownKind {
    kind: Kind,
    /// `None` for GameServerAllocation, which has no CRD.
    schema: Option<Value>,
}

impl Rules {
    pub fn new(settings: Settings, default_namespace: Option<String>) -> Self {
        let mut kinds = Vec::new();
        for definition in dromos_api::build_crds() {
            let mut schema =
                definition.to_manifest()["spec"]["versions"][0]["schema"]["openAPIV3Schema"].take();
            // The API server checks these fields itself, so their schemas accept any value.
            for field in ["apiVersion", "kind", "metadata"] {
                schema["properties"][field] = Map::new().into();
            }
            kinds.push(KnownKind {
                kind: definition.kind,
                schema: Some(schema),
            });
        }
        kinds.push(KnownKind {
            kind: allocation::KIND,
            schema: None,
        });
        Self {
            settings,
            default_namespace,
            kinds,
        }
    }

    /// Returns the errors that would prevent the creation of `object`, or `None` if its kind
    /// belongs to another project.
    pub fn validate_object(&self, object: &Value) -> Option<Vec<FieldError>> {
        let api_version = object["apiVersion"].as_str().unwrap_or_default();
        let kind_name = object["kind"].as_str().unwrap_or_default();
        let known_kind = self
            .kinds
            .iter()
            .find(|known| known.kind.api_version == api_version && known.kind.name == kind_name);
        if let Some(known_kind) = known_kind {
            return Some(self.validate_known_object(object.clone(), known_kind));
        }
        let errors = self.check_unknown_kind(api_version, kind_name);
        if errors.is_empty() {
            return None;
        }
        Some(errors.as_slice().to_vec())
    }

    /// Reports a misspelled kind or group, which would otherwise be skipped as another project's.
    fn check_unknown_kind(&self, api_version: &str, kind_name: &str) -> FieldErrors {
        let mut errors = FieldErrors::default();
        if api_version.is_empty() || kind_name.is_empty() {
            let missing_field = if kind_name.is_empty() {
                "kind"
            } else {
                "apiVersion"
            };
            errors.required(
                missing_field,
                "a Kubernetes object is a map with apiVersion and kind",
            );
            return errors;
        }
        let group = api_version
            .split('/')
            .next()
            .unwrap_or_default()
            .to_lowercase();
        let iter_kinds = || self.kinds.iter().map(|known| known.kind);
        let resembles_known_group = group.contains("agones")
            || group.contains("dromos")
            || iter_kinds().any(|kind| spelling::is_similar(&group, kind.group_version().0));
        let is_custom_group = group.contains('.');
        match iter_kinds().find(|kind| kind.name == kind_name) {
            Some(kind) if resembles_known_group || !is_custom_group => {
                let message = format!("a {kind_name} has {}", kind.api_version);
                errors.invalid("apiVersion", api_version, message);
            }
            None if resembles_known_group => {
                let suggestion =
                    spelling::format_suggestion(kind_name, iter_kinds().map(|kind| kind.name));
                errors.invalid(
                    "kind",
                    kind_name,
                    format!("Dromos has no such kind{suggestion}"),
                );
            }
            _ => {}
        }
        errors
    }

    fn validate_known_object(&self, mut object: Value, known_kind: &KnownKind) -> Vec<FieldError> {
        if let Some(namespace) = &self.default_namespace
            && let Some(metadata) = object["metadata"].as_object_mut()
        {
            metadata
                .entry("namespace")
                .or_insert(namespace.as_str().into());
        }
        let Some(schema) = &known_kind.schema else {
            let errors = dromos_allocator::aggregated::validate_manifest(&object, &self.settings);
            return errors.as_slice().to_vec();
        };
        let mut unknown_fields = FieldErrors::default();
        let mut schema_errors = FieldErrors::default();
        schema::prune_value(&mut object, schema, "", &mut unknown_fields);
        metadata::check_metadata(&object["metadata"], &mut unknown_fields, &mut schema_errors);
        let object = admission::apply_defaults(&object, None, &self.settings);
        schema::validate_value(&object, schema, "", &mut schema_errors);

        let mut errors = [unknown_fields.as_slice(), schema_errors.as_slice()].concat();
        for error in admission::validate_object(&object, None, &self.settings).as_slice() {
            if !repeats_schema_error(error, &schema_errors) {
                errors.push(error.clone());
            }
        }
        errors.extend_from_slice(images::check_images(&object).as_slice());
        errors
    }
}

/// The webhook cannot parse an object that violates the schema, and then reports the same field
/// again, or one of its ancestors.
fn repeats_schema_error(webhook_error: &FieldError, schema_errors: &FieldErrors) -> bool {
    let is_about_root = webhook_error.field == ".";
    schema_errors
        .as_slice()
        .iter()
        .any(|schema_error| is_about_root || schema_error.field.starts_with(&webhook_error.field))
}
