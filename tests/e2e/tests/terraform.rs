//! The Terraform module that installs the chart, on a real cluster. `cargo xtask terraform` tests
//! the other modules.

use std::fs;

use dromos_e2e::{
    Cluster, ClusterOptions, CommandOutput, SYSTEM_NAMESPACE, build_game_server,
    get_build_directory, get_project_path, wait_until,
};
use serde_json::json;
use tempfile::TempDir;

/// Simulates a cloud's finalizer, which keeps a Service until its load balancer is deleted.
const CLOUD_FINALIZER: &str = "example.com/load-balancer";

struct TerraformProject {
    cluster: Cluster,
    directory: TempDir,
}

impl TerraformProject {
    /// Creates a project with the examples' structure, with a stub for the cloud's module.
    async fn new(cluster: &Cluster) -> Self {
        let project = Self {
            cluster: cluster.clone(),
            directory: TempDir::new().unwrap(),
        };
        let values = json!({
            "agones": {
                "image": {"tag": "dev"},
                "controller": {"replicas": 1},
                "extensions": {"replicas": 1},
                "allocator": {"replicas": 1},
                "ping": {"install": false},
            },
        });
        let root_module = json!({
            "provider": {"helm": {"kubernetes": {"config_path": cluster.kubeconfig()}}},
            "variable": {"chart_version": {"default": null}},
            "resource": {"terraform_data": {"cluster": {}}},
            "module": {"dromos": {
                "source": "./install/terraform/modules/helm",
                "chart_version": "${var.chart_version}",
                "image_registry": "local",
                "port_ranges": {"default": [7500, 7500]},
                "values": [values.to_string()],
                "timeout_seconds": 180,
                "depends_on": ["terraform_data.cluster"],
            }},
        });
        fs::write(
            project.directory.path().join("main.tf.json"),
            root_module.to_string(),
        )
        .unwrap();
        std::os::unix::fs::symlink(
            get_project_path("install"),
            project.directory.path().join("install"),
        )
        .unwrap();
        let plugin_directory = get_build_directory().join("../tofu/plugins");
        project
            .run_tofu(&["init", "-plugin-dir", &plugin_directory.to_string_lossy()])
            .await
            .assert_success();
        project
    }

    async fn run_tofu(&self, args: &[&str]) -> CommandOutput {
        let binary = get_build_directory().join("../tofu/bin/tofu");
        assert!(
            binary.exists(),
            "OpenTofu is missing: run `cargo xtask terraform`"
        );
        let mut command = self.cluster.build_command(binary);
        command
            .arg(format!("-chdir={}", self.directory.path().display()))
            .args(args)
            .arg("-no-color");
        CommandOutput::capture(command.env("TF_CLI_CONFIG_FILE", "/dev/null"), "").await
    }

    async fn has_cluster(&self) -> bool {
        self.run_tofu(&["show"])
            .await
            .assert_success()
            .contains("terraform_data.cluster")
    }
}

#[tokio::test]
async fn apply_installs_system_and_destroy_removes_it_before_cluster() {
    let cluster = Cluster::start(ClusterOptions {
        has_audit_log: false,
        ..ClusterOptions::default()
    })
    .await;
    cluster.enter_network();
    let project = TerraformProject::new(&cluster).await;
    let services = cluster.objects_in(SYSTEM_NAMESPACE, "v1", "Service");

    let rejection = project
        .run_tofu(&["plan", "-var=chart_version=9.9.9"])
        .await
        .assert_failure();
    assert!(rejection.contains("9.9.9"), "{rejection}");

    let add_load_balancer = async {
        wait_until("the allocator's Service", async || {
            services.find("agones-allocator").await
        })
        .await;
        services
            .patch(
                "agones-allocator",
                json!({"metadata": {"finalizers": [CLOUD_FINALIZER]}}),
            )
            .await;
        let status = json!({
            "status": {"loadBalancer": {"ingress": [{"hostname": "allocator.example.com"}]}},
        });
        services.patch("agones-allocator/status", status).await;
    };
    let apply = async {
        project
            .run_tofu(&["apply", "-auto-approve"])
            .await
            .assert_success()
    };
    tokio::join!(apply, add_load_balancer);
    project
        .run_tofu(&["plan", "-detailed-exitcode"])
        .await
        .assert_success();

    cluster.wait_for_system_ready().await;
    let ns = cluster.default_namespace();
    let game = ns.start_game(&build_game_server("a", &["READY"])).await;
    assert_eq!(game.0.port(), 7500);

    game.send_command("ALLOCATE").await;
    ns.wait_for_state("a", "Allocated").await;
    project
        .run_tofu(&["destroy", "-auto-approve"])
        .await
        .assert_failure();
    assert!(
        project.has_cluster().await,
        "the cluster was destroyed during a match"
    );
    game.send_command("READY").await;
    ns.wait_for_state("a", "Ready").await;

    let remove_load_balancer = async {
        services
            .wait_until("agones-allocator", "deleted", |service| {
                !service["metadata"]["deletionTimestamp"].is_null()
            })
            .await;
        let pods = cluster.objects_in(SYSTEM_NAMESPACE, "v1", "Pod");
        wait_until("the system's Pods to be deleted", async || {
            pods.list().await.is_empty()
        })
        .await;
        assert!(
            project.has_cluster().await,
            "the cluster was destroyed before its load balancer"
        );
        services
            .patch(
                "agones-allocator",
                json!({"metadata": {"finalizers": null}}),
            )
            .await;
    };
    let destroy = async {
        project
            .run_tofu(&["destroy", "-auto-approve"])
            .await
            .assert_success()
    };
    tokio::join!(destroy, remove_load_balancer);
    assert!(!project.has_cluster().await);
    assert!(services.list().await.is_empty());
    assert!(ns.pods().list().await.is_empty());
}
