//! Multi-cluster allocation between two real control planes.

use std::net::SocketAddr;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use dromos_e2e::{
    Cluster, ClusterOptions, Namespace, SYSTEM_NAMESPACE, System, build_allocation, get_name,
    get_state, get_string, merge_json, wait_until,
};
use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair};
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

use super::plugins::{build_plugin, serve_plugin};
use super::{create_ready_fleet, list_allocated_servers, wait_for_allocation};
use crate::support::broken_webhook::BrokenWebhook;

/// Creates an allocation policy with the label `scenario`, by which requests select it.
async fn create_policy(ns: &Namespace, scenario: &str, priority: u32, connection: Value) {
    let name = format!("{scenario}-{priority}");
    let connection_info = merge_json(connection, json!({"clusterName": name}));
    ns.create(&json!({
        "apiVersion": "multicluster.agones.dev/v1", "kind": "GameServerAllocationPolicy",
        "metadata": {"name": name, "labels": {"scenario": scenario}},
        "spec": {"priority": priority, "weight": 1, "connectionInfo": connection_info},
    }))
    .await;
}

/// Builds a multi-cluster request for the Fleet and the policies of `scenario`.
fn build_request(scenario: &str, annotations: Value) -> Value {
    let setting =
        json!({"enabled": true, "policySelector": {"matchLabels": {"scenario": scenario}}});
    let additions =
        json!({"metadata": {"annotations": annotations}, "spec": {"multiClusterSetting": setting}});
    merge_json(build_allocation(scenario), additions)
}

/// Starts a second cluster. Returns its default namespace, and the `connectionInfo` through which
/// `local` reaches it.
async fn start_remote_cluster(local: &Namespace) -> (Namespace, Value) {
    let cluster = Cluster::start(ClusterOptions {
        has_audit_log: false,
        ..ClusterOptions::default()
    })
    .await;
    let one_replica = json!({"replicas": 1});
    cluster
        .install(
            System::Dromos,
            json!({"agones": {
                "controller": one_replica,
                "extensions": one_replica,
                "allocator": one_replica,
            }}),
        )
        .await;
    let service = cluster.get_allocator_service().await;
    let endpoint = local.cluster.forward_to(&cluster, service.address).await;

    // A self-signed CA certificate, as `openssl req -x509` creates, for the address that the local
    // cluster connects to.
    let mut params = CertificateParams::new([endpoint.ip().to_string()]).unwrap();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let key = KeyPair::generate().unwrap();
    let certificate = params.self_signed(&key).unwrap().pem();
    let server_secret_patch =
        json!({"stringData": {"tls.crt": certificate, "tls.key": key.serialize_pem()}});
    cluster
        .objects_in(SYSTEM_NAMESPACE, "v1", "Secret")
        .patch("allocator-tls", server_secret_patch)
        .await;
    let client_secret_data = json!({"tls.crt": service.certificate, "tls.key": service.key});
    local
        .objects("v1", "Secret")
        .create(&json!({"metadata": {"name": "remote"}, "stringData": client_secret_data}))
        .await;
    let connection = json!({
        "allocationEndpoints": [endpoint], "namespace": "default",
        "secretName": "remote", "serverCa": BASE64_STANDARD.encode(certificate),
    });
    (cluster.default_namespace(), connection)
}

