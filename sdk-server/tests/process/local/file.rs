//! The GameServer given with `-f`.

use dromos_test_support::{CommandOutput, Sidecar, get_state};
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::support::*;

const YAML: &str = "\
apiVersion: agones.dev/v1
kind: GameServer
metadata:
  name: café
  labels:
    map: harbor
spec:
  health: {periodSeconds: 1, failureThreshold: 2}
status:
  state: Scheduled
  ports:
    - {name: game, port: 7000}
  counters:
    rooms: {count: 2, capacity: 5}
";

fn write_file(content: impl AsRef<[u8]>) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, content).unwrap();
    file
}

async fn start_with_file(file: &NamedTempFile) -> Sidecar {
    Sidecar::start(build_command().args(["--local", "-f"]).arg(file.path())).await
}

#[tokio::test]
async fn file_encoding_and_format_do_not_affect_server() {
    let expected_server = start_with_file(&write_file(YAML))
        .await
        .get_game_server()
        .await;
    assert_eq!(expected_server["object_meta"]["name"], "café");
    assert_eq!(
        expected_server["status"]["ports"],
        json!([{"name": "game", "port": 7000}])
    );
    assert_eq!(
        expected_server["status"]["counters"],
        json!({"rooms": {"count": "2", "capacity": "5"}})
    );
    assert_eq!(expected_server["status"]["lists"], json!({}));

    let as_json: Value = serde_saphyr::from_str(YAML).unwrap();
    let utf16 = format!("\u{feff}{YAML}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let texts = [
        format!("\u{feff}{}", YAML.replace('\n', "\r\n")),
        format!("# A note\n---\nkind: Namespace\nmetadata: {{name: a}}\n---\n{YAML}---\n"),
        format!("{as_json:#}").replace("  ", "\t"),
    ];
    for content in texts.map(String::into_bytes).into_iter().chain([utf16]) {
        assert_eq!(
            start_with_file(&write_file(&content))
                .await
                .get_game_server()
                .await,
            expected_server,
            "{}",
            String::from_utf8_lossy(&content)
        );
    }
}

#[tokio::test]
async fn invalid_file_at_startup_is_fatal_and_error_names_location() {
    let aliases =
        (1..30).map(|level| format!("a{level}: &a{level} [*a{0}, *a{0}, *a{0}]\n", level - 1));
    for (content, cause) in [
        (YAML.replace("7000", "seven"), "status.ports[0].port"),
        (YAML.replace("Scheduled", "ready"), "status.state"),
        (YAML.replace("  name:", " name: ["), "line"),
        (YAML.replace("GameServer", "Deployment"), "no GameServer"),
        (String::new(), "no GameServer"),
        ("#".repeat((4 << 20) + 1), "larger than 4194304 bytes"),
        ("[".repeat(100_000), "cannot read"),
        (
            format!("a0: &a0 x\n{}", String::from_iter(aliases)),
            "cannot read",
        ),
    ] {
        let file = write_file(content);
        let error = CommandOutput::capture(
            build_command().args(["--local", "--file"]).arg(file.path()),
            "",
        )
        .await
        .assert_failure();
        assert!(
            error.contains(cause) && error.contains(file.path().to_str().unwrap()),
            "{error}"
        );
    }
}

#[tokio::test]
async fn file_change_replaces_server_unless_invalid() {
    let source = write_file(YAML);
    let sidecar = start_with_file(&source).await;
    let mut watcher = Watcher::open(&sidecar, Protocol::WebSocket).await;
    assert_eq!(get_state(&watcher.next().await), "Scheduled");

    std::fs::write(&source, "status: [").unwrap();
    sidecar.wait_for_output("Kept the server as it was").await;
    std::fs::write(&source, YAML.replace("Scheduled", "Ready")).unwrap();
    assert_eq!(get_state(&watcher.next().await), "Ready");
    // An editor saves by renaming a new file over the old one.
    write_file(YAML.replace("Scheduled", "Allocated"))
        .persist(source.path())
        .unwrap();
    assert_eq!(get_state(&watcher.next().await), "Allocated");
}

#[tokio::test]
async fn missed_pings_are_printed_and_not_enforced() {
    let source = write_file(YAML);
    let sidecar = start_with_file(&source).await;
    run_command(&sidecar, "POST /health {}").await;
    sidecar
        .wait_for_output("The game missed a health ping (1 of the 2 that make it Unhealthy).")
        .await;
    sidecar
        .wait_for_output("In a cluster it would now be Unhealthy.")
        .await;
    assert_eq!(get_state(&sidecar.get_game_server().await), "Scheduled");
}
