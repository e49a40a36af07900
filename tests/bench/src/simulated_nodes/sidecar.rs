//! The calls that each system's sidecar makes when its game requests Ready, as the Pod's service
//! account.

use std::net::Ipv4Addr;

use http::Request;
use jiff::Timestamp;
use kube::Client;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::pod::Pod;

#[derive(Deserialize)]
struct ServerList {
    items: Vec<Server>,
}

#[derive(Deserialize)]
struct Server {
    metadata: Metadata,
    status: Status,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    uid: String,
    resource_version: String,
    deletion_timestamp: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    state: String,
    address: String,
    addresses: Option<Vec<Value>>,
}

pub async fn request_ready(client: &Client, pod: &Pod, pod_ip: Ipv4Addr) -> kube::Result<()> {
    let name = &pod.metadata.name;
    let namespace = &pod.metadata.namespace;
    let servers_path = format!("/apis/agones.dev/v1/namespaces/{namespace}/gameservers");
    let list_request = build_request(
        pod,
        "GET",
        format!("{servers_path}?fieldSelector=metadata.name%3D{name}"),
        "json",
        Value::Null,
    );
    let Some(Server { metadata, status }) = client
        .request::<ServerList>(list_request)
        .await?
        .items
        .pop()
    else {
        return Ok(());
    };
    if metadata.deletion_timestamp.is_some()
        || !["Creating", "Starting", "Scheduled"].contains(&status.state.as_str())
    {
        return Ok(());
    }
    let send = async |method, path, media_subtype, body| {
        client
            .request::<IgnoredAny>(build_request(pod, method, path, media_subtype, body))
            .await
            .map(drop)
    };

    let is_dromos_sidecar = pod
        .spec
        .all_containers()
        .flat_map(|container| &container.env)
        .any(|variable| variable.name == "DROMOS_WRITE_READY");
    if is_dromos_sidecar {
        let patch = json!({
            "metadata": {"resourceVersion": metadata.resource_version},
            "status": build_ready_status(status, pod_ip),
        });
        return send(
            "PATCH",
            format!("{servers_path}/{name}"),
            "merge-patch+json",
            patch,
        )
        .await;
    }
    let patch = json!([
        {"op": "test", "path": "/metadata/resourceVersion", "value": metadata.resource_version},
        {"op": "replace", "path": "/status/state", "value": "RequestReady"},
    ]);
    send(
        "PATCH",
        format!("{servers_path}/{name}"),
        "json-patch+json",
        patch,
    )
    .await?;
    let now = format!("{:.0}", Timestamp::now());
    let event = json!({
        "metadata": {"generateName": format!("{name}.")},
        "involvedObject": {
            "apiVersion": "agones.dev/v1",
            "kind": "GameServer",
            "namespace": namespace,
            "name": name,
            "uid": metadata.uid,
        },
        "type": "Normal",
        "reason": "RequestReady",
        "message": "SDK state change",
        "source": {"component": "gameserver-sidecar"},
        "count": 1,
        "firstTimestamp": now,
        "lastTimestamp": now,
    });
    send(
        "POST",
        format!("/api/v1/namespaces/{namespace}/events"),
        "json",
        event,
    )
    .await
}

fn build_ready_status(status: Status, pod_ip: Ipv4Addr) -> Value {
    if status.address.is_empty() {
        return json!({"state": "RequestReady"});
    }
    let mut addresses = status.addresses.unwrap_or_default();
    let pod_address = json!({"type": "PodIP", "address": pod_ip});
    if !addresses.contains(&pod_address) {
        addresses.push(pod_address);
    }
    json!({"state": "Ready", "addresses": addresses})
}

/// Impersonation puts the call under the same roles, admission policies and flow control as the
/// Pod's token would.
fn build_request(
    pod: &Pod,
    method: &str,
    path: String,
    media_subtype: &str,
    body: Value,
) -> Request<Vec<u8>> {
    let account = format!(
        "system:serviceaccount:{}:{}",
        pod.metadata.namespace, pod.spec.service_account_name
    );
    let body = if body.is_null() {
        Vec::new()
    } else {
        body.to_string().into_bytes()
    };
    Request::builder()
        .method(method)
        .uri(path)
        .header("content-type", format!("application/{media_subtype}"))
        .header("impersonate-user", account)
        .header(
            "impersonate-extra-authentication.kubernetes.io%2fpod-name",
            &pod.metadata.name,
        )
        .body(body)
        .expect("invalid request")
}
