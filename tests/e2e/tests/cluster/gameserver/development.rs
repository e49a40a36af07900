//! Development servers, which run outside the cluster and have no Pod.

use dromos_e2e::{Namespace, merge_json};
use serde_json::{Value, json};

use super::build_ready_server;

fn build_development_server(address: &str, port: Value) -> Value {
    merge_json(
        build_ready_server("a", json!({"ports": [port]})),
        json!({"metadata": {"annotations": {"agones.dev/dev-address": address}}}),
    )
}

fn build_static_port() -> Value {
    json!({"name": "default", "portPolicy": "Static", "containerPort": 7654, "hostPort": 17654})
}

#[tokio::test]
async fn development_server_is_ready_at_its_address_without_pod() {
    let ns = Namespace::new_idle("development").await;
    ns.create(&build_development_server("192.0.2.7", build_static_port()))
        .await;
    let status = &ns.wait_for_state("a", "Ready").await["status"];
    assert_eq!(
        (&status["address"], &status["nodeName"]),
        (&json!("192.0.2.7"), &json!("192.0.2.7"))
    );
    assert_eq!(
        status["addresses"],
        json!([{"type": "InternalIP", "address": "192.0.2.7"}])
    );
    assert_eq!(status["ports"], json!([{"name": "default", "port": 17654}]));

    ns.game_servers()
        .patch("a", json!({"status": {"state": "RequestReady"}}))
        .await;
    ns.wait_for_state("a", "Ready").await;
    assert_eq!(ns.pods().find("a").await, None);
    ns.game_servers()
        .patch("a", json!({"status": {"state": "Shutdown"}}))
        .await;
    ns.game_servers().wait_for_deletion("a").await;
}

#[tokio::test]
async fn development_server_requires_ip_address_and_static_ports() {
    let ns = Namespace::new_idle("development-errors").await;
    let cases = [
        (
            build_development_server("my-laptop", build_static_port()),
            "dev-address",
        ),
        (
            build_development_server("192.0.2.7", json!({"containerPort": 1})),
            "portPolicy",
        ),
    ];
    for (server, field) in cases {
        let error = ns.game_servers().try_create(&server).await.unwrap_err();
        assert!(
            error.code == 422 && error.message.contains(field),
            "{error}"
        );
    }
}
