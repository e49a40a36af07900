//! The admission webhooks: defaulting, validation and the deletion guard.

pub mod admission;
mod guard;
mod review;

use std::sync::Arc;

use axum::Router;
use dromos_api::Settings;
use dromos_k8s::ApiClient;

/// Returns the routes of all webhooks: `/mutate`, `/validate` and `/guard/*`.
pub fn build_router(client: ApiClient, settings: Arc<Settings>) -> Router {
    let admission_router = admission::build_router(settings.clone());
    admission_router.merge(guard::build_router(client, settings))
}
