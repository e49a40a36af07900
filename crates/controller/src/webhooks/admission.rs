//! The mutating and validating webhooks. Each kind defines its defaults and rules in [`Admit`].
//!
//! Objects stay untyped JSON here, because they may be malformed and their unknown fields must be
//! preserved. `dromos check` calls [`apply_defaults`] and [`validate_object`] without a cluster.

use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, State};
use axum::routing::post;
use axum::{Json, Router};
use dromos_api::autoscaler::FleetAutoscaler;
use dromos_api::fleet::{Fleet, GameServerSet};
use dromos_api::{Admit, FieldErrorKind, FieldErrors, GameServer, Settings};
use serde::Serialize;
use serde_json::Value;

use super::review::{AdmissionReview, AdmissionReviewResponse, MAX_REVIEW_BYTES};

type WriteReview = AdmissionReview<Value, Option<Value>>;

/// Returns the routes `/mutate` and `/validate`, which need no API client.
pub fn build_router(settings: Arc<Settings>) -> Router {
    Router::new()
        .route("/mutate", post(handle_mutation))
        .route("/validate", post(handle_validation))
        .layer(DefaultBodyLimit::max(MAX_REVIEW_BYTES))
        .with_state(settings)
}

async fn handle_mutation(
    State(settings): State<Arc<Settings>>,
    Json(AdmissionReview { request }): Json<WriteReview>,
) -> Json<AdmissionReviewResponse> {
    let name = get_name(&request.object);
    let _span = tracing::info_span!("mutate", kind = request.kind.kind, name).entered();
    let defaulted_object = apply_defaults(&request.object, request.old_object.as_ref(), &settings);
    let patch = json_patch::diff(&request.object, &defaulted_object);
    Json(AdmissionReviewResponse::allow_with_patch(
        request.uid,
        &patch,
    ))
}

async fn handle_validation(
    State(settings): State<Arc<Settings>>,
    Json(AdmissionReview { request }): Json<WriteReview>,
) -> Json<AdmissionReviewResponse<impl Serialize>> {
    let name = get_name(&request.object);
    let _span = tracing::info_span!("validate", kind = request.kind.kind, name).entered();
    let errors = validate_object(&request.object, request.old_object.as_ref(), &settings);
    if errors.is_empty() {
        return Json(AdmissionReviewResponse::allow(request.uid));
    }
    let status = errors.to_status(&request.kind.group, &request.kind.kind, name);
    Json(AdmissionReviewResponse::deny(request.uid, status))
}

/// Returns `object` with its defaults. An object of an unknown kind is returned unchanged. So is
/// one that does not parse, because the schema validation that follows reports every field of a
/// wrong type, while parsing would report only the first.
pub fn apply_defaults(object: &Value, old_object: Option<&Value>, settings: &Settings) -> Value {
    let mut defaulted_object = object.clone();
    if let Some(rules) = KindRules::find(object)
        && let Some(defaults) = (rules.compute_defaults)(object, old_object, settings)
    {
        merge_defaults(&mut defaulted_object, defaults);
    }
    defaulted_object
}

/// Returns the errors of `object`, which must already have its defaults.
pub fn validate_object(
    object: &Value,
    old_object: Option<&Value>,
    settings: &Settings,
) -> FieldErrors {
    // Validation must never block the removal of a finalizer.
    let is_deleting = !object["metadata"]["deletionTimestamp"].is_null();
    match KindRules::find(object) {
        Some(rules) if !is_deleting => (rules.validate)(object, old_object, settings),
        _ => FieldErrors::default(),
    }
}

/// The [`Admit`] implementation of one kind, with the type erased.
struct KindRules {
    compute_defaults: fn(&Value, Option<&Value>, &Settings) -> Option<Value>,
    validate: fn(&Value, Option<&Value>, &Settings) -> FieldErrors,
}

impl KindRules {
    fn find(object: &Value) -> Option<Self> {
        match object["kind"].as_str()? {
            "GameServer" => Some(Self::new::<GameServer>()),
            "GameServerSet" => Some(Self::new::<GameServerSet>()),
            "Fleet" => Some(Self::new::<Fleet>()),
            "FleetAutoscaler" => Some(Self::new::<FleetAutoscaler>()),
            _ => None,
        }
    }

    fn new<T: Admit>() -> Self {
        Self {
            compute_defaults: compute_defaults_as::<T>,
            validate: validate_as::<T>,
        }
    }
}

/// Returns `None` if `object` does not parse as `T`.
fn compute_defaults_as<T: Admit>(
    object: &Value,
    old_object: Option<&Value>,
    settings: &Settings,
) -> Option<Value> {
    let object: T = parse_object(object)?;
    let old_object = old_object.and_then(parse_object);
    Some(object.defaults(old_object.as_ref(), settings))
}

fn validate_as<T: Admit>(
    object: &Value,
    old_object: Option<&Value>,
    settings: &Settings,
) -> FieldErrors {
    match serde_path_to_error::deserialize::<_, T>(object) {
        Ok(object) => {
            let old_object = old_object.and_then(parse_object);
            object.validate(old_object.as_ref(), settings)
        }
        Err(parse_error) => {
            let mut errors = FieldErrors::default();
            errors.add(
                FieldErrorKind::Invalid,
                parse_error.path(),
                parse_error.inner(),
            );
            errors
        }
    }
}

fn parse_object<T: Admit>(object: &Value) -> Option<T> {
    T::deserialize(object).ok()
}

fn get_name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap_or_default()
}

/// Merges objects key by key, and replaces any other value. Unlike a JSON merge patch it keeps
/// nulls, because a default status lists its empty fields.
fn merge_defaults(target: &mut Value, defaults: Value) {
    match (target, defaults) {
        (Value::Object(target_fields), Value::Object(default_fields)) => {
            for (key, default) in default_fields {
                merge_defaults(target_fields.entry(key).or_insert(Value::Null), default);
            }
        }
        (target, default) => *target = default,
    }
}
