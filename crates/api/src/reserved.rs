//! Label and annotation keys that Dromos acts on, and that users' metadata therefore may not set.

use std::fmt::Display;

use crate::allocation::RECORD_PREFIX;
use crate::{FieldErrors, Map, names};

const DROMOS_PREFIX: &str = "dromos/";
const SIDECAR_RECORD_PREFIX: &str = "dromos/sdk-";
const RECORD_KEYS: [&str; 10] = [
    names::LAST_ALLOCATED_ANNOTATION,
    names::ERRORED_AT_ANNOTATION,
    names::UNHEALTHY_BEFORE_READY_ANNOTATION,
    names::READY_CONTAINER_ANNOTATION,
    names::REASON_ANNOTATION,
    names::REASON_CODE_ANNOTATION,
    names::TRIAL_ANNOTATION,
    names::TEMPLATE_HASH_ANNOTATION,
    "dromos/replaced-pod",
    "dromos/key-lookup",
];
const IDENTITY_KEYS: [&str; 3] = [
    names::FLEET_LABEL,
    names::SET_LABEL,
    names::DEV_ADDRESS_ANNOTATION,
];

/// Whether Dromos records state under `key`. A template may not set such a key.
pub fn is_record_key(key: &str) -> bool {
    RECORD_KEYS.contains(&key)
        || key.starts_with(RECORD_PREFIX)
        || key.starts_with(SIDECAR_RECORD_PREFIX)
}

/// Whether `key` is a record, a setting or part of a server's identity.
/// Metadata that is merged into a running server, by an allocation or by `allocationOverflow`, may
/// not set such a key.
pub fn is_reserved_key(key: &str) -> bool {
    is_record_key(key) || IDENTITY_KEYS.contains(&key) || key.starts_with(DROMOS_PREFIX)
}

/// Adds an error at `field` for each key of `entries` that `is_rejected` returns true for.
pub fn reject_keys(
    entries: &Map,
    is_rejected: fn(&str) -> bool,
    field: impl Display,
    errors: &mut FieldErrors,
) {
    for key in entries.keys().filter(|key| is_rejected(key)) {
        errors.invalid(
            &field,
            key,
            "Dromos acts on this key, so it cannot be set here",
        );
    }
}
