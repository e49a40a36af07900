//! Real sidecar processes, each with its Pod's own token, that watch and write while the API server
//! is killed.

use std::path::Path;
use std::time::{Duration, Instant};

use dromos_e2e::{
    Namespace, Sidecar, System, get_build_directory, get_name, get_state, get_string,
    wait_until_with_timeout,
};
use futures::{StreamExt, stream};
use serde_json::{Value, json};

use super::common::{WAIT_TIMEOUT, list_first_servers};
use crate::measure::Bench;
use crate::report::Figure;

const REQUEST_CONCURRENCY: usize = 16;
/// One server in this many is patched externally afterwards, to check that its sidecar's watch has
/// resumed.
const PATCHED_SERVER_STRIDE: usize = 10;

pub async fn measure(ns: &Namespace, count: usize, size: usize, bench: &Bench) {
    let kubeconfig_directory = tempfile::tempdir().expect("cannot create the kubeconfig directory");
    let admin_kubeconfig = ns
        .kubectl(&["config", "view", "--raw", "--output=json"])
        .await
        .assert_success();
    let admin_kubeconfig: Value =
        serde_json::from_str(&admin_kubeconfig).expect("invalid kubeconfig");
    let servers = list_first_servers(ns, count).await;
    let starts = stream::iter(&servers).map(|server| {
        start_sidecar(
            ns,
            get_name(server),
            admin_kubeconfig.clone(),
            kubeconfig_directory.path(),
        )
    });
    let sidecars: Vec<Sidecar> = starts.buffered(REQUEST_CONCURRENCY).collect().await;

    let table = bench.report.table(format!(
        "{} sidecars of {size} servers, when the API server is killed",
        sidecars.len()
    ));
    let record = |row: &str, figure| table.record(row, System::Dromos, figure);
    for round in (0..bench.runs).map(|round| round.to_string()) {
        let started_at = Instant::now();
        ns.cluster.kill_api_server().await;
        let set_label_request = format!(
            "PUT /metadata/label {}",
            json!({"key": "round", "value": round})
        );
        let set_labels =
            stream::iter(&sidecars).for_each_concurrent(REQUEST_CONCURRENCY, async |sidecar| {
                sidecar
                    .send_command(&set_label_request)
                    .await
                    .assert_success();
            });
        let get_readiness = async || {
            let request = http::Request::get("/readyz").body(Vec::new());
            ns.cluster
                .client()
                .request_text(request.expect("invalid request"))
                .await
        };
        let wait_for_api_server = async {
            wait_until_with_timeout(WAIT_TIMEOUT, "the API server", get_readiness).await;
            started_at.elapsed()
        };
        let (api_server_downtime, ()) = tokio::join!(wait_for_api_server, set_labels);
        record(
            "Until the API server is ready",
            Figure::Time(api_server_downtime),
        );

        // A sidecar returns only what is stored.
        wait_for_value(
            sidecars.iter(),
            "/object_meta/labels/agones.dev~1sdk-round",
            &round,
        )
        .await;
        record(
            "Until every label set during the outage is stored",
            Figure::Time(started_at.elapsed()),
        );

        let patch = json!({"metadata": {"annotations": {"outside": round}}});
        let patch_server = async |server| {
            ns.game_servers()
                .patch(get_name(server), patch.clone())
                .await;
        };
        stream::iter(servers.iter().step_by(PATCHED_SERVER_STRIDE))
            .for_each_concurrent(REQUEST_CONCURRENCY, patch_server)
            .await;
        wait_for_value(
            sidecars.iter().step_by(PATCHED_SERVER_STRIDE),
            "/object_meta/annotations/outside",
            &round,
        )
        .await;
        record(
            "Until they also see others' changes",
            Figure::Time(started_at.elapsed()),
        );

        let current_servers = list_first_servers(ns, count).await;
        let unlabeled_servers = current_servers
            .iter()
            .filter(|server| server["metadata"]["labels"]["agones.dev/sdk-round"] != round);
        record(
            "Writes lost",
            Figure::Cost(unlabeled_servers.count() as f64),
        );
        let changed_servers = servers.iter().zip(&current_servers).filter(|(old, new)| {
            (get_name(old), get_state(old)) != (get_name(new), get_state(new))
        });
        record(
            "Servers that changed state",
            Figure::Cost(changed_servers.count() as f64),
        );
    }
}

async fn start_sidecar(
    ns: &Namespace,
    name: &str,
    mut kubeconfig: Value,
    kubeconfig_directory: &Path,
) -> Sidecar {
    let path = format!(
        "/api/v1/namespaces/{}/serviceaccounts/agones-sdk/token",
        ns.name
    );
    let token_request =
        json!({"spec": {"boundObjectRef": {"apiVersion": "v1", "kind": "Pod", "name": name}}});
    let token = ns
        .cluster
        .request("POST", &path, &token_request)
        .await
        .expect("cannot create a token");
    kubeconfig["users"][0]["user"] = json!({"token": get_string(&token, "/status/token")});
    let file = kubeconfig_directory.join(name);
    std::fs::write(&file, kubeconfig.to_string()).expect("cannot write the kubeconfig");
    let mut command = Sidecar::build_command(get_build_directory().join("sdk-server"));
    Sidecar::start(
        command
            .env("KUBECONFIG", file)
            .env("GAMESERVER_NAME", name)
            .env("POD_NAMESPACE", &ns.name),
    )
    .await
}

/// Waits until every sidecar's GameServer has `value` at `pointer`. Polls the sidecars
/// sequentially, to keep the load low.
async fn wait_for_value(sidecars: impl Iterator<Item = &Sidecar>, pointer: &str, value: &str) {
    let started_at = Instant::now();
    for sidecar in sidecars {
        while get_string(&sidecar.get_game_server().await, pointer) != value {
            assert!(
                started_at.elapsed() < WAIT_TIMEOUT,
                "a sidecar never returned {value:?} at {pointer}:\n{}",
                sidecar.output()
            );
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }
}
