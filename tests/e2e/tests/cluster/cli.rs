//! The `dromos` command and the ping service.

mod check;
mod kubectl;
mod top;
mod why;

use std::time::Duration;

use dromos_e2e::{
    CommandOutput, GameClient, Namespace, SYSTEM_NAMESPACE, build_fleet, build_podless_fleet,
    get_build_directory, get_state, get_string, merge_json, wait_until,
};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

/// Runs `dromos` in `ns` with the space-separated `arguments`, and `input` on stdin.
async fn run_dromos(ns: &Namespace, arguments: &str, input: &str) -> CommandOutput {
    let mut command = ns
        .cluster
        .build_command(get_build_directory().join("dromos"));
    CommandOutput::capture(
        command.args(["-n", &ns.name]).args(arguments.split(' ')),
        input,
    )
    .await
}

async fn run_dromos_json(ns: &Namespace, arguments: &str) -> Value {
    let output = run_dromos(ns, &format!("{arguments} -o json"), "").await;
    serde_json::from_str(&output.assert_success()).unwrap()
}

async fn wait_for_ready_replicas(ns: &Namespace, fleet_name: &str, ready_count: usize) {
    ns.fleets()
        .wait_until(fleet_name, "Ready", |fleet| {
            fleet["status"]["readyReplicas"] == ready_count
        })
        .await;
}

#[tokio::test]
async fn kubectl_plugin_allocates_reachable_server() {
    let ns = Namespace::new("cli-plugin").await;
    ns.create(&build_fleet("duel", 1, &["READY"])).await;
    wait_for_ready_replicas(&ns, "duel", 1).await;
    let plugin_directory = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink(
        get_build_directory().join("dromos"),
        plugin_directory.path().join("kubectl-dromos"),
    )
    .unwrap();
    let mut shell = ns.cluster.build_command("sh");
    shell.args([
        "-c",
        r#"PATH="$0:$PATH" kubectl dromos allocate duel -n "$1" --wait 30s --label map=harbor"#,
    ]);
    let table = CommandOutput::capture(shell.arg(plugin_directory.path()).arg(&ns.name), "")
        .await
        .assert_success();

    let cells: Vec<_> = table.split_whitespace().collect();
    let ["NAME", "ADDRESS", "PORT", "NODE", name, address, port, _] = cells[..] else {
        panic!("{table}")
    };
    let game = GameClient(format!("{address}:{port}").parse().unwrap());
    assert_eq!(game.send_command("ECHO hello").await, "hello");
    let server = ns.game_servers().get(name).await;
    assert_eq!(
        (
            get_state(&server),
            get_string(&server, "/metadata/labels/map")
        ),
        ("Allocated", "harbor")
    );
    let output = run_dromos(&ns, "allocate duel", "").await;
    assert!(
        output
            .assert_failure()
            .contains("none of those that match is Ready")
    );
    let output = run_dromos(&ns, "allocate dual", "").await;
    assert!(output.assert_failure().contains("none in the namespace"));
    let output = run_dromos(&ns, "why duel", "").await;
    assert!(output.assert_success().contains("Every server is in use."));
}

#[tokio::test]
async fn allocate_increments_counters_and_reads_manifests() {
    let ns = Namespace::new_idle("cli-rooms").await;
    let counter_patch =
        json!({"spec": {"template": {"spec": {"counters": {"rooms": {"capacity": 3}}}}}});
    ns.create(&merge_json(
        build_podless_fleet("rooms", 3, "192.0.2.1"),
        counter_patch,
    ))
    .await;
    wait_for_ready_replicas(&ns, "rooms", 3).await;
    let allocate_with_key = async |key: &str| {
        let response = run_dromos_json(
            &ns,
            &format!("allocate rooms --reuse --counter rooms --wait 30s --retry-key {key}"),
        )
        .await;
        let server_name = get_string(&response, "/status/gameServerName").to_owned();
        let count = response["status"]["counters"]["rooms"]["count"].clone();
        (server_name, count)
    };
    let (first_name, _) = allocate_with_key("a").await;
    assert_eq!(
        [
            allocate_with_key("b").await,
            allocate_with_key("b").await,
            allocate_with_key("c").await
        ],
        [2, 2, 3].map(|count| (first_name.clone(), json!(count)))
    );
    assert_ne!(allocate_with_key("d").await.0, first_name);

    let manifest = run_dromos(&ns, "allocate rooms --dry-run", "")
        .await
        .assert_success();
    let error = run_dromos(
        &ns,
        "allocate -f -",
        &manifest.replace("matchLabels", "matchLabel"),
    )
    .await
    .assert_failure();
    assert!(
        error.contains("unknown field \"spec.selectors[0].matchLabel\""),
        "{error}"
    );
    let output = run_dromos(&ns, "allocate rooms --wait soon", "").await;
    assert!(output.assert_failure().contains("must be a duration"));
    run_dromos(&ns, "allocate -f - --dry-run=server", &manifest)
        .await
        .assert_success();
    // The failed and dry-run requests left the last server Ready.
    let output = run_dromos(&ns, "allocate -f - --wait 30s", &manifest).await;
    assert!(output.assert_success().contains("192.0.2.1"));
}

#[tokio::test]
async fn ping_services_respond_and_mount_no_token() {
    let ns = Namespace::new_idle("cli-ping").await;
    let get_service_address = async |protocol: &str| {
        let services = ns.cluster.objects_in(SYSTEM_NAMESPACE, "v1", "Service");
        let service = services
            .get(&format!("agones-ping-{protocol}-service"))
            .await;
        let port = &service["spec"]["ports"][0];
        assert_eq!(port["name"], protocol);
        format!(
            "{}:{}",
            get_string(&service, "/spec/clusterIP"),
            port["port"]
        )
        .parse()
        .unwrap()
    };
    let http_address = get_service_address("http").await;
    let udp_client = GameClient(get_service_address("udp").await);
    let response = wait_until("an HTTP response", async || {
        let mut stream = TcpStream::connect(http_address).await?;
        let mut response = String::new();
        stream.write_all(b"GET /any HTTP/1.0\r\n\r\n").await?;
        stream.read_to_string(&mut response).await.map(|_| response)
    });
    assert!(response.await.ends_with("\r\n\r\npong"));
    let echo = wait_until("an echo", async || {
        udp_client
            .exchange_packet("hello\0", Duration::from_secs(1))
            .await
    });
    assert_eq!(echo.await, "hello");
    assert_eq!([http_address.port(), udp_client.0.port()], [80, 50000]);
    assert!(ns.cluster.list_system_pods("ping").await[0]["spec"]["volumes"].is_null());
}
