//! FleetAutoscalers on a real cluster, with Fleets of development servers.

mod buffer_policies;
mod external_policies;
mod timing;

use dromos_e2e::Namespace;
use serde_json::{Value, json};

use crate::fleet::{FLEET_NAME, build_development_fleet};

/// A sync interval that exceeds every test's duration, so only events trigger a run after the
/// first.
const LONG_SYNC_INTERVAL_SECONDS: u32 = 3600;

/// Creates a Fleet with 0 replicas and the server spec `server_spec`, and then `autoscaler`.
async fn create_autoscaled_fleet(ns: &Namespace, server_spec: Value, autoscaler: Value) {
    ns.create(&build_development_fleet(
        0,
        json!({"template": {"spec": server_spec}}),
    ))
    .await;
    ns.create(&autoscaler).await;
}

async fn patch_policy(ns: &Namespace, policy: Value) {
    ns.autoscalers()
        .patch(FLEET_NAME, json!({"spec": {"policy": policy}}))
        .await;
}

/// Waits until `field` of the autoscaler's status equals `expected`, and returns the status.
async fn wait_for_status_field(ns: &Namespace, field: &str, expected: Value) -> Value {
    let has_value = |autoscaler: &Value| autoscaler["status"][field] == expected;
    let mut autoscaler = ns
        .autoscalers()
        .wait_until(FLEET_NAME, field, has_value)
        .await;
    autoscaler["status"].take()
}
