//! Prunes, defaults and validates an object by a CRD's schema, as the API server does. It supports
//! only the keywords that Dromos's definitions use.

use base64::prelude::{BASE64_STANDARD, Engine};
use dromos_api::{FieldErrorKind, FieldErrors};
use serde_json::{Map, Value};

use super::spelling::format_suggestion;

/// The step before the webhooks: reports and drops unknown fields, drops nulls, and applies
/// defaults. `field` is the path of `value`.
pub fn prune_value(value: &mut Value, schema: &Value, field: &str, errors: &mut FieldErrors) {
    match value {
        Value::Array(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                prune_value(item, &schema["items"], &format!("{field}[{index}]"), errors);
            }
        }
        Value::Object(fields) if schema["type"] == "object" => {
            prune_fields(fields, schema, field, errors)
        }
        _ => {}
    }
}

fn prune_fields(
    fields: &mut Map<String, Value>,
    schema: &Value,
    field: &str,
    errors: &mut FieldErrors,
) {
    let properties = schema["properties"].as_object().into_iter().flatten();
    fields.retain(|name, value| match find_property_schema(schema, name) {
        Some(property_schema) => !value.is_null() || property_schema["nullable"] == true,
        None if schema["x-kubernetes-preserve-unknown-fields"] == true => true,
        None => {
            let known_names = properties.clone().map(|(name, _)| name.as_str());
            let suggestion = format_suggestion(name, known_names);
            errors.forbidden(
                join_path(field, name),
                format_args!("unknown field{suggestion}"),
            );
            false
        }
    });
    for (name, property_schema) in properties {
        if let Some(default) = property_schema.get("default") {
            fields.entry(name).or_insert_with(|| default.clone());
        }
    }
    for (name, value) in fields {
        if let Some(property_schema) = find_property_schema(schema, name) {
            prune_value(value, property_schema, &join_path(field, name), errors);
        }
    }
}

/// The step after the mutating webhook. `field` is the path of `value`.
pub fn validate_value(value: &Value, schema: &Value, field: &str, errors: &mut FieldErrors) {
    if value.is_null() && schema["nullable"] == true {
        return;
    }
    if let Some(expected_type) = check_type(value, schema) {
        errors.invalid(
            field,
            format_value(value),
            format_args!("must be {expected_type}"),
        );
        return;
    }
    if let Some(variants) = schema["enum"].as_array()
        && !variants.contains(value)
    {
        let variants: Vec<String> = variants.iter().map(Value::to_string).collect();
        let message = format!(
            "{:.100}: supported values: {}",
            value.to_string(),
            variants.join(", ")
        );
        errors.add(FieldErrorKind::NotSupported, field, message);
    }
    if let Some(message) = check_bounds(value, schema).or_else(|| check_format(value, schema)) {
        errors.invalid(field, format_value(value), message);
    }
    let required_names = schema["required"].as_array().into_iter().flatten();
    for name in required_names.filter_map(Value::as_str) {
        if value.get(name).is_none() {
            errors.required(join_path(field, name), "the field is missing");
        }
    }
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        validate_value(item, &schema["items"], &format!("{field}[{index}]"), errors);
    }
    for (name, value) in value.as_object().into_iter().flatten() {
        if let Some(property_schema) = find_property_schema(schema, name) {
            validate_value(value, property_schema, &join_path(field, name), errors);
        }
    }
}

/// Returns a description of the expected type, if `value` does not have it.
fn check_type(value: &Value, schema: &Value) -> Option<&'static str> {
    let (is_valid, expected_type) = match schema["type"].as_str() {
        _ if schema["x-kubernetes-int-or-string"] == true => (
            value.is_i64() || value.is_string(),
            "a whole number or a string",
        ),
        Some("object") => (value.is_object(), "a map"),
        Some("array") => (value.is_array(), "a list"),
        Some("string") => (
            value.is_string(),
            "a string (in quotes, if it looks like a number or a boolean)",
        ),
        Some("integer") if value.is_string() => (false, "a whole number, without quotes"),
        Some("integer") if schema["format"] == "int32" => {
            let is_int32 = value
                .as_i64()
                .is_some_and(|number| i32::try_from(number).is_ok());
            (is_int32, "a whole number of 32 bits")
        }
        Some("integer") => (value.is_i64(), "a whole number"),
        Some("boolean") => (value.is_boolean(), "true or false"),
        _ => return None,
    };
    if is_valid { None } else { Some(expected_type) }
}

