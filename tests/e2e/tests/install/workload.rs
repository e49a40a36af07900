//! The workload that runs while the install changes.

use std::cell::Cell;
use std::time::Duration;

use dromos_e2e::{GameClient, Namespace, build_podless_server, get_string, merge_json};
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::matchmaker::Matchmaker;

/// Runs `change` while repeating `run_round` every `interval`. One round runs before `change`
/// starts, and one after it ends.
pub async fn run_with_workload<T>(
    change: impl Future<Output = T>,
    interval: Duration,
    mut run_round: impl AsyncFnMut(usize),
) -> T {
    run_round(0).await;
    let is_finished = Cell::new(false);
    let change = async {
        let output = change.await;
        is_finished.set(true);
        output
    };
    let rounds = async {
        for round_index in 1.. {
            let is_last = is_finished.get();
            run_round(round_index).await;
            if is_last {
                break;
            }
            sleep(interval).await;
        }
    };
    let (output, ()) = tokio::join!(change, rounds);
    output
}

/// Creates a development server, which has no Pod, and waits until it is Ready. Returns the labels
/// that select it.
pub async fn start_podless_server(ns: &Namespace, name: &str) -> Value {
    let labels = json!({"server": name});
    ns.create(&merge_json(
        build_podless_server(name),
        json!({"metadata": {"labels": labels}}),
    ))
    .await;
    ns.wait_for_state(name, "Ready").await;
    labels
}

/// Creates two servers, and allocates one through each API. No call is retried.
pub async fn create_and_allocate(ns: &Namespace, matchmaker: &Matchmaker, prefix: &str) {
    let [kubernetes_server, service_server] =
        ["kubernetes", "service"].map(|api| format!("{prefix}-{api}"));
    let (kubernetes_labels, service_labels) = tokio::join!(
        start_podless_server(ns, &kubernetes_server),
        start_podless_server(ns, &service_server)
    );
    let spec = json!({"selectors": [{"matchLabels": kubernetes_labels}]});
    let request = json!({
        "apiVersion": "allocation.agones.dev/v1",
        "kind": "GameServerAllocation",
        "spec": spec,
    });
    let (allocation, service_result) = tokio::join!(
        ns.create(&request),
        matchmaker.allocate(&ns.name, service_labels)
    );
    assert_eq!(
        get_string(&allocation, "/status/gameServerName"),
        kubernetes_server,
        "{allocation}"
    );
    assert_eq!(service_result, Ok(service_server));
}

/// Sends the `ECHO` command `packet` once, and asserts that `game` echoes it.
pub async fn assert_echo(game: GameClient, packet: &str) {
    let response = game.exchange_packet(packet, Duration::from_secs(30)).await;
    let expected = packet.trim_start_matches("ECHO ");
    assert!(
        response
            .as_ref()
            .is_ok_and(|response| response.contains(expected)),
        "{response:?}"
    );
}
