//! GameServers while the controller or the webhooks fail over or are unavailable.

use std::collections::BTreeSet;

use dromos_e2e::{
    Namespace, SYSTEM_NAMESPACE, TEST_TIMEOUT, build_game_server, build_game_server_spec, get_name,
    get_state, get_string, wait_until,
};
use futures::future::join_all;
use serde_json::{Value, json};

use super::get_port;
use super::ports::build_server_in_range;
use crate::support::fake_node::FakeNode;

/// Scales the Deployment of `role`, and waits until exactly `replicas` of its Pods exist.
async fn scale_deployment(ns: &Namespace, role: &str, replicas: usize) {
    let deployments = ns
        .cluster
        .objects_in(SYSTEM_NAMESPACE, "apps/v1", "Deployment");
    let name = format!("agones-{role}");
    deployments
        .patch(
            &format!("{name}/scale"),
            json!({"spec": {"replicas": replicas}}),
        )
        .await;
    wait_until(&format!("{name} to have {replicas} Pods"), async || {
        let pods = ns
            .cluster
            .objects_in(SYSTEM_NAMESPACE, "v1", "Pod")
            .list()
            .await;
        let role_pods = pods.iter().filter(|pod| get_name(pod).starts_with(&name));
        role_pods.count() == replicas
    })
    .await;
}

#[tokio::test]
async fn host_ports_stay_unique_across_failovers() {
    let ns = Namespace::new_exclusive("failover").await;
    let game = ns.start_game(&build_game_server("match", &["READY"])).await;
    game.send_command("ALLOCATE").await;

    let mut ports = BTreeSet::new();
    for signal in ["KILL", "TERM"] {
        let leader = ns.cluster.wait_for_leader().await;
        let servers: Vec<_> = (0..6)
            .map(|index| {
                build_server_in_range(&format!("{}-{index}", signal.to_lowercase()), "failover")
            })
            .collect();
        let (before_signal, during_signal) = servers.split_at(3);
        join_all(before_signal.iter().map(|server| ns.create(server))).await;
        tokio::join!(
            ns.cluster.send_signal(&leader, None, signal),
            join_all(during_signal.iter().map(|server| ns.create(server)))
        );
        for server in &servers {
            let ready = ns.wait_for_state(get_name(server), "Ready").await;
            assert_eq!(
                ready["metadata"]["annotations"]["dromos/replaced-pod"],
                Value::Null,
                "the Pod was replaced because its first host port was in use"
            );
            ports.insert(get_port(&ready, "default"));
        }
        ns.cluster.wait_for_system_ready().await;
    }
    assert_eq!(ports, (8230..=8241).collect());
    assert_eq!(
        get_state(&ns.game_servers().get("match").await),
        "Allocated"
    );
    assert_eq!(game.send_command("ECHO still here").await, "still here");
}

#[tokio::test]
async fn servers_that_lose_pods_during_controller_outage_are_replaced_and_never_allocated() {
    let ns = Namespace::new_exclusive("vanished").await;
    let node = FakeNode::create(&ns, &[("ExternalIP", "198.51.100.1")]).await;
    node.start_server(&ns, "on-lost-node", "Ready").await;
    let spec = json!({"replicas": 2, "template": {"spec": build_game_server_spec(&["READY"])}});
    ns.create(&json!({
        "apiVersion": "agones.dev/v1",
        "kind": "Fleet",
        "metadata": {"name": "a"},
        "spec": spec,
    }))
    .await;
    ns.fleets()
        .wait_until("a", "Ready", |fleet| fleet["status"]["readyReplicas"] == 2)
        .await;
    let servers = ns.game_servers().list().await;
    let lost_server_names: Vec<_> = servers
        .iter()
        .map(|server| get_name(server).to_owned())
        .collect();

    scale_deployment(&ns, "controller", 0).await;
    node.delete().await;
    for name in &lost_server_names {
        ns.pods().delete_immediately(name).await;
    }
    scale_deployment(&ns, "controller", 2).await;

    let request = json!({
        "apiVersion": "allocation.agones.dev/v1",
        "kind": "GameServerAllocation",
        "spec": {},
    });
    for _ in 0..2 {
        // Retries without a delay, so that a request arrives as soon as the controller is back.
        let allocation = tokio::time::timeout(TEST_TIMEOUT, async {
            loop {
                match ns.allocations().try_create(&request).await {
                    Ok(response) if get_state(&response) == "Allocated" => return response,
                    _ => tokio::task::yield_now().await,
                }
            }
        });
        let response = allocation
            .await
            .expect("no replacement server was allocated");
        let allocated_name = get_string(&response, "/status/gameServerName").to_owned();
        assert!(
            !lost_server_names.contains(&allocated_name),
            "{allocated_name} was allocated without a Pod"
        );
    }
    ns.wait_for_state("on-lost-node", "Unhealthy").await;
    ns.cluster.wait_for_system_ready().await;
}

#[tokio::test]
async fn webhook_outage_fails_creates_but_not_running_games() {
    let ns = Namespace::new_exclusive("no-webhooks").await;
    let game = ns.start_game(&build_game_server("a", &["READY"])).await;
    scale_deployment(&ns, "extensions", 0).await;

    game.send_command("LABEL map harbor\nALLOCATE").await;
    assert_eq!(
        ns.wait_for_state("a", "Allocated").await["metadata"]["labels"]["agones.dev/sdk-map"],
        "harbor"
    );
    let create_result = ns
        .game_servers()
        .try_create(&build_game_server("b", &[]))
        .await;
    game.send_command("SHUTDOWN").await;
    ns.game_servers().wait_for_deletion("a").await;

    scale_deployment(&ns, "extensions", 2).await;
    ns.cluster.wait_for_system_ready().await;
    assert!(create_result.unwrap_err().message.contains("webhook"));
}
