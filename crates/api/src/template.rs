//! Pod templates. They stay raw JSON, so that fields newer than the Rust types survive.

use k8s_openapi::api::core::v1::PodTemplateSpec;
use serde_json::Value;

use crate::{FieldErrors, Settings, metadata, names, quantity};

/// Keys whose values, at any depth below them, are quantities.
const QUANTITY_KEYS: [&str; 5] = ["requests", "limits", "overhead", "sizeLimit", "divisor"];
/// Maps of the user's own keys, where an empty value is significant.
const TEXT_MAP_KEYS: [&str; 6] = [
    "labels",
    "annotations",
    "nodeSelector",
    "matchLabels",
    "volumeAttributes",
    "options",
];
/// Optional fields of a Pod for which `false` or `0` does not mean "left out".
const SIGNIFICANT_ZERO_KEYS: [&str; 22] = [
    "activeDeadlineSeconds",
    "allowPrivilegeEscalation",
    "automountServiceAccountToken",
    "capacity",
    "defaultMode",
    "enableServiceLinks",
    "fsGroup",
    "hostProcess",
    "hostUsers",
    "mode",
    "optional",
    "priority",
    "privileged",
    "readOnlyRootFilesystem",
    "runAsGroup",
    "runAsNonRoot",
    "runAsUser",
    "setHostnameAsFQDN",
    "shareProcessNamespace",
    "terminationGracePeriodSeconds",
    "tolerationSeconds",
    "expirationSeconds",
];

/// Optional fields of a Pod for which an empty object or string does not mean "left out".
const SIGNIFICANT_EMPTY_KEYS: [&str; 8] = [
    "downwardAPI",
    "labelSelector",
    "namespaceSelector",
    "projected",
    "seLinuxOptions",
    "selector",
    "storageClassName",
    "volumeAttributesClassName",
];

/// Whether two templates, of Pods or of GameServers, describe the same object.
pub fn is_semantically_equal(left: &Value, right: &Value) -> bool {
    left == right || canonicalize(left) == canonicalize(right)
}

/// Returns one canonical form for all templates that describe the same object.
///
/// A Go client that reads and writes an object adds empty values, drops zeros and reformats
/// quantities.
/// None of that may count as a change, or its update would roll a Fleet.
pub fn canonicalize(template: &Value) -> Value {
    canonicalize_field("", template)
}

/// Returns null if `value` means the same as leaving out `key`.
fn canonicalize_field(key: &str, value: &Value) -> Value {
    let holds_quantities = QUANTITY_KEYS.contains(&key);
    if holds_quantities && let Some(nanos) = quantity::parse_nanos(value) {
        // A Go client serializes the default of a quantity that is not optional.
        let is_default = key == "divisor" && nanos == 0;
        return if is_default {
            Value::Null
        } else {
            format!("{nanos}n").into()
        };
    }
    let canonical = match value {
        Value::Array(items) => items
            .iter()
            .map(|item| canonicalize_field(key, item))
            .collect(),
        Value::Object(fields) if !TEXT_MAP_KEYS.contains(&key) => {
            let mut canonical_fields = serde_json::Map::new();
            for (name, field) in fields {
                let canonical_field =
                    canonicalize_field(if holds_quantities { key } else { name }, field);
                if !canonical_field.is_null() {
                    canonical_fields.insert(name.clone(), canonical_field);
                }
            }
            Value::Object(canonical_fields)
        }
        _ => value.clone(),
    };
    if is_omittable(key, &canonical) {
        Value::Null
    } else {
        canonical
    }
}

fn is_omittable(key: &str, value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(is_set) => !is_set && !SIGNIFICANT_ZERO_KEYS.contains(&key),
        Value::Number(number) => {
            number.as_i64() == Some(0) && !SIGNIFICANT_ZERO_KEYS.contains(&key)
        }
        Value::String(text) => text.is_empty() && !SIGNIFICANT_EMPTY_KEYS.contains(&key),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty() && !SIGNIFICANT_EMPTY_KEYS.contains(&key),
    }
}

/// The template's `containers` or `initContainers`.
pub fn get_containers<'a>(template: &'a Value, list: &str) -> &'a [Value] {
    template["spec"][list].as_array().map_or(&[], Vec::as_slice)
}

/// Whether the template has a container of this name that runs as long as the game does.
pub fn has_long_running_container(template: &Value, name: &str) -> bool {
    let sidecars = get_containers(template, "initContainers")
        .iter()
        .filter(|init| init["restartPolicy"] == "Always");
    get_containers(template, "containers")
        .iter()
        .chain(sidecars)
        .any(|container| container["name"] == name)
}

/// Checks what would otherwise be silently dropped or found only when the Pod is made.
pub fn validate(template: &Value, field: &str, settings: &Settings, errors: &mut FieldErrors) {
    let mut report_unknown = |path: serde_ignored::Path<'_>| {
        if !settings.pod_preserve_unknown_fields {
            errors.forbidden(
                format_args!("{field}{}", format_path(&path)),
                "unknown field",
            );
        }
    };
    let typed: Result<PodTemplateSpec, _> = serde_path_to_error::deserialize(
        serde_ignored::Deserializer::new(template, &mut report_unknown),
    );
    match typed {
        Ok(typed) => {
            metadata::validate_template_metadata(
                &typed.metadata.unwrap_or_default(),
                &format!("{field}.metadata"),
                errors,
            );
        }
        Err(error) => errors.add(
            crate::FieldErrorKind::Invalid,
            format_args!("{field}.{}", error.path()),
            error.inner(),
        ),
    }
    for list in ["initContainers", "containers"] {
        for (index, container) in get_containers(template, list).iter().enumerate() {
            let field = format!("{field}.spec.{list}[{index}]");
            if container["name"] == names::SIDECAR_CONTAINER {
                errors.invalid(
                    format_args!("{field}.name"),
                    names::SIDECAR_CONTAINER,
                    "is the SDK sidecar's name",
                );
            }
            validate_resources(
                &container["resources"],
                &format!("{field}.resources"),
                errors,
            );
        }
    }
}

fn format_path(path: &serde_ignored::Path<'_>) -> String {
    use serde_ignored::Path;
    match path {
        Path::Root => String::new(),
        Path::Seq { parent, index } => format!("{}[{index}]", format_path(parent)),
        Path::Map { parent, key } => format!("{}.{key}", format_path(parent)),
        Path::Some { parent }
        | Path::NewtypeStruct { parent }
        | Path::NewtypeVariant { parent } => format_path(parent),
    }
}

fn validate_resources(resources: &Value, field: &str, errors: &mut FieldErrors) {
    let format_quantity = |value: &Value| {
        value
            .as_str()
            .map_or_else(|| value.to_string(), str::to_owned)
    };
    for section in ["limits", "requests"] {
        for (name, value) in resources[section].as_object().into_iter().flatten() {
            let entry = format!("{field}.{section}[{name}]");
            let Some(amount) = quantity::parse_nanos(value) else {
                errors.invalid(
                    entry,
                    format_quantity(value),
                    "must be a quantity, such as 100m or 64Mi",
                );
                continue;
            };
            if amount < 0 {
                errors.invalid(
                    entry,
                    format_quantity(value),
                    "must be greater than or equal to 0",
                );
            }
            let limit = &resources["limits"][name.as_str()];
            if quantity::parse_nanos(limit).is_some_and(|limit| amount > limit) {
                let cause = format!(
                    "must be less than or equal to {name} limit of {}",
                    format_quantity(limit)
                );
                errors.invalid(
                    format_args!("{field}.requests"),
                    format_quantity(value),
                    cause,
                );
            }
        }
    }
}
