//! Manifests that were written for a cluster, given with `-f`.

use dromos_test_support::{CommandOutput, Sidecar, get_state};
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::support::*;

const GAME_SERVER: &str = include_str!("../../fixtures/spec-capacities.yaml");
const FLEET: &str = include_str!("../../fixtures/fleet.yaml");

fn write_manifest(manifest: &str) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, manifest).unwrap();
    file
}

async fn load_server(manifest: &str) -> Value {
    let file = write_manifest(manifest);
    Sidecar::start(build_command().args(["--local", "-f"]).arg(file.path()))
        .await
        .get_game_server()
        .await
}

#[tokio::test]
async fn spec_declares_players_counters_and_lists() {
    let file = write_manifest(GAME_SERVER);
    let sidecar = Sidecar::start(build_command().args(["--local", "-f"]).arg(file.path())).await;
    assert_eq!(get_state(&sidecar.get_game_server().await), "Scheduled");
    let calls = [
        r#"POST /alpha/player/connect {"playerID":"ann"}"#,
        r#"PATCH /counters/rooms {"countDiff":1}"#,
        r#"POST /lists/seats:addValue {"value":"ann"}"#,
        "POST /ready",
        "POST /dromos/v1/local/allocate",
    ];
    run_commands(&sidecar, &calls).await;
    let status = &sidecar.get_game_server().await["status"];
    assert_eq!(
        status["players"],
        json!({"count": "1", "capacity": "8", "ids": ["ann"]})
    );
    assert_eq!(
        status["counters"],
        json!({"rooms": {"count": "1", "capacity": "4"}})
    );
    assert_eq!(
        status["lists"],
        json!({"seats": {"capacity": "8", "values": ["ann"]}})
    );
}

#[tokio::test]
async fn status_takes_precedence_over_spec() {
    let status = "status: {state: Ready, players: {capacity: 2}, \
        counters: {rooms: {count: 3, capacity: 9}}}";
    let server = load_server(&format!("{GAME_SERVER}{status}")).await;
    assert_eq!(get_state(&server), "Ready");
    assert_eq!(server["status"]["players"]["capacity"], "2");
    assert_eq!(
        server["status"]["counters"]["rooms"],
        json!({"count": "3", "capacity": "9"})
    );
    assert_eq!(server["status"]["lists"]["seats"]["capacity"], "8");
}

#[tokio::test]
async fn fleet_yields_server_from_its_template() {
    let server = load_server(FLEET).await;
    assert_eq!(server["object_meta"]["name"], "duel");
    assert_eq!(server["object_meta"]["namespace"], "default");
    assert_eq!(
        server["object_meta"]["labels"],
        json!({"agones.dev/fleet": "duel"})
    );
    assert_eq!(server["status"]["address"], "127.0.0.1");
    assert_eq!(
        server["status"]["ports"],
        json!([{"name": "default", "port": 7654}])
    );

    let fleet: Value = serde_saphyr::from_str(FLEET).unwrap();
    let equivalent_manifests = [
        format!("kind: FleetAutoscaler\nspec: {{fleetName: duel}}\n---\n{FLEET}"),
        json!({"kind": "List", "items": [fleet]}).to_string(),
        FLEET.replace("  replicas: 1\n", "  replicas: 1\n  replicas: 2\n"),
        format!("{FLEET}status: {{replicas: 1, counters: {{rooms: {{count: 5}}}}}}"),
    ];
    for manifest in equivalent_manifests {
        assert_eq!(load_server(&manifest).await, server, "{manifest}");
    }
}

#[tokio::test]
async fn template_supplies_metadata_ports_and_default_capacities() {
    let ports = json!([
        {"name": "voice", "portPolicy": "Passthrough", "protocol": null},
        {
            "name": "game", "portPolicy": "Static",
            "containerPort": 7777, "hostPort": 9000, "protocol": "TCPUDP",
        },
    ]);
    let spec =
        json!({"ports": ports, "counters": {"rooms": {}}, "lists": {"seats": {"capacity": null}}});
    let template = json!({"metadata": {"labels": {"map": "harbor"}}, "spec": spec});
    let metadata = json!({"generateName": "duel-", "namespace": "games"});
    let set =
        json!({"kind": "GameServerSet", "metadata": metadata, "spec": {"template": template}});
    let server = load_server(&set.to_string()).await;
    assert_eq!(server["object_meta"]["name"], "duel-local");
    assert_eq!(server["object_meta"]["namespace"], "games");
    assert_eq!(server["object_meta"]["labels"], json!({"map": "harbor"}));
    let expected_ports = json!([
        {"name": "voice", "port": 7778},
        {"name": "game-tcp", "port": 7777},
        {"name": "game-udp", "port": 7777},
    ]);
    assert_eq!(server["status"]["ports"], expected_ports);
    assert_eq!(server["status"]["counters"]["rooms"]["capacity"], "1000");
    assert_eq!(server["status"]["lists"]["seats"]["capacity"], "1000");
}

#[tokio::test]
async fn invalid_spec_is_fatal_and_error_names_the_field() {
    for (manifest, field) in [
        (
            GAME_SERVER.replace("capacity: 4", "capacity: four"),
            "spec.counters.rooms.capacity",
        ),
        (
            GAME_SERVER.replace("capacity: 4", "capacity: -4"),
            "spec.counters[rooms].count",
        ),
        (
            "spec: {lists: {seats: {capacity: 5000}}}".to_owned(),
            "spec.lists[seats].capacity",
        ),
        (
            "spec: {lists: {seats: {capacity: 1, values: [a, b]}}}".to_owned(),
            "spec.lists[seats].values",
        ),
        (
            FLEET.replace("7654", "http"),
            "spec.template: spec.ports[0].containerPort",
        ),
        (FLEET.replace("kind: Fleet\n", ""), "kind"),
        (
            "kind: Fleet\nspec: {replicas: 1}".to_owned(),
            "spec.template",
        ),
    ] {
        let file = write_manifest(&manifest);
        let error =
            CommandOutput::capture(build_command().args(["--local", "-f"]).arg(file.path()), "")
                .await
                .assert_failure();
        assert!(error.contains(field), "{error}");
    }
}
