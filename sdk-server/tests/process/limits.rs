//! Each documented limit: a request past it is rejected, and the sidecar keeps working within a
//! memory limit.

use dromos_proto::sdk::{Empty, KeyValue, sdk_client::SdkClient};
use dromos_test_support::{Sidecar, wait_until};
use futures::future::join_all;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tonic::Code;

use crate::support::*;

const MAX_MESSAGE_BYTES: usize = 2 << 20;

async fn start_limited_local() -> Sidecar {
    Sidecar::start(build_memory_limited_command().arg("--local")).await
}

async fn start_limited_in_cluster() -> (ApiServer, Sidecar) {
    let api = ApiServer::start(json!({})).await;
    let sidecar = Sidecar::start(api.configure_command(&mut build_memory_limited_command())).await;
    (api, sidecar)
}

#[tokio::test]
async fn message_size_is_limited_to_two_mebibytes() {
    let sidecar = start_limited_local().await;
    let build_padded_body = |length: usize| format!("{{}}{}", " ".repeat(length - 2));
    sidecar
        .call("POST", "/ready", build_padded_body(MAX_MESSAGE_BYTES))
        .await
        .assert_success();
    let rejection = sidecar
        .call("POST", "/ready", build_padded_body(MAX_MESSAGE_BYTES + 1))
        .await
        .assert_failure(400, 3);
    assert_eq!(rejection, "the body may not be longer than 2097152 bytes");

    let mut client = SdkClient::new(sidecar.connect_grpc().await);
    let status = client
        .set_annotation(KeyValue {
            key: "a".into(),
            value: "x".repeat(10 * MAX_MESSAGE_BYTES),
        })
        .await
        .unwrap_err();
    assert_eq!(status.code(), Code::InvalidArgument);
    assert_eq!(status.message(), &*rejection);
    client.ready(Empty {}).await.unwrap();
}

#[tokio::test]
async fn incomplete_large_requests_are_bounded_and_block_no_small_request() {
    let sidecar = start_limited_local().await;
    let incomplete_request = format!(
        "POST /ready HTTP/1.1\r\nContent-Length: {MAX_MESSAGE_BYTES}\r\n\r\n{}",
        " ".repeat(MAX_MESSAGE_BYTES - 1)
    );
    let mut sockets = Vec::new();
    for _ in 0..100 {
        let socket = sockets.push_mut(
            TcpStream::connect(("127.0.0.1", sidecar.http_port))
                .await
                .unwrap(),
        );
        // The sidecar closes the connections that exceed its budget.
        let _ = socket.write_all(incomplete_request.as_bytes()).await;
    }
    run_command(&sidecar, &format_set_label("a", 1)).await;
    drop(sockets);
    let can_send_large_request = async || {
        sidecar
            .send("POST", "/ready", " ".repeat(MAX_MESSAGE_BYTES))
            .await
            .is_ok_and(|response| response.status() == 200)
    };
    wait_until("a large request to succeed", can_send_large_request).await;
}

