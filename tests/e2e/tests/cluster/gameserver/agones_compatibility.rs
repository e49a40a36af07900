//! Compatibility with the Agones checkout in `AGONES_SOURCE` and the binaries in `AGONES_BIN`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use dromos_e2e::{
    Cluster, ClusterOptions, GameClient, Namespace, System, build_game_server,
    get_agones_binary_path, get_agones_source_path, get_string, merge_json, wait_until,
};
use serde_json::json;

use super::{build_pod_patch, build_ready_server, wait_for_server_and_pod_deletion};

fn is_agones_manifest(path: &Path) -> bool {
    let is_yaml = path
        .extension()
        .is_some_and(|extension| extension == "yaml" || extension == "yml");
    if !is_yaml {
        return false;
    }
    let content = std::fs::read_to_string(path).unwrap();
    content
        .lines()
        .any(|line| line.starts_with("apiVersion:") && line.contains("agones.dev/"))
}

/// Searches `directory` recursively for manifests of Agones resources.
fn find_manifests(directory: &Path) -> Vec<PathBuf> {
    let mut manifests = Vec::new();
    for entry in std::fs::read_dir(directory).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            manifests.extend(find_manifests(&path));
        } else if is_agones_manifest(&path) {
            manifests.push(path);
        }
    }
    manifests
}

#[tokio::test]
#[ignore = "needs AGONES_SOURCE"]
async fn agones_example_manifests_apply_unchanged() {
    let ns = Namespace::new_idle("peer-examples").await;
    let manifests = find_manifests(&get_agones_source_path("examples"));
    assert!(!manifests.is_empty());
    // One manifest has the placeholder `$CA_BUNDLE`, which its guide substitutes.
    let certificate_authority =
        rcgen::generate_simple_self_signed(["ca.example".to_owned()]).unwrap();
    let ca_bundle = BASE64_STANDARD.encode(certificate_authority.cert.pem());
    let mut rejections = Vec::new();
    for manifest in &manifests {
        let content = std::fs::read_to_string(manifest)
            .unwrap()
            .replace("$CA_BUNDLE", &ca_bundle);
        // Uses `create`, because `apply` rejects the manifests that have `generateName`.
        let output = ns
            .cluster
            .kubectl_with_input(&["create", "--dry-run=server", "-f", "-"], &content)
            .await;
        if !output.success {
            rejections.push(format!("{}: {}", manifest.display(), output.stderr));
        }
    }
    assert!(
        rejections.is_empty(),
        "{} of {} were rejected:\n{}",
        rejections.len(),
        manifests.len(),
        rejections.join("\n")
    );
    println!("{} manifests were accepted", manifests.len());
}

/// Plays a match with Agones's example game, which links its Go SDK.
async fn play_simple_game(ns: &Namespace) {
    let image = "local/simple-game-server:dev";
    ns.cluster
        .build_image_from_binary(image, &get_agones_binary_path("simple-game-server"), &[])
        .await;
    let game: GameClient = ns
        .start_game(&build_ready_server(
            "go",
            build_pod_patch(json!({"containers": [{"name": "game", "image": image}]})),
        ))
        .await;
    let send_packet = async |packet: &str| {
        wait_until("the game to respond", async || {
            game.exchange_packet(packet, Duration::from_secs(5)).await
        })
        .await
    };
    assert_eq!(send_packet("hello").await, "ACK: hello\n");
    send_packet("LABEL map harbor").await;
    let selectors = json!([{"matchLabels": {"agones.dev/sdk-map": "harbor"}}]);
    let request = json!({
        "apiVersion": "allocation.agones.dev/v1",
        "kind": "GameServerAllocation",
        "spec": {"selectors": selectors},
    });
    wait_until("an allocation", async || {
        ns.create(&request).await["status"]["gameServerName"] == "go"
    })
    .await;
    send_packet("EXIT").await;
    wait_for_server_and_pod_deletion(ns, "go").await;
}

#[tokio::test]
#[ignore = "needs AGONES_BIN"]
async fn agones_example_game_plays_match() {
    play_simple_game(&Namespace::new("peer-game").await).await;
}

/// The first step in docs/moving-from-agones.md.
#[tokio::test]
#[ignore = "needs AGONES_SOURCE and AGONES_BIN"]
async fn dromos_sidecar_runs_under_agones_controller() {
    for feature_gates in ["", "SidecarContainers=false"] {
        let cluster = Cluster::start(ClusterOptions::default()).await;
        cluster.enter_network();
        let sidecar_image = json!({"sdk": {"name": "dromos-sdk", "tag": "dev"}});
        let values = json!({"agones": {
            "image": sidecar_image,
            "featureGates": feature_gates,
            "controller": {"replicas": 1},
            "extensions": {"replicas": 1},
            "allocator": {"install": false},
        }});
        cluster.install(System::Agones, values).await;
        let ns = cluster.default_namespace();
        play_simple_game(&ns).await;

        let server_with_counter = merge_json(
            build_game_server("rest", &["READY"]),
            json!({"spec": {"counters": {"rooms": {"capacity": 4}}}}),
        );
        let game = ns.start_game(&server_with_counter).await;
        let pod = ns.pods().get("rest").await;
        let container_field = if feature_gates.is_empty() {
            "initContainers"
        } else {
            "containers"
        };
        assert_eq!(
            get_string(&pod, &format!("/spec/{container_field}/0/image")),
            "local/dromos-sdk:dev"
        );
        game.send_command(
            "SDK PATCH /v1beta1/counters/rooms {\"countDiff\":3}\nSDK POST /dromos/v1/flush",
        )
        .await;
        assert_eq!(
            ns.game_servers().get("rest").await["status"]["counters"]["rooms"]["count"],
            3
        );
        game.send_command("PINGS off").await;
        ns.wait_for_state("rest", "Unhealthy").await;
    }
}
