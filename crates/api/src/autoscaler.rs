//! The FleetAutoscaler, which sets a Fleet's `replicas` by a policy.

mod endpoint;
mod policy;
mod schedule;
mod validation;

use std::time::Duration;

pub use endpoint::{Endpoint, EndpointError, ServiceReference};
pub use policy::{
    BufferPolicy, CapacityPolicy, ChainEntry, Policy, PolicyKind, Rule, WasmPolicy, WasmSource,
};
pub use schedule::{ActivePeriod, Between, ScheduleError, SchedulePolicy};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::crd::{self, Definition, build_column};
use crate::fleet::Condition;
use crate::{Admit, FieldErrors, HasKind, Kind, Resource, Settings, Time, null_as_default};

/// A duration: how long the policy must have recommended fewer servers before any is removed.
pub const SCALE_DOWN_DELAY_ANNOTATION: &str = "dromos/scale-down-delay";
/// A duration: how long a Fleet must be without allocations and requests before it scales to zero.
pub const SCALE_TO_ZERO_ANNOTATION: &str = "dromos/scale-to-zero-after";

const DEFAULT_INTERVAL_SECONDS: i32 = 30;

/// A whole FleetAutoscaler.
pub type FleetAutoscaler = Resource<AutoscalerSpec, AutoscalerStatus>;

/// Which Fleet to scale, and how.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AutoscalerSpec {
    /// A Fleet in the same namespace.
    #[schemars(length(min = 1, max = 63))]
    pub fleet_name: String,
    /// How to size the Fleet.
    pub policy: Policy,
    /// How often the policy runs. Buffer, Counter and List policies also scale up in between.
    #[serde(default, deserialize_with = "null_as_default")]
    pub sync: Sync,
}

impl HasKind for AutoscalerSpec {
    const KIND: Kind = Kind::AUTOSCALER;
}

/// How often the policy runs. Buffer, Counter and List policies also scale up in between.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Sync {
    /// Always FixedInterval.
    #[serde(rename = "type")]
    pub kind: SyncKind,
    /// The interval.
    #[serde(deserialize_with = "null_as_default")]
    pub fixed_interval: FixedInterval,
}

/// How evaluations are scheduled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum SyncKind {
    /// At a fixed interval.
    #[default]
    #[serde(alias = "")]
    FixedInterval,
}

/// The time between evaluations.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct FixedInterval {
    /// Default 30.
    #[schemars(range(min = 1, max = i32::MAX))]
    pub seconds: i32,
}

/// What the autoscaler last decided.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct AutoscalerStatus {
    /// The Fleet's replica count at the last evaluation.
    pub current_replicas: i64,
    /// The replica count that the policy recommended.
    pub desired_replicas: i64,
    /// When the autoscaler last changed the Fleet's size.
    #[schemars(schema_with = "crd::build_optional_time_schema")]
    pub last_scale_time: Option<Time>,
    /// False when the Fleet is missing or the policy fails. The Ready condition says why.
    pub able_to_scale: bool,
    /// Whether the policy's minimum or maximum decided the size.
    pub scaling_limited: bool,
    /// The policy's type, or `Chain:<id>:<type>`. Empty when no policy applies.
    pub last_applied_policy: String,
    /// The `metadata.generation` that this status reflects.
    pub observed_generation: i64,
    /// The Ready condition.
    #[serde(deserialize_with = "null_as_default")]
    pub conditions: Vec<Condition>,
}

impl AutoscalerSpec {
    /// Returns the time between evaluations of the policy.
    pub fn interval(&self) -> Duration {
        Duration::from_secs(self.interval_seconds().unsigned_abs().into())
    }

    fn interval_seconds(&self) -> i32 {
        match self.sync.fixed_interval.seconds {
            0 => DEFAULT_INTERVAL_SECONDS,
            seconds => seconds,
        }
    }
}

impl Admit for FleetAutoscaler {
    fn defaults(&self, _: Option<&Self>, _: &Settings) -> Value {
        let sync = Sync {
            kind: self.spec.sync.kind,
            fixed_interval: FixedInterval {
                seconds: self.spec.interval_seconds(),
            },
        };
        json!({"spec": {"sync": sync}})
    }

    fn validate(&self, old: Option<&Self>, _: &Settings) -> FieldErrors {
        validation::validate(self, old)
    }
}

/// Returns the CustomResourceDefinition of FleetAutoscaler.
pub fn build_definitions() -> Vec<Definition> {
    // A schema cannot refer to itself, so the two levels at which policies nest are spelt out.
    let mut entry = crd::generate_schema::<Policy>();
    entry["properties"]["schedule"] = crd::generate_schema::<SchedulePolicy>();
    let mut root = entry.clone();
    entry["properties"]["id"] =
        json!({"type": "string", "description": "Names the entry in lastAppliedPolicy."});
    root["properties"]["chain"] = json!({
        "description": "Policies in order. The first that is active and succeeds decides.",
        "type": "array", "items": entry,
    });
    let mut spec = crd::generate_schema::<AutoscalerSpec>();
    spec["properties"]["policy"] = root;
    vec![Definition {
        kind: Kind::AUTOSCALER,
        short_names: &["fas"],
        description: "Sets a Fleet's size by a policy.",
        spec,
        status: Some(crd::generate_schema::<AutoscalerStatus>()),
        version: json!({
            "subresources": {"status": {}},
            "additionalPrinterColumns": [
                build_column("Fleet", "string", ".spec.fleetName"),
                build_column("Policy", "string", ".status.lastAppliedPolicy"),
                build_column("Desired", "integer", ".status.desiredReplicas"),
                build_column("Able", "boolean", ".status.ableToScale"),
                build_column("Age", "date", ".metadata.creationTimestamp"),
            ],
        }),
    }]
}

#[cfg(test)]
mod tests;
