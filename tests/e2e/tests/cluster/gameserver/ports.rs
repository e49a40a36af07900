//! Port policies and port ranges. `tests/cluster/values.yaml` defines the named ranges.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;
use std::time::Duration;

use dromos_e2e::{
    GameClient, Namespace, assert_holds_for, build_game_server, get_name, get_state, get_string,
    merge_json,
};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use super::{
    build_container, build_pod_patch, build_ready_server, get_port, wait_for_running_pod,
    wait_for_server_and_pod_deletion, wait_for_warning,
};
use crate::support::fake_node::FakeNode;

/// Builds a server with one Dynamic port from the named `range`.
pub fn build_server_in_range(name: &str, range: &str) -> Value {
    build_ready_server(
        name,
        json!({"ports": [{"name": "default", "range": range, "containerPort": 7654}]}),
    )
}

/// Builds a test game container whose `GAME_PORT` is `port`.
fn build_listening_container(name: &str, port: &str, script: &[&str]) -> Value {
    merge_json(
        build_container(name, script),
        json!({"env": [{"name": "GAME_PORT", "value": port}]}),
    )
}

fn get_game_at_port(server: &Value, port_name: &str) -> GameClient {
    GameClient(SocketAddr::new(
        GameClient::from_status(server).0.ip(),
        get_port(server, port_name),
    ))
}

/// Creates `server`, and returns it once it is Ready.
async fn start_server(ns: &Namespace, server: Value) -> Value {
    ns.create(&server).await;
    ns.wait_for_state(get_name(&server), "Ready").await
}

#[tokio::test]
async fn dynamic_policy_assigns_port_from_its_range() {
    let ns = Namespace::new("dynamic").await;
    for (server, range) in [
        (build_game_server("a", &["READY"]), 7000..=8000),
        (build_server_in_range("b", "named"), 8100..=8199),
    ] {
        let server = start_server(&ns, server).await;
        let port = get_port(&server, "default");
        assert!(range.contains(&port), "{port} is not in {range:?}");
        assert_eq!(server["spec"]["ports"][0]["hostPort"], port);
        assert_eq!(
            GameClient::from_status(&server)
                .send_command("ECHO hello")
                .await,
            "hello"
        );
    }
}

#[tokio::test]
async fn static_policy_uses_given_port_and_second_server_waits_for_it() {
    let ns = Namespace::new("static").await;
    let ports = json!({"ports": [
        {"name": "default", "portPolicy": "Static", "containerPort": 7654, "hostPort": 8300},
    ]});
    let first = start_server(&ns, build_ready_server("first", ports.clone())).await;
    assert_eq!(get_port(&first, "default"), 8300);
    assert_eq!(
        GameClient::from_status(&first)
            .send_command("ECHO hello")
            .await,
        "hello"
    );

    ns.create(&build_ready_server("second", ports)).await;
    wait_for_warning(&ns, "second", "free ports").await;
    ns.game_servers().delete("first").await;
    assert_eq!(
        get_port(&ns.wait_for_state("second", "Ready").await, "default"),
        8300
    );
}

#[tokio::test]
async fn passthrough_policy_sets_container_port_to_host_port() {
    let ns = Namespace::new("passthrough").await;
    let spec = build_pod_patch(
        json!({"containers": [build_listening_container("game", "status", &["READY"])]}),
    );
    let ports = json!({"ports": [{"name": "default", "portPolicy": "Passthrough"}]});
    let server = start_server(&ns, build_ready_server("a", merge_json(spec, ports))).await;
    let port = get_port(&server, "default");
    let container_ports = &ns.pods().get("a").await["spec"]["containers"][0]["ports"];
    assert_eq!(
        *container_ports,
        json!([{"containerPort": port, "hostPort": port, "protocol": "UDP"}])
    );
    assert_eq!(
        GameClient::from_status(&server)
            .send_command("ECHO hello")
            .await,
        "hello"
    );
}

