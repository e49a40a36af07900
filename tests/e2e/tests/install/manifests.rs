//! The plain manifests, applied and deleted with kubectl as docs/install.md describes.

use dromos_e2e::{
    Cluster, CommandOutput, Namespace, SYSTEM_NAMESPACE, build_fleet, build_game_server,
    build_podless_fleet, get_build_directory, get_name, wait_until,
};
use serde_json::{Value, json};

use crate::common::{
    assert_uninstalled, build_test_values, create_remote_policy, get_pod_identity,
};
use crate::matchmaker::Matchmaker;
use crate::rendering::render_chart;
use crate::workload::{assert_echo, create_and_allocate};

pub struct Manifests {
    cluster: Cluster,
    yaml: String,
}

impl Manifests {
    pub async fn render(cluster: &Cluster) -> Self {
        let values = build_test_values(json!({}));
        let definitions = render_chart(&["--show-only=templates/definitions.yaml"], &values)
            .await
            .assert_success();
        let labels = json!({"pod-security.kubernetes.io/enforce": "restricted"});
        let metadata = json!({"name": SYSTEM_NAMESPACE, "labels": labels});
        let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata});
        let system_manifests =
            render_chart(&["--no-hooks", "--set=agones.crds.install=false"], &values)
                .await
                .assert_success();
        Self {
            cluster: cluster.clone(),
            yaml: format!("{definitions}\n---\n{namespace}\n{system_manifests}"),
        }
    }

    pub async fn apply(&self) {
        self.cluster
            .kubectl_with_input(&["apply", "--filename=-"], &self.yaml)
            .await
            .assert_success();
        self.cluster.wait_for_system_ready().await;
    }

    async fn delete(&self) -> CommandOutput {
        let arguments = [
            "delete",
            "--ignore-not-found",
            "--timeout=120s",
            "--filename=-",
        ];
        self.cluster
            .kubectl_with_input(&arguments, &self.yaml)
            .await
    }

    /// Each `kubectl delete` is rejected, the game continues, and allocation works without another
    /// apply.
    pub async fn check_delete_during_match(&self, ns: &Namespace) {
        let game = ns.start_game(&build_game_server("match", &["READY"])).await;
        game.send_command("ALLOCATE").await;
        let is_running = |pod: &Value| pod["status"]["containerStatuses"][0]["started"] == true;
        let initial_pod =
            get_pod_identity(&ns.pods().wait_until("match", "running", is_running).await);
        let get_admission_objects = |kind| {
            self.cluster
                .objects("admissionregistration.k8s.io/v1", kind)
        };
        let has_ca_bundle = |configuration: &Value| {
            configuration["webhooks"][0]["clientConfig"]["caBundle"].is_string()
        };
        for _ in 0..2 {
            let rejection = self.delete().await.assert_failure();
            assert!(
                rejection.contains(&format!("{}/match", ns.name)),
                "{rejection}"
            );
            for (kind, name) in [
                (
                    "ValidatingWebhookConfiguration",
                    "agones-validation-webhook",
                ),
                ("MutatingWebhookConfiguration", "agones-mutation-webhook"),
            ] {
                get_admission_objects(kind)
                    .wait_until(name, "restored", has_ca_bundle)
                    .await;
            }
            for kind in [
                "ValidatingAdmissionPolicy",
                "ValidatingAdmissionPolicyBinding",
            ] {
                get_admission_objects(kind)
                    .wait_until("dromos-sidecar", "restored", |_| true)
                    .await;
            }
            let path = format!("/api/v1/namespaces/{SYSTEM_NAMESPACE}?dryRun=All");
            wait_until("the guard to apply", async || {
                self.cluster
                    .request("DELETE", &path, &Value::Null)
                    .await
                    .is_err()
            })
            .await;
        }
        assert_echo(game, "ECHO still here").await;
        assert_eq!(get_pod_identity(&ns.pods().get("match").await), initial_pod);
        self.cluster.wait_for_system_ready().await;
        create_and_allocate(
            ns,
            &Matchmaker::with_default_certificates(&self.cluster).await,
            "after-delete",
        )
        .await;
        // This restores the priority class, without which no new Pod of the system starts.
        self.apply().await;
    }

    /// One `kubectl delete` removes the install, its idle servers and every object that the
    /// controller created.
    pub async fn check_delete_while_idle(&self, ns: &Namespace) {
        for server in ns.game_servers().list().await {
            ns.game_servers().delete(get_name(&server)).await;
        }
        ns.create(&build_fleet("idle", 1, &["READY"])).await;
        create_remote_policy(ns).await;
        wait_for_garbage_collector(ns).await;
        ns.fleets()
            .wait_until("idle", "ready", |fleet| {
                fleet["status"]["readyReplicas"] == 1
            })
            .await;

        self.delete().await.assert_success();
        assert_uninstalled(&self.cluster).await;
        assert!(
            self.cluster
                .objects("v1", "Namespace")
                .find(SYSTEM_NAMESPACE)
                .await
                .is_none()
        );
        assert_eq!(ns.pods().list().await, [Value::Null; 0]);
    }

    async fn check_forced_deletion_while_webhooks_are_down(&self, ns: &Namespace) {
        ns.create(&build_podless_fleet("forced", 0, "192.0.2.1"))
            .await;
        let services = self.cluster.objects_in(SYSTEM_NAMESPACE, "v1", "Service");
        services
            .patch(
                "agones-controller-service",
                json!({"spec": {"selector": {"absent": "true"}}}),
            )
            .await;
        let annotate = async |annotation| {
            ns.kubectl(&["annotate", "--overwrite", "fleet", "forced", annotation])
                .await
        };
        // The API server keeps its connections to the Pods.
        let pods = self.cluster.objects_in(SYSTEM_NAMESPACE, "v1", "Pod");
        let old_pods = self.cluster.list_system_pods("extensions").await;
        for pod in &old_pods {
            pods.delete(get_name(pod)).await;
        }
        for pod in &old_pods {
            pods.wait_for_deletion(get_name(pod)).await;
        }
        annotate("other=true").await.assert_failure();
        annotate("dromos/force-delete=true").await.assert_success();
        ns.fleets().delete("forced").await;
        services
            .patch(
                "agones-controller-service",
                json!({"spec": {"selector": {"absent": null}}}),
            )
            .await;
        self.cluster.wait_for_system_ready().await;
    }

    /// `dromos uninstall` fails during a match, unless it is forced.
    pub async fn check_uninstall_command(&self, ns: &Namespace) {
        create_and_allocate(
            ns,
            &Matchmaker::with_default_certificates(&self.cluster).await,
            "plain",
        )
        .await;
        self.check_forced_deletion_while_webhooks_are_down(ns).await;
        let build_dromos_command = || {
            self.cluster
                .build_command(get_build_directory().join("dromos"))
        };
        let rejection = CommandOutput::capture(build_dromos_command().arg("uninstall"), "")
            .await
            .assert_failure();
        assert!(rejection.contains("matches are live"), "{rejection}");
        CommandOutput::capture(build_dromos_command().args(["uninstall", "--force"]), "")
            .await
            .assert_success();
        self.delete().await.assert_success();
        assert_uninstalled(&self.cluster).await;
    }
}

/// Kubernetes's garbage collector discovers new kinds only every 30 s.
async fn wait_for_garbage_collector(ns: &Namespace) {
    let owner = ns
        .create(&build_podless_fleet("collected", 0, "192.0.2.1"))
        .await;
    let reference = json!({
        "apiVersion": "agones.dev/v1",
        "kind": "Fleet",
        "name": "collected",
        "uid": owner["metadata"]["uid"],
    });
    let config_maps = ns.objects("v1", "ConfigMap");
    config_maps
        .create(&json!({"metadata": {"name": "collected", "ownerReferences": [reference]}}))
        .await;
    ns.kubectl(&[
        "delete",
        "fleet",
        "collected",
        "--cascade=foreground",
        "--timeout=120s",
    ])
    .await
    .assert_success();
    config_maps.wait_for_deletion("collected").await;
}
