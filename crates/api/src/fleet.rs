//! The Fleet, which keeps a number of servers running, and the GameServerSet, which holds one
//! version of them.

mod int_or_percent;
mod spec;
mod status;

use std::ops::RangeInclusive;

pub use int_or_percent::IntOrPercent;
use jiff::SignedDuration;
use serde_json::{Value, json};
pub use spec::{
    FleetSpec, Overflow, RollingUpdate, ServerTemplate, SetSpec, Strategy, StrategyKind,
};
pub use status::{
    AggregateStatus, CapacityTotals, Condition, FleetStatus, PlayerTotals, SetStatus,
};

use crate::crd::{self, Definition, build_column};
use crate::{Admit, FieldErrorKind, FieldErrors, Kind, Map, Resource, Settings, metadata, names};

/// On a Fleet, `"true"` moves its idle servers off cordoned nodes.
pub const EVICT_IDLE_ANNOTATION: &str = "dromos/evict-idle";

/// On a Fleet, `"false"` keeps an older version from taking the capacity back.
pub const FALLBACK_ANNOTATION: &str = "dromos/fallback";
/// On a Fleet: how long its servers may be starting, with none becoming Ready, before it is
/// Stalled.
pub const PROGRESS_DEADLINE_ANNOTATION: &str = "dromos/progress-deadline";
const DEFAULT_PROGRESS_DEADLINE: SignedDuration = SignedDuration::from_mins(5);
const PROGRESS_DEADLINE_RANGE: RangeInclusive<SignedDuration> =
    SignedDuration::from_secs(1)..=SignedDuration::from_hours(24);

/// A whole Fleet.
pub type Fleet = Resource<FleetSpec, FleetStatus>;
/// A whole GameServerSet.
pub type GameServerSet = Resource<SetSpec, SetStatus>;

impl Admit for Fleet {
    fn defaults(&self, old: Option<&Self>, _: &Settings) -> Value {
        let version = match old {
            Some(_) => self.annotation(names::VERSION_ANNOTATION),
            None => None,
        };
        // Agones rejects an edit that removes `strategy.type`. An edit keeps the version
        // annotation, which the manifest in a `kubectl replace` lacks.
        let is_edit = version.is_some();
        let mut kind = self.spec.strategy.kind;
        if kind.is_none() && !is_edit {
            kind = Some(StrategyKind::RollingUpdate);
        }
        let mut spec = json!({"scheduling": self.spec.scheduling});
        if let Some(kind) = kind {
            spec["strategy"]["type"] = json!(kind);
        }
        if kind == Some(StrategyKind::RollingUpdate) {
            spec["strategy"]["rollingUpdate"] = json!(self.spec.strategy.get_limits());
        }
        if !self.spec.priorities.is_empty() {
            spec["priorities"] = json!(self.spec.priorities);
        }
        let annotations = json!({names::VERSION_ANNOTATION: version.unwrap_or(names::VERSION)});
        json!({"metadata": {"annotations": annotations}, "spec": spec})
    }

    fn validate(&self, old: Option<&Self>, settings: &Settings) -> FieldErrors {
        let mut errors = FieldErrors::default();
        if old.is_none() {
            metadata::validate_identity(&self.metadata, settings, &mut errors);
        }
        validate_strategy(&self.spec.strategy, &mut errors);
        // A stored template is not validated again, or a narrowed port range would block scaling
        // and deletion.
        if old.is_none_or(|old| old.spec.template != self.spec.template) {
            self.spec.template.validate(settings, &mut errors);
        }
        validate_overflow(
            &self.spec.allocation_overflow,
            old.map(|old| &old.spec.allocation_overflow),
            &mut errors,
        );
        validate_annotations(self, &mut errors);
        errors
    }
}

impl Admit for GameServerSet {
    fn validate(&self, old: Option<&Self>, settings: &Settings) -> FieldErrors {
        let mut errors = FieldErrors::default();
        match old {
            None => {
                metadata::validate_identity(&self.metadata, settings, &mut errors);
                self.spec.template.validate(settings, &mut errors);
            }
            Some(old) if old.spec.template.is_semantically_equal(&self.spec.template) => {}
            Some(_) => errors.forbidden(
                "spec.template",
                "template values cannot be updated after creation",
            ),
        }
        validate_overflow(
            &self.spec.allocation_overflow,
            old.map(|old| &old.spec.allocation_overflow),
            &mut errors,
        );
        errors
    }
}

