//! A game written for the `agones` crate, which makes every call. It is built against that crate
//! and against dromos-sdk.

use std::time::Duration;

use agones::errors::Result;
use agones::{GameServer, Sdk};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let mut sdk = Sdk::new(None, None).await?;
    let health = sdk.health_check();
    health.send(()).await.expect("the health stream is open");
    let mut updates = sdk.watch_gameserver().await?;
    let initial_server: GameServer = updates.message().await?.expect("the watch is open");
    let uid = initial_server.object_meta.unwrap().uid;
    sdk.set_annotation("uid", uid).await?;
    let server = sdk.get_gameserver().await?;
    let created_at = server.object_meta.unwrap().creation_timestamp;
    sdk.set_label("created", created_at.to_string()).await?;

    sdk.ready().await?;
    sdk.reserve(Duration::from_secs(600)).await?;
    sdk.allocate().await?;
    loop {
        let server = updates.message().await?.expect("the watch is open");
        if server.status.unwrap().state == "Allocated" {
            break;
        }
    }
    let feature_gates = std::env::var("FEATURE_GATES").unwrap();
    if feature_gates.contains("PlayerTracking=true") {
        call_player_api(sdk.alpha().clone()).await?;
    }
    call_counter_and_list_api(sdk.beta().clone()).await?;
    sdk.shutdown().await
}

async fn call_player_api(mut alpha: agones::alpha::Alpha) -> Result<()> {
    alpha.set_player_capacity(8).await?;
    assert_eq!(alpha.get_player_capacity().await?, 8);
    assert!(alpha.player_connect("1234").await?);
    assert!(alpha.is_player_connected("1234").await?);
    assert_eq!(alpha.get_connected_players().await?, ["1234"]);
    assert!(alpha.player_disconnect("1234").await?);
    assert_eq!(alpha.get_player_count().await?, 0);
    Ok(())
}

async fn call_counter_and_list_api(mut beta: agones::beta::Beta) -> Result<()> {
    beta.set_counter_capacity("rooms", 20).await?;
    beta.set_counter_count("rooms", 5).await?;
    beta.increment_counter("rooms", 3).await?;
    beta.decrement_counter("rooms", 1).await?;
    assert_eq!(beta.get_counter_count("rooms").await?, 7);
    assert_eq!(beta.get_counter_capacity("rooms").await?, 20);
    let result = beta.increment_counter("rooms", 14).await;
    assert!(matches!(
        result,
        Err(agones::errors::Error::Rpc(status)) if status.message().contains("out of range")
    ));

    beta.set_list_capacity("players", 30).await?;
    beta.append_list_value("players", "ada").await?;
    beta.delete_list_value("players", "test0").await?;
    assert_eq!(
        beta.get_list_values("players").await?,
        ["test1", "test2", "ada"]
    );
    assert_eq!(beta.get_list_length("players").await?, 3);
    assert_eq!(beta.get_list_capacity("players").await?, 30);
    assert!(beta.list_contains("players", "ada").await?);
    Ok(())
}
