//! Tests the async client while the sidecar starts late or restarts.

use dromos_sdk::errors::Error;
use dromos_sdk::{Code, Options, Sdk};
use tokio::time::{sleep, timeout};

use crate::harness::{
    SHORT_TIMEOUT, STRICT_HEALTH_MANIFEST, Sidecar, await_with_timeout, get_label, get_state,
    receive_update,
};

#[tokio::test]
async fn connect_retries_until_sidecar_starts_or_timeout() {
    let options = Sidecar::start().options();
    let short_options = Options {
        timeout: SHORT_TIMEOUT,
        ..options.clone()
    };
    let result = Sdk::connect(&short_options).await;
    std::assert_matches!(result, Err(Error::TimedOut(_)));

    let port = options.port;
    let connect_task = tokio::spawn(async move { Sdk::connect(&options).await });
    sleep(SHORT_TIMEOUT).await;
    let _sidecar = Sidecar::start_on_port(port, &[]);
    connect_task.await.unwrap().unwrap().ready().await.unwrap();
}

#[tokio::test]
async fn watch_resumes_after_restart_without_duplicate() {
    let sidecar = Sidecar::start_on_port(0, &["--file", STRICT_HEALTH_MANIFEST]);
    let mut sdk = sidecar.connect_client().await;
    let mut updates = sdk.watch_gameserver().await.unwrap();
    assert_eq!(get_state(&receive_update(&mut updates).await), "Ready");

    let _sidecar = Sidecar::start_on_port(sidecar.kill(), &["--file", STRICT_HEALTH_MANIFEST]);
    assert!(timeout(SHORT_TIMEOUT * 3, updates.message()).await.is_err());
    sdk.set_label("round", "2").await.unwrap();
    assert_eq!(
        get_label(&receive_update(&mut updates).await, "agones.dev/sdk-round"),
        Some("2")
    );
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn pings_never_block_and_reach_restarted_sidecar() {
    let sidecar = Sidecar::start();
    let pings = sidecar.connect_client().await.health_check();
    pings.send(()).await.unwrap();
    let port = sidecar.kill();
    for _ in 0..1000 {
        await_with_timeout(pings.send(())).await.unwrap();
    }
    let sidecar = Sidecar::start_on_port(port, &["--file", STRICT_HEALTH_MANIFEST]);
    sidecar.wait_for_missed_ping(|| pings.try_send(()).unwrap_or_default());
}

#[tokio::test]
async fn wait_for_allocation_survives_restart() {
    let sidecar = Sidecar::start();
    let mut sdk = sidecar.connect_client().await;
    let wait_task = tokio::spawn(async move { sdk.wait_for_allocation().await });
    sleep(SHORT_TIMEOUT).await;
    let sidecar = Sidecar::start_on_port(sidecar.kill(), &[]);
    sidecar.allocate("late");
    assert_eq!(
        get_label(
            &await_with_timeout(wait_task).await.unwrap().unwrap(),
            "match"
        ),
        Some("late")
    );
}

#[tokio::test]
async fn flush_reports_data_loss_once_after_restart() {
    let sidecar = Sidecar::start();
    let mut sdk = sidecar.connect_client().await;
    sdk.set_label("result", "won").await.unwrap();
    let sidecar = Sidecar::start_on_port(sidecar.kill(), &[]);
    assert_eq!(sdk.flush().await.unwrap_err().code(), Code::DataLoss);
    sdk.flush().await.unwrap();

    let _sidecar = Sidecar::start_on_port(sidecar.kill(), &[]);
    sdk.flush()
        .await
        .expect("no write was pending at the restart");
}
