//! Allocation while replicas are killed, and while the API server delays writes.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use dromos_e2e::{
    AllocatorClient, Cluster, Namespace, SYSTEM_NAMESPACE, get_name, get_string, merge_json,
    wait_until,
};
use futures::future::join_all;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::net::TcpStream;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tonic::Code;

use super::{
    RETRY_KEY_HEADER, build_capacity_spec, build_counter_request, build_server_request,
    create_ready_fleet, list_allocated_servers,
};
use crate::support::webhook_server::serve_webhook;

/// Connects to each replica, because a Pod's status can still be Ready after its process was
/// killed.
async fn wait_until_replicas_listen(cluster: &Cluster) {
    cluster.wait_for_system_ready().await;
    for (role, port) in [("controller", 8082), ("allocator", 8443)] {
        for pod in cluster.list_system_pods(role).await {
            wait_until("a replica to listen", async || {
                TcpStream::connect((get_string(&pod, "/status/podIP"), port)).await
            })
            .await;
        }
    }
    cluster.wait_for_system_ready().await;
}

/// Retries `request` with `key` until the result is definite. Returns the server's name, or `None`
/// if no server is available.
async fn allocate_with_retries(
    allocator: &AllocatorClient,
    request: &Value,
    key: &str,
) -> Option<String> {
    let mut key_is_new = "true";
    wait_until("a definite result", async || {
        let metadata = [(RETRY_KEY_HEADER, key), ("dromos-key-is-new", key_is_new)];
        key_is_new = "false";
        match allocator.allocate(request, &metadata).await {
            Ok(response) => Ok(Some(get_string(&response, "/gameServerName").to_owned())),
            Err(status) if status.code() == Code::ResourceExhausted => Ok(None),
            Err(status) => Err(status),
        }
    })
    .await
}

#[tokio::test]
async fn responses_match_stored_state_while_replicas_are_killed() {
    let ns = Namespace::new_exclusive("histories").await;
    wait_until_replicas_listen(&ns.cluster).await;
    tokio::join!(
        create_ready_fleet(&ns, "whole", 60, json!({})),
        create_ready_fleet(&ns, "shared", 20, build_capacity_spec(100))
    );
    let cluster = &ns.cluster;
    let service = cluster.get_allocator_service().await;
    let build_request = |key: &str| {
        if key.ends_with('0') {
            merge_json(
                build_server_request(&ns, "whole"),
                json!({"metadata": {"annotations": {"match": key}}}),
            )
        } else {
            merge_json(
                build_counter_request(&ns, "shared"),
                json!({"lists": {"players": {"addValues": [key]}}}),
            )
        }
    };
    let should_stop = Cell::new(false);
    let run_caller = async |caller_index| {
        let allocator = service.connect_grpc();
        let mut history = Vec::new();
        for request_index in 0..200 {
            if should_stop.get() {
                break;
            }
            let key = format!("{caller_index}-{request_index}");
            if let Some(server_name) =
                allocate_with_retries(&allocator, &build_request(&key), &key).await
            {
                history.push((key, server_name));
            }
            sleep(Duration::from_millis(20)).await;
        }
        history
    };
    let kill_replicas = async {
        const KILL_INTERVAL: Duration = Duration::from_secs(1);
        sleep(KILL_INTERVAL).await;
        cluster
            .send_signal(
                &cluster.list_system_pods("allocator").await[0],
                None,
                "KILL",
            )
            .await;
        cluster
            .objects_in(SYSTEM_NAMESPACE, "v1", "Pod")
            .delete(get_name(&cluster.wait_for_leader().await))
            .await;
        sleep(KILL_INTERVAL).await;
        cluster
            .send_signal(&cluster.wait_for_leader().await, None, "KILL")
            .await;
        sleep(KILL_INTERVAL).await;
        should_stop.set(true);
    };
    let (histories, ()) = tokio::join!(join_all((0..8).map(run_caller)), kill_replicas);
    // Both `reported` and `stored` contain pairs of a retry key and a server name.
    let reported: BTreeSet<_> = histories.into_iter().flatten().collect();
    wait_until_replicas_listen(cluster).await;

    let allocator = service.connect_grpc();
    for (key, server) in reported.iter().step_by(10) {
        assert_eq!(
            repeat_allocation(&allocator, &build_request(key), key).await,
            *server
        );
    }
    let mut stored = BTreeSet::new();
    for server in list_allocated_servers(&ns, "whole").await {
        stored.insert((
            get_string(&server, "/metadata/annotations/match").to_owned(),
            get_name(&server).to_owned(),
        ));
    }
    for server in list_allocated_servers(&ns, "shared").await {
        let players = server["status"]["lists"]["players"]["values"]
            .as_array()
            .unwrap();
        assert_eq!(
            server["status"]["counters"]["rooms"]["count"],
            players.len()
        );
        for key in players {
            stored.insert((
                key.as_str().unwrap().to_owned(),
                get_name(&server).to_owned(),
            ));
        }
    }
    assert!(reported.len() >= 16, "{reported:?}");
    let mismatches: Vec<_> = reported.symmetric_difference(&stored).collect();
    assert_eq!(mismatches, Vec::<&(String, String)>::new());
}

