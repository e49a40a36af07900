//! Installs Dromos, or Agones for comparison.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::{
    Cluster, CommandOutput, build_game_server, get_agones_binary_path, get_name, get_string,
    merge_json, wait_until,
};

pub const SYSTEM_NAMESPACE: &str = "agones-system";

/// The system under test.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum System {
    Dromos,
    Agones,
    /// Agones with its rate limits and batch delays removed, and only errors logged.
    TunedAgones,
    /// Tuned Agones with the feature gate `ProcessorAllocator`, which changes only allocation.
    ProcessorAgones,
}

impl System {
    pub fn name(self) -> &'static str {
        match self {
            Self::Dromos => "Dromos",
            Self::Agones => "Agones",
            Self::TunedAgones => "Agones, tuned",
            Self::ProcessorAgones => "Agones, tuned, with its processor",
        }
    }
}

/// Resolves `relative` in the Agones checkout that `AGONES_SOURCE` names.
pub fn get_agones_source_path(relative: &str) -> PathBuf {
    PathBuf::from(
        std::env::var_os("AGONES_SOURCE").expect("AGONES_SOURCE must name a checkout of Agones"),
    )
    .join(relative)
}

/// The minor version of the Agones checkout, such as 63 for 1.63.0.
pub fn read_agones_minor_version() -> u32 {
    let path = get_agones_source_path("install/helm/agones/Chart.yaml");
    let chart = std::fs::read_to_string(&path)
        .unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    let version = chart
        .lines()
        .find_map(|line| line.strip_prefix("version: "));
    let minor_version = version.and_then(|version| version.split('.').nth(1)?.parse().ok());
    minor_version.unwrap_or_else(|| panic!("{} has no valid version", path.display()))
}

impl Cluster {
    /// Installs or upgrades `system`, and waits until it is ready. `values` override the Helm
    /// values that this cluster needs.
    pub async fn install(&self, system: System, values: Value) {
        match system {
            System::Dromos => {
                self.helm_install(
                    "dromos",
                    "install/helm/dromos",
                    &[],
                    merge_json(build_base_values(), values),
                )
                .await
            }
            _ => self.install_agones(system, values).await,
        }
        self.wait_for_system_ready().await;
    }

    async fn install_agones(&self, system: System, mut values: Value) {
        let is_tuned = system != System::Agones;
        let has_processor = system == System::ProcessorAgones;
        if has_processor {
            let processor = json!({
                "replicas": 1,
                "pullInterval": "5ms",
                "allocationBatchWaitTime": "5ms",
                "logLevel": "error",
            });
            let processor_values = json!({
                "featureGates": "ProcessorAllocator=true",
                "allocator": {"processor": processor},
            });
            values = merge_json(json!({"agones": processor_values}), values);
        }
        let mut components = vec!["controller", "extensions", "allocator"];
        if has_processor {
            components.push("processor");
        }
        for component in components {
            self.build_image_from_binary(
                &format!("local/agones-{component}:dev"),
                &get_agones_binary_path(component),
                &[],
            )
            .await;
        }
        let has_plural_flag = read_agones_minor_version() >= 61;
        let rate_limit_flag = if has_plural_flag {
            "--requests-rate-limit=1ms"
        } else {
            "--request-rate-limit=1ms"
        };
        let sidecar_args: &[&str] = if is_tuned { &[rate_limit_flag] } else { &[] };
        self.build_image_from_binary(
            "local/agones-sdk:dev",
            &get_agones_binary_path("sdk-server"),
            sidecar_args,
        )
        .await;
        let component_values = if is_tuned {
            json!({
                "apiServerQPS": 10000,
                "apiServerQPSBurst": 10000,
                "allocationBatchWaitTime": "5ms",
                "logLevel": "error",
            })
        } else {
            json!({})
        };
        let required_values = json!({"agones": {
            // Any other product makes it probe a cloud's metadata address.
            "cloudProduct": "generic",
            "crds": {"cleanupOnDelete": false},
            "controller": component_values,
            "extensions": component_values,
            "allocator": component_values,
        }});
        let chart = get_agones_source_path("install/helm/agones");
        let values = merge_json(merge_json(build_base_values(), required_values), values);
        self.helm_install(
            "agones",
            &chart.to_string_lossy(),
            &["--server-side=false"],
            values,
        )
        .await;
    }

    async fn helm_install(&self, release: &str, chart: &str, flags: &[&str], values: Value) {
        let mut helm = self.build_command("helm");
        helm.args([
            "upgrade",
            "--install",
            release,
            chart,
            "--namespace",
            SYSTEM_NAMESPACE,
            "--create-namespace",
        ]);
        CommandOutput::capture(
            helm.args(["--wait", "--values", "-"]).args(flags),
            &values.to_string(),
        )
        .await
        .assert_success();
    }

    /// Waits until every replica is ready, and both the webhooks and the allocation API respond.
    pub async fn wait_for_system_ready(&self) {
        let deployments = self.objects_in(SYSTEM_NAMESPACE, "apps/v1", "Deployment");
        wait_until("the system to be ready", async || {
            for deployment in deployments.list().await {
                let desired_replicas = &deployment["spec"]["replicas"];
                let status = &deployment["status"];
                let is_observed =
                    status["observedGeneration"] == deployment["metadata"]["generation"];
                let is_rolled_out = ["replicas", "updatedReplicas", "readyReplicas"]
                    .iter()
                    .all(|field| status[field].as_u64().unwrap_or(0) == *desired_replicas);
                if !is_observed || !is_rolled_out {
                    return Err(format!("{} had {status}", get_name(&deployment)));
                }
            }
            let discovery = self
                .request("GET", "/apis/allocation.agones.dev/v1", &Value::Null)
                .await;
            let path = "/apis/agones.dev/v1/namespaces/default/gameservers?dryRun=All";
            let dry_run = self
                .request("POST", path, &build_game_server("probe", &[]))
                .await;
            match discovery.and(dry_run) {
                // The webhook responds with 422 if games may not run in this namespace.
                Err(error) if error.code != 422 => Err(error.to_string()),
                _ => Ok(()),
            }
        })
        .await;
    }

    /// Lists the non-terminating Pods of `role`: `controller`, `extensions` or `allocator`.
    pub async fn list_system_pods(&self, role: &str) -> Vec<Value> {
        let mut pods = self.objects_in(SYSTEM_NAMESPACE, "v1", "Pod").list().await;
        let prefix = format!("agones-{role}-");
        pods.retain(|pod| {
            get_name(pod).starts_with(&prefix) && pod["metadata"]["deletionTimestamp"].is_null()
        });
        pods
    }

    /// Waits for a controller Pod to hold the Lease, and returns it. Agones's Lease names no Pod.
    pub async fn wait_for_leader(&self) -> Value {
        wait_until("a controller to hold the Lease", async || {
            let leases = self
                .objects_in(SYSTEM_NAMESPACE, "coordination.k8s.io/v1", "Lease")
                .list()
                .await;
            let is_leader = |pod: &Value| {
                leases.iter().any(|lease| {
                    get_string(lease, "/spec/holderIdentity").starts_with(get_name(pod))
                })
            };
            self.list_system_pods("controller")
                .await
                .into_iter()
                .find(is_leader)
        })
        .await
    }
}

fn build_base_values() -> Value {
    json!({"agones": {
        "image": {"registry": "local", "tag": "dev"},
        "allocator": {"service": {"serviceType": "ClusterIP"}},
        "ping": {"install": false},
    }})
}