#[tokio::test]
async fn none_policy_opens_no_host_port_and_is_reachable_at_pod_ip() {
    let ns = Namespace::new("none").await;
    let ports =
        json!({"ports": [{"name": "default", "portPolicy": "None", "containerPort": 7654}]});
    let server = start_server(&ns, build_ready_server("a", ports)).await;
    let pod = wait_for_running_pod(&ns, "a").await;
    assert_eq!(
        pod["spec"]["containers"][0]["ports"],
        json!([{"containerPort": 7654, "protocol": "UDP"}])
    );
    let pod_ip = get_string(&pod, "/status/podIP");
    let addresses = server["status"]["addresses"].as_array().unwrap();
    assert_eq!(
        addresses.last().unwrap(),
        &json!({"type": "PodIP", "address": pod_ip}),
        "a Ready server must have its PodIP address"
    );
    let game = GameClient(SocketAddr::new(
        pod_ip.parse().unwrap(),
        get_port(&server, "default"),
    ));
    assert_eq!(game.send_command("ECHO hello").await, "hello");
}

#[tokio::test]
async fn tcpudp_protocol_opens_both_on_one_port_number() {
    let ns = Namespace::new("tcpudp").await;
    let ports = json!([
        {"name": "game", "protocol": "TCPUDP", "containerPort": 7654},
        {"name": "voice", "containerPort": 7655},
    ]);
    let server = start_server(&ns, build_ready_server("a", json!({"ports": ports}))).await;
    let port_names: Vec<_> = server["status"]["ports"]
        .as_array()
        .unwrap()
        .iter()
        .map(|port| get_string(port, "/name"))
        .collect();
    assert_eq!(port_names, ["game-tcp", "voice", "game-udp"]);
    assert_eq!(get_port(&server, "game-tcp"), get_port(&server, "game-udp"));
    assert_ne!(get_port(&server, "game-tcp"), get_port(&server, "voice"));

    assert_eq!(
        get_game_at_port(&server, "game-udp")
            .send_command("ECHO by udp")
            .await,
        "by udp"
    );
    let mut stream = TcpStream::connect(get_game_at_port(&server, "game-tcp").0)
        .await
        .unwrap();
    stream.write_all(b"ECHO by tcp\n").await.unwrap();
    let response = BufReader::new(stream).lines().next_line().await.unwrap();
    assert_eq!(response.unwrap(), "OK by tcp");
}

#[tokio::test]
async fn ports_open_on_other_containers_and_native_sidecars() {
    let ns = Namespace::new("other-containers").await;
    let proxy_container = merge_json(
        build_listening_container("proxy", "7002", &[]),
        json!({"restartPolicy": "Always"}),
    );
    let pod_patch = build_pod_patch(json!({
        "containers": [
            build_listening_container("voice", "7001", &[]),
            build_container("game", &["READY"]),
        ],
        "initContainers": [proxy_container],
    }));
    let ports = json!({"container": "game", "ports": [
        {"name": "voice", "container": "voice", "containerPort": 7001},
        {"name": "proxy", "container": "proxy", "containerPort": 7002},
    ]});
    let server = start_server(&ns, build_ready_server("a", merge_json(pod_patch, ports))).await;
    assert_eq!(
        get_game_at_port(&server, "voice")
            .send_command("ENV GAME_PORT")
            .await,
        "7001"
    );
    assert_eq!(
        get_game_at_port(&server, "proxy")
            .send_command("ENV GAME_PORT")
            .await,
        "7002"
    );
    let pod = ns.pods().get("a").await;
    assert_eq!(
        pod["spec"]["containers"][0]["ports"][0]["containerPort"],
        7001
    );
    assert_eq!(
        pod["spec"]["containers"][1]["ports"][0]["containerPort"], 7002,
        "the game container must declare the port, since the kubelet ignores a sidecar's ports"
    );
}

