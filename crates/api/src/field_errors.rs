//! Validation errors of an object, in the form that Kubernetes clients expect.

use std::fmt::{self, Display};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Status, StatusCause, StatusDetails};

/// More errors than this are counted, not listed.
const MAX_LISTED_ERROR_COUNT: usize = 100;
/// A longer value is truncated where an error quotes it.
const MAX_QUOTED_CHARACTERS: usize = 100;

/// The class of a validation error, as Kubernetes names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FieldErrorKind {
    /// A field is missing.
    Required,
    /// A value is malformed or out of range.
    Invalid,
    /// A valid value is not allowed here.
    Forbidden,
    /// A value must be unique.
    Duplicate,
    /// A value is not one of an enumeration.
    NotSupported,
    /// A value exceeds a size limit.
    TooLong,
}

impl FieldErrorKind {
    /// The `reason` of a Status cause, and the prefix of its message.
    fn get_reason_and_prefix(self) -> (&'static str, &'static str) {
        match self {
            Self::Required => ("FieldValueRequired", "Required value"),
            Self::Invalid => ("FieldValueInvalid", "Invalid value"),
            Self::Forbidden => ("FieldValueForbidden", "Forbidden"),
            Self::Duplicate => ("FieldValueDuplicate", "Duplicate value"),
            Self::NotSupported => ("FieldValueNotSupported", "Unsupported value"),
            Self::TooLong => ("FieldValueTooLong", "Too long"),
        }
    }
}

/// One validation error.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FieldError {
    /// Its class.
    pub kind: FieldErrorKind,
    /// Such as `spec.ports[0].hostPort`.
    pub field: String,
    /// The cause, after the prefix of `kind`.
    pub message: String,
}

/// Every error found so far.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FieldErrors {
    listed: Vec<FieldError>,
    unlisted_count: usize,
}

impl FieldErrors {
    /// Adds an error of `kind` at `field`.
    pub fn add(&mut self, kind: FieldErrorKind, field: impl Display, cause: impl Display) {
        if self.listed.len() == MAX_LISTED_ERROR_COUNT {
            self.unlisted_count += 1;
            return;
        }
        let message = format!("{}: {cause}", kind.get_reason_and_prefix().1);
        self.listed.push(FieldError {
            kind,
            field: field.to_string(),
            message,
        });
    }

    /// Adds an error for a missing `field`.
    pub fn required(&mut self, field: impl Display, cause: impl Display) {
        self.add(FieldErrorKind::Required, field, cause);
    }

    /// Adds an error for a `field` that is not allowed.
    pub fn forbidden(&mut self, field: impl Display, cause: impl Display) {
        self.add(FieldErrorKind::Forbidden, field, cause);
    }

    /// Adds an error that quotes the `value` of `field`.
    pub fn invalid(&mut self, field: impl Display, value: impl Display, cause: impl Display) {
        let value: String = value
            .to_string()
            .chars()
            .take(MAX_QUOTED_CHARACTERS)
            .collect();
        self.add(
            FieldErrorKind::Invalid,
            field,
            format_args!("{value:?}: {cause}"),
        );
    }

    /// Whether no error was added.
    pub fn is_empty(&self) -> bool {
        self.listed.is_empty()
    }

    /// Returns the listed errors.
    pub fn as_slice(&self) -> &[FieldError] {
        &self.listed
    }

    /// The 422 Status that rejects the object `name`.
    pub fn to_status(&self, group: &str, kind: &str, name: &str) -> Status {
        let build_cause = |error: &FieldError| StatusCause {
            reason: Some(error.kind.get_reason_and_prefix().0.into()),
            field: Some(error.field.clone()),
            message: Some(error.message.clone()),
        };
        let details = StatusDetails {
            group: Some(group.into()),
            kind: Some(kind.into()),
            name: Some(name.into()),
            causes: Some(self.listed.iter().map(build_cause).collect()),
            ..StatusDetails::default()
        };
        Status {
            status: Some("Failure".into()),
            reason: Some("Invalid".into()),
            code: Some(422),
            message: Some(format!("{kind}.{group} {name:?} is invalid: {self}")),
            details: Some(details),
            ..Status::default()
        }
    }
}

impl Display for FieldErrors {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, error) in self.listed.iter().enumerate() {
            write!(
                f,
                "{}{}: {}",
                if index == 0 { "" } else { "; " },
                error.field,
                error.message
            )?;
        }
        match self.unlisted_count {
            0 => Ok(()),
            more => write!(f, "; and {more} more"),
        }
    }
}

impl std::error::Error for FieldErrors {}
