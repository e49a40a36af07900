//! The chart's health checks for Argo CD.

use std::fs;

use dromos_e2e::{
    CommandOutput, Namespace, build_autoscaler, build_buffer_policy, build_fleet,
    build_game_server, get_name, get_project_path, get_string, merge_json, wait_until,
};
use serde_json::{Value, json};
use tokio::process::Command;

use crate::common::CHART_PATH;

fn format_lua_literal(value: &Value) -> String {
    let entries: Vec<String> = match value {
        Value::Null => return "nil".into(),
        Value::Array(items) => items.iter().map(format_lua_literal).collect(),
        Value::Object(fields) => fields
            .iter()
            .map(|(key, field)| format!("[{}] = {}", json!(key), format_lua_literal(field)))
            .collect(),
        scalar => return scalar.to_string(),
    };
    format!("{{{}}}", entries.join(", "))
}

/// Runs the object's health check in Lua 5.1, with only the globals `obj` and `ipairs`, and returns
/// its status.
async fn evaluate_health(object: &Value) -> String {
    let patch_text =
        fs::read_to_string(get_project_path(CHART_PATH).join("gitops/argocd-health.yaml")).unwrap();
    let patch: Value = serde_saphyr::from_str(&patch_text).unwrap();
    let group = get_string(object, "/apiVersion").trim_end_matches("/v1");
    let script = get_string(
        &patch,
        &format!(
            "/data/resource.customizations.health.{group}_{}",
            get_string(object, "/kind")
        ),
    );
    let globals = format!("{{ipairs = ipairs, obj = {}}}", format_lua_literal(object));
    let program = format!(
        "local function check()\n{script}\nend\nio.write(setfenv(check, {globals})().status)"
    );
    CommandOutput::capture(Command::new("lua5.1").arg("-"), &program)
        .await
        .assert_success()
}

#[tokio::test]
async fn argocd_health_follows_status() {
    let build_status = |generation: u32, conditions: &[(&str, &str)]| {
        let conditions = conditions.iter().map(|(condition_type, status)| {
            json!({"type": condition_type, "status": status, "observedGeneration": generation})
        });
        json!({"observedGeneration": generation, "conditions": conditions.collect::<Vec<_>>()})
    };
    let fleet = build_fleet("duel", 1, &[]);
    let autoscaler = build_autoscaler("duel", build_buffer_policy(1, 2), 30);
    let server = build_game_server("duel", &[]);
    let cases = [
        (&fleet, Value::Null, "Progressing"),
        (&fleet, build_status(1, &[("Ready", "True")]), "Progressing"),
        (
            &fleet,
            build_status(2, &[("Ready", "False"), ("Stalled", "False")]),
            "Progressing",
        ),
        (
            &fleet,
            build_status(2, &[("Ready", "True"), ("Stalled", "False")]),
            "Healthy",
        ),
        (
            &fleet,
            build_status(2, &[("Ready", "True"), ("Stalled", "True")]),
            "Degraded",
        ),
        (
            &fleet,
            build_status(2, &[("Reconciling", "False"), ("Stalled", "False")]),
            "Healthy",
        ),
        (
            &fleet,
            build_status(2, &[("Reconciling", "True"), ("Stalled", "False")]),
            "Progressing",
        ),
        (&autoscaler, Value::Null, "Progressing"),
        (
            &autoscaler,
            build_status(1, &[("Ready", "False")]),
            "Progressing",
        ),
        (
            &autoscaler,
            build_status(2, &[("Ready", "True")]),
            "Healthy",
        ),
        (
            &autoscaler,
            build_status(2, &[("Ready", "False")]),
            "Degraded",
        ),
        (&server, Value::Null, "Progressing"),
        (&server, json!({"state": "Scheduled"}), "Progressing"),
        (&server, json!({"state": "Allocated"}), "Healthy"),
        (&server, json!({"state": "Unhealthy"}), "Degraded"),
    ];
    for (object, status, expected) in cases {
        let object = merge_json(
            object.clone(),
            json!({"metadata": {"generation": 2}, "status": status}),
        );
        assert_eq!(
            evaluate_health(&object).await,
            expected,
            "{} with status {status}",
            object["kind"]
        );
    }
}

/// Checks the scripts against the status that the controller writes. The Fleet must have one
/// replica.
pub async fn verify_argocd_health(ns: &Namespace, fleet_name: &str, server_name: &str) {
    let autoscaler = ns
        .create(&build_autoscaler(fleet_name, build_buffer_policy(1, 2), 30))
        .await;
    let autoscaler_name = get_name(&autoscaler);
    for (objects, name) in [
        (ns.fleets(), fleet_name),
        (ns.autoscalers(), autoscaler_name),
        (ns.game_servers(), server_name),
    ] {
        let description = format!("{}/{name} to be Healthy", objects.path());
        wait_until(&description, async || {
            evaluate_health(&objects.get(name).await).await == "Healthy"
        })
        .await;
    }
    ns.autoscalers().delete(autoscaler_name).await;
}