#[tokio::test]
async fn port_used_by_plain_pod_is_awaited_without_repeated_writes() {
    let ns = Namespace::new("used-port").await;
    let port = json!({"ports": [{"containerPort": 8200, "hostPort": 8200, "protocol": "UDP"}]});
    let plain_pod = json!({
        "metadata": {"name": "holder"},
        "spec": {"containers": [merge_json(build_container("a", &["IDLE"]), port)]},
    });
    ns.pods().create(&plain_pod).await;
    wait_for_running_pod(&ns, "holder").await;

    let mut names_by_port = BTreeMap::new();
    for name in ["a", "b", "c"] {
        ns.create(&build_server_in_range(name, "trio")).await;
        let server = ns
            .game_servers()
            .wait_until(name, "given a port", |server| {
                get_state(server) != "PortAllocation"
            })
            .await;
        names_by_port.insert(
            server["spec"]["ports"][0]["hostPort"].as_u64().unwrap(),
            name,
        );
    }
    assert_eq!(
        names_by_port.keys().copied().collect::<BTreeSet<_>>(),
        BTreeSet::from([8200, 8201, 8202])
    );
    ns.wait_for_state(names_by_port[&8201], "Ready").await;
    ns.wait_for_state(names_by_port[&8202], "Ready").await;

    let blocked_name = names_by_port[&8200];
    wait_for_warning(&ns, blocked_name, "free ports").await;
    let get_versions = async || {
        let resource_version =
            ns.game_servers().get(blocked_name).await["metadata"]["resourceVersion"].take();
        let pod_uid = ns.pods().get(blocked_name).await["metadata"]["uid"].take();
        (resource_version, pod_uid)
    };
    let initial_versions = get_versions().await;
    // Adding a node changes the scheduler's Unschedulable message.
    let node = FakeNode::create(&ns, &[("InternalIP", "192.0.2.9")]).await;
    ns.pods()
        .wait_until(blocked_name, "unschedulable with a new message", |pod| {
            get_string(pod, "/status/conditions/0/message").contains("taint")
        })
        .await;
    assert_holds_for(
        Duration::from_secs(12),
        "the server and its Pod to stay unchanged",
        async || get_versions().await == initial_versions,
    )
    .await;
    let events = ns.list_events(blocked_name).await;
    let server_events = events
        .iter()
        .filter(|event| event["involvedObject"]["kind"] == "GameServer");
    assert_eq!(server_events.count(), 1, "{events:?}");
    node.delete().await;

    ns.pods().delete("holder").await;
    assert_eq!(
        get_port(&ns.wait_for_state(blocked_name, "Ready").await, "default"),
        8200
    );
}

#[tokio::test]
async fn more_ports_than_range_size_are_rejected_without_leaking_ports() {
    let ns = Namespace::new("small-range").await;
    let build_ports = |count: u16| {
        let build_port = |index| {
            json!({
                "name": format!("p{index}"),
                "range": "pair",
                "containerPort": 7654 + index,
            })
        };
        let entries: Vec<_> = (0..count).map(build_port).collect();
        json!({"ports": entries})
    };
    let error = ns
        .game_servers()
        .try_create(&build_ready_server("greedy", build_ports(3)))
        .await
        .unwrap_err();
    assert!(
        error.message.contains("spec.ports[2].range") && error.message.contains("more ports"),
        "{error}"
    );

    let server = start_server(&ns, build_ready_server("normal", build_ports(2))).await;
    assert_eq!(
        BTreeSet::from([get_port(&server, "p0"), get_port(&server, "p1")]),
        BTreeSet::from([8210, 8211])
    );
}

#[tokio::test]
async fn waiting_server_is_reassigned_to_released_port() {
    let ns = Namespace::new("freed-port").await;
    let (server_a, server_b) = tokio::join!(
        start_server(&ns, build_server_in_range("a", "reused")),
        start_server(&ns, build_server_in_range("b", "reused"))
    );
    ns.create(&build_server_in_range("waiting", "reused")).await;
    wait_for_warning(&ns, "waiting", "free ports").await;

    let assigned_port =
        ns.game_servers().get("waiting").await["spec"]["ports"][0]["hostPort"].take();
    let other_server = if assigned_port == get_port(&server_a, "default") {
        server_b
    } else {
        server_a
    };
    GameClient::from_status(&other_server)
        .send_command("SHUTDOWN")
        .await;
    wait_for_server_and_pod_deletion(&ns, get_name(&other_server)).await;
    let server = ns.wait_for_state("waiting", "Ready").await;
    assert_eq!(
        get_port(&server, "default"),
        get_port(&other_server, "default")
    );
    assert_eq!(
        GameClient::from_status(&server)
            .send_command("ECHO hello")
            .await,
        "hello"
    );
}
