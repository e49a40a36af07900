//! Kubernetes label selectors.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{FieldErrors, Map, metadata, null_as_default};

/// Matches labels that meet every condition. An empty selector matches all.
#[derive(
    Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(default, rename_all = "camelCase")]
pub struct LabelSelector {
    /// Labels that must have these values.
    #[serde(
        deserialize_with = "null_as_default",
        skip_serializing_if = "Map::is_empty"
    )]
    pub match_labels: Map,
    /// Further conditions on labels.
    #[serde(
        deserialize_with = "null_as_default",
        skip_serializing_if = "Vec::is_empty"
    )]
    pub match_expressions: Vec<Requirement>,
}

/// A condition on one label.
#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
pub struct Requirement {
    /// The label's key.
    pub key: String,
    /// In, NotIn, Exists or DoesNotExist.
    pub operator: Operator,
    /// The values of In and NotIn.
    #[serde(
        default,
        deserialize_with = "null_as_default",
        skip_serializing_if = "Vec::is_empty"
    )]
    pub values: Vec<String>,
}

/// How a requirement tests its label.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
pub enum Operator {
    /// The label has one of the values.
    In,
    /// The label is absent or has none of the values.
    NotIn,
    /// The label is present.
    Exists,
    /// The label is absent.
    DoesNotExist,
}

impl LabelSelector {
    /// Whether `labels` meet every condition.
    pub fn matches(&self, labels: &Map) -> bool {
        self.match_labels
            .iter()
            .all(|(key, value)| labels.get(key) == Some(value))
            && self
                .match_expressions
                .iter()
                .all(|requirement| requirement.matches(labels))
    }

    /// Adds the errors of a selector at `field` to `errors`.
    pub fn validate(&self, field: &str, errors: &mut FieldErrors) {
        metadata::validate_labels(&self.match_labels, &format!("{field}.matchLabels"), errors);
        for (index, requirement) in self.match_expressions.iter().enumerate() {
            requirement.validate(&format!("{field}.matchExpressions[{index}]"), errors);
        }
    }
}

/// The syntax of a query and of kubectl's `-l`. Valid keys and values need no quoting.
impl fmt::Display for LabelSelector {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let labels = self
            .match_labels
            .iter()
            .map(|(key, value)| format!("{key}={value}"));
        let expressions = self.match_expressions.iter().map(format_requirement);
        formatter.write_str(&Vec::from_iter(labels.chain(expressions)).join(","))
    }
}

fn format_requirement(requirement: &Requirement) -> String {
    let key = &requirement.key;
    let values = requirement.values.join(",");
    match requirement.operator {
        Operator::In => format!("{key} in ({values})"),
        Operator::NotIn => format!("{key} notin ({values})"),
        Operator::Exists => key.clone(),
        Operator::DoesNotExist => format!("!{key}"),
    }
}

impl Requirement {
    /// Whether `labels` meet the condition.
    pub fn matches(&self, labels: &Map) -> bool {
        let value = labels.get(&self.key);
        let is_listed = || value.is_some_and(|value| self.values.contains(value));
        match self.operator {
            Operator::In => is_listed(),
            Operator::NotIn => !is_listed(),
            Operator::Exists => value.is_some(),
            Operator::DoesNotExist => value.is_none(),
        }
    }

    fn validate(&self, field: &str, errors: &mut FieldErrors) {
        if let Err(cause) = metadata::check_key(&self.key) {
            errors.invalid(format_args!("{field}.key"), &self.key, cause);
        }
        let values = format!("{field}.values");
        match (self.operator, self.values.is_empty()) {
            (Operator::In | Operator::NotIn, true) => {
                errors.required(&values, "In and NotIn need a value")
            }
            (Operator::Exists | Operator::DoesNotExist, false) => {
                errors.forbidden(&values, "Exists and DoesNotExist take no values");
            }
            _ => {}
        }
        for value in &self.values {
            if let Err(cause) = metadata::check_label_value(value) {
                errors.invalid(&values, value, cause);
            }
        }
    }
}
