//! Resource versions of up to 128 bits.

use dromos_test_support::{Sidecar, get_state};
use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn large_resource_versions_are_ordered() {
    // The versions pass 64 bits, gain a 39th digit, and approach the maximum.
    for version_offset in [
        u128::from(u64::MAX) - 2,
        10_u128.pow(38) - 3,
        u128::MAX - 20,
    ] {
        let api = ApiServer::start(json!({})).await;
        api.update(|state| state.set_version_offset(version_offset));
        let sidecar = Sidecar::start(&mut api.build_sidecar_command()).await;
        let mut watcher = Watcher::open(&sidecar, Protocol::Grpc).await;
        for _ in 0..3 {
            run_commands(&sidecar, &[&format_add_rooms(1), FLUSH]).await;
        }
        api.update(|state| state.allocate());
        watcher
            .wait_until(|server| get_state(server) == "Allocated")
            .await;
        let server = sidecar.get_game_server().await;
        assert_eq!(
            server["object_meta"]["resource_version"],
            (version_offset + 5).to_string()
        );
        assert_eq!(server["status"]["counters"]["rooms"]["count"], "5");

        // A restore of etcd is recognized by its lower version.
        api.update(|state| {
            state.history.truncate(1);
            state.watch_generation += 1;
        });
        api.wait_for_state("Allocated").await;
    }
}
