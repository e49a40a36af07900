//! Pings and the kubelet's probes.

use std::time::Duration;

use dromos_api::names::UNHEALTHY_BEFORE_READY_ANNOTATION;
use dromos_proto::sdk::{Empty, sdk_client::SdkClient};
use dromos_test_support::Sidecar;
use futures::StreamExt;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::sleep;

use crate::support::*;

/// Longer than [`start_strict_api_server`] lets a game go without pings.
const UNHEALTHY_TIMEOUT: Duration = Duration::from_millis(4500);

/// Starts an API server whose GameServer becomes Unhealthy after three missed periods of 1 s.
async fn start_strict_api_server(state: &str, disabled: bool) -> ApiServer {
    let health = json!({"periodSeconds": 1, "failureThreshold": 3, "disabled": disabled});
    ApiServer::start(json!({"spec": {"health": health}, "status": {"state": state}})).await
}

/// Requests `path` on the health port, and returns the HTTP status code.
async fn send_probe(sidecar: &Sidecar, path: &str) -> String {
    let port = sidecar
        .wait_for_line("the health port", |line| {
            serde_json::from_str::<Value>(line).ok()?["port"].as_u64()
        })
        .await;
    let mut socket = TcpStream::connect(("127.0.0.1", port as u16))
        .await
        .unwrap();
    socket
        .write_all(format!("GET {path} HTTP/1.1\r\n\r\n").as_bytes())
        .await
        .unwrap();
    let mut response = String::new();
    socket.read_to_string(&mut response).await.unwrap();
    response.split(' ').nth(1).unwrap().into()
}

#[tokio::test]
async fn probes_pass_before_api_server_responds() {
    let api = ApiServer::start(json!({})).await;
    api.update(|state| state.is_unreachable = true);
    let sidecar = Sidecar::spawn(&mut api.build_sidecar_command());
    sidecar
        .wait_for_output("cannot load the GameServer yet")
        .await;
    assert_eq!(
        [
            send_probe(&sidecar, "/healthz").await,
            send_probe(&sidecar, "/gshealthz").await
        ],
        ["200", "200"]
    );
    api.update(|state| state.is_unreachable = false);
    sidecar.wait_for_ports().await.get_game_server().await;
}

#[tokio::test]
async fn server_becomes_unhealthy_only_when_pings_stop() {
    let api = start_strict_api_server("Scheduled", false).await;
    let sidecar = Sidecar::start(&mut api.build_sidecar_command()).await;
    send_probe(&sidecar, "/gshealthz").await;
    let pings = futures::stream::iter(0..45).then(async |_| {
        sleep(UNHEALTHY_TIMEOUT / 45).await;
        Empty {}
    });
    SdkClient::new(sidecar.connect_grpc().await)
        .health(pings)
        .await
        .unwrap();
    assert_eq!(api.state().list_states(), ["Scheduled"]);

    api.wait_for_state("Unhealthy").await;
    assert_eq!(
        [
            send_probe(&sidecar, "/healthz").await,
            send_probe(&sidecar, "/gshealthz").await
        ],
        ["200", "500"]
    );
    api.wait_until("an Event", |state| {
        state
            .events
            .iter()
            .any(|event| event["reason"] == "Unhealthy")
    })
    .await;
    run_command(&sidecar, "POST /ready").await;
    assert_eq!(api.state().list_states(), ["Scheduled", "Unhealthy"]);
}

#[tokio::test]
async fn missed_pings_are_ignored_before_first_probe_when_disabled_and_after_restart() {
    let check_case = async |(state, disabled, is_game_probed): (&str, bool, bool)| {
        let api = start_strict_api_server(state, disabled).await;
        let sidecar = Sidecar::start(&mut api.build_sidecar_command()).await;
        send_probe(
            &sidecar,
            if is_game_probed {
                "/gshealthz"
            } else {
                "/healthz"
            },
        )
        .await;
        sleep(UNHEALTHY_TIMEOUT).await;
        assert_eq!(api.state().list_states(), [state]);
        assert_eq!(send_probe(&sidecar, "/gshealthz").await, "200");
        if !disabled {
            run_command(&sidecar, "POST /health {}").await;
            api.wait_for_state("Unhealthy").await;
        }
    };
    futures::future::join_all(
        [
            ("Scheduled", false, false),
            ("Scheduled", true, true),
            ("Allocated", false, true),
        ]
        .map(check_case),
    )
    .await;
}

#[tokio::test]
async fn unhealthy_before_ready_is_annotated_in_the_same_write() {
    let check_case = async |(state, feature_gates, is_annotated): (&str, &str, bool)| {
        let api = start_strict_api_server(state, false).await;
        let sidecar = Sidecar::start(
            api.build_sidecar_command()
                .env("FEATURE_GATES", feature_gates),
        )
        .await;
        run_command(&sidecar, "POST /health {}").await;
        send_probe(&sidecar, "/gshealthz").await;
        api.wait_for_state("Unhealthy").await;
        let first_write = api.state().history[1].clone();
        assert_eq!(first_write["status"]["state"], "Unhealthy");
        let annotation =
            first_write["metadata"]["annotations"][UNHEALTHY_BEFORE_READY_ANNOTATION].as_str();
        assert_eq!(
            annotation.is_some(),
            is_annotated,
            "{state} {feature_gates}"
        );
        if let Some(timestamp) = annotation {
            timestamp.parse::<jiff::Timestamp>().unwrap();
        }
    };
    let cases = [
        ("Starting", "", true),
        ("Scheduled", "", true),
        ("Scheduled", "SidecarContainers=false", false),
        ("RequestReady", "", false),
        ("Ready", "", false),
        ("Allocated", "", false),
    ];
    futures::future::join_all(cases.map(check_case)).await;
}
