//! An allocation request as the front ends send it to the engine, and validation of its options.

use std::time::Duration;

use dromos_api::allocation::AllocationSpec;
use dromos_api::{FieldErrorKind, FieldErrors, metadata, parse_duration};
use serde::{Deserialize, Serialize};

/// A label that no server has, so that a lookup's selector matches nothing.
const LOOKUP_LABEL: &str = "dromos/key-lookup";
const MAX_RETRY_KEY_BYTES: usize = 256;
const MAX_NAMESPACE_BYTES: usize = 63;

/// A validated allocation request.
///
/// Replicas of different releases exchange this type as JSON, so its serialized names are fixed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Request {
    /// The namespace of the game servers.
    pub namespace: String,
    /// The selectors, and the changes to apply to the allocated server.
    pub spec: AllocationSpec,
    /// An idempotency key: a retry with the same key gets the same allocation.
    #[serde(rename = "key")]
    pub retry_key: Option<String>,
    /// Whether `retry_key` has never been sent before, so that no allocation can exist under it.
    #[serde(rename = "key_is_new")]
    pub is_retry_key_new: bool,
    /// How long the request may wait for a matching server. Zero disables waiting.
    #[serde(rename = "wait")]
    pub wait_timeout: Duration,
}

impl Request {
    /// Whether an allocation may exist under `retry_key`. Only the leader's cache is guaranteed to
    /// contain every earlier allocation.
    pub fn needs_leader(&self) -> bool {
        self.retry_key.is_some() && !self.is_retry_key_new
    }

    /// Returns a request that gets the existing allocation under `retry_key`, if there is one, and
    /// never allocates.
    pub fn to_lookup(&self) -> Self {
        let mut spec = AllocationSpec::default();
        let match_labels = &mut spec.required.labels.match_labels;
        match_labels.insert(LOOKUP_LABEL.into(), "true".into());
        Self {
            namespace: self.namespace.clone(),
            spec,
            retry_key: self.retry_key.clone(),
            ..Self::default()
        }
    }

    /// Whether this request was created by [`Request::to_lookup`].
    pub fn is_lookup(&self) -> bool {
        self.spec
            .get_ordered_selectors()
            .all(|selector| selector.labels.match_labels.contains_key(LOOKUP_LABEL))
    }
}

/// Adds an error for `field` unless `namespace` is a DNS label.
pub fn validate_namespace(namespace: &str, field: &str, errors: &mut FieldErrors) {
    if namespace.is_empty() {
        errors.required(field, "name the namespace of the game servers");
    } else if namespace.len() > MAX_NAMESPACE_BYTES
        || namespace.contains('.')
        || !metadata::is_dns_subdomain(namespace)
    {
        errors.invalid(
            field,
            namespace,
            "must be a lowercase DNS label of at most 63 characters",
        );
    }
}

/// Adds an error for `field` unless `retry_key` can be forwarded to another cluster in an HTTP
/// header, which trims spaces and cannot contain control characters.
pub fn validate_retry_key(retry_key: &str, field: &str, errors: &mut FieldErrors) {
    if retry_key.len() > MAX_RETRY_KEY_BYTES {
        errors.add(
            FieldErrorKind::TooLong,
            field,
            format_args!("may not be more than {MAX_RETRY_KEY_BYTES} bytes"),
        );
    } else if retry_key.is_empty() || !retry_key.bytes().all(|byte| byte.is_ascii_graphic()) {
        errors.invalid(
            field,
            retry_key,
            "must be printable ASCII without spaces, and not empty",
        );
    }
}

/// Parses a duration of at most `max_timeout`. For any other `text`, it adds an error for `field`
/// and returns zero.
pub fn parse_wait_timeout(
    text: &str,
    max_timeout: Duration,
    field: &str,
    errors: &mut FieldErrors,
) -> Duration {
    if let Ok(timeout) = parse_duration(text)
        && timeout <= max_timeout
    {
        return timeout;
    }
    errors.invalid(
        field,
        text,
        format_args!("must be a duration from 0s to {max_timeout:?}, such as 500ms or 10s"),
    );
    Duration::ZERO
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wait_timeout_requires_unit_and_is_bounded() {
        let parse_millis = |text| {
            let mut errors = FieldErrors::default();
            let timeout = parse_wait_timeout(text, Duration::from_secs(90), "wait", &mut errors);
            errors.is_empty().then_some(timeout.as_millis())
        };
        assert_eq!(
            ["0s", "500ms", "1.5s", "1m30s"].map(parse_millis),
            [0, 500, 1500, 90_000].map(Some)
        );
        assert_eq!(
            ["", "10", "-1s", "91s", "soon", "99999999999999999999h"].map(parse_millis),
            [None; 6]
        );
    }

    #[test]
    fn retry_key_must_be_valid_header_value() {
        let is_valid = |retry_key: &str| {
            let mut errors = FieldErrors::default();
            validate_retry_key(retry_key, "key", &mut errors);
            errors.is_empty()
        };
        assert!(is_valid("match/42:{eu}") && is_valid(&"k".repeat(256)));
        for invalid_key in ["", " a", "a\r\nb", "é", &"k".repeat(257)] {
            assert!(!is_valid(invalid_key), "{invalid_key:?}");
        }
    }
}
