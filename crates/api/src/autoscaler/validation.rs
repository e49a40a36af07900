//! The validation of a FleetAutoscaler.

use std::collections::HashSet;

use jiff::Timestamp;

use super::{
    Between, ChainEntry, Endpoint, FleetAutoscaler, Policy, PolicyKind, Rule, SchedulePolicy,
};
use super::{SCALE_DOWN_DELAY_ANNOTATION, SCALE_TO_ZERO_ANNOTATION};
use crate::fleet::IntOrPercent;
use crate::parse_duration;
use crate::{FieldErrorKind, FieldErrors, Time, metadata};

const MAX_CHAIN_LENGTH: usize = 256;
/// Each plugin has its own memory in the controller.
const MAX_PLUGIN_COUNT: usize = 4;

pub(super) fn validate(autoscaler: &FleetAutoscaler, old: Option<&FleetAutoscaler>) -> FieldErrors {
    let stored_end_times = old.map_or_default(|old| collect_end_times(&old.spec.policy));
    let mut validator = Validator {
        errors: FieldErrors::default(),
        stored_end_times,
    };
    if !metadata::is_dns_subdomain(&autoscaler.spec.fleet_name) {
        validator.errors.invalid(
            "spec.fleetName",
            &autoscaler.spec.fleet_name,
            "must be the name of a Fleet",
        );
    }
    validator.validate_policy(&autoscaler.spec.policy, "spec.policy", &[]);
    for key in [SCALE_DOWN_DELAY_ANNOTATION, SCALE_TO_ZERO_ANNOTATION] {
        if let Some(value) = autoscaler.annotation(key)
            && let Err(cause) = parse_duration(value)
        {
            validator
                .errors
                .invalid(format_args!("metadata.annotations.{key}"), value, cause);
        }
    }
    validator.errors
}

fn collect_end_times(policy: &Policy) -> Vec<&Time> {
    match policy.get_rule() {
        Some(Rule::Schedule(schedule)) => schedule.between.end.iter().collect(),
        Some(Rule::Chain(entries)) => entries
            .iter()
            .flat_map(|entry| collect_end_times(&entry.policy))
            .collect(),
        _ => Vec::new(),
    }
}

fn uses_plugin(policy: &Policy) -> bool {
    match policy.get_rule() {
        Some(Rule::Schedule(schedule)) => uses_plugin(&schedule.policy),
        _ => policy.kind == PolicyKind::Wasm,
    }
}

struct Validator<'a> {
    errors: FieldErrors,
    /// The end times of the stored object. They may be in the past: an expired schedule must not
    /// block an edit to the rest of a chain.
    stored_end_times: Vec<&'a Time>,
}

