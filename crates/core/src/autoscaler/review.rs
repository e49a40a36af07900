//! The FleetAutoscaleReview JSON that webhooks and Wasm plugins receive and return.

use dromos_api::Map;
use dromos_api::fleet::FleetStatus;
use serde::{Deserialize, Serialize};

use crate::fleet::{FleetView, compute_fleet_counts};

/// Why the response of a webhook or a Wasm plugin is invalid.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ReviewError {
    /// The response does not parse. The parser's message is omitted, because it quotes the
    /// response, which the autoscaler's author may have no right to read.
    #[error("the reply is not a FleetAutoscaleReview (line {line}, column {column})")]
    Malformed {
        /// The line of the parse error.
        line: usize,
        /// The column of the parse error.
        column: usize,
    },
    /// `response` is missing or null.
    #[error("the reply lacks the required 'response' field")]
    MissingResponse,
    /// `response.scale` is true, and `response.replicas` is missing or null.
    #[error("the reply sets 'response.scale' but lacks the required 'response.replicas' field")]
    MissingReplicas,
    /// `response.replicas` has this negative value.
    #[error("the reply asks for {0} replicas")]
    NegativeReplicas(i32),
}

#[derive(Serialize)]
struct OutgoingReview<'a> {
    request: ScaleRequest<'a>,
    /// Always null.
    response: (),
}

#[derive(Serialize)]
struct ScaleRequest<'a> {
    uid: &'a str,
    name: &'a str,
    namespace: &'a str,
    status: FleetStatus,
    labels: &'a Map,
    annotations: &'a Map,
}

#[derive(Deserialize)]
struct IncomingReview {
    #[serde(alias = "Response")]
    response: Option<ScaleResponse>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ScaleResponse {
    #[serde(alias = "Scale")]
    scale: bool,
    #[serde(alias = "Replicas")]
    replicas: Option<i32>,
}

pub fn encode_request(view: &FleetView, request_uid: &str) -> Vec<u8> {
    let meta = &view.fleet.meta;
    let review = OutgoingReview {
        request: ScaleRequest {
            uid: request_uid,
            name: &meta.key.name,
            namespace: &meta.key.namespace,
            status: compute_fleet_counts(view),
            labels: &meta.labels,
            annotations: &meta.annotations,
        },
        response: (),
    };
    // A `Value` sorts its keys, so the bytes do not depend on the order of the fields above.
    let sorted_review = serde_json::to_value(review).expect("a review has string keys");
    sorted_review.to_string().into_bytes()
}

/// Returns `response.replicas`, or `None` if `response.scale` is false.
pub fn parse_response(body: &[u8]) -> Result<Option<i64>, ReviewError> {
    let review: IncomingReview =
        serde_json::from_slice(body).map_err(|error| ReviewError::Malformed {
            line: error.line(),
            column: error.column(),
        })?;
    let response = review.response.ok_or(ReviewError::MissingResponse)?;
    if !response.scale {
        return Ok(None);
    }
    let replicas = response.replicas.ok_or(ReviewError::MissingReplicas)?;
    if replicas < 0 {
        return Err(ReviewError::NegativeReplicas(replicas));
    }
    Ok(Some(replicas.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn get_error_message(body: &str) -> String {
        parse_response(body.as_bytes()).unwrap_err().to_string()
    }

    #[test]
    fn response_scales_only_with_scale_true_and_valid_replicas() {
        assert_eq!(
            parse_response(br#"{"response": {"scale": true, "replicas": 4}}"#),
            Ok(Some(4))
        );
        assert_eq!(
            parse_response(br#"{"response": {"scale": false, "replicas": 4}}"#),
            Ok(None)
        );
        assert_eq!(
            get_error_message("{}"),
            "the reply lacks the required 'response' field"
        );
        assert_eq!(
            get_error_message(r#"{"response": {"scale": true, "replicas": -1}}"#),
            "the reply asks for -1 replicas"
        );
        for body in [
            r#"{"response": {"scale": true, "replica": 6}}"#,
            r#"{"response": {"scale": true, "replicas": null}}"#,
        ] {
            let message = get_error_message(body);
            assert!(message.contains("'response.replicas'"), "{body}");
        }
        assert!(!get_error_message(r#"{"response": "secret"}"#).contains("secret"));
    }
}