#[tokio::test]
async fn deepest_and_widest_messages_stay_within_memory_limit() {
    let sidecar = start_limited_local().await;
    let nested = format!("{}{}", "[".repeat(100_000), "]".repeat(100_000));
    sidecar
        .call("POST", "/ready", format!(r#"{{"unknown":{nested}}}"#))
        .await
        .assert_success();
    sidecar
        .call(
            "PATCH",
            "/v1beta1/lists/players",
            format!(r#"{{"values":{nested}}}"#),
        )
        .await
        .assert_failure(400, 3);
    let wide_body = format!(
        r#"{{"values":[{}""]}}"#,
        r#""","#.repeat(MAX_MESSAGE_BYTES / 3 - 10)
    );
    assert_eq!(
        sidecar
            .call("PATCH", "/v1beta1/lists/players", wide_body)
            .await
            .assert_success()["values"],
        json!([""])
    );
}

#[tokio::test]
async fn annotations_are_rejected_below_kubernetes_size_limit() {
    let (_api, sidecar) = start_limited_in_cluster().await;
    let half_limit_value = "x".repeat(128 << 10);
    run_command(&sidecar, &format_set_annotation("a", &half_limit_value)).await;
    let response = sidecar
        .send_command(&format_set_annotation("b", &half_limit_value))
        .await;
    let message = response.assert_failure(400, 3);
    assert!(message.contains("258048 bytes"), "{message}");
    run_commands(
        &sidecar,
        &[
            &format_set_annotation("a", ""),
            &format_set_annotation("b", &half_limit_value),
            FLUSH,
        ],
    )
    .await;
}

#[tokio::test]
async fn full_queue_rejects_writes_accepts_shutdown_and_loses_nothing() {
    let (api, sidecar) = start_limited_in_cluster().await;
    api.update(|state| state.blocks_writes = true);
    // Each call has a different label key, so the writes cannot merge.
    let large_value = "x".repeat(100_000);
    let send_write = async |index: usize| {
        let body =
            json!({"annotations": {"big": large_value}, "labels": {format!("k{index}"): ""}});
        sidecar
            .call("POST", "/dromos/v1/metadata", body.to_string())
            .await
    };
    for index in 0..41 {
        send_write(index).await.assert_success();
    }
    let response = send_write(41).await;
    let message = response.assert_failure(429, 8);
    assert!(
        message.starts_with("4 MiB of writes are waiting"),
        "{message}"
    );
    run_command(&sidecar, "POST /shutdown").await;
    api.update(|state| state.blocks_writes = false);
    api.wait_for_state("Shutdown").await;
    assert_eq!(api.count_labels(), 1 + 41);
}

#[tokio::test]
async fn repeated_write_does_not_fill_queue() {
    let (api, sidecar) = start_limited_in_cluster().await;
    api.update(|state| state.blocks_writes = true);
    let padding = "x".repeat(50_000);
    for frame in 0..100 {
        sidecar
            .call(
                "PUT",
                "/metadata/annotation",
                format!(r#"{{"key":"score","value":"{padding}{frame}"}}"#),
            )
            .await
            .assert_success();
    }
    api.update(|state| state.blocks_writes = false);
    run_command(&sidecar, FLUSH).await;
    assert_eq!(
        api.stored()["metadata"]["annotations"]["agones.dev/sdk-score"],
        format!("{padding}99")
    );
}

#[tokio::test]
async fn watches_past_256_are_rejected_until_one_closes() {
    for protocol in Protocol::ALL {
        let sidecar = start_limited_local().await;
        run_command(
            &sidecar,
            &format_set_annotation("padding", "x".repeat(200_000)),
        )
        .await;
        let mut watchers = join_all((0..256).map(|_| Watcher::open(&sidecar, protocol))).await;
        let response = sidecar.send_command("GET /watch/gameserver").await;
        let message = response.assert_failure(429, 8);
        assert!(message.starts_with("256 watches"), "{message}");
        let rejection = SdkClient::new(sidecar.connect_grpc().await)
            .watch_game_server(Empty {})
            .await
            .unwrap_err();
        assert_eq!(rejection.code(), Code::ResourceExhausted);
        watchers.pop();
        let can_open_watch = async || {
            let response = sidecar.send("GET", "/watch/gameserver", "").await;
            response.unwrap().status() == 200
        };
        wait_until("a watch to be accepted", can_open_watch).await;
    }
}

#[tokio::test]
async fn stalled_watcher_blocks_no_other_and_later_gets_latest_version() {
    let sidecar = start_limited_local().await;
    let mut stalled_watchers =
        join_all(Protocol::ALL.map(|protocol| Watcher::open(&sidecar, protocol))).await;
    let mut reader = Watcher::open(&sidecar, Protocol::Grpc).await;
    // 10 MB for each watcher, more than the socket buffers can take.
    run_command(
        &sidecar,
        &format_set_annotation("padding", "x".repeat(200_000)),
    )
    .await;
    for round in 0..50 {
        run_command(&sidecar, &format_set_label("round", round)).await;
        let round = round.to_string();
        reader
            .wait_until(|server| server["object_meta"]["labels"]["agones.dev/sdk-round"] == round)
            .await;
    }
    for stalled_watcher in &mut stalled_watchers {
        stalled_watcher
            .wait_until(|server| server["object_meta"]["labels"]["agones.dev/sdk-round"] == "49")
            .await;
    }
}

#[tokio::test]
async fn connection_past_512_is_closed_and_others_stay_open() {
    let sidecar = start_limited_local().await;
    sidecar.get_game_server().await;
    let mut sockets = Vec::new();
    for _ in 0..512 {
        sockets.push(
            TcpStream::connect(("127.0.0.1", sidecar.http_port))
                .await
                .unwrap(),
        );
    }
    assert_eq!(sockets[511].read(&mut [0]).await.unwrap(), 0);
    sidecar.get_game_server().await;
}
