//! Tests the async client's calls and watches.

use std::time::Duration;

use dromos_sdk::{Code, MetadataUpdate};
use tokio::time::timeout;

use crate::harness::{
    SHORT_TIMEOUT, Sidecar, await_with_timeout, get_label, get_state, receive_update,
};

#[tokio::test]
async fn watch_yields_each_state_in_order() {
    let sidecar = Sidecar::start();
    let mut sdk = sidecar.connect_client().await;
    let mut updates = sdk.watch_gameserver().await.unwrap();
    sdk.reserve(Duration::from_secs(3600)).await.unwrap();
    sdk.ready().await.unwrap();
    sdk.allocate().await.unwrap();
    sdk.shutdown().await.unwrap();
    for expected_state in ["Ready", "Reserved", "Ready", "Allocated", "Shutdown"] {
        assert_eq!(
            get_state(&receive_update(&mut updates).await),
            expected_state
        );
    }
    sidecar.kill();
    assert_eq!(await_with_timeout(updates.message()).await.unwrap(), None);
}

#[tokio::test]
async fn subsecond_reservation_expires() {
    let sidecar = Sidecar::start();
    let mut sdk = sidecar.connect_client().await;
    let mut updates = sdk.watch_gameserver().await.unwrap();
    sdk.reserve(Duration::from_millis(1)).await.unwrap();
    for expected_state in ["Ready", "Reserved", "Ready"] {
        assert_eq!(
            get_state(&receive_update(&mut updates).await),
            expected_state
        );
    }
}

#[tokio::test]
async fn metadata_removal_deletes_key_and_empty_value_keeps_key() {
    let sidecar = Sidecar::start();
    let mut sdk = sidecar.connect_client().await;
    let update = MetadataUpdate::default()
        .label("match", "42")
        .annotation("match", "42");
    sdk.update_metadata(update).await.unwrap();
    assert_eq!(
        get_label(&sdk.get_gameserver().await.unwrap(), "agones.dev/sdk-match"),
        Some("42")
    );
    sdk.remove_label("match").await.unwrap();
    sdk.remove_annotation("match").await.unwrap();
    sdk.set_label("empty", "").await.unwrap();
    sdk.flush().await.unwrap();
    let server = sdk.get_gameserver().await.unwrap();
    assert_eq!(
        [
            get_label(&server, "agones.dev/sdk-match"),
            get_label(&server, "agones.dev/sdk-empty")
        ],
        [None, Some("")]
    );
    let annotations = server.object_meta.unwrap().annotations;
    assert!(!annotations.contains_key("agones.dev/sdk-match"));
}

#[tokio::test]
async fn invalid_key_does_not_affect_later_calls() {
    let sidecar = Sidecar::start();
    let mut sdk = sidecar.connect_client().await;
    for key in ["example.com/a", &"k".repeat(60)] {
        assert_eq!(
            sdk.set_label(key, "v").await.unwrap_err().code(),
            Code::InvalidArgument
        );
        assert_eq!(
            sdk.set_annotation(key, "v").await.unwrap_err().code(),
            Code::InvalidArgument
        );
    }
    sdk.set_label("ok", "v").await.unwrap();
    assert_eq!(
        get_label(&sdk.get_gameserver().await.unwrap(), "agones.dev/sdk-ok"),
        Some("v")
    );
}

#[tokio::test]
async fn ready_if_seen_requires_latest_allocation() {
    let sidecar = Sidecar::start();
    let mut sdk = sidecar.connect_client().await;
    assert!(
        timeout(SHORT_TIMEOUT, sdk.wait_for_allocation())
            .await
            .is_err()
    );
    sidecar.allocate("first");
    let first = await_with_timeout(sdk.wait_for_allocation()).await.unwrap();
    assert_eq!(get_label(&first, "match"), Some("first"));
    assert!(
        timeout(SHORT_TIMEOUT, sdk.wait_for_next_allocation(&first))
            .await
            .is_err()
    );

    sidecar.allocate("second");
    assert_eq!(
        sdk.ready_if_seen(&first).await.unwrap_err().code(),
        Code::Aborted
    );
    let second = await_with_timeout(sdk.wait_for_next_allocation(&first))
        .await
        .unwrap();
    assert_eq!(get_label(&second, "match"), Some("second"));
    sdk.ready_if_seen(&second).await.unwrap();
    assert_eq!(get_state(&sdk.get_gameserver().await.unwrap()), "Ready");
}