impl Validator<'_> {
    fn validate_policy(&mut self, policy: &Policy, field: &str, forbidden_kinds: &[PolicyKind]) {
        let kind = format!("{:?}", policy.kind);
        if forbidden_kinds.contains(&policy.kind) {
            return self.errors.invalid(
                format_args!("{field}.type"),
                kind,
                "cannot be nested here",
            );
        }
        let name = kind.to_lowercase();
        let field = format!("{field}.{name}");
        let is_scheduled = forbidden_kinds.contains(&PolicyKind::Schedule);
        match policy.get_rule() {
            None => self.errors.required(
                field,
                format_args!("{name} policy config params are missing"),
            ),
            Some(Rule::Buffer(buffer)) => {
                let bounds = (buffer.min_replicas.into(), buffer.max_replicas.into());
                self.validate_bounds(
                    &buffer.buffer_size,
                    bounds,
                    &field,
                    "Replicas",
                    is_scheduled,
                );
            }
            Some(Rule::Capacity(_, capacity)) => {
                let bounds = (capacity.min_capacity, capacity.max_capacity);
                self.validate_bounds(
                    &capacity.buffer_size,
                    bounds,
                    &field,
                    "Capacity",
                    is_scheduled,
                );
            }
            Some(Rule::Webhook(endpoint)) => self.validate_endpoint(endpoint, &field),
            Some(Rule::Wasm(wasm)) => {
                self.validate_endpoint(&wasm.from.url, &format!("{field}.from.url"))
            }
            Some(Rule::Schedule(schedule)) => self.validate_schedule(schedule, &field),
            Some(Rule::Chain(entries)) => self.validate_chain(entries, &field),
        }
    }

    /// Agones checks nothing inside a schedule, so there only meaningless values are rejected.
    fn validate_bounds(
        &mut self,
        buffer: &IntOrPercent,
        (min, max): (i64, i64),
        field: &str,
        unit: &str,
        is_scheduled: bool,
    ) {
        if !(is_scheduled && *buffer == IntOrPercent::Number(0)) {
            buffer.validate(format_args!("{field}.bufferSize"), &mut self.errors);
        }
        let mut reject = |bound: &str, value: i64, cause: &str| {
            self.errors.invalid(
                format_args!("{field}.{bound}{unit}"),
                value,
                format_args!("{bound}{unit} {cause}"),
            );
        };
        if min > max {
            reject("min", min, &format!("should be smaller than max{unit}"));
        }
        match *buffer {
            _ if is_scheduled => {}
            IntOrPercent::Number(size) => {
                if max < size {
                    reject("max", max, "should be bigger than or equal to bufferSize");
                }
                if min != 0 && min < size {
                    reject("min", min, "should be bigger than or equal to bufferSize");
                }
            }
            IntOrPercent::Text(_) if min < 1 => reject(
                "min",
                min,
                "should be more than 0 when bufferSize is a percentage",
            ),
            IntOrPercent::Text(_) => {}
        }
    }

    /// Quotes no value, since a URL may hold a password.
    fn validate_endpoint(&mut self, endpoint: &Endpoint, field: &str) {
        if let Err(cause) = endpoint.uri() {
            match (&endpoint.url, &endpoint.service) {
                (None, None) => self.errors.required(field, cause),
                (Some(_), Some(_)) => self.errors.add(
                    FieldErrorKind::Duplicate,
                    format_args!("{field}.url"),
                    cause,
                ),
                (Some(_), None) => {
                    self.errors
                        .add(FieldErrorKind::Invalid, format_args!("{field}.url"), cause)
                }
                (None, Some(_)) => self.errors.add(
                    FieldErrorKind::Invalid,
                    format_args!("{field}.service"),
                    cause,
                ),
            }
        }
        if !endpoint.has_valid_ca_bundle() {
            let cause = "CA Bundle is not valid: it must hold PEM certificates";
            self.errors.add(
                FieldErrorKind::Invalid,
                format_args!("{field}.caBundle"),
                cause,
            );
        }
    }

    fn validate_schedule(&mut self, schedule: &SchedulePolicy, field: &str) {
        let period = &schedule.active_period;
        for (name, value, error) in [
            ("timezone", &period.timezone, period.parse_time_zone().err()),
            (
                "startCron",
                &period.start_cron,
                period.parse_recurrence().err(),
            ),
            ("duration", &period.duration, period.parse_duration().err()),
        ] {
            if let Some(cause) = error {
                self.errors
                    .invalid(format_args!("{field}.activePeriod.{name}"), value, cause);
            }
        }
        if let Between {
            start,
            end: Some(end),
        } = &schedule.between
        {
            let field = format!("{field}.between.end");
            if end.0 < Timestamp::now() && !self.stored_end_times.contains(&end) {
                self.errors
                    .invalid(field, end.0, "end time must be after the current time");
            } else if start.as_ref().is_some_and(|start| end.0 < start.0) {
                self.errors
                    .invalid(field, end.0, "start time must be before end time");
            }
        }
        self.validate_policy(
            &schedule.policy,
            &format!("{field}.policy"),
            &[PolicyKind::Schedule, PolicyKind::Chain],
        );
    }

    fn validate_chain(&mut self, entries: &[ChainEntry], field: &str) {
        if !(1..=MAX_CHAIN_LENGTH).contains(&entries.len()) {
            return self.errors.invalid(
                field,
                entries.len(),
                format_args!("must have 1 to {MAX_CHAIN_LENGTH} entries"),
            );
        }
        let plugin_count = entries
            .iter()
            .filter(|entry| uses_plugin(&entry.policy))
            .count();
        if plugin_count > MAX_PLUGIN_COUNT {
            self.errors.invalid(
                field,
                plugin_count,
                format_args!("must have at most {MAX_PLUGIN_COUNT} Wasm policies"),
            );
        }
        let mut ids = HashSet::new();
        for (index, entry) in entries.iter().enumerate() {
            let field = format!("{field}[{index}]");
            if !entry.id.is_empty() && !ids.insert(&entry.id) {
                self.errors.invalid(
                    format_args!("{field}.id"),
                    &entry.id,
                    "id of chain entry must be unique",
                );
            }
            self.validate_policy(&entry.policy, &field, &[PolicyKind::Chain]);
        }
    }
}
