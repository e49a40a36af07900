//! Leader election against a scripted API server, on a paused clock.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use dromos_k8s::ControllerContext;
use http::{Method, Request, Response};
use kube::client::Body;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

/// Stores one Lease, and lists no other object.
#[derive(Default)]
struct ApiServer {
    lease: Option<Value>,
    resource_version: u64,
    /// Replicas whose requests never complete.
    partitioned_replicas: Vec<&'static str>,
}

impl ApiServer {
    fn handle(&mut self, method: &Method, path: &str, body: Value) -> (u16, Value) {
        let conflict = (409, json!({"reason": "Conflict"}));
        match (method.as_str(), self.lease.clone()) {
            ("GET", lease) if path.ends_with("/leases") => (200, self.build_list(lease)),
            ("GET", Some(lease)) if path.contains("/leases/") => (200, lease),
            ("GET", _) => (200, self.build_list(None)),
            ("POST", None) => self.store_lease(body),
            ("PATCH", Some(mut lease)) => {
                if body["metadata"]["resourceVersion"] != lease["metadata"]["resourceVersion"] {
                    return conflict;
                }
                json_patch::merge(&mut lease, &body);
                self.store_lease(lease)
            }
            _ => conflict,
        }
    }

    fn build_list(&self, item: Option<Value>) -> Value {
        let metadata = json!({"resourceVersion": self.resource_version.to_string()});
        json!({"metadata": metadata, "items": item.as_slice()})
    }

    fn store_lease(&mut self, mut lease: Value) -> (u16, Value) {
        self.resource_version += 1;
        lease["metadata"]["namespace"] = "agones-system".into();
        lease["metadata"]["resourceVersion"] = self.resource_version.to_string().into();
        self.lease = Some(lease.clone());
        (200, lease)
    }
}

type SharedApiServer = Arc<Mutex<ApiServer>>;

async fn handle_request(
    server: SharedApiServer,
    replica: &str,
    request: Request<Body>,
) -> Response<Body> {
    if server.lock().partitioned_replicas.contains(&replica) {
        std::future::pending::<()>().await;
    }
    let (head, body) = request.into_parts();
    if head
        .uri
        .query()
        .is_some_and(|query| query.contains("watch=true"))
    {
        // Each watch ends after one event with the current Lease, and the client then renews it.
        let lease = server.lock().lease.clone();
        let event = match lease {
            Some(lease) if head.uri.path().ends_with("/leases") => {
                format!("{}\n", json!({"type": "MODIFIED", "object": lease}))
            }
            _ => String::new(),
        };
        return Response::new(event.into_bytes().into());
    }
    let body = serde_json::from_slice(&body.collect_bytes().await.unwrap()).unwrap_or_default();
    let (status, object) = server.lock().handle(&head.method, head.uri.path(), body);
    let body = Body::from(object.to_string().into_bytes());
    Response::builder().status(status).body(body).unwrap()
}

struct Replica {
    is_leader: watch::Receiver<bool>,
    stop: CancellationToken,
}

impl Replica {
    /// Returns one second after the replica has joined the election.
    async fn start(server: &SharedApiServer, name: &'static str) -> Self {
        let server = server.clone();
        let service = tower::service_fn(move |request| {
            let response = handle_request(server.clone(), name, request);
            async { Ok::<_, Infallible>(response.await) }
        });
        let client = kube::Client::new(service, "default").into();
        let context = ControllerContext::start(client, Arc::default()).await;
        let replica = Self {
            is_leader: context.watch_leadership(),
            stop: CancellationToken::new(),
        };
        let stop = replica.stop.clone();
        tokio::spawn(async move {
            context
                .run_leader_election(name, &stop, std::future::pending::<()>)
                .await;
        });
        sleep(Duration::from_secs(1)).await;
        replica
    }

    /// Returns how long it took.
    async fn wait_for_leadership(&mut self, expected: bool) -> Duration {
        let started_at = Instant::now();
        let change = self.is_leader.wait_for(|is_leader| *is_leader == expected);
        tokio::time::timeout(Duration::from_secs(60), change)
            .await
            .unwrap()
            .unwrap();
        started_at.elapsed()
    }
}

async fn start_leader_and_standby() -> (SharedApiServer, Replica, Replica) {
    let server = SharedApiServer::default();
    let leader = Replica::start(&server, "first").await;
    let standby = Replica::start(&server, "second").await;
    (server, leader, standby)
}

fn get_lease_spec(server: &SharedApiServer) -> Value {
    server.lock().lease.as_ref().unwrap()["spec"].clone()
}

#[tokio::test(start_paused = true)]
async fn leader_keeps_the_lease_while_it_renews() {
    let (server, leader, standby) = start_leader_and_standby().await;
    sleep(Duration::from_secs(60)).await;
    assert!(*leader.is_leader.borrow());
    assert!(!*standby.is_leader.borrow());
    assert_eq!(get_lease_spec(&server)["holderIdentity"], "first");
}

#[tokio::test(start_paused = true)]
async fn stopping_leader_releases_the_lease_before_it_expires() {
    let (server, leader, mut standby) = start_leader_and_standby().await;
    leader.stop.cancel();
    assert!(standby.wait_for_leadership(true).await < Duration::from_secs(2));
    assert_eq!(get_lease_spec(&server)["holderIdentity"], "second");
    assert_eq!(get_lease_spec(&server)["leaseTransitions"], 1);
}

#[tokio::test(start_paused = true)]
async fn partitioned_leader_steps_down_before_the_standby_acquires() {
    let (server, mut leader, mut standby) = start_leader_and_standby().await;
    server.lock().partitioned_replicas.push("first");
    assert!(leader.wait_for_leadership(false).await >= Duration::from_secs(9));
    assert!(!*standby.is_leader.borrow());
    assert!(standby.wait_for_leadership(true).await < Duration::from_secs(3));
}

#[tokio::test(start_paused = true)]
async fn leader_steps_down_when_another_holder_is_stored() {
    let (server, mut leader, _standby) = start_leader_and_standby().await;
    let mut lease = server.lock().lease.clone().unwrap();
    lease["spec"]["holderIdentity"] = "third".into();
    server.lock().store_lease(lease);
    assert!(leader.wait_for_leadership(false).await < Duration::from_secs(3));
    assert_eq!(get_lease_spec(&server)["holderIdentity"], "third");
}
