//! The Python allocator client. Each test runs a script, which makes its own assertions, and then
//! checks the stored state.

use std::process::Stdio;

use dromos_e2e::{
    AllocatorClientConfig, CommandOutput, Namespace, TEST_TIMEOUT, get_build_directory,
    get_project_path, get_state, get_string,
};
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::process::Command;
use tokio::time::timeout;

use super::{create_fleet, list_allocations};
use crate::allocation::plugins::{serve_plugin, wait_until_plugin_loads};

#[tokio::test]
async fn requests_and_responses_preserve_all_fields() {
    let ns = Namespace::new_idle("clients").await;
    create_fleet(&ns, 4).await;
    let client_config = ns.cluster.create_allocator_client_config().await;
    CommandOutput::capture(
        &mut build_python_command(
            "tests/e2e/tests/cluster/clients/all_fields.py",
            &client_config,
            &ns,
        ),
        "",
    )
    .await
    .assert_success();
    assert_eq!(list_allocations(&ns).await.len(), 4);
}

#[tokio::test]
async fn request_can_specify_plugin() {
    let ns = Namespace::new_idle("clients").await;
    create_fleet(&ns, 1).await;
    serve_plugin(&ns).await;
    wait_until_plugin_loads(&ns).await;
    let client_config = ns.cluster.create_allocator_client_config().await;
    CommandOutput::capture(
        &mut build_python_command(
            "tests/e2e/tests/cluster/clients/plugin.py",
            &client_config,
            &ns,
        ),
        "",
    )
    .await
    .assert_success();
    assert_eq!(list_allocations(&ns).await[0].1, 1);
}

#[tokio::test]
async fn example_matchmaker_assigns_two_players_to_one_server() {
    let ns = Namespace::new_idle("clients").await;
    create_fleet(&ns, 2).await;
    let client_config = ns.cluster.create_allocator_client_config().await;
    let mut command = build_python_command("examples/python/matchmaker.py", &client_config, &ns);
    let mut matchmaker = command
        .args(["--fleet=harbor", "--port=0"])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut output = BufReader::new(matchmaker.stdout.take().unwrap()).lines();
    let startup_line = output
        .next_line()
        .await
        .unwrap()
        .expect("the matchmaker exited before it printed its port");
    let lobby_address = startup_line.replace("Listening on TCP port ", "127.0.0.1:");

    let join_lobby = async |name: &str| {
        let mut socket = TcpStream::connect(&lobby_address).await.unwrap();
        let mut response = String::new();
        socket
            .write_all(format!("{name}\r\n").as_bytes())
            .await
            .unwrap();
        timeout(TEST_TIMEOUT, socket.read_to_string(&mut response))
            .await
            .unwrap()
            .unwrap();
        response
    };
    let (first_response, second_response) = tokio::join!(join_lobby("ada"), join_lobby("grace"));
    assert_eq!([first_response, second_response], ["192.0.2.1:7777\n"; 2]);

    let mut servers = ns.game_servers().list().await;
    servers.retain(|server| get_state(server) == "Allocated");
    let [server]: [Value; 1] = servers.try_into().expect("one Allocated server");
    let mut players: Vec<String> =
        serde_json::from_str(get_string(&server, "/metadata/annotations/players")).unwrap();
    players.sort();
    assert_eq!(players, ["ada", "grace"]);
}

/// Builds a command that runs `script` in the virtual environment where xtask installs the Python
/// SDK.
pub fn build_python_command(
    script: &str,
    client_config: &AllocatorClientConfig,
    ns: &Namespace,
) -> Command {
    let mut command = Command::new(get_build_directory().with_file_name("venv/bin/python"));
    command
        .arg(get_project_path(script))
        .arg(&client_config.endpoint)
        .arg(client_config.certificate_directory.path());
    command.args(["--namespace", &ns.name]).kill_on_drop(true);
    command
}
