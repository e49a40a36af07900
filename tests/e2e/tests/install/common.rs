//! Helpers that install the chart and inspect what is installed.

use dromos_e2e::{
    Cluster, ClusterOptions, CommandOutput, Namespace, ResourceClient, SYSTEM_NAMESPACE, get_name,
    merge_json, wait_until,
};
use serde_json::{Value, json};

pub const CHART_PATH: &str = "install/helm/dromos";

pub async fn start_cluster() -> Cluster {
    // OpenShift enables this plugin, which checks the permissions of the user who sets an owner
    // reference.
    let api_server_flags =
        "--enable-admission-plugins=OwnerReferencesPermissionEnforcement".to_owned();
    let cluster = Cluster::start(ClusterOptions {
        has_audit_log: false,
        api_server_flags,
        ..ClusterOptions::default()
    })
    .await;
    cluster.enter_network();
    cluster
}

/// Merges `values` over the values that a test cluster requires.
pub fn build_test_values(values: Value) -> Value {
    let required_values = json!({"agones": {
        "image": {"registry": "local", "tag": "dev"},
        "allocator": {"replicas": 1, "service": {"serviceType": "ClusterIP"}},
        "ping": {"install": false},
    }});
    merge_json(required_values, values)
}

/// Runs helm in the system namespace with the space-separated `args`.
pub async fn run_helm(cluster: &Cluster, args: &str) -> CommandOutput {
    let mut command = cluster.build_command("helm");
    command
        .args(args.split(' '))
        .args(["--namespace", SYSTEM_NAMESPACE]);
    CommandOutput::capture(&mut command, "").await
}

/// Installs or upgrades `release` with the Dromos chart, and waits only for Helm's `--wait`.
pub async fn deploy_chart(cluster: &Cluster, release: &str, flag: &str, values: &Value) {
    let mut command = cluster.build_command("helm");
    command.args([
        "upgrade",
        "--install",
        release,
        CHART_PATH,
        "--namespace",
        SYSTEM_NAMESPACE,
        flag,
        "--wait",
        "--values=-",
    ]);
    CommandOutput::capture(&mut command, &values.to_string())
        .await
        .assert_success();
}

/// Creates the system namespace, with the `restricted` Pod Security level enforced.
pub async fn create_system_namespace(cluster: &Cluster) {
    let labels = json!({"pod-security.kubernetes.io/enforce": "restricted"});
    cluster
        .objects("v1", "Namespace")
        .create(&json!({"metadata": {"name": SYSTEM_NAMESPACE, "labels": labels}}))
        .await;
}

pub fn get_system_resources(cluster: &Cluster, api_version: &str, kind: &str) -> ResourceClient {
    cluster.objects_in(SYSTEM_NAMESPACE, api_version, kind)
}

/// Lists the objects of `kinds` in all namespaces whose names identify them as the system's.
pub async fn list_system_objects(cluster: &Cluster, kinds: &str) -> Vec<String> {
    let names = cluster
        .kubectl(&["get", kinds, "--all-namespaces", "--output=name"])
        .await
        .assert_success();
    let is_system_object = |name: &&str| {
        ["agones", "dromos", "allocator"]
            .iter()
            .any(|substring| name.contains(substring))
    };
    names
        .lines()
        .filter(is_system_object)
        .map(str::to_owned)
        .collect()
}

pub async fn assert_uninstalled(cluster: &Cluster) {
    let kinds = "crds,apiservices,mutatingwebhookconfigurations,validatingwebhookconfigurations,\
        validatingadmissionpolicies,flowschemas,clusterroles,clusterrolebindings,roles,\
        rolebindings,serviceaccounts,secrets,leases,poddisruptionbudgets,services,deployments,jobs";
    wait_until("the system's objects to be deleted", async || {
        let remaining = list_system_objects(cluster, kinds).await;
        if remaining.is_empty() {
            Ok(())
        } else {
            Err(format!("{remaining:?} still existed"))
        }
    })
    .await;
    let revisions = cluster.objects("apps/v1", "ControllerRevision");
    wait_until("the Fleets' revisions to be deleted", async || {
        revisions.list().await.is_empty()
    })
    .await;
}

/// Creates a multi-cluster policy that names a Secret, and waits until the controller has created
/// the RoleBinding to read that Secret.
pub async fn create_remote_policy(ns: &Namespace) {
    let connection = json!({
        "namespace": "default",
        "allocationEndpoints": ["remote.invalid"],
        "secretName": "remote",
    });
    ns.create(&json!({
        "apiVersion": "multicluster.agones.dev/v1",
        "kind": "GameServerAllocationPolicy",
        "metadata": {"name": "remote"},
        "spec": {"priority": 1, "weight": 1, "connectionInfo": connection},
    }))
    .await;
    ns.objects("rbac.authorization.k8s.io/v1", "RoleBinding")
        .wait_until("dromos-policy-secrets", "created", |_| true)
        .await;
}

/// Returns a value that changes if `pod` is replaced or one of its containers restarts.
pub fn get_pod_identity(pod: &Value) -> Value {
    let status_lists =
        ["initContainerStatuses", "containerStatuses"].map(|list| pod["status"][list].as_array());
    let container_ids: Vec<&Value> = status_lists
        .into_iter()
        .flatten()
        .flatten()
        .map(|container| &container["containerID"])
        .collect();
    json!([get_name(pod), pod["metadata"]["uid"], container_ids])
}
