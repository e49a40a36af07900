//! WatchGameServer over gRPC, chunked HTTP and WebSocket.

use dromos_test_support::{get_state, get_string};
use futures::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;

use crate::support::*;

fn get_resource_version(server: &Value) -> usize {
    get_string(server, "/object_meta/resource_version")
        .parse()
        .unwrap()
}

#[tokio::test]
async fn watch_delivers_each_stored_version_once_and_ends_cleanly() {
    for protocol in Protocol::ALL {
        let (api, mut sidecar) = start_in_cluster().await;
        let mut watcher = Watcher::open(&sidecar, protocol).await;
        assert_eq!(watcher.next().await, sidecar.get_game_server().await);

        // Longer than the 64 KiB line at which Agones's WebSocket ends.
        let long_value = "x".repeat(100_000);
        run_command(&sidecar, &format_set_annotation("long", &long_value)).await;
        assert_eq!(
            watcher.next().await["object_meta"]["annotations"]["agones.dev/sdk-long"],
            long_value
        );
        api.update(|state| {
            state.store_change(json!({"metadata": {"deletionTimestamp": "2026-01-02T03:04:06Z"}}))
        });
        assert_eq!(
            watcher.next().await["object_meta"]["deletion_timestamp"],
            "1767323046"
        );

        sidecar.send_signal("TERM").await;
        assert_eq!(watcher.try_next().await, None, "{protocol:?}");
        assert!(sidecar.wait_for_exit().await.success());
    }
}

#[tokio::test]
async fn no_op_local_write_produces_no_watch_event() {
    let sidecar = start_local().await;
    run_command(&sidecar, &format_set_label("a", 1)).await;
    let mut watcher = Watcher::open(&sidecar, Protocol::Grpc).await;
    watcher.next().await;
    run_commands(
        &sidecar,
        &[&format_set_label("a", 1), &format_set_label("a", 2)],
    )
    .await;
    assert_eq!(
        watcher.next().await["object_meta"]["labels"]["agones.dev/sdk-a"],
        "2"
    );
}

#[tokio::test]
async fn local_watch_delivers_every_kind_of_change() {
    let sidecar = start_local().await;
    let mut watcher = Watcher::open(&sidecar, Protocol::Chunked).await;
    watcher.next().await;
    for call in [
        "POST /allocate",
        &format_set_label("a", 1),
        &format_add_rooms(1),
        &format_add_player("a"),
        r#"PUT /alpha/player/capacity {"count":1}"#,
    ] {
        run_command(&sidecar, call).await;
        assert_eq!(
            watcher.next().await,
            sidecar.get_game_server().await,
            "{call}"
        );
    }
}

#[tokio::test]
async fn watch_opened_during_allocation_delivers_it() {
    futures::future::join_all((0..10).map(open_watches_around_100_allocations)).await;
}

async fn open_watches_around_100_allocations(seed: u64) {
    let (api, sidecar) = start_in_cluster().await;
    let mut rng = fastrand::Rng::with_seed(seed);
    for _ in 0..100 {
        run_commands(&sidecar, &["POST /ready", FLUSH]).await;
        let ready_version = api.state().history.len();
        let yield_count = rng.u32(..8);
        let allocate = async {
            for _ in 0..yield_count {
                tokio::task::yield_now().await;
            }
            api.update(|state| state.allocate());
        };
        let check_watch = async |protocol| {
            let mut watcher = Watcher::open(&sidecar, protocol).await;
            let mut server = watcher.next().await;
            if get_resource_version(&server) == ready_version {
                server = watcher.next().await;
            }
            assert_eq!(
                (get_resource_version(&server), get_state(&server)),
                (ready_version + 1, "Allocated"),
                "{protocol:?}"
            );
        };
        tokio::join!(
            futures::future::join_all(Protocol::ALL.map(check_watch)),
            allocate
        );
    }
}

#[tokio::test]
async fn websocket_accepts_any_origin_and_responds_to_pings() {
    let sidecar = start_local().await;
    let mut request = format!("ws://127.0.0.1:{}/watch/gameserver", sidecar.http_port)
        .into_client_request()
        .unwrap();
    request
        .headers_mut()
        .insert("origin", "http://game.example".parse().unwrap());
    let (mut socket, _) = tokio_tungstenite::connect_async(request).await.unwrap();
    let message = socket.next().await.unwrap().unwrap();
    assert!(
        message
            .to_text()
            .unwrap()
            .starts_with(r#"{"result":{"object_meta":"#)
    );
    socket.send(Message::Ping("a".into())).await.unwrap();
    assert_eq!(
        socket.next().await.unwrap().unwrap(),
        Message::Pong("a".into())
    );
}
