//! A value that is an integer or a percentage.

use std::borrow::Cow;
use std::fmt;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use crate::FieldErrors;

/// A number, or a percentage such as `25%`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected a whole number or a percentage")]
pub enum IntOrPercent {
    /// An absolute number.
    Number(i64),
    /// Any text. Validation accepts only a percentage.
    Text(String),
}

impl Default for IntOrPercent {
    fn default() -> Self {
        Self::Number(0)
    }
}

impl IntOrPercent {
    /// The percentage, if this is one from 1 to 99.
    pub fn percent(&self) -> Option<i64> {
        let Self::Text(text) = self else { return None };
        text.strip_suffix('%')?
            .parse()
            .ok()
            .filter(|percent| (1..=99).contains(percent))
    }

    /// This much of `total`, rounded up, and at least 1.
    pub fn scale_rounding_up(&self, total: i64) -> i64 {
        self.scale(total, 99)
    }

    /// This much of `total`, rounded down, and at least 1.
    pub fn scale_rounding_down(&self, total: i64) -> i64 {
        self.scale(total, 0)
    }

    fn scale(&self, total: i64, rounding: i64) -> i64 {
        let share = match self {
            Self::Number(number) => *number,
            Self::Text(_) => (total * self.percent().unwrap_or(0) + rounding) / 100,
        };
        share.clamp(1, i32::MAX.into())
    }

    pub(crate) fn validate(&self, field: impl fmt::Display, errors: &mut FieldErrors) {
        match self {
            Self::Number(..1) => errors.invalid(field, self, "must be at least 1"),
            Self::Text(_) if self.percent().is_none() => {
                errors.invalid(field, self, "must be between 1% and 99%")
            }
            _ => {}
        }
    }
}

impl fmt::Display for IntOrPercent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Text(text) => text.fmt(f),
        }
    }
}

impl JsonSchema for IntOrPercent {
    fn schema_name() -> Cow<'static, str> {
        "IntOrPercent".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"x-kubernetes-int-or-string": true})
    }
}
