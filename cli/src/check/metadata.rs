//! Checks the `metadata` that Kubernetes requires of every object.

use dromos_api::metadata::{is_dns_subdomain, validate_template_metadata};
use dromos_api::{FieldErrorKind, FieldErrors, ObjectMeta};
use serde_json::Value;

const INVALID_NAME_MESSAGE: &str =
    "must be lowercase letters and digits, with '-' or '.' between them";

/// Adds each unknown field of `metadata` to `unknown_fields`, and each other error to `errors`.
pub fn check_metadata(
    metadata: &Value,
    unknown_fields: &mut FieldErrors,
    errors: &mut FieldErrors,
) {
    let mut report_unknown_field = |path: serde_ignored::Path<'_>| {
        unknown_fields.forbidden(format_args!("metadata.{path}"), "unknown field");
    };
    let deserializer = serde_ignored::Deserializer::new(metadata, &mut report_unknown_field);
    match serde_path_to_error::deserialize::<_, ObjectMeta>(deserializer) {
        Ok(meta) => {
            check_names(&meta, errors);
            validate_template_metadata(&meta, "metadata", errors);
        }
        Err(_) if !metadata.is_object() => errors.required("metadata", "give a map with a name"),
        Err(error) => {
            let field = format!("metadata.{}", error.path());
            errors.add(FieldErrorKind::Invalid, field, error.inner());
        }
    }
}

fn check_names(meta: &ObjectMeta, errors: &mut FieldErrors) {
    let name = meta.name.as_deref().unwrap_or_default();
    let prefix = meta.generate_name.as_deref().unwrap_or_default();
    if !name.is_empty() {
        if !is_dns_subdomain(name) {
            errors.invalid("metadata.name", name, INVALID_NAME_MESSAGE);
        }
    } else if prefix.is_empty() {
        errors.required("metadata.name", "give name or generateName");
    } else if !is_dns_subdomain(&format!("{prefix}x")) {
        errors.invalid("metadata.generateName", prefix, INVALID_NAME_MESSAGE);
    }
    let namespace = meta.namespace.as_deref().unwrap_or_default();
    if !namespace.is_empty() && !is_dns_subdomain(namespace) {
        errors.invalid("metadata.namespace", namespace, INVALID_NAME_MESSAGE);
    }
}
