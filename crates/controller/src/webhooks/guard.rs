//! The deletion guard: admission webhooks that reject a DELETE which would end a match or orphan
//! game servers.
//!
//! | Path | Objects | Rejected while |
//! |---|---|---|
//! | `/guard/owners` | Fleets and GameServerSets | One of their servers is Allocated or Reserved |
//! | `/guard/definitions` | Dromos's CRDs | Any server is Allocated or Reserved |
//! | `/guard/system` | System namespace, Deployments and their dependencies | Any server exists |
//!
//! The chart's `matchConditions` select the objects, and exempt annotated and terminating ones.

mod decision;
mod install;
mod owners;
mod reader;

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{DefaultBodyLimit, State};
use axum::routing::post;
use axum::{Json, Router};
use dromos_api::{Settings, names};
use dromos_core::model::Meta;
use dromos_k8s::{ApiClient, ApiError};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use tokio::time::timeout;
use tracing::Instrument;

use super::review::{AdmissionReview, AdmissionReviewResponse, MAX_REVIEW_BYTES};
use decision::Decision;
use reader::UncachedReader;

/// Less than the webhooks' `timeoutSeconds` of 30, after which `failurePolicy: Ignore` would allow
/// the deletion.
const REVIEW_TIMEOUT: Duration = Duration::from_secs(28);

type DeleteReview = AdmissionReview<Option<IgnoredAny>, DeletedObject>;

/// The review's `oldObject`. It is the only source of the name, because the request of a
/// `deletecollection` has none.
#[derive(Deserialize)]
struct DeletedObject {
    kind: String,
    metadata: Meta,
}

/// The `status` of a denial.
#[derive(Serialize)]
struct DenialStatus {
    code: u16,
    reason: &'static str,
    message: String,
}

#[derive(Clone, Copy)]
enum Rule {
    Owners,
    Definitions,
    System,
}

pub fn build_router(client: ApiClient, settings: Arc<Settings>) -> Router {
    let build_route = |rule| post(move |reader, review| handle_review(rule, reader, review));
    Router::new()
        .route("/guard/owners", build_route(Rule::Owners))
        .route("/guard/definitions", build_route(Rule::Definitions))
        .route("/guard/system", build_route(Rule::System))
        .layer(DefaultBodyLimit::max(MAX_REVIEW_BYTES))
        .with_state(Arc::new(UncachedReader::new(client, settings)))
}

/// Denies the deletion if `rule` rejects it, and also if the check fails or times out.
async fn handle_review(
    rule: Rule,
    State(reader): State<Arc<UncachedReader>>,
    Json(AdmissionReview { request }): Json<DeleteReview>,
) -> Json<AdmissionReviewResponse<DenialStatus>> {
    let object = &request.old_object;
    let key = &object.metadata.key;
    let span = tracing::info_span!("guard_deletion", kind = object.kind, object = %key);
    let check = check_deletion(&reader, rule, object).instrument(span);
    let cause = match timeout(REVIEW_TIMEOUT, check).await {
        Ok(Ok(Decision::Allow)) => return Json(AdmissionReviewResponse::allow(request.uid)),
        Ok(Ok(Decision::Reject { cause })) => cause,
        Ok(Err(error)) => format!(
            "the check for live matches failed: {}. Try again",
            error.kind
        ),
        Err(_) => format!(
            "the check for live matches failed: no response from the API server within \
             {REVIEW_TIMEOUT:?}. Try again"
        ),
    };
    let message = format!(
        "{} {} cannot be deleted: {cause}. To delete it regardless, annotate it with {}: \"true\"",
        object.kind,
        key.name,
        names::FORCE_DELETE_ANNOTATION,
    );
    let status = DenialStatus {
        code: 403,
        reason: "Forbidden",
        message,
    };
    Json(AdmissionReviewResponse::deny(request.uid, status))
}

async fn check_deletion(
    reader: &UncachedReader,
    rule: Rule,
    object: &DeletedObject,
) -> Result<Decision, ApiError> {
    match rule {
        Rule::Owners => owners::check_owner(reader, &object.kind, &object.metadata).await,
        Rule::Definitions => install::check_crd(reader).await,
        Rule::System => install::check_system_object(reader, &object.metadata).await,
    }
}
