//! The specs of Fleets and GameServerSets.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::IntOrPercent;
use crate::{
    FieldErrors, GameServerSpec, HasKind, Kind, Map, ObjectMeta, Priority, Scheduling, Settings,
};
use crate::{crd, metadata, names, null_as_default, reserved, template};

/// The desired state of a Fleet.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FleetSpec {
    /// How many servers to keep, Allocated and Reserved ones included.
    #[serde(default)]
    #[schemars(range(min = 0, max = i32::MAX), extend("x-default" = 0))]
    pub replicas: i32,
    /// Labels and annotations for Allocated servers in excess after a scale-down or a rollout.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub allocation_overflow: Option<Overflow>,
    /// How a changed template reaches the servers. Allocated and Reserved servers finish first.
    #[serde(default, deserialize_with = "null_as_default")]
    pub strategy: Strategy,
    /// Packed (the default) fills few nodes; Distributed spreads over all of them.
    #[serde(default, deserialize_with = "null_as_default")]
    pub scheduling: Scheduling,
    /// Which servers a scale-down removes first.
    #[serde(
        default,
        deserialize_with = "null_as_default",
        skip_serializing_if = "Vec::is_empty"
    )]
    #[schemars(extend("nullable" = true))]
    pub priorities: Vec<Priority>,
    /// What each server is made from.
    pub template: ServerTemplate,
}

impl HasKind for FleetSpec {
    const KIND: Kind = Kind::FLEET;
}

/// The desired state of a GameServerSet.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SetSpec {
    /// How many servers to keep, Allocated and Reserved ones included.
    #[schemars(range(min = 0, max = i32::MAX))]
    pub replicas: i32,
    /// Labels and annotations for Allocated servers in excess of `replicas`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub allocation_overflow: Option<Overflow>,
    /// Packed (the default) fills few nodes; Distributed spreads over all of them.
    #[serde(default, deserialize_with = "null_as_default")]
    pub scheduling: Scheduling,
    /// Which servers a scale-down removes first.
    #[serde(
        default,
        deserialize_with = "null_as_default",
        skip_serializing_if = "Vec::is_empty"
    )]
    #[schemars(extend("nullable" = true))]
    pub priorities: Vec<Priority>,
    /// What each server is made from.
    pub template: ServerTemplate,
}

impl HasKind for SetSpec {
    const KIND: Kind = Kind::SET;
}

/// What each server is made from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ServerTemplate {
    /// Labels and annotations for each server.
    #[serde(default, deserialize_with = "null_as_default")]
    #[schemars(schema_with = "crd::build_any_object_schema")]
    pub metadata: ObjectMeta,
    /// The spec of each server.
    pub spec: GameServerSpec,
}

impl ServerTemplate {
    /// Whether both make the same servers, ignoring differences in notation.
    pub fn is_semantically_equal(&self, other: &Self) -> bool {
        self == other || template::is_semantically_equal(&json!(self), &json!(other))
    }

    pub(super) fn validate(&self, settings: &Settings, errors: &mut FieldErrors) {
        let mut spec = self.spec.clone();
        spec.apply_defaults();
        let dev_address = self
            .metadata
            .annotations
            .as_ref()
            .and_then(|annotations| annotations.get(names::DEV_ADDRESS_ANNOTATION));
        spec.validate(
            dev_address.map(String::as_str),
            "spec.template.spec",
            settings,
            errors,
        );
        metadata::validate_template_metadata(&self.metadata, "spec.template.metadata", errors);
        for (name, entries) in [
            ("labels", &self.metadata.labels),
            ("annotations", &self.metadata.annotations),
        ] {
            if let Some(entries) = entries {
                let field = format_args!("spec.template.metadata.{name}");
                reserved::reject_keys(entries, reserved::is_record_key, field, errors);
            }
        }
    }
}

/// Labels and annotations for Allocated servers that are no longer desired, after a scale-down or a
/// rollout.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Overflow {
    /// Labels to set.
    #[serde(deserialize_with = "null_as_default")]
    pub labels: Map,
    /// Annotations to set.
    #[serde(deserialize_with = "null_as_default")]
    pub annotations: Map,
}

impl Overflow {
    pub(super) fn validate(&self, errors: &mut FieldErrors) {
        metadata::validate_labels(&self.labels, "spec.allocationOverflow.labels", errors);
        metadata::validate_annotations(
            &self.annotations,
            "spec.allocationOverflow.annotations",
            errors,
        );
        for (name, entries) in [("labels", &self.labels), ("annotations", &self.annotations)] {
            let field = format_args!("spec.allocationOverflow.{name}");
            reserved::reject_keys(entries, reserved::is_reserved_key, field, errors);
        }
    }
}

/// How a changed template reaches the servers. Allocated and Reserved servers always finish first.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Strategy {
    /// RollingUpdate (the default) replaces a share at a time; Recreate, every idle server at once.
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub kind: Option<StrategyKind>,
    /// The limits of a rolling update.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rolling_update: Option<RollingUpdate>,
}

impl Strategy {
    /// The given limits, or else the defaults.
    pub fn get_limits(&self) -> RollingUpdate {
        self.rolling_update.clone().unwrap_or_default()
    }
}

/// RollingUpdate (the default) replaces a share at a time; Recreate replaces every idle server at
/// once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum StrategyKind {
    /// Replaces a share of the servers at a time.
    RollingUpdate,
    /// Replaces every idle server at once.
    Recreate,
}

/// The limits of a rolling update.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct RollingUpdate {
    /// How many servers may exist beyond `replicas`: a number, or a percentage of `replicas`.
    /// Default 25%.
    pub max_surge: IntOrPercent,
    /// How many Ready servers may be missing: a number, or a percentage of those desired. Default
    /// 25%.
    pub max_unavailable: IntOrPercent,
}

impl Default for RollingUpdate {
    fn default() -> Self {
        let quarter = IntOrPercent::Text("25%".into());
        Self {
            max_surge: quarter.clone(),
            max_unavailable: quarter,
        }
    }
}
