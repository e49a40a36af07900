//! Servers whose templates are too large to cache.

use std::time::Duration;

use dromos_e2e::{
    Namespace, ResourceUsage, SYSTEM_NAMESPACE, TEST_TIMEOUT, build_fleet, build_podless_server,
    get_name, list_process_ids, merge_json, wait_until, wait_until_with_timeout,
};
use serde_json::{Value, json};

use super::{build_container, build_pod_patch, build_ready_server};

/// Builds a Pod spec whose game container has `variable_count` environment variables of 50 kB.
fn build_large_pod_spec(variable_count: usize) -> Value {
    let build_variable =
        |index| json!({"name": format!("DATA_{index}"), "value": "x".repeat(50_000)});
    let env: Vec<_> = (0..variable_count).map(build_variable).collect();
    json!({"containers": [merge_json(build_container("game", &["READY"]), json!({"env": env}))]})
}

#[tokio::test]
async fn large_template_reaches_the_pod() {
    let ns = Namespace::new("large-template").await;
    let game = ns
        .start_game(&build_ready_server(
            "a",
            build_pod_patch(build_large_pod_spec(1)),
        ))
        .await;
    assert_eq!(game.send_command("ENV DATA_0").await.len(), 50_000);
}

#[tokio::test]
#[ignore = "stores 160 MB in etcd, and takes minutes"]
async fn leader_memory_is_bounded_with_200_large_servers() {
    const SERVER_COUNT: usize = 200;
    const MAX_PRIVATE_BYTES: u64 = 96 << 20;
    let ns = Namespace::new_exclusive("large-servers").await;
    let pod_spec = merge_json(
        build_large_pod_spec(8),
        json!({"nodeSelector": {"no-such": "node"}}),
    );
    ns.create(&merge_json(
        build_fleet("large", SERVER_COUNT, &[]),
        json!({"spec": {"template": {"spec": build_pod_patch(pod_spec)}}}),
    ))
    .await;
    let leader = ns.cluster.wait_for_leader().await;
    let creation_peak = measure_peak_memory(&leader, async {
        let path = format!("{}?limit=1", ns.pods().path());
        wait_until_with_timeout(5 * TEST_TIMEOUT, "every Pod", async || {
            let page = ns
                .cluster
                .request("GET", &path, &Value::Null)
                .await
                .unwrap();
            page["metadata"]["remainingItemCount"] == SERVER_COUNT - 1
        })
        .await;
    })
    .await;

    // The standby lists every server when it acquires the Lease.
    let controller_pods = ns.cluster.list_system_pods("controller").await;
    let standby = controller_pods
        .into_iter()
        .find(|pod| get_name(pod) != get_name(&leader));
    let list_peak = measure_peak_memory(&standby.unwrap(), async {
        ns.cluster
            .objects_in(SYSTEM_NAMESPACE, "v1", "Pod")
            .delete(get_name(&leader))
            .await;
        wait_until("another leader", async || {
            get_name(&ns.cluster.wait_for_leader().await) != get_name(&leader)
        })
        .await;
        ns.create(&build_podless_server("after")).await;
        ns.wait_for_state("after", "Ready").await;
    })
    .await;
    eprintln!(
        "peak private memory: {} MiB while creating, {} MiB while listing",
        creation_peak >> 20,
        list_peak >> 20
    );
    assert!(creation_peak.max(list_peak) < MAX_PRIVATE_BYTES);
}

/// Returns the highest private memory of `pod` that was sampled while `work` ran.
async fn measure_peak_memory(pod: &Value, work: impl Future<Output = ()>) -> u64 {
    let pid = list_process_ids(pod, None)[0];
    let mut peak_bytes = 0;
    let sampling = async {
        loop {
            if let Some(usage) = ResourceUsage::try_measure_process(pid) {
                peak_bytes = peak_bytes.max(usage.private_bytes);
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    tokio::select! {
        () = work => {}
        () = sampling => {}
    }
    peak_bytes
}
