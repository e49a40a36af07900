//! Kubernetes's rules for names, labels and annotations.

use crate::{FieldErrorKind, FieldErrors, Map, ObjectMeta, Settings};

/// The maximum total size of the keys and values of one object's annotations.
pub const MAX_ANNOTATION_BYTES: usize = 256 * 1024;
/// The longest label value. Object names go into labels, so it bounds them too.
pub const MAX_NAME_LENGTH: usize = 63;
const MAX_PREFIX_LENGTH: usize = 253;

/// Why a key or a label value is invalid. The messages are those of Kubernetes.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SyntaxError {
    /// The part of a key before `/` is invalid.
    #[error("prefix part must be a lowercase DNS subdomain of at most 253 characters")]
    InvalidPrefix,
    /// The part of a key after `/` is too long.
    #[error("name part must be no more than 63 characters")]
    NameTooLong,
    /// The part of a key after `/` has an invalid character.
    #[error(
        "name part must consist of alphanumeric characters, '-', '_' or '.', \
         and must start and end with an alphanumeric character"
    )]
    InvalidName,
    /// A label value is too long.
    #[error("must be no more than 63 characters")]
    ValueTooLong,
    /// A label value has an invalid character.
    #[error(
        "a valid label must be an empty string or consist of alphanumeric characters, \
         '-', '_' or '.', and must start and end with an alphanumeric character"
    )]
    InvalidValue,
}

/// Checks a label or annotation key: a name, after an optional DNS prefix and `/`.
pub fn check_key(key: &str) -> Result<(), SyntaxError> {
    let name = match key.split_once('/') {
        Some((prefix, name)) if is_dns_subdomain(prefix) => name,
        Some(_) => return Err(SyntaxError::InvalidPrefix),
        None => key,
    };
    if name.len() > MAX_NAME_LENGTH {
        return Err(SyntaxError::NameTooLong);
    }
    if !is_name(name, u8::is_ascii_alphanumeric, b"-_.") {
        return Err(SyntaxError::InvalidName);
    }
    Ok(())
}

/// Checks a label's value, which may be empty.
pub fn check_label_value(value: &str) -> Result<(), SyntaxError> {
    if value.len() > MAX_NAME_LENGTH {
        return Err(SyntaxError::ValueTooLong);
    }
    if !value.is_empty() && !is_name(value, u8::is_ascii_alphanumeric, b"-_.") {
        return Err(SyntaxError::InvalidValue);
    }
    Ok(())
}

/// Whether this can be the name of an object, and so is safe in a URL's path.
pub fn is_dns_subdomain(text: &str) -> bool {
    let is_alphanumeric = |byte: &u8| byte.is_ascii_lowercase() || byte.is_ascii_digit();
    let is_dns_label = |label| is_name(label, is_alphanumeric, b"-");
    text.len() <= MAX_PREFIX_LENGTH && text.split('.').all(is_dns_label)
}

/// Whether `text` is alphanumeric, with `separators` allowed except at its ends.
fn is_name(text: &str, is_alphanumeric: fn(&u8) -> bool, separators: &[u8]) -> bool {
    let bytes = text.as_bytes();
    bytes.first().is_some_and(is_alphanumeric)
        && bytes.last().is_some_and(is_alphanumeric)
        && bytes
            .iter()
            .all(|byte| is_alphanumeric(byte) || separators.contains(byte))
}

/// Adds an error at `field` for each invalid key or value of `labels`.
pub fn validate_labels(labels: &Map, field: &str, errors: &mut FieldErrors) {
    for (key, value) in labels {
        if let Err(cause) = check_key(key) {
            errors.invalid(field, key, cause);
        }
        if let Err(cause) = check_label_value(value) {
            errors.invalid(field, value, cause);
        }
    }
}

/// Adds an error at `field` for each invalid key, and for an excessive total size.
pub fn validate_annotations(annotations: &Map, field: &str, errors: &mut FieldErrors) {
    for key in annotations.keys() {
        // Unlike a label's, an annotation's prefix may have capitals.
        if let Err(cause) = check_key(&key.to_ascii_lowercase()) {
            errors.invalid(field, key, cause);
        }
    }
    if count_annotation_bytes(annotations) > MAX_ANNOTATION_BYTES {
        errors.add(
            FieldErrorKind::TooLong,
            field,
            format_args!("may not be more than {MAX_ANNOTATION_BYTES} bytes"),
        );
    }
}

/// Returns the size that Kubernetes compares with [`MAX_ANNOTATION_BYTES`].
pub fn count_annotation_bytes(annotations: &Map) -> usize {
    annotations
        .iter()
        .map(|(key, value)| key.len() + value.len())
        .sum()
}

/// Checks the labels and annotations of a template's `metadata`.
pub fn validate_template_metadata(metadata: &ObjectMeta, field: &str, errors: &mut FieldErrors) {
    if let Some(labels) = &metadata.labels {
        validate_labels(labels, &format!("{field}.labels"), errors);
    }
    if let Some(annotations) = &metadata.annotations {
        validate_annotations(annotations, &format!("{field}.annotations"), errors);
    }
}

/// Checks the name and namespace of a new GameServer, GameServerSet or Fleet.
pub fn validate_identity(metadata: &ObjectMeta, settings: &Settings, errors: &mut FieldErrors) {
    if let Some(name) = &metadata.name
        && name.len() > MAX_NAME_LENGTH
    {
        let cause = format_args!("may not be more than {MAX_NAME_LENGTH} bytes");
        errors.add(FieldErrorKind::TooLong, "metadata.name", cause);
    }
    if let Some(namespace) = &metadata.namespace
        && let Err(cause) = settings.check_namespace(namespace)
    {
        errors.forbidden("metadata.namespace", cause);
    }
}
