//! The chart's ServiceMonitor, alert rules and dashboard, evaluated by a real Prometheus against a
//! running install.

use std::collections::BTreeSet;
use std::process::Stdio;

use dromos_e2e::{
    Cluster, Namespace, SYSTEM_NAMESPACE, build_game_server_spec, build_podless_fleet, get_string,
    wait_until,
};
use http_body_util::{BodyExt, Full};
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::process::{Child, Command};

/// The address is in the cluster's network namespace, where no other test uses this port.
const PROMETHEUS_ADDRESS: &str = "127.0.0.1:19090";

/// Agones's metric names, without the prefix `agones_`.
const AGONES_METRICS: &[&str] = &[
    "gameservers_count",
    "gameservers_total",
    "gameserver_state_duration_bucket",
    "gameservers_allocations_total",
    "fleets_replicas_count",
    "fleet_rollout_percent",
    "fleet_counters",
    "fleet_lists",
    "fleet_autoscalers_able_to_scale",
    "fleet_autoscalers_limited",
    "fleet_autoscalers_current_replicas_count",
    "fleet_autoscalers_desired_replicas_count",
    "fleet_autoscalers_buffer_limits",
    "fleet_autoscalers_buffer_size",
    "gameserver_player_connected_total",
    "gameserver_player_capacity_total",
    "nodes_count",
    "gameservers_node_count_bucket",
    "gameserver_allocations_duration_seconds_bucket",
    "gameserver_allocations_retry_total_bucket",
    "gameserver_creation_duration_bucket",
    "k8s_client_http_request_total",
    "k8s_client_cache_list_total",
    "k8s_client_workqueue_depth",
];

#[tokio::test]
async fn every_dashboard_panel_and_alert_has_series() {
    let ns = Namespace::new("monitoring").await;
    let manifests = render_monitoring_manifests(&ns.cluster).await;
    let find_manifest = |kind: &str| {
        manifests
            .iter()
            .find(|object| object["kind"] == kind)
            .unwrap()
    };
    let rules = &find_manifest("PrometheusRule")["spec"];
    let dashboard: Value =
        serde_json::from_str(get_string(find_manifest("ConfigMap"), "/data/dromos.json")).unwrap();
    let prometheus =
        Prometheus::start(&ns.cluster, &find_manifest("ServiceMonitor")["spec"], rules);

    for role in ["controller", "extensions", "allocator"] {
        prometheus
            .wait_for_series(&format!(
                "up{{service=\"agones-{role}-metrics-service\"}} == 1"
            ))
            .await;
    }
    exhaust_fleet(&ns).await;

    let namespace_matcher = format!("namespace=\"{}\"", ns.name);
    let fleet_matchers = format!("{namespace_matcher}, name=\"watched\", type=\"allocated\"");
    let allocated_query = format!("agones_fleets_replicas_count{{{fleet_matchers}}} == 2");
    prometheus.wait_for_series(&allocated_query).await;
    prometheus
        .wait_for_series(&format!(
            "sum(agones_gameservers_count{{{namespace_matcher}, type=\"Allocated\"}}) == 2"
        ))
        .await;
    prometheus.wait_for_series("sum(dromos_leader) == 1").await;
    for name in AGONES_METRICS {
        prometheus.wait_for_series(&format!("agones_{name}")).await;
    }

    for target in
        iterate_array(&dashboard["panels"]).flat_map(|panel| iterate_array(&panel["targets"]))
    {
        let query = get_string(target, "/expr")
            .replace("$namespace", &ns.name)
            .replace("$fleet", "watched");
        prometheus
            .wait_for_series(&query.replace("$__rate_interval", "5m"))
            .await;
    }

    // An alert that misspells a metric never fires, so each metric that an alert uses must have
    // series.
    let alerts: Vec<_> = iterate_array(&rules["groups"])
        .flat_map(|group| iterate_array(&group["rules"]))
        .collect();
    let identifiers = alerts.iter().flat_map(|alert| {
        get_string(alert, "/expr")
            .split(|character: char| !character.is_alphanumeric() && character != '_')
    });
    let metric_names: BTreeSet<_> = identifiers
        .filter(|identifier| identifier.starts_with("agones_") || identifier.starts_with("dromos_"))
        .collect();
    for name in metric_names {
        prometheus.wait_for_series(name).await;
    }
    for alert in [
        "DromosFleetHasNoReadyServers",
        "DromosAutoscalerIsAtItsMaximum",
    ] {
        prometheus
            .wait_for_series(&format!(
                "ALERTS{{alertname=\"{alert}\", {namespace_matcher}}}"
            ))
            .await;
    }
    let loaded_rules = prometheus
        .send_request("GET", "rules", String::new())
        .await
        .unwrap();
    let rule_health: Vec<_> = iterate_array(&loaded_rules["groups"][0]["rules"])
        .map(|rule| get_string(rule, "/health"))
        .collect();
    assert_eq!(rule_health, vec!["ok"; alerts.len()], "{loaded_rules}");

    ns.fleets().force_delete("watched").await;
    ns.autoscalers().delete("watched").await;
    prometheus
        .wait_for_series("absent({fleet_name=\"watched\"})")
        .await;
}

