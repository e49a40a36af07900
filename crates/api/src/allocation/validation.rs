//! The rules for a request. Both front ends apply them, each with its own names for the fields.

use std::fmt::Display;

use super::{AllocationSpec, Selector};
use crate::{FieldErrorKind, FieldErrors, Settings, metadata, reserved};

/// The maximum number of selectors in one request, and of priorities.
pub const MAX_SELECTORS: usize = 100;

/// The names that a front end gives to the fields of a request.
pub struct FieldNames {
    /// Precedes every field path.
    pub prefix: &'static str,
    /// The name of `selectors`.
    pub selectors: &'static str,
    /// The name of `preferred`.
    pub preferred: &'static str,
    /// The name of `required`.
    pub required: &'static str,
}

impl FieldNames {
    /// The names in a GameServerAllocation.
    pub const RESOURCE: Self = Self {
        prefix: "spec.",
        selectors: "selectors",
        preferred: "preferred",
        required: "required",
    };
    /// The names in the allocator service's request.
    pub const SERVICE: Self = Self {
        prefix: "",
        selectors: "gameServerSelectors",
        preferred: "preferredGameServerSelectors",
        required: "requiredGameServerSelector",
    };
}

impl AllocationSpec {
    /// Adds the request's errors, except those of `wasm`, to `errors`.
    pub fn validate(&self, names: &FieldNames, errors: &mut FieldErrors) {
        let prefix = names.prefix;
        for (name, selectors) in [
            (names.selectors, &self.selectors),
            (names.preferred, &self.preferred),
        ] {
            check_length(selectors.len(), format_args!("{prefix}{name}"), errors);
            for (index, selector) in selectors.iter().enumerate() {
                selector.validate(&format!("{prefix}{name}[{index}]"), errors);
            }
        }
        self.required
            .validate(&format!("{prefix}{}", names.required), errors);
        self.multi_cluster_setting.policy_selector.validate(
            &format!("{prefix}multiClusterSetting.policySelector"),
            errors,
        );

        check_length(
            self.priorities.len(),
            format_args!("{prefix}priorities"),
            errors,
        );
        for (index, priority) in self.priorities.iter().enumerate() {
            if !priority.key.is_empty() {
                continue;
            }
            errors.required(
                format_args!("{prefix}priorities[{index}].key"),
                "name a counter or list",
            );
        }

        let annotations = format!("{prefix}metadata.annotations");
        let labels = format!("{prefix}metadata.labels");
        metadata::validate_labels(&self.metadata.labels, &labels, errors);
        reserved::reject_keys(
            &self.metadata.labels,
            reserved::is_reserved_key,
            &labels,
            errors,
        );
        metadata::validate_annotations(&self.metadata.annotations, &annotations, errors);
        reserved::reject_keys(
            &self.metadata.annotations,
            reserved::is_reserved_key,
            &annotations,
            errors,
        );
        self.validate_actions(prefix, errors);
    }

    /// Checks `wasm` for a request in `namespace`.
    pub fn validate_plugin(
        &self,
        names: &FieldNames,
        namespace: &str,
        settings: &Settings,
        errors: &mut FieldErrors,
    ) {
        if let Some(plugin) = &self.wasm {
            let local_namespace = if self.multi_cluster_setting.enabled {
                None
            } else {
                Some(namespace)
            };
            plugin.validate(names.prefix, local_namespace, settings, errors);
        }
    }

    fn validate_actions(&self, prefix: &str, errors: &mut FieldErrors) {
        for (key, action) in &self.counters {
            let field = format!("{prefix}counters[{key}]");
            check_not_negative(action.amount.unwrap_or(0), &field, "amount", errors);
            check_not_negative(action.capacity.unwrap_or(0), &field, "capacity", errors);
            match (action.action, action.amount) {
                (None, Some(_)) => {
                    errors.required(format_args!("{field}.action"), "an amount needs an action")
                }
                (Some(_), None) => {
                    errors.required(format_args!("{field}.amount"), "an action needs an amount")
                }
                _ => {}
            }
        }
        for (key, action) in &self.lists {
            check_not_negative(
                action.capacity.unwrap_or(0),
                &format!("{prefix}lists[{key}]"),
                "capacity",
                errors,
            );
        }
    }
}

impl Selector {
    fn validate(&self, field: &str, errors: &mut FieldErrors) {
        self.labels.validate(field, errors);
        for (key, counter) in &self.counters {
            let field = format!("{field}.counters[{key}]");
            check_bounds(
                counter.min_count,
                counter.max_count,
                &field,
                ["minCount", "maxCount"],
                errors,
            );
            check_bounds(
                counter.min_available,
                counter.max_available,
                &field,
                AVAILABLE_FIELD_NAMES,
                errors,
            );
        }
        for (key, list) in &self.lists {
            check_bounds(
                list.min_available,
                list.max_available,
                &format!("{field}.lists[{key}]"),
                AVAILABLE_FIELD_NAMES,
                errors,
            );
        }
    }
}

const AVAILABLE_FIELD_NAMES: [&str; 2] = ["minAvailable", "maxAvailable"];

fn check_bounds(
    min: i64,
    max: i64,
    field: &str,
    [min_name, max_name]: [&str; 2],
    errors: &mut FieldErrors,
) {
    check_not_negative(min, field, min_name, errors);
    check_not_negative(max, field, max_name, errors);
    if 0 < max && max < min {
        errors.invalid(
            format_args!("{field}.{max_name}"),
            max,
            format_args!("must be 0 or at least {min_name} ({min})"),
        );
    }
}

fn check_not_negative(value: i64, field: &str, name: &str, errors: &mut FieldErrors) {
    if value < 0 {
        errors.invalid(
            format_args!("{field}.{name}"),
            value,
            "must be greater than or equal to 0",
        );
    }
}

fn check_length(length: usize, field: impl Display, errors: &mut FieldErrors) {
    if length > MAX_SELECTORS {
        errors.add(
            FieldErrorKind::TooLong,
            field,
            format_args!("may not have more than {MAX_SELECTORS} items"),
        );
    }
}
