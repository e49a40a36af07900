//! Parsing and validation of a GameServerAllocation object.

use std::time::Duration;

use dromos_api::allocation::{
    AllocationSpec, AllocationStatus, FieldNames, KIND, RETRY_KEY_ANNOTATION, WAIT_ANNOTATION,
};
use dromos_api::{FieldErrorKind, FieldErrors, ObjectMeta, Settings, null_as_default};
use dromos_core::allocation::{
    Request, parse_wait_timeout, validate_namespace, validate_retry_key,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::schema::find_unknown_fields;

/// Below the API server's request timeout of 60 s.
const MAX_WAIT_TIMEOUT: Duration = Duration::from_secs(50);

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct GameServerAllocation {
    pub api_version: String,
    pub kind: String,
    #[serde(deserialize_with = "null_as_default")]
    pub metadata: ObjectMeta,
    #[serde(deserialize_with = "null_as_default")]
    pub spec: AllocationSpec,
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    pub status: Option<AllocationStatus>,
}

impl GameServerAllocation {
    pub fn from_json(object: &Value) -> Result<Self, FieldErrors> {
        serde_path_to_error::deserialize(object).map_err(|error| {
            let mut errors = FieldErrors::default();
            errors.add(FieldErrorKind::Invalid, error.path(), error.inner());
            errors
        })
    }

    /// Validates the object, and returns its request for `namespace`.
    pub fn to_request(
        &self,
        namespace: String,
        settings: &Settings,
    ) -> Result<Request, FieldErrors> {
        let mut errors = FieldErrors::default();
        if !self.kind.is_empty() && self.kind != KIND.name {
            errors.invalid("kind", &self.kind, format_args!("must be {}", KIND.name));
        }
        validate_namespace(&namespace, "metadata.namespace", &mut errors);
        self.spec.validate(&FieldNames::RESOURCE, &mut errors);
        self.spec
            .validate_plugin(&FieldNames::RESOURCE, &namespace, settings, &mut errors);

        let retry_key = self.get_annotation(RETRY_KEY_ANNOTATION);
        if let Some(retry_key) = retry_key {
            let field = format!("metadata.annotations[{RETRY_KEY_ANNOTATION}]");
            validate_retry_key(retry_key, &field, &mut errors);
        }
        let mut wait_timeout = Duration::ZERO;
        if let Some(text) = self.get_annotation(WAIT_ANNOTATION) {
            let field = format!("metadata.annotations[{WAIT_ANNOTATION}]");
            wait_timeout = parse_wait_timeout(text, MAX_WAIT_TIMEOUT, &field, &mut errors);
        }
        if !errors.is_empty() {
            return Err(errors);
        }
        Ok(Request {
            namespace,
            spec: self.spec.clone(),
            retry_key: retry_key.cloned(),
            is_retry_key_new: false,
            wait_timeout,
        })
    }

    fn get_annotation(&self, key: &str) -> Option<&String> {
        self.metadata.annotations.as_ref()?.get(key)
    }
}

/// Returns the errors that would prevent creating `object` with strict field validation.
pub fn validate_manifest(object: &Value, settings: &Settings) -> FieldErrors {
    let namespace = get_metadata_string(object, "namespace").unwrap_or("default");
    let request = GameServerAllocation::from_json(object)
        .and_then(|allocation| allocation.to_request(namespace.into(), settings));
    let mut errors = request.err().unwrap_or_default();
    for field in find_unknown_fields(object) {
        errors.forbidden(field, "unknown field");
    }
    errors
}

/// Returns `metadata.{field}` of an `object` that may not parse as a [`GameServerAllocation`].
pub fn get_metadata_string<'a>(object: &'a Value, field: &str) -> Option<&'a str> {
    object.get("metadata")?.get(field)?.as_str()
}
