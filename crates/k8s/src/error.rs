//! Errors of API server requests, and their classification.

use std::error::Error;

use dromos_api::{Kind, size};
use dromos_core::api_error::ApiErrorKind;
use dromos_core::model::Key;
use kube::core::Status;

/// A failed request to the API server.
#[derive(Clone, Debug, thiserror::Error)]
#[error("cannot {verb} {target}: {kind}")]
pub struct ApiError {
    /// The operation, such as `patch`.
    pub verb: &'static str,
    /// The object or collection, such as `GameServer games/duel-1`.
    pub target: String,
    /// The cause. Show only this in a message that already names the operation and the object.
    pub kind: ApiErrorKind,
}

impl ApiError {
    /// Returns the error of `verb` on the object `key`. An empty `key.name` means the collection.
    pub fn new(verb: &'static str, object_kind: Kind, key: &Key, kind: ApiErrorKind) -> Self {
        let target = match (key.namespace.is_empty(), key.name.is_empty()) {
            (true, true) => object_kind.plural.to_owned(),
            (false, true) => format!("{} in namespace {}", object_kind.plural, key.namespace),
            (true, false) => format!("{} {}", object_kind.name, key.name),
            (false, false) => format!("{} {key}", object_kind.name),
        };
        Self { verb, target, kind }
    }

    /// Whether a precondition failed.
    pub fn is_conflict(&self) -> bool {
        self.kind == ApiErrorKind::Conflict
    }

    /// Whether the object or its namespace does not exist.
    pub fn is_not_found(&self) -> bool {
        matches!(self.kind, ApiErrorKind::NotFound(_))
    }

    /// Returns the HTTP status code if the request was rejected as invalid or forbidden.
    pub fn rejection_code(&self) -> Option<u16> {
        match self.kind {
            ApiErrorKind::Rejected { code, .. } => Some(code),
            _ => None,
        }
    }
}

/// Converts a "not found" error into `None`.
pub fn ignore_not_found<T>(result: Result<T, ApiError>) -> Result<Option<T>, ApiError> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(error) if error.is_not_found() => Ok(None),
        Err(error) => Err(error),
    }
}

/// Classifies a response with the HTTP status `code`, which is not a success.
pub(crate) fn classify_response(code: u16, body: &[u8]) -> ApiErrorKind {
    let (reason, message) = match serde_json::from_slice::<Status>(body) {
        Ok(status) => (status.reason, status.message),
        Err(_) => (String::new(), format!("HTTP status {code}")),
    };
    match code {
        409 if reason == "AlreadyExists" => ApiErrorKind::AlreadyExists,
        409 => ApiErrorKind::Conflict,
        404 => ApiErrorKind::NotFound(message),
        401 | 429 => ApiErrorKind::Unavailable(message),
        400..500 => ApiErrorKind::Rejected { code, message },
        // Admission precedes storage, so nothing is stored when a webhook is unreachable.
        500 if message.contains("failed calling webhook") => ApiErrorKind::Unavailable(message),
        500 if size::is_too_large_message(&message) => {
            ApiErrorKind::Rejected { code: 413, message }
        }
        _ => ApiErrorKind::Indeterminate(message),
    }
}

/// Classifies a request that got no response. Only a connect error proves that it was not sent.
pub(crate) fn classify_transport_error(error: &kube::Error) -> ApiErrorKind {
    let is_connect_error = iterate_sources(error)
        .filter_map(|source| source.downcast_ref::<hyper_util::client::legacy::Error>())
        .any(|source| source.is_connect());
    if is_connect_error {
        ApiErrorKind::Unavailable(format_sources(error))
    } else {
        to_indeterminate(error)
    }
}

/// Classifies an `error` after which the outcome of the request is unknown.
pub(crate) fn to_indeterminate(error: &(dyn Error + 'static)) -> ApiErrorKind {
    ApiErrorKind::Indeterminate(format_sources(error))
}

/// Classifies an `error` in building a request, which therefore was not sent.
pub(crate) fn to_bad_request(error: impl Error) -> ApiErrorKind {
    ApiErrorKind::Rejected {
        code: 400,
        message: error.to_string(),
    }
}

fn format_sources(error: &(dyn Error + 'static)) -> String {
    let messages: Vec<_> = iterate_sources(error).map(ToString::to_string).collect();
    messages.join(": ")
}

fn iterate_sources<'a>(
    error: &'a (dyn Error + 'static),
) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |error| (*error).source())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn responses_are_classified_by_whether_a_write_may_be_stored() {
        let classify = |code, reason: &str, message: &str| {
            let status = json!({"kind": "Status", "reason": reason, "message": message});
            classify_response(code, status.to_string().as_bytes())
        };
        assert_eq!(classify(409, "Conflict", ""), ApiErrorKind::Conflict);
        assert_eq!(
            classify(409, "AlreadyExists", ""),
            ApiErrorKind::AlreadyExists
        );
        assert_eq!(
            classify(429, "", "busy"),
            ApiErrorKind::Unavailable("busy".into())
        );
        assert!(matches!(
            classify(403, "", ""),
            ApiErrorKind::Rejected { code: 403, .. }
        ));
        assert!(matches!(
            classify(500, "", "failed calling webhook"),
            ApiErrorKind::Unavailable(_)
        ));
        assert!(matches!(
            classify(500, "", "etcdserver: request is too large"),
            ApiErrorKind::Rejected { code: 413, .. }
        ));
        assert_eq!(
            classify_response(504, b"<html>"),
            ApiErrorKind::Indeterminate("HTTP status 504".into())
        );
    }

    #[test]
    fn message_names_the_operation_the_object_and_the_cause() {
        let key = Key::new("games", "duel");
        let error = ApiError::new("create", Kind::FLEET, &key, ApiErrorKind::AlreadyExists);
        assert_eq!(
            error.to_string(),
            "cannot create Fleet games/duel: the object already exists"
        );
    }
}
