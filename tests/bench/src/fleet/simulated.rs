//! A large Fleet on simulated nodes: scale-up, rollout and scale-down.

use std::time::Instant;

use dromos_e2e::{Namespace, System, build_fleet, merge_json};
use serde_json::json;

use super::operations::{
    FLEET_NAME, count_writes, create_empty_fleet, delete_fleet, poll_until, scale_fleet,
    wait_for_no_servers, wait_for_ready_replicas,
};
use crate::report::{Figure, Table};
use crate::simulated_nodes::build_server_spec;

pub async fn measure(ns: &Namespace, system: System, count: usize, table: &Table) {
    create_empty_fleet(
        ns,
        &merge_json(
            build_fleet(FLEET_NAME, 0, &[]),
            json!({"spec": {"template": {"spec": build_server_spec()}}}),
        ),
    )
    .await;
    let measure_phase = async |name: String, work: &mut (dyn Future<Output = ()> + Unpin)| {
        let initial_write_count = count_writes(ns);
        let initial_cpu_time = ns.cluster.measure_system_usage().await.cpu_time;
        let started_at = Instant::now();
        work.await;
        table
            .charted()
            .record(&name, system, Figure::Time(started_at.elapsed()));
        let cpu_time = ns
            .cluster
            .measure_system_usage()
            .await
            .cpu_time
            .saturating_sub(initial_cpu_time);
        table.record(format!("{name}: own CPU"), system, Figure::Time(cpu_time));
        let writes_per_server = (count_writes(ns) - initial_write_count) as f64 / count as f64;
        table.record(
            format!("{name}: API writes per server"),
            system,
            Figure::Cost(writes_per_server),
        );
    };
    let scale_up = async {
        scale_fleet(ns, count).await;
        wait_for_ready_replicas(ns, count).await;
    };
    measure_phase(
        format!("Fleet from 0 to {count} Ready"),
        &mut Box::pin(scale_up),
    )
    .await;
    measure_phase(
        format!("Rollout of {count} servers"),
        &mut Box::pin(roll_out(ns, count)),
    )
    .await;
    let scale_down = async {
        scale_fleet(ns, 0).await;
        wait_for_no_servers(ns).await;
    };
    measure_phase(
        format!("Fleet from {count} to 0"),
        &mut Box::pin(scale_down),
    )
    .await;
    delete_fleet(ns).await;
}

/// Both systems delete the old set once its last server is deleted.
async fn roll_out(ns: &Namespace, count: usize) {
    ns.fleets()
        .patch(
            FLEET_NAME,
            json!({"spec": {"template": {"metadata": {"labels": {"version": "2"}}}}}),
        )
        .await;
    poll_until("the rollout", async || match &ns.sets().list().await[..] {
        [set] => {
            set["metadata"]["labels"]["version"] == "2" && set["status"]["readyReplicas"] == count
        }
        _ => false,
    })
    .await;
}
