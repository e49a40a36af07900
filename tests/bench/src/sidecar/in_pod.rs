//! A sidecar's memory and CPU beside an idle game: Agones's example, which pings over gRPC every
//! two seconds.

use std::time::{Duration, Instant};

use dromos_e2e::{
    Namespace, ResourceUsage, System, build_game_server, get_agones_binary_path, merge_json,
};
use futures::future::join_all;
use serde_json::json;

use crate::report::{Figure, Table};

const GAME_IMAGE: &str = "local/simple-game-server:dev";
const SIDECAR_CONTAINER: &str = "agones-gameserver-sidecar";
/// Long enough for the kubelet's probes to begin.
const SETTLE_DELAY: Duration = Duration::from_secs(6);

/// Measures `pod_count` Pods for `idle_duration`. Each Pod counts as one run.
pub async fn measure(
    ns: &Namespace,
    system: System,
    idle_duration: Duration,
    pod_count: u32,
    table: &Table,
) {
    ns.cluster
        .build_image_from_binary(
            GAME_IMAGE,
            &get_agones_binary_path("simple-game-server"),
            &[],
        )
        .await;
    let names: Vec<_> = (0..pod_count)
        .map(|index| format!("idle-{index}"))
        .collect();
    let template = json!({
        "spec": {"template": {"spec": {"containers": [{"name": "game", "image": GAME_IMAGE}]}}},
    });
    let start_pod = async |name: &String| {
        ns.start_game(&merge_json(build_game_server(name, &[]), template.clone()))
            .await;
        ns.pods().get(name).await
    };
    let pods = join_all(names.iter().map(start_pod)).await;
    let measure_usage = || {
        pods.iter()
            .map(|pod| ResourceUsage::measure_pod(pod, Some(SIDECAR_CONTAINER)))
            .collect::<Vec<_>>()
    };

    tokio::time::sleep(SETTLE_DELAY).await;
    let before = measure_usage();
    let started_at = Instant::now();
    tokio::time::sleep(idle_duration).await;
    for (before, after) in before.into_iter().zip(measure_usage()) {
        let cores = (after.cpu_time - before.cpu_time).div_duration_f64(started_at.elapsed());
        table.charted().record(
            "Sidecar's private memory",
            system,
            Figure::Bytes(after.private_bytes),
        );
        table.record(
            "Sidecar's resident memory",
            system,
            Figure::Bytes(after.resident_bytes),
        );
        table.record("Idle sidecar's CPU", system, Figure::Cores(cores));
    }
    for name in &names {
        ns.game_servers().delete(name).await;
        ns.pods().wait_for_deletion(name).await;
    }
}