/// Repeats a request whose `key` already has an allocation, and returns the server's name.
async fn repeat_allocation(allocator: &AllocatorClient, request: &Value, key: &str) -> String {
    let response = wait_until("the earlier allocation", async || {
        allocator
            .allocate(request, &[(RETRY_KEY_HEADER, key)])
            .await
    })
    .await;
    get_string(&response, "/gameServerName").into()
}

#[tokio::test]
async fn standby_serves_allocations_without_waiting_for_lease() {
    let ns = Namespace::new_exclusive("standby").await;
    wait_until_replicas_listen(&ns.cluster).await;
    create_ready_fleet(&ns, "a", 1, json!({})).await;
    let allocator = ns.cluster.get_allocator_service().await.connect_grpc();
    let leader = ns.cluster.wait_for_leader().await;
    ns.cluster.send_signal(&leader, None, "STOP").await;
    sleep(Duration::from_millis(1500)).await;
    let result = allocator
        .allocate(&build_server_request(&ns, "a"), &[])
        .await;
    let leader_after_request = ns.cluster.wait_for_leader().await;
    ns.cluster.send_signal(&leader, None, "CONT").await;
    result.unwrap();
    assert_eq!(get_name(&leader_after_request), get_name(&leader));
}

#[tokio::test]
async fn only_in_flight_writes_commit_after_api_server_stall() {
    let ns = Namespace::new_exclusive("stall").await;
    wait_until_replicas_listen(&ns.cluster).await;
    tokio::join!(
        create_ready_fleet(&ns, "a", 100, json!({})),
        create_ready_fleet(&ns, "probe", 1, build_capacity_spec(1000))
    );
    let allocator = ns.cluster.get_allocator_service().await.connect_grpc();
    let writes_allowed = watch::Sender::new(true);
    let write_count = watch::Sender::new(0);
    install_blocking_webhook(&ns, writes_allowed.subscribe(), write_count.clone()).await;
    wait_until("the webhook to be called", async || {
        allocator
            .allocate(&build_counter_request(&ns, "probe"), &[])
            .await
            .unwrap();
        *write_count.borrow() > 0
    })
    .await;
    write_count.send_replace(0);
    writes_allowed.send_replace(false);

    let request = build_server_request(&ns, "a");
    let allocate_with_short_timeout = || {
        timeout(
            Duration::from_millis(100),
            allocator.allocate(&request, &[]),
        )
    };
    let mut request_count = 0;
    wait_until("500 calls, and a write among them", async || {
        for result in join_all((0..100).map(|_| allocate_with_short_timeout())).await {
            result.unwrap_err();
            request_count += 1;
        }
        request_count >= 500 && *write_count.borrow() > 0
    })
    .await;
    sleep(Duration::from_secs(2)).await;
    let in_flight_count = *write_count.borrow();
    writes_allowed.send_replace(true);

    allocator.allocate(&request, &[]).await.unwrap();
    wait_until("the blocked writes to commit", async || {
        list_allocated_servers(&ns, "a").await.len() > in_flight_count
    })
    .await;
    sleep(Duration::from_secs(1)).await;
    assert!(in_flight_count <= 64, "{in_flight_count}");
    assert_eq!(
        list_allocated_servers(&ns, "a").await.len(),
        in_flight_count + 1
    );
    ns.cluster
        .objects(
            "admissionregistration.k8s.io/v1",
            "ValidatingWebhookConfiguration",
        )
        .delete(&ns.name)
        .await;
}

/// Installs a webhook that blocks the namespace's GameServer updates until `writes_allowed` is
/// true. `write_count` counts one update for each server: if a front end fails over, both replicas
/// may write to one server, and only one of those writes can commit.
async fn install_blocking_webhook(
    ns: &Namespace,
    writes_allowed: watch::Receiver<bool>,
    write_count: watch::Sender<usize>,
) {
    let updated_names = Arc::new(Mutex::new(BTreeSet::new()));
    let handle_review = async move |Json(review): Json<Value>| {
        let name = get_string(&review, "/request/name").to_owned();
        if updated_names.lock().insert(name) {
            write_count.send_modify(|count| *count += 1);
        }
        let _ = writes_allowed
            .clone()
            .wait_for(|is_allowed| *is_allowed)
            .await;
        let response = json!({"uid": review["request"]["uid"], "allowed": true});
        Json(json!({
            "apiVersion": review["apiVersion"],
            "kind": review["kind"],
            "response": response,
        }))
    };
    let router = axum::Router::new().route("/", axum::routing::post(handle_review));
    let webhook = json!({
        "name": "stall.example.com",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "failurePolicy": "Ignore",
        "timeoutSeconds": 30,
        "clientConfig": serve_webhook(router).await,
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": ns.name}},
        "rules": [
            {
                "apiGroups": ["agones.dev"],
                "apiVersions": ["v1"],
                "resources": ["gameservers"],
                "operations": ["UPDATE"],
            },
        ],
    });
    let configurations = ns.cluster.objects(
        "admissionregistration.k8s.io/v1",
        "ValidatingWebhookConfiguration",
    );
    configurations
        .create(&json!({"metadata": {"name": ns.name}, "webhooks": [webhook]}))
        .await;
}
