//! The kubelets of all simulated nodes, on one watch.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use http::Request;
use jiff::Timestamp;
use kube::Client;
use kube::api::WatchEvent;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tokio::sync::Semaphore;
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::sleep;

use super::pod::{Container, Pod, SIMULATED_NODE_KEY};
use super::sidecar;

/// In the block that is reserved for benchmarks. No packet is sent to these addresses.
const FIRST_POD_IP: Ipv4Addr = Ipv4Addr::new(198, 19, 0, 1);

/// The approximate time in which a node starts a Pod whose images are cached.
const POD_STARTUP_DELAY: Duration = Duration::from_secs(1);
const RETRY_DELAY: Duration = Duration::from_millis(200);
const MAX_ATTEMPTS: u32 = 600;
const REQUEST_CONCURRENCY: usize = 64;
/// `resourceVersion=0` starts with the Pods that exist.
const WATCH_PATH: &str = "/api/v1/pods?watch=true&resourceVersion=0\
    &timeoutSeconds=86400&fieldSelector=spec.nodeName!%3D";

enum PodState {
    Started(AbortHandle),
    Stopped,
}

pub async fn run_all(client: Client) {
    let kubelets = Kubelets {
        client,
        request_permits: Arc::new(Semaphore::new(REQUEST_CONCURRENCY)),
    };
    let mut pod_states = HashMap::new();
    let mut tasks = JoinSet::new();
    let mut addresses = (0..u32::from(u16::MAX))
        .cycle()
        .map(|index| Ipv4Addr::from(FIRST_POD_IP.to_bits() + index));
    loop {
        let watch = kubelets.client.request_events::<Pod>(
            Request::get(WATCH_PATH)
                .body(Vec::new())
                .expect("invalid request"),
        );
        let mut events = futures::stream::iter(watch.await).flatten().boxed();
        while let Some(Ok(event)) = events.next().await {
            while tasks.try_join_next().is_some() {}
            let pod = match event {
                WatchEvent::Added(pod) | WatchEvent::Modified(pod)
                    if pod.spec.node_selector.contains_key(SIMULATED_NODE_KEY) =>
                {
                    pod
                }
                WatchEvent::Deleted(pod) => {
                    pod_states.remove(&pod.metadata.uid);
                    continue;
                }
                _ => continue,
            };
            let uid = pod.metadata.uid.clone();
            if pod.metadata.deletion_timestamp.is_some() {
                match pod_states.insert(uid, PodState::Stopped) {
                    Some(PodState::Stopped) => continue,
                    Some(PodState::Started(task)) => task.abort(),
                    None => {}
                }
                tasks.spawn(kubelets.clone().stop_pod(pod));
            } else if pod.status.phase == "Pending" {
                let address = addresses.next().expect("the iterator cycles");
                if let Entry::Vacant(entry) = pod_states.entry(uid) {
                    let task = tasks.spawn(kubelets.clone().start_pod(pod, address));
                    entry.insert(PodState::Started(task));
                }
            }
        }
        sleep(RETRY_DELAY).await;
    }
}

#[derive(Clone)]
struct Kubelets {
    client: Client,
    request_permits: Arc<Semaphore>,
}

impl Kubelets {
    async fn start_pod(self, pod: Pod, address: Ipv4Addr) {
        sleep(POD_STARTUP_DELAY).await;
        let build_request = || {
            let builder = Request::patch(pod.build_url_path() + "/status")
                .header("content-type", "application/strategic-merge-patch+json");
            builder
                .body(
                    json!({"status": build_running_status(&pod, address)})
                        .to_string()
                        .into_bytes(),
                )
                .expect("invalid request")
        };
        let _permit = self.request_permits.acquire().await;
        retry_call(&pod, || async {
            self.client
                .request::<IgnoredAny>(build_request())
                .await
                .map(drop)
        })
        .await;
        retry_call(&pod, || sidecar::request_ready(&self.client, &pod, address)).await;
    }

    async fn stop_pod(self, pod: Pod) {
        let build_request = || {
            Request::delete(pod.build_url_path() + "?gracePeriodSeconds=0")
                .body(Vec::new())
                .expect("invalid request")
        };
        let _permit = self.request_permits.acquire().await;
        retry_call(&pod, || async {
            self.client
                .request::<IgnoredAny>(build_request())
                .await
                .map(drop)
        })
        .await;
    }
}

/// Retries `call` until it succeeds or returns 404. A conflict is retried immediately: 409, or 422
/// from a failed `test` in a JSON patch.
async fn retry_call<Call: Future<Output = kube::Result<()>>>(pod: &Pod, call: impl Fn() -> Call) {
    for _ in 0..MAX_ATTEMPTS {
        match call().await {
            Ok(()) => return,
            Err(kube::Error::Api(status)) if status.code == 404 => return,
            Err(kube::Error::Api(status)) if matches!(status.code, 409 | 422) => {}
            Err(error) => {
                eprintln!(
                    "a call for the simulated Pod {} failed: {error}",
                    pod.metadata.name
                );
                sleep(RETRY_DELAY).await;
            }
        }
    }
    panic!(
        "a call for the simulated Pod {} failed {MAX_ATTEMPTS} times",
        pod.metadata.name
    );
}

fn build_running_status(pod: &Pod, address: Ipv4Addr) -> Value {
    let now = format!("{:.0}", Timestamp::now());
    let build_container_status = |container: &Container| {
        json!({
            "name": container.name,
            "image": container.image,
            "imageID": container.image,
            "containerID": format!("simulated://{}-{}", pod.metadata.uid, container.name),
            "ready": true,
            "started": true,
            "restartCount": 0,
            "state": {"running": {"startedAt": now}},
        })
    };
    let init_statuses: Vec<Value> = pod
        .spec
        .init_containers
        .iter()
        .map(build_container_status)
        .collect();
    let statuses: Vec<Value> = pod
        .spec
        .containers
        .iter()
        .map(build_container_status)
        .collect();
    let build_condition = |condition_type| {
        json!({
            "type": condition_type,
            "status": "True",
            "lastTransitionTime": now,
        })
    };
    let conditions = [
        "PodReadyToStartContainers",
        "Initialized",
        "ContainersReady",
        "Ready",
    ];
    json!({
        "phase": "Running", "startTime": now, "podIP": address, "podIPs": [{"ip": address}],
        "conditions": conditions.map(build_condition),
        "initContainerStatuses": init_statuses,
        "containerStatuses": statuses,
    })
}