/// Returns an error message if the magnitude or length of `value` is outside the schema's bounds.
fn check_bounds(value: &Value, schema: &Value) -> Option<String> {
    let (size, [min_keyword, max_keyword], unit) = match value {
        Value::Number(number) => (number.as_f64()?, ["minimum", "maximum"], ""),
        Value::String(text) => (
            text.chars().count() as f64,
            ["minLength", "maxLength"],
            " characters long",
        ),
        Value::Array(items) => (items.len() as f64, ["minItems", "maxItems"], " items long"),
        Value::Object(fields) => (
            fields.len() as f64,
            ["minProperties", "maxProperties"],
            " entries long",
        ),
        _ => return None,
    };
    match (schema[min_keyword].as_f64(), schema[max_keyword].as_f64()) {
        (Some(min), _) if size < min => Some(format!("must be at least {min}{unit}")),
        (_, Some(max)) if size > max => Some(format!("must be at most {max}{unit}")),
        _ => None,
    }
}

/// Returns an error message if `value` is a string that violates the `format` or `pattern`.
fn check_format(value: &Value, schema: &Value) -> Option<String> {
    let text = value.as_str()?;
    if schema["format"] == "date-time" && text.parse::<jiff::Timestamp>().is_err() {
        return Some("must be a time, such as 2030-01-31T18:00:00Z".into());
    }
    if schema["format"] == "byte" && BASE64_STANDARD.decode(text).is_err() {
        return Some("must be base64".into());
    }
    let pattern = schema["pattern"].as_str()?;
    if regex_lite::Regex::new(pattern).ok()?.is_match(text) {
        return None;
    }
    Some(format!("must match {pattern}"))
}

/// Formats `value` as JSON, but a string without its quotes.
fn format_value(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        _ => value.to_string(),
    }
}

fn find_property_schema<'a>(object_schema: &'a Value, name: &str) -> Option<&'a Value> {
    object_schema["properties"]
        .get(name)
        .or(object_schema.get("additionalProperties"))
}

fn join_path(parent: &str, name: &str) -> String {
    if parent.is_empty() {
        name.into()
    } else {
        format!("{parent}.{name}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SUPPORTED_KEYWORDS: &str = "type description properties additionalProperties items \
        required default nullable enum format pattern minimum maximum minLength maxLength \
        minItems maxItems minProperties maxProperties \
        x-kubernetes-preserve-unknown-fields x-kubernetes-int-or-string";

    fn assert_keywords_supported(schema: &Value) {
        for (keyword, value) in schema.as_object().unwrap() {
            let is_int_or_string_union =
                keyword == "anyOf" && schema["x-kubernetes-int-or-string"] == true;
            assert!(
                is_int_or_string_union
                    || SUPPORTED_KEYWORDS.split(' ').any(|known| known == keyword),
                "{keyword} is not checked"
            );
            match keyword.as_str() {
                "properties" => {
                    for property_schema in value.as_object().unwrap().values() {
                        assert_keywords_supported(property_schema);
                    }
                }
                "items" | "additionalProperties" => assert_keywords_supported(value),
                "pattern" => _ = regex_lite::Regex::new(value.as_str().unwrap()).unwrap(),
                "format" => assert!(
                    ["int32", "int64", "byte", "date-time"].contains(&value.as_str().unwrap())
                ),
                "type" => assert_ne!(value, "number"),
                _ => {}
            }
        }
    }

    #[test]
    fn definitions_use_only_supported_keywords() {
        for definition in dromos_api::build_crds() {
            assert_keywords_supported(&definition.spec);
            if let Some(status) = &definition.status {
                assert_keywords_supported(status);
            }
        }
    }
}
