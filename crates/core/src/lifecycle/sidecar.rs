//! Builds the SDK sidecar's container and volumes.

use dromos_api::{GameServerSpec, Settings, names};
use serde_json::{Value, json};

use super::sidecar_ports::SidecarPorts;
use crate::model::Server;

const TOKEN_DIRECTORY: &str = "/var/run/secrets/kubernetes.io/serviceaccount";
const JOURNAL_DIRECTORY: &str = "/var/run/dromos";
/// The value that Kubernetes uses for the tokens that it mounts. Only tokens with this value get
/// an extended validity.
const TOKEN_EXPIRATION_SECONDS: u32 = 3607;

/// Returns the volumes that only the sidecar mounts.
pub fn build_volumes() -> [Value; 2] {
    let namespace = json!({"path": "namespace", "fieldRef": {"fieldPath": "metadata.namespace"}});
    let credentials = json!([
        {"serviceAccountToken": {"path": "token", "expirationSeconds": TOKEN_EXPIRATION_SECONDS}},
        {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
        {"downwardAPI": {"items": [namespace]}},
    ]);
    [
        json!({"name": names::TOKEN_VOLUME, "projected": {"sources": credentials}}),
        // It has no sizeLimit, because the kubelet evicts a Pod that exceeds one.
        json!({"name": names::JOURNAL_VOLUME, "emptyDir": {"medium": "Memory"}}),
    ]
}

/// Returns a restartable init container. It has no startup probe, so the game container starts
/// without waiting for it.
pub fn build_container(
    server: &Server,
    spec: &GameServerSpec,
    ports: SidecarPorts,
    settings: &Settings,
) -> Value {
    let sidecar = &settings.sidecar;
    let env = [
        json!({"name": "GAMESERVER_NAME", "value": server.meta.key.name}),
        build_field_variable("POD_NAMESPACE", "metadata.namespace"),
        json!({"name": "FEATURE_GATES", "value": settings.feature_gates}),
        json!({"name": "LOG_LEVEL", "value": spec.sdk_server.log_level}),
        json!({"name": "REQUEST_RATE_LIMIT", "value": sidecar.request_rate_limit}),
        json!({"name": "DROMOS_WRITE_READY", "value": "true"}),
        build_field_variable("DROMOS_POD_IPS", "status.podIPs"),
        json!({"name": "DROMOS_JOURNAL_DIRECTORY", "value": JOURNAL_DIRECTORY}),
        json!({"name": "HEALTH_PORT", "value": ports.health.to_string()}),
        json!({"name": "MAX_LIST_ITEMS", "value": settings.list_max_items.to_string()}),
    ];
    json!({
        "name": names::SIDECAR_CONTAINER,
        "image": sidecar.image,
        "imagePullPolicy": sidecar.always_pull.then_some("Always"),
        "restartPolicy": "Always",
        "args": [format!("--grpc-port={}", ports.grpc), format!("--http-port={}", ports.http)],
        "env": env,
        "volumeMounts": [
            {"name": names::TOKEN_VOLUME, "mountPath": TOKEN_DIRECTORY, "readOnly": true},
            {"name": names::JOURNAL_VOLUME, "mountPath": JOURNAL_DIRECTORY},
        ],
        "resources": sidecar.resources,
        "securityContext": sidecar.security_context,
        "livenessProbe": {
            "httpGet": {"path": "/healthz", "port": ports.health},
            "initialDelaySeconds": 3,
            "periodSeconds": 3,
            "timeoutSeconds": 3,
        },
    })
}

/// Returns an environment variable whose value is the Pod's field at `field_path`.
fn build_field_variable(name: &str, field_path: &str) -> Value {
    json!({"name": name, "valueFrom": {"fieldRef": {"fieldPath": field_path}}})
}