/// Returns the progress deadline that a Fleet's `annotations` give, or the default.
pub fn get_progress_deadline(annotations: &Map) -> SignedDuration {
    let text = annotations.get(PROGRESS_DEADLINE_ANNOTATION);
    text.and_then(|text| parse_progress_deadline(text))
        .unwrap_or(DEFAULT_PROGRESS_DEADLINE)
}

fn parse_progress_deadline(text: &str) -> Option<SignedDuration> {
    let duration = SignedDuration::try_from(crate::parse_duration(text).ok()?).ok()?;
    PROGRESS_DEADLINE_RANGE
        .contains(&duration)
        .then_some(duration)
}

fn validate_annotations(fleet: &Fleet, errors: &mut FieldErrors) {
    for key in [EVICT_IDLE_ANNOTATION, FALLBACK_ANNOTATION] {
        if let Some(value) = fleet.annotation(key)
            && value.parse::<bool>().is_err()
        {
            errors.invalid(
                format_args!("metadata.annotations.{key}"),
                value,
                "must be true or false",
            );
        }
    }
    if let Some(value) = fleet.annotation(PROGRESS_DEADLINE_ANNOTATION)
        && parse_progress_deadline(value).is_none()
    {
        let field = format_args!("metadata.annotations.{PROGRESS_DEADLINE_ANNOTATION}");
        errors.invalid(
            field,
            value,
            "must be a duration from 1s to 24h, such as 90s or 10m",
        );
    }
}

/// A value that is stored already is not checked again, so that it blocks no other edit.
fn validate_overflow(
    overflow: &Option<Overflow>,
    stored: Option<&Option<Overflow>>,
    errors: &mut FieldErrors,
) {
    if let Some(new) = overflow
        && stored != Some(overflow)
    {
        new.validate(errors);
    }
}

fn validate_strategy(strategy: &Strategy, errors: &mut FieldErrors) {
    match (strategy.kind, &strategy.rolling_update) {
        (None, _) => {
            let cause = r#""": supported values: "RollingUpdate", "Recreate""#;
            errors.add(FieldErrorKind::NotSupported, "spec.strategy.type", cause);
        }
        (Some(StrategyKind::RollingUpdate), Some(limits)) => {
            limits
                .max_unavailable
                .validate("spec.strategy.rollingUpdate.maxUnavailable", errors);
            limits
                .max_surge
                .validate("spec.strategy.rollingUpdate.maxSurge", errors);
        }
        _ => {}
    }
}

/// Returns the CustomResourceDefinitions of GameServerSet and Fleet.
pub fn build_definitions() -> Vec<Definition> {
    let version = json!({
        "subresources": {
            "status": {},
            "scale": {
                "specReplicasPath": ".spec.replicas",
                "statusReplicasPath": ".status.replicas",
                "labelSelectorPath": ".status.labelSelector",
            },
        },
        "additionalPrinterColumns": [
            build_column("Scheduling", "string", ".spec.scheduling"),
            build_column("Desired", "integer", ".spec.replicas"),
            build_column("Current", "integer", ".status.replicas"),
            build_column("Allocated", "integer", ".status.allocatedReplicas"),
            build_column("Ready", "integer", ".status.readyReplicas"),
            build_column("Age", "date", ".metadata.creationTimestamp"),
        ],
    });
    vec![
        Definition {
            kind: Kind::SET,
            short_names: &["gss", "gsset"],
            description: "Game servers of one version. A Fleet makes and scales these.",
            spec: crd::generate_schema::<SetSpec>(),
            status: Some(crd::generate_schema::<SetStatus>()),
            version: version.clone(),
        },
        Definition {
            kind: Kind::FLEET,
            short_names: &["flt"],
            description: "A number of game servers, \
                kept running and rolled from version to version.",
            spec: crd::generate_schema::<FleetSpec>(),
            status: Some(crd::generate_schema::<FleetStatus>()),
            version,
        },
    ]
}

#[cfg(test)]
mod tests;
