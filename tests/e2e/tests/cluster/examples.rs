//! The example games, applied with kubectl and driven over UDP.

use std::time::Duration;

use dromos_e2e::{GameClient, Namespace, TEST_TIMEOUT, get_state, wait_until};

#[tokio::test]
async fn rust_example_plays_match() {
    assert_example_plays_match("rust").await;
}

#[tokio::test]
async fn python_example_plays_match() {
    assert_example_plays_match("python").await;
}

#[tokio::test]
async fn rust_example_becomes_unhealthy_without_pings() {
    assert_example_becomes_unhealthy("rust").await;
}

#[tokio::test]
async fn python_example_becomes_unhealthy_without_pings() {
    assert_example_becomes_unhealthy("python").await;
}

async fn assert_example_plays_match(language: &str) {
    let ns = Namespace::new("example").await;
    let (name, game) = start_example(&ns, language).await;
    let metadata = &ns.game_servers().get(&name).await["metadata"];
    assert_eq!(metadata["labels"]["agones.dev/sdk-map"], "harbor");
    assert_eq!(metadata["annotations"]["agones.dev/sdk-language"], language);
    send_until_acknowledged(game, "hello", "hello").await;

    send_until_acknowledged(game, "ALLOCATE", "ALLOCATE").await;
    ns.wait_for_state(&name, "Allocated").await;
    send_until_acknowledged(game, "STATE", "Allocated").await;
    // `ROOM` is not idempotent, so it is sent only once.
    assert_eq!(
        game.exchange_packet("ROOM", TEST_TIMEOUT).await.unwrap(),
        "ACK: rooms=1\n"
    );
    ns.game_servers()
        .wait_until(&name, "at a count of 1", |server| {
            server["status"]["counters"]["rooms"]["count"] == 1
        })
        .await;

    let mut watch = ns.game_servers().watch().await;
    // The game exits on the first `EXIT`, so it cannot be resent. The watch confirms its delivery.
    game.exchange_packet("EXIT", Duration::from_secs(1))
        .await
        .ok();
    watch
        .wait_until("Shutdown", |server| get_state(server) == "Shutdown")
        .await;
    ns.game_servers().wait_for_deletion(&name).await;
    ns.pods().wait_for_deletion(&name).await;
}

async fn assert_example_becomes_unhealthy(language: &str) {
    let ns = Namespace::new_idle("example").await;
    let (name, game) = start_example(&ns, language).await;
    send_until_acknowledged(game, "UNHEALTHY", "UNHEALTHY").await;
    ns.wait_for_state(&name, "Unhealthy").await;
}

async fn start_example(ns: &Namespace, language: &str) -> (String, GameClient) {
    ns.kubectl(&[
        "apply",
        "--filename",
        &format!("examples/{language}/gameserver.yaml"),
    ])
    .await
    .assert_success();
    let name = format!("example-{language}");
    let game = GameClient::from_status(&ns.wait_for_state(&name, "Ready").await);
    (name, game)
}

/// Resends `packet` until the game responds with `ACK: {expected_ack}`.
async fn send_until_acknowledged(game: GameClient, packet: &str, expected_ack: &str) {
    wait_until(
        &format!("{packet} to be acknowledged with {expected_ack}"),
        async || match game.exchange_packet(packet, Duration::from_secs(2)).await {
            Ok(response) if response == format!("ACK: {expected_ack}\n") => Ok(()),
            other => Err(format!("the result was {other:?}")),
        },
    )
    .await;
}
