//! The sidecar's ports collide with neither the game's nor another sidecar's.

use dromos_e2e::{Namespace, get_state, merge_json};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::{build_container, build_pod_patch, build_ready_server, wait_for_running_pod};

#[tokio::test]
async fn game_listens_on_tcp_8080() {
    let ns = Namespace::new("port-8080").await;
    let game = merge_json(
        build_container("game", &["READY"]),
        json!({"env": [{"name": "GAME_PORT", "value": "8080"}]}),
    );
    let ports = json!({"ports": [{"name": "default", "containerPort": 8080, "protocol": "TCP"}]});
    let game = ns
        .start_game(&build_ready_server(
            "a",
            merge_json(build_pod_patch(json!({"containers": [game]})), ports),
        ))
        .await;
    let mut connection = TcpStream::connect(game.0).await.unwrap();
    connection.write_all(b"ECHO hello\n").await.unwrap();
    let mut response = String::new();
    connection.read_to_string(&mut response).await.unwrap();
    assert_eq!(response, "OK hello\n");
}

#[tokio::test]
async fn template_probe_of_gshealthz_reaches_sidecar() {
    let ns = Namespace::new("own-probe").await;
    let probe = json!({
        "httpGet": {"path": "/gshealthz", "port": 8080},
        "periodSeconds": 1,
        "timeoutSeconds": 10,
    });
    let game = merge_json(
        build_container("game", &["READY"]),
        json!({"readinessProbe": probe}),
    );
    ns.start_game(&build_ready_server(
        "a",
        build_pod_patch(json!({"containers": [game]})),
    ))
    .await;
    wait_for_running_pod(&ns, "a").await;
}

#[tokio::test]
async fn host_network_servers_on_one_node_each_reach_their_own_sidecar() {
    let ns = Namespace::new("host-network").await;
    let game = merge_json(
        build_container("game", &["READY"]),
        json!({"env": [{"name": "GAME_PORT", "value": "status"}]}),
    );
    let ports = json!({"ports": [{"name": "default", "portPolicy": "Passthrough"}]});
    let spec = merge_json(
        build_pod_patch(json!({"hostNetwork": true, "containers": [game]})),
        ports,
    );
    let first_game = ns
        .start_game(&build_ready_server("first", spec.clone()))
        .await;
    first_game.send_command("ALLOCATE").await;
    ns.wait_for_state("first", "Allocated").await;

    let second_game = ns.start_game(&build_ready_server("second", spec)).await;
    let response = second_game.send_command("SDK GET /gameserver").await;
    assert!(response.contains("\"second\""));
    assert_eq!(
        get_state(&ns.game_servers().get("first").await),
        "Allocated"
    );
    for name in ["first", "second"] {
        let pod = ns.pods().get(name).await;
        let declared_ports = pod["spec"]["containers"][0]["ports"].as_array().unwrap();
        let host_ports = declared_ports
            .iter()
            .filter_map(|port| port["hostPort"].as_u64());
        let sidecar_ports = host_ports.filter(|port| (21000..=23999).contains(port));
        assert_eq!(sidecar_ports.count(), 3, "{declared_ports:?}");
    }
}