#[tokio::test]
async fn requests_are_forwarded_to_remote_cluster() {
    let local = Namespace::new_idle("local").await;
    let (remote, remote_connection) = start_remote_cluster(&local).await;
    let local_connection = json!({"namespace": local.name});
    let get_source = |response: &Value| get_string(response, "/status/source").to_owned();
    let remote_endpoint = get_string(&remote_connection, "/allocationEndpoints/0");
    create_ready_fleet(&remote, "only", 1, json!({})).await;
    create_policy(&local, "only", 1, remote_connection.clone()).await;
    assert_eq!(
        get_source(&wait_for_allocation(&local, &build_request("only", json!({}))).await),
        remote_endpoint
    );
    let metrics_page = crate::monitoring::scrape_leader(&local.cluster).await;
    let is_success_series = |line: &str| {
        line.contains(r#"fleet_name="only""#) && line.contains(r#"status="Allocated""#)
    };
    assert!(
        metrics_page.lines().any(is_success_series),
        "the forwarded allocation is not exported"
    );

    let priority_and_retry_key_scenario = async {
        create_policy(&local, "spill", 1, local_connection.clone()).await;
        create_policy(&local, "spill", 2, remote_connection.clone()).await;
        create_ready_fleet(&remote, "spill", 2, json!({})).await;
        let keyed_request = build_request("spill", json!({"dromos/retry-key": "match-1"}));
        let first = wait_for_allocation(&local, &keyed_request).await;
        assert_eq!(get_source(&first), remote_endpoint);

        // The retry returns the earlier allocation, although the preferred cluster now has a Ready
        // server.
        create_ready_fleet(&local, "spill", 1, json!({})).await;
        assert_eq!(
            wait_for_allocation(&local, &keyed_request).await["status"]["gameServerName"],
            first["status"]["gameServerName"]
        );
        let unkeyed_request = build_request("spill", json!({}));
        assert_eq!(
            get_source(&wait_for_allocation(&local, &unkeyed_request).await),
            "local"
        );
        assert_eq!(
            get_source(&wait_for_allocation(&local, &unkeyed_request).await),
            remote_endpoint
        );
        let unallocated_response = wait_until("a response", async || {
            local.allocations().try_create(&unkeyed_request).await
        })
        .await;
        assert_eq!(
            [
                get_state(&unallocated_response),
                get_string(&unallocated_response, "/status/reason")
            ],
            ["UnAllocated", "NoneReady"]
        );
        assert_eq!(list_allocated_servers(&remote, "spill").await.len(), 2);
    };
    let plugin_scenario = async {
        // Only the remote cluster serves the module, so the plugin fails in the preferred cluster.
        let counters = json!({"counters": {"rooms": {"capacity": 6}}});
        for (priority, ns, connection) in [
            (1, &local, &local_connection),
            (2, &remote, &remote_connection),
        ] {
            create_policy(&local, "plugin", priority, connection.clone()).await;
            create_ready_fleet(ns, "plugin", 1, counters.clone()).await;
        }
        serve_plugin(&remote).await;
        let plugin_request = merge_json(
            build_request("plugin", json!({})),
            json!({"spec": {"wasm": build_plugin(&remote, "increment")}}),
        );
        let response = wait_for_allocation(&local, &plugin_request).await;
        assert_eq!(get_source(&response), remote_endpoint);
        assert_eq!(response["status"]["counters"]["rooms"]["count"], 1);
        assert_eq!(list_allocated_servers(&local, "plugin").await.len(), 0);
    };
    let unresponsive_cluster_scenario = async {
        let unresponsive_listener = TcpListener::bind((Cluster::NODE_IP, 0)).await.unwrap();
        let endpoints =
            json!({"allocationEndpoints": [unresponsive_listener.local_addr().unwrap()]});
        create_policy(
            &local,
            "unresponsive",
            1,
            merge_json(remote_connection.clone(), endpoints),
        )
        .await;
        create_policy(&local, "unresponsive", 2, local_connection.clone()).await;
        create_ready_fleet(&local, "unresponsive", 30, json!({})).await;
        // If each request tried the unresponsive cluster first, it would take seconds, and the 30
        // would exceed the timeout.
        let requests = async {
            for _ in 0..30 {
                assert_eq!(
                    get_source(
                        &local
                            .create(&build_request("unresponsive", json!({})))
                            .await
                    ),
                    "local"
                );
            }
        };
        tokio::time::timeout(Duration::from_secs(80), requests)
            .await
            .expect("the unresponsive cluster was not skipped");
    };
    let lost_response_scenario = async {
        let (endpoint, relay_mode) = start_relay(remote_endpoint.parse().unwrap()).await;
        create_policy(
            &local,
            "lost",
            1,
            merge_json(
                remote_connection.clone(),
                json!({"allocationEndpoints": [endpoint]}),
            ),
        )
        .await;
        create_ready_fleet(&remote, "lost", 3, json!({})).await;
        let mut watch = remote.game_servers().watch().await;
        wait_for_allocation(&local, &build_request("lost", json!({}))).await;
        let first = get_name(&list_allocated_servers(&remote, "lost").await[0]).to_owned();
        relay_mode.send_replace(RelayMode::BlockResponses);
        let unkeyed_request = build_request("lost", json!({}));
        let (response, stored) = tokio::join!(local.create(&unkeyed_request), async {
            let is_new_allocation = |server: &Value| {
                get_name(server).starts_with("lost")
                    && get_state(server) == "Allocated"
                    && get_name(server) != first
            };
            let stored = watch
                .wait_until("the second allocation", is_new_allocation)
                .await;
            relay_mode.send_replace(RelayMode::ForwardResponses);
            stored
        });
        assert_eq!(response["status"]["gameServerName"], get_name(&stored));
        assert_eq!(list_allocated_servers(&remote, "lost").await.len(), 2);
    };
    let wait_scenario = async {
        create_policy(&local, "wait", 1, local_connection.clone()).await;
        create_policy(&local, "wait", 2, remote_connection.clone()).await;
        let waiting_request = build_request("wait", json!({"dromos/wait": "50s"}));
        let (response, ()) = tokio::join!(
            wait_for_allocation(&local, &waiting_request),
            create_ready_fleet(&remote, "wait", 1, json!({}))
        );
        assert_eq!(get_source(&response), remote_endpoint);
    };
    tokio::join!(
        priority_and_retry_key_scenario,
        unresponsive_cluster_scenario,
        lost_response_scenario,
        wait_scenario,
        plugin_scenario
    );

    create_ready_fleet(&remote, "undelivered", 1, json!({})).await;
    create_policy(&local, "undelivered", 1, remote_connection.clone()).await;
    let mut warm_up_request = build_request("undelivered", json!({}));
    warm_up_request["spec"]["selectors"] = json!([{"matchLabels": {"absent": "true"}}]);
    wait_until("the policy to apply", async || {
        local.allocations().try_create(&warm_up_request).await
    })
    .await;
    let servers = remote
        .game_servers()
        .list_by_label("agones.dev/fleet=undelivered")
        .await;
    let server_name = get_name(&servers[0]).to_owned();
    let webhook = BrokenWebhook::install(&remote, "Ignore").await;
    webhook.start_hanging();
    let client = kube::Client::try_from(local.cluster.config()).unwrap();
    let body = build_request("undelivered", json!({}))
        .to_string()
        .into_bytes();
    let http_request = http::Request::post(local.allocations().path())
        .body(body)
        .unwrap();
    tokio::select! {
        () = webhook.wait_for_calls(1) => {}
        response = client.request_text(http_request) => {
            panic!("the response arrived before the write: {response:?}")
        }
    }
    local
        .wait_for_event("GameServerAllocationPolicy", "undelivered-1", &server_name)
        .await;
}

#[derive(Clone, Copy, PartialEq)]
enum RelayMode {
    ForwardResponses,
    BlockResponses,
}

/// Starts a TCP relay to `target`, and returns its address and a sender that sets its mode.
/// Connections that were blocked are closed when the mode returns to `ForwardResponses`.
async fn start_relay(target: SocketAddr) -> (SocketAddr, watch::Sender<RelayMode>) {
    let listener = TcpListener::bind((Cluster::NODE_IP, 0)).await.unwrap();
    let address = listener.local_addr().unwrap();
    let (mode_sender, mode) = watch::channel(RelayMode::ForwardResponses);
    tokio::spawn(async move {
        while let Ok((client_socket, _)) = listener.accept().await {
            let mut mode = mode.clone();
            let upstream_socket = TcpStream::connect(target).await.unwrap();
            let (mut upstream_reader, mut upstream_writer) = upstream_socket.into_split();
            let (mut client_reader, mut client_writer) = client_socket.into_split();
            tokio::spawn(
                async move { tokio::io::copy(&mut client_reader, &mut upstream_writer).await },
            );
            tokio::spawn(async move {
                tokio::select! {
                    _ = tokio::io::copy(&mut upstream_reader, &mut client_writer) => return,
                    _ = mode.wait_for(|mode| *mode == RelayMode::BlockResponses) => {}
                }
                let _ = mode
                    .wait_for(|mode| *mode == RelayMode::ForwardResponses)
                    .await;
            });
        }
    });
    (address, mode_sender)
}

#[tokio::test]
async fn missing_policy_or_secret_is_named_in_error() {
    let ns = Namespace::new_idle("policies").await;
    let error = ns
        .allocations()
        .try_create(&build_request("absent", json!({})))
        .await
        .unwrap_err();
    assert!(
        error.code == 400 && error.message.contains("no multi-cluster allocation policy"),
        "{error}"
    );
    let endpoints = [format!("{}:1", Cluster::NODE_IP)];
    create_policy(
        &ns,
        "broken",
        1,
        json!({"namespace": "a", "allocationEndpoints": endpoints, "secretName": "lost"}),
    )
    .await;
    wait_until("the Secret to be named", async || {
        let result = ns
            .allocations()
            .try_create(&build_request("broken", json!({})))
            .await;
        result.unwrap_err().message.contains("\"lost\"")
    })
    .await;
}