#[tokio::test]
async fn unread_watch_does_not_block_calls() {
    let sidecar = Sidecar::start();
    let mut sdk = sidecar.connect_client().await;
    let mut unread_updates = sdk.watch_gameserver().await.unwrap();
    for round in 0..100 {
        sdk.set_annotation("large", format!("{round}{}", "x".repeat(100_000)))
            .await
            .unwrap();
    }
    sdk.shutdown().await.unwrap();
    while get_state(&receive_update(&mut unread_updates).await) != "Shutdown" {}
}

#[tokio::test]
async fn zero_duration_reserves_without_expiry() {
    let sidecar = Sidecar::start();
    let mut sdk = sidecar.connect_client().await;
    sdk.reserve(Duration::ZERO).await.unwrap();

    // A later one-second reservation on another sidecar expires after this one would have.
    let reference_sidecar = Sidecar::start();
    let mut reference_sdk = reference_sidecar.connect_client().await;
    let mut updates = reference_sdk.watch_gameserver().await.unwrap();
    reference_sdk.reserve(Duration::from_secs(1)).await.unwrap();
    for expected_state in ["Ready", "Reserved", "Ready"] {
        assert_eq!(
            get_state(&receive_update(&mut updates).await),
            expected_state
        );
    }
    assert_eq!(get_state(&sdk.get_gameserver().await.unwrap()), "Reserved");
}

#[tokio::test]
async fn sdk_has_counter_and_list_calls() {
    let sidecar = Sidecar::start();
    let mut sdk = sidecar.connect_client().await;
    sdk.set_counter_capacity("rooms", 20).await.unwrap();
    sdk.set_counter_count("rooms", 5).await.unwrap();
    sdk.increment_counter("rooms", 3).await.unwrap();
    sdk.decrement_counter("rooms", 1).await.unwrap();
    assert_eq!(sdk.get_counter_count("rooms").await.unwrap(), 7);
    assert_eq!(sdk.get_counter_capacity("rooms").await.unwrap(), 20);

    sdk.set_list_capacity("players", 30).await.unwrap();
    sdk.append_list_value("players", "ada").await.unwrap();
    sdk.delete_list_value("players", "test0").await.unwrap();
    assert_eq!(
        sdk.get_list_values("players").await.unwrap(),
        ["test1", "test2", "ada"]
    );
    assert_eq!(sdk.get_list_length("players").await.unwrap(), 3);
    assert_eq!(sdk.get_list_capacity("players").await.unwrap(), 30);
    assert!(sdk.list_contains("players", "ada").await.unwrap());
}

#[tokio::test]
async fn zero_amount_changes_nothing_and_only_beta_accepts_a_negative_amount() {
    let sidecar = Sidecar::start();
    let mut sdk = sidecar.connect_client().await;
    sdk.increment_counter("rooms", 0).await.unwrap();
    sdk.decrement_counter("rooms", 0).await.unwrap();
    assert_eq!(
        sdk.increment_counter("absent", 0).await.unwrap_err().code(),
        Code::Unknown
    );
    assert_eq!(
        sdk.increment_counter("rooms", -1).await.unwrap_err().code(),
        Code::InvalidArgument
    );
    assert_eq!(
        sdk.decrement_counter("rooms", -1).await.unwrap_err().code(),
        Code::InvalidArgument
    );
    assert_eq!(sdk.get_counter_count("rooms").await.unwrap(), 1);

    let mut beta = sdk.beta().clone();
    beta.decrement_counter("rooms", -3).await.unwrap();
    beta.increment_counter("rooms", -1).await.unwrap();
    assert_eq!(beta.get_counter_count("rooms").await.unwrap(), 3);
}