#[tokio::test]
async fn series_are_removed_with_fleet_of_their_namespace() {
    let deleted_ns = Namespace::new_idle("series").await;
    let remaining_ns = deleted_ns.cluster.create_namespace("series").await;
    let has_series = async |ns: &Namespace| {
        let metrics_page = scrape_leader(&ns.cluster).await;
        let labels = format!("fleet_name=\"f\",namespace=\"{}\"", ns.name);
        metrics_page
            .lines()
            .any(|line| line.starts_with("agones_gameservers_total") && line.contains(&labels))
    };
    for ns in [&deleted_ns, &remaining_ns] {
        ns.create(&build_podless_fleet("f", 1, "192.0.2.1")).await;
        wait_until("the Fleet's series", async || has_series(ns).await).await;
    }
    deleted_ns.fleets().delete("f").await;
    wait_until("the deleted Fleet's series to be removed", async || {
        !has_series(&deleted_ns).await
    })
    .await;
    assert!(has_series(&remaining_ns).await);
}

/// Returns the leading controller's metrics page.
pub async fn scrape_leader(cluster: &Cluster) -> String {
    let uri = format!(
        "http://{}:8080/metrics",
        get_string(&cluster.wait_for_leader().await, "/status/podIP")
    );
    let client = Client::builder(TokioExecutor::new()).build_http::<Full<bytes::Bytes>>();
    let response = client.get(uri.parse().unwrap()).await.unwrap();
    let body = response.into_body().collect().await.unwrap();
    String::from_utf8(body.to_bytes().into()).unwrap()
}

fn iterate_array(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().expect("the value is not an array").iter()
}

async fn render_monitoring_manifests(cluster: &Cluster) -> Vec<Value> {
    let settings = ["serviceMonitor", "prometheusRule", "grafanaDashboard"]
        .map(|component| format!("agones.metrics.{component}.enabled=true"))
        .join(",");
    let helm_args = [
        "template",
        "install/helm/dromos",
        "--values",
        "tests/cluster/values.yaml",
        "--show-only",
        "templates/monitoring.yaml",
        "--set",
        &settings,
    ];
    let yaml = cluster.helm(&helm_args).await.assert_success();
    serde_saphyr::from_multiple(&yaml).unwrap()
}

/// Creates a Fleet that is autoscaled to at most 2 servers, allocates both, and requests a third.
async fn exhaust_fleet(ns: &Namespace) {
    let mut spec = build_game_server_spec(&["READY"]);
    spec["counters"] = json!({"rooms": {"capacity": 4}});
    spec["lists"] = json!({"players": {"capacity": 8}});
    spec["players"] = json!({"initialCapacity": 8});
    let metadata = json!({"name": "watched"});
    let fleet = json!({"template": {"spec": spec}});
    ns.create(&json!({
        "apiVersion": "agones.dev/v1",
        "kind": "Fleet",
        "metadata": metadata,
        "spec": fleet,
    }))
    .await;
    let policy = json!({"type": "Buffer", "buffer": {"bufferSize": 1, "maxReplicas": 2}});
    ns.create(&json!({
        "apiVersion": "autoscaling.agones.dev/v1", "kind": "FleetAutoscaler", "metadata": metadata,
        "spec": {"fleetName": "watched", "policy": policy},
    }))
    .await;
    let request = json!({
        "apiVersion": "allocation.agones.dev/v1", "kind": "GameServerAllocation",
        "spec": {"selectors": [{"matchLabels": {"agones.dev/fleet": "watched"}}]},
    });
    for _ in 0..2 {
        wait_until("an allocation", async || {
            ns.allocations().create(&request).await["status"]["state"] == "Allocated"
        })
        .await;
    }
    assert_eq!(
        ns.allocations().create(&request).await["status"]["state"],
        "UnAllocated"
    );
}

