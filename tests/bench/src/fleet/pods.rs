//! A Fleet of real Pods, beside plain Pods of the same shape.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use dromos_e2e::{GAME_IMAGE, Namespace, System, Watch, build_fleet, get_name};
use futures::future::join_all;
use serde_json::{Value, json};

use super::operations::{
    FLEET_NAME, count_writes, create_empty_fleet, delete_fleet, scale_fleet,
    wait_for_ready_replicas,
};
use crate::report::{Figure, Table};

/// Events are written in the background, after the state that they report.
const SETTLE_DELAY: Duration = Duration::from_secs(3);
const IDLE_DURATION: Duration = Duration::from_secs(5);

pub async fn measure(ns: &Namespace, system: System, count: usize, table: &Table) {
    let row = format!("{count} real Pods become Ready");
    create_empty_fleet(ns, &build_fleet(FLEET_NAME, 0, &["READY"])).await;
    let initial_write_count = count_writes(ns);
    let pods = ns.pods().watch().await;
    let started_at = Instant::now();
    scale_fleet(ns, count).await;
    // Plain Pods have only the kubelet's Ready condition, so the Fleet's timing includes it too.
    tokio::join!(
        wait_for_ready_replicas(ns, count),
        wait_for_ready_pods(pods, count)
    );
    let fleet_duration = started_at.elapsed();
    table.record(&row, system, Figure::Time(fleet_duration));

    tokio::time::sleep(SETTLE_DELAY).await;
    let ready_write_count = count_writes(ns);
    table.record(
        "API writes per server up to Ready",
        system,
        Figure::Cost((ready_write_count - initial_write_count) as f64 / count as f64),
    );
    tokio::time::sleep(IDLE_DURATION).await;
    table.record(
        format!("API writes in {IDLE_DURATION:?} of rest"),
        system,
        Figure::Plain((count_writes(ns) - ready_write_count) as f64),
    );

    let plain_pods: Vec<_> = ns
        .pods()
        .list()
        .await
        .into_iter()
        .map(build_plain_copy)
        .collect();
    delete_fleet(ns).await;
    if system == System::Dromos {
        let pods = ns.pods().watch().await;
        let started_at = Instant::now();
        tokio::join!(
            join_all(plain_pods.iter().map(|pod| ns.create(pod))),
            wait_for_ready_pods(pods, count)
        );
        let plain_duration = started_at.elapsed();
        table.record(&row, "Plain Pods", Figure::Time(plain_duration));
        table.record(
            "The same, as a multiple of plain Pods",
            system,
            Figure::Plain(fleet_duration.div_duration_f64(plain_duration)),
        );
        delete_fleet(ns).await;
    }
}

async fn wait_for_ready_pods(mut pods: Watch, count: usize) {
    let is_ready =
        |condition: &Value| condition["type"] == "Ready" && condition["status"] == "True";
    let mut ready_pods = HashSet::new();
    while ready_pods.len() < count {
        let (_, pod) = pods.next().await;
        if pod["status"]["conditions"]
            .as_array()
            .is_some_and(|conditions| conditions.iter().any(is_ready))
        {
            ready_pods.insert(get_name(&pod).to_owned());
        }
    }
}

/// Copies `pod` with the same containers, ports and volumes, but with programs that only sleep and
/// without liveness probes.
fn build_plain_copy(mut pod: Value) -> Value {
    let mut spec = pod["spec"].take();
    spec["nodeName"] = Value::Null;
    for list in ["initContainers", "containers"] {
        for container in spec[list].as_array_mut().into_iter().flatten() {
            container["image"] = GAME_IMAGE.into();
            container["args"] = json!(["IDLE"]);
            container["livenessProbe"] = Value::Null;
        }
    }
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"generateName": "plain-"}, "spec": spec})
}
