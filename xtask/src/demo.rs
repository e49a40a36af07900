//! `cargo xtask demo`: one match on this machine, with the sidecar in local mode, the example game,
//! a matchmaker and a player.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream, UdpSocket};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;

use crate::command::{CommandExt, build_cargo_command, build_command, get_target_path};

const STEP_TIMEOUT: Duration = Duration::from_secs(30);
const EXIT_POLL_INTERVAL: Duration = Duration::from_millis(20);
/// Starts the sidecar's line `DROMOS_LISTENING grpc=ADDRESS:PORT http=ADDRESS:PORT`.
const LISTENING_PREFIX: &str = "DROMOS_LISTENING ";

/// The fields of the sidecar's response to `GET /gameserver` that the demo checks.
#[derive(Deserialize)]
struct GameServer {
    status: GameServerStatus,
}

#[derive(Deserialize)]
struct GameServerStatus {
    state: String,
}

pub fn build_and_run_match() -> Result<()> {
    build_cargo_command("build --package dromos-sdk-server --package dromos-example-game").run()?;
    run_match()
}

/// Requires debug builds of the sidecar and the example game.
pub fn run_match() -> Result<()> {
    println!("\n1. The sidecar starts in local mode, instead of Kubernetes.");
    let sidecar_args =
        "--local --file xtask/demo.yaml --address 127.0.0.1 --grpc-port 0 --http-port 0";
    let mut sidecar_command = build_command(get_target_path("debug/sdk-server"), sidecar_args);
    let sidecar = ChildProcess::spawn("sidecar", &mut sidecar_command)?;
    let address_fields = sidecar.wait_for_line(LISTENING_PREFIX)?;
    let grpc_address = parse_address(&address_fields, "grpc=")?;
    let http_address = parse_address(&address_fields, "http=")?;

    println!("\n2. The game starts, and reports that it is ready for players.");
    let mut game_command = build_command(get_target_path("debug/example-game"), "");
    game_command
        .env("AGONES_SDK_GRPC_PORT", grpc_address.port().to_string())
        .env("PORT", "0");
    let mut game = ChildProcess::spawn("game", &mut game_command)?;
    let game_port = game.wait_for_line("Listening on UDP port ")?;
    let player_socket = UdpSocket::bind("127.0.0.1:0")?;
    player_socket.connect(format!("127.0.0.1:{game_port}"))?;
    player_socket.set_read_timeout(Some(STEP_TIMEOUT))?;
    game.wait_for_line("The server is Ready")?;

    println!("\n3. A matchmaker allocates it.");
    send_http_request(http_address, "POST", "/dromos/v1/local/allocate")?;
    game.wait_for_line("The server is Allocated")?;

    println!("\n4. A player sends a packet, and the game responds.");
    exchange_packet(&player_socket, "hello")?;

    println!("\n5. The match ends, and the game shuts its server down.");
    exchange_packet(&player_socket, "EXIT")?;
    game.wait_for_exit()?;
    let body = send_http_request(http_address, "GET", "/gameserver")?;
    let state = serde_json::from_str::<GameServer>(&body)?.status.state;
    ensure!(
        state == "Shutdown",
        "expected the state Shutdown, but got {state}"
    );
    println!(
        "\nThe server went Scheduled, Ready, Allocated, Shutdown. The game is in examples/rust."
    );
    Ok(())
}

/// Parses the field of `address_fields` that starts with `prefix`.
fn parse_address(address_fields: &str, prefix: &str) -> Result<SocketAddr> {
    let address = address_fields
        .split(' ')
        .find_map(|field| field.strip_prefix(prefix))
        .with_context(|| format!("no field {prefix} in {address_fields:?}"))?;
    Ok(address.parse()?)
}

/// Sends `text` to the game, and prints it and the response.
fn exchange_packet(socket: &UdpSocket, text: &str) -> Result<()> {
    println!("   [player] sends {text}");
    socket.send(text.as_bytes())?;
    let mut buffer = [0; 1024];
    let length = socket
        .recv(&mut buffer)
        .context("the game did not respond")?;
    let response = String::from_utf8_lossy(&buffer[..length]);
    println!("   [player] receives {}", response.trim_end());
    Ok(())
}

/// Sends an empty request, and returns the body of a 200 response. In HTTP/1.0 the response ends
/// when the connection closes.
fn send_http_request(address: SocketAddr, method: &str, path: &str) -> Result<String> {
    let mut stream = TcpStream::connect(address)?;
    stream.set_read_timeout(Some(STEP_TIMEOUT))?;
    let request = format!("{method} {path} HTTP/1.0\r\nContent-Length: 0\r\n\r\n");
    stream.write_all(request.as_bytes())?;
    let mut response = String::new();
    stream.read_to_string(&mut response)?;
    match response.split_once("\r\n\r\n") {
        Some((head, body)) if head.contains(" 200 ") => Ok(body.to_owned()),
        _ => bail!("{method} {path} returned {response}"),
    }
}

/// A process whose stdout is echoed with its name. It is killed on drop.
struct ChildProcess {
    name: &'static str,
    child: Child,
    stdout_lines: Receiver<String>,
}

impl ChildProcess {
    fn spawn(name: &'static str, command: &mut Command) -> Result<Self> {
        let mut child = command
            .stdout(Stdio::piped())
            .spawn()
            .with_context(|| format!("cannot start the {name}"))?;
        let stdout = BufReader::new(child.stdout.take().context("stdout is not piped")?);
        let (sender, stdout_lines) = mpsc::channel();
        thread::spawn(move || {
            for line in stdout.lines().map_while(Result::ok) {
                // This line repeats the previous one in a format for programs.
                if !line.starts_with(LISTENING_PREFIX) {
                    println!("   [{name}] {line}");
                }
                sender.send(line).ok();
            }
        });
        Ok(Self {
            name,
            child,
            stdout_lines,
        })
    }

    /// Waits for a line that starts with `prefix`, and returns the rest of that line.
    fn wait_for_line(&self, prefix: &str) -> Result<String> {
        loop {
            let line = self
                .stdout_lines
                .recv_timeout(STEP_TIMEOUT)
                .with_context(|| format!("the {} did not print {prefix:?}", self.name))?;
            if let Some(suffix) = line.strip_prefix(prefix) {
                return Ok(suffix.into());
            }
        }
    }

    fn wait_for_exit(&mut self) -> Result<()> {
        let started_at = Instant::now();
        while self.child.try_wait()?.is_none() {
            ensure!(
                started_at.elapsed() < STEP_TIMEOUT,
                "the {} did not exit within {STEP_TIMEOUT:?}",
                self.name
            );
            thread::sleep(EXIT_POLL_INTERVAL);
        }
        Ok(())
    }
}

impl Drop for ChildProcess {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}
