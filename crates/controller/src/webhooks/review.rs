//! The AdmissionReview that every webhook receives and returns.
//!
//! kube's type does not fit: it requires an object that parses as a `Resource`, while the webhooks
//! must report on malformed objects, and it serializes `patch` as an array instead of base64.

use k8s_openapi::ByteString;
use serde::{Deserialize, Serialize};

/// The review of an update contains two objects, and the API server accepts 3 MiB for each.
pub const MAX_REVIEW_BYTES: usize = 7 * 1024 * 1024;

/// The request body of a webhook.
#[derive(Deserialize)]
pub struct AdmissionReview<Object, OldObject> {
    pub request: AdmissionRequest<Object, OldObject>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AdmissionRequest<Object, OldObject> {
    pub uid: String,
    pub kind: GroupKind,
    /// Null for a deletion.
    pub object: Object,
    /// Null for a creation.
    pub old_object: OldObject,
}

#[derive(Deserialize)]
pub struct GroupKind {
    pub group: String,
    pub kind: String,
}

/// The response body of a webhook. `Status` is the type of a denial's `status`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AdmissionReviewResponse<Status = ()> {
    api_version: &'static str,
    kind: &'static str,
    response: AdmissionResponse<Status>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct AdmissionResponse<Status> {
    uid: String,
    allowed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<Status>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch_type: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch: Option<ByteString>,
}

impl<Status> AdmissionReviewResponse<Status> {
    /// Allows the request with `request_uid`.
    pub fn allow(request_uid: String) -> Self {
        Self {
            api_version: "admission.k8s.io/v1",
            kind: "AdmissionReview",
            response: AdmissionResponse {
                uid: request_uid,
                allowed: true,
                status: None,
                patch_type: None,
                patch: None,
            },
        }
    }

    /// Allows the request with `request_uid`, and applies `patch` to its object.
    pub fn allow_with_patch(request_uid: String, patch: &json_patch::Patch) -> Self {
        let mut review = Self::allow(request_uid);
        review.response.patch_type = Some("JSONPatch");
        review.response.patch = Some(ByteString(patch.to_string().into_bytes()));
        review
    }

    /// Denies the request with `request_uid`. The API server returns `status` to its client.
    pub fn deny(request_uid: String, status: Status) -> Self {
        let mut review = Self::allow(request_uid);
        review.response.allowed = false;
        review.response.status = Some(status);
        review
    }
}

#[cfg(test)]
mod tests {
    use serde::de::IgnoredAny;
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn deletion_review_parses_with_null_or_missing_object() {
        let kind = json!({"group": "", "version": "v1", "kind": "Namespace"});
        for request in [
            json!({"uid": "1", "kind": kind, "oldObject": {}, "object": null}),
            json!({"uid": "1", "kind": kind, "oldObject": {}}),
        ] {
            let body = json!({"request": request});
            let review: AdmissionReview<Option<IgnoredAny>, Value> =
                serde_json::from_value(body).unwrap();
            assert!(review.request.object.is_none());
        }
    }

    #[test]
    fn patch_is_serialized_as_base64() {
        let patch = json_patch::Patch::default();
        let review = AdmissionReviewResponse::<()>::allow_with_patch("1".into(), &patch);
        let expected = json!({
            "apiVersion": "admission.k8s.io/v1",
            "kind": "AdmissionReview",
            "response": {"uid": "1", "allowed": true, "patchType": "JSONPatch", "patch": "W10="},
        });
        assert_eq!(json!(review), expected);
    }
}
