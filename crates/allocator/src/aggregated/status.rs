//! Error responses as Kubernetes `Status` objects.

use axum::response::{IntoResponse, Response};
use dromos_api::FieldErrors;
use dromos_api::allocation::KIND;
use dromos_core::allocation::AllocationError;
use http::header::RETRY_AFTER;
use http::{HeaderValue, StatusCode};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Status;

use crate::http_server::build_json_response;

/// An HTTP error whose body is a `Status`.
#[derive(Debug)]
pub struct StatusResponse {
    code: StatusCode,
    status: Box<Status>,
}

impl StatusResponse {
    pub fn new(code: StatusCode, message: impl ToString) -> Self {
        let status = Status {
            status: Some("Failure".into()),
            code: Some(code.as_u16().into()),
            reason: Some(to_status_reason(code)),
            message: Some(message.to_string()),
            ..Status::default()
        };
        Self {
            code,
            status: Box::new(status),
        }
    }

    /// Returns the 422 response for the invalid GameServerAllocation `name`.
    pub fn from_field_errors(name: &str, errors: &FieldErrors) -> Self {
        let (group, _) = KIND.group_version();
        let status = errors.to_status(group, KIND.name, name);
        Self {
            code: StatusCode::UNPROCESSABLE_ENTITY,
            status: Box::new(status),
        }
    }
}

impl From<AllocationError> for StatusResponse {
    fn from(error: AllocationError) -> Self {
        let code = match error {
            AllocationError::Invalid(_) | AllocationError::Rejected(_) => StatusCode::BAD_REQUEST,
            AllocationError::Plugin(_) => StatusCode::INTERNAL_SERVER_ERROR,
            AllocationError::Unavailable(_) => StatusCode::SERVICE_UNAVAILABLE,
            AllocationError::Indeterminate(_) => StatusCode::GATEWAY_TIMEOUT,
        };
        Self::new(code, error)
    }
}

impl IntoResponse for StatusResponse {
    fn into_response(self) -> Response {
        let mut response = build_json_response(self.code, &self.status);
        // Go clients retry automatically on Retry-After, so it is sent only if nothing was
        // allocated.
        if self.code == StatusCode::SERVICE_UNAVAILABLE {
            let delay_seconds = HeaderValue::from_static("1");
            response.headers_mut().insert(RETRY_AFTER, delay_seconds);
        }
        response
    }
}

/// Returns Kubernetes's `StatusReason` for `code`.
fn to_status_reason(code: StatusCode) -> String {
    match code {
        StatusCode::INTERNAL_SERVER_ERROR => "InternalError".into(),
        StatusCode::GATEWAY_TIMEOUT => "Timeout".into(),
        StatusCode::PAYLOAD_TOO_LARGE => "RequestEntityTooLarge".into(),
        _ => code.canonical_reason().unwrap_or_default().replace(' ', ""),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn field_errors_become_status_causes() {
        let mut errors = FieldErrors::default();
        errors.forbidden("spec.typo", "unknown field");
        let status = json!(StatusResponse::from_field_errors("duel", &errors).status);
        assert_eq!(status["kind"], "Status");
        assert_eq!(status["reason"], "Invalid");
        assert_eq!(status["details"]["name"], "duel");
        assert_eq!(status["details"]["causes"][0]["field"], "spec.typo");
    }
}