/// A Prometheus process, which is killed on drop.
struct Prometheus {
    _process: Child,
    _config_directory: TempDir,
}

impl Prometheus {
    /// Starts Prometheus with `rules` and the scrape configuration that the Prometheus Operator
    /// would generate from `monitor`.
    fn start(cluster: &Cluster, monitor: &Value, rules: &Value) -> Self {
        let build_keep_rule = |label: String, value: &Value| {
            json!({
                "action": "keep",
                "source_labels": [label],
                "regex": value,
            })
        };
        let endpoint = &monitor["endpoints"][0];
        let mut relabel_configs = vec![
            build_keep_rule(
                "__meta_kubernetes_endpoint_port_name".into(),
                &endpoint["port"],
            ),
            json!({"source_labels": ["__meta_kubernetes_namespace"], "target_label": "namespace"}),
            json!({"source_labels": ["__meta_kubernetes_service_name"], "target_label": "service"}),
        ];
        for (key, value) in monitor["selector"]["matchLabels"].as_object().unwrap() {
            relabel_configs.push(build_keep_rule(
                format!(
                    "__meta_kubernetes_service_label_{}",
                    key.replace(['.', '/'], "_")
                ),
                value,
            ));
        }
        let discovery = json!({
            "role": "endpoints",
            "kubeconfig_file": cluster.kubeconfig(),
            "namespaces": {"names": [SYSTEM_NAMESPACE]},
        });
        let config = json!({
            "global": {"scrape_interval": "2s", "evaluation_interval": "2s"},
            "rule_files": ["rules.json"],
            "scrape_configs": [{
                "job_name": "dromos", "honor_labels": endpoint["honorLabels"],
                "kubernetes_sd_configs": [discovery], "relabel_configs": relabel_configs,
            }],
        });
        let config_directory = TempDir::new().unwrap();
        std::fs::write(
            config_directory.path().join("prometheus.yml"),
            config.to_string(),
        )
        .unwrap();
        std::fs::write(
            config_directory.path().join("rules.json"),
            rules.to_string(),
        )
        .unwrap();
        let mut command = Command::new("prometheus");
        command
            .args([
                "--log.level=error",
                "--web.listen-address",
                PROMETHEUS_ADDRESS,
            ])
            .current_dir(config_directory.path());
        command
            .env_clear()
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        Self {
            _process: command
                .stdin(Stdio::null())
                .kill_on_drop(true)
                .spawn()
                .unwrap(),
            _config_directory: config_directory,
        }
    }

    async fn send_request(&self, method: &str, path: &str, form: String) -> anyhow::Result<Value> {
        let request = http::Request::builder()
            .method(method)
            .uri(format!("http://{PROMETHEUS_ADDRESS}/api/v1/{path}"))
            .header("content-type", "application/x-www-form-urlencoded")
            .body(Full::new(bytes::Bytes::from(form)))?;
        let response = Client::builder(TokioExecutor::new())
            .build_http()
            .request(request)
            .await?;
        let mut response: Value =
            serde_json::from_slice(&response.into_body().collect().await?.to_bytes())?;
        anyhow::ensure!(response["status"] == "success", "{response}");
        Ok(response["data"].take())
    }

    /// Waits until the PromQL `query` returns at least one series.
    async fn wait_for_series(&self, query: &str) {
        let form = format!(
            "query={}",
            percent_encoding::utf8_percent_encode(query, percent_encoding::NON_ALPHANUMERIC)
        );
        wait_until(&format!("series from {query}"), async || {
            let data = self.send_request("POST", "query", form.clone()).await?;
            anyhow::ensure!(
                iterate_array(&data["result"]).next().is_some(),
                "the result was empty"
            );
            Ok(())
        })
        .await;
    }
}
