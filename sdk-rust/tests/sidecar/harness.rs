//! Builds and runs the sidecar, and provides the helpers that the tests share.

use std::env;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use dromos_sdk::{GameServer, Options, Sdk, WatchStream};
use serde_json::{Value, json};

/// The timeout of an operation that is expected to complete.
pub const TIMEOUT: Duration = Duration::from_secs(60);
/// The timeout of an operation that is expected to time out.
pub const SHORT_TIMEOUT: Duration = Duration::from_millis(200);
const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// Four seconds between pings, which exceeds the initial delay plus one health period.
const POLLS_PER_PING: u32 = 80;

/// The manifest of a server whose health period is one second.
pub const STRICT_HEALTH_MANIFEST: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/tests/sidecar/strict-health.yaml"
);

/// The sidecar's executable: `SDK_SERVER` if that variable is set, and otherwise a new build.
static SIDECAR_PATH: LazyLock<PathBuf> = LazyLock::new(|| match env::var_os("SDK_SERVER") {
    Some(path) => path.into(),
    None => build_sidecar(),
});

/// A sidecar process, which is killed on drop.
pub struct Sidecar {
    process: Child,
    stdout_lines: Receiver<String>,
    grpc_port: u16,
    http_address: SocketAddr,
}

impl Sidecar {
    pub fn start() -> Self {
        Self::start_on_port(0, &[])
    }

    pub fn start_on_port(grpc_port: u16, extra_args: &[&str]) -> Self {
        let mut process = Command::new(&*SIDECAR_PATH)
            .args(["--local", "--address=127.0.0.1", "--http-port=0"])
            .arg(format!("--grpc-port={grpc_port}"))
            .args(extra_args)
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let stdout = BufReader::new(process.stdout.take().unwrap());
        let (sender, stdout_lines) = mpsc::channel();
        std::thread::spawn(move || {
            for line in stdout.lines().map_while(Result::ok) {
                if sender.send(line).is_err() {
                    break;
                }
            }
        });
        // Constructed before the addresses are known, so that a panic below kills the process.
        let mut sidecar = Self {
            process,
            stdout_lines,
            grpc_port,
            http_address: ([127, 0, 0, 1], 0).into(),
        };
        let line = sidecar.wait_for_line("DROMOS_LISTENING ", || {});
        sidecar.grpc_port = parse_address(&line, "grpc=").port();
        sidecar.http_address = parse_address(&line, "http=");
        sidecar
    }

    /// Kills the process, and returns its gRPC port for the next sidecar.
    pub fn kill(self) -> u16 {
        self.grpc_port
    }

    pub fn options(&self) -> Options {
        Options {
            host: "localhost".into(),
            port: self.grpc_port,
            timeout: TIMEOUT,
        }
    }

    pub async fn connect_client(&self) -> Sdk {
        Sdk::connect(&self.options()).await.unwrap()
    }

    /// Returns the next line of stdout that contains `substring`. Calls `on_poll` before each poll.
    pub fn wait_for_line(&self, substring: &str, mut on_poll: impl FnMut()) -> String {
        let started_at = Instant::now();
        loop {
            on_poll();
            match self.stdout_lines.recv_timeout(POLL_INTERVAL) {
                Ok(line) if line.contains(substring) => return line,
                Err(RecvTimeoutError::Disconnected) => {
                    panic!("the sidecar exited before it printed {substring:?}")
                }
                _ => assert!(
                    started_at.elapsed() < TIMEOUT,
                    "the sidecar did not print {substring:?} within {TIMEOUT:?}"
                ),
            }
        }
    }

    /// Requires [`STRICT_HEALTH_MANIFEST`]. Local mode starts health checks at the first ping, so a
    /// missed ping proves that one arrived and that the SDK sent no more by itself.
    pub fn wait_for_missed_ping(&self, send_ping: impl Fn()) {
        let mut poll_count = 0;
        self.wait_for_line("missed a health ping", || {
            if poll_count % POLLS_PER_PING == 0 {
                send_ping();
            }
            poll_count += 1;
        });
    }

    /// Allocates the server as a matchmaker would, and sets the label `match` to `match_name`.
    pub fn allocate(&self, match_name: &str) {
        let body = json!({"metadata": {"labels": {"match": match_name}}}).to_string();
        let request = format!(
            "POST /dromos/v1/local/allocate HTTP/1.0\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        );
        let mut socket = TcpStream::connect(self.http_address).unwrap();
        socket.write_all(request.as_bytes()).unwrap();
        let mut response = String::new();
        socket.read_to_string(&mut response).unwrap();
        assert!(response.contains(" 200 "), "{response}");
    }
}

impl Drop for Sidecar {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

/// Builds the sidecar with cargo, and returns the path of its executable.
fn build_sidecar() -> PathBuf {
    let mut cargo = Command::new(env!("CARGO"));
    cargo
        .args(["build", "--package=dromos-sdk-server", "--bin=sdk-server"])
        .arg("--message-format=json-render-diagnostics")
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .stderr(Stdio::inherit());
    // These variables describe this package, and would rerun the build scripts that watch them.
    for (name, _) in env::vars_os() {
        let name_text = name.to_string_lossy();
        if name_text.starts_with("CARGO_PKG_") || name_text.starts_with("CARGO_MANIFEST_") {
            cargo.env_remove(&name);
        }
    }
    let output = cargo.output().expect("cannot start cargo");
    assert!(output.status.success(), "cannot build sdk-server");
    for line in String::from_utf8_lossy(&output.stdout).lines() {
        let message: Value = serde_json::from_str(line).unwrap_or_default();
        if message["target"]["name"] == "sdk-server"
            && let Some(executable) = message["executable"].as_str()
        {
            return executable.into();
        }
    }
    panic!("cargo reported no executable for sdk-server");
}

/// Parses the field that starts with `prefix` in a `DROMOS_LISTENING` line.
fn parse_address(line: &str, prefix: &str) -> SocketAddr {
    let address = line.split(' ').find_map(|field| field.strip_prefix(prefix));
    address.unwrap().parse().unwrap()
}

pub fn get_state(server: &GameServer) -> &str {
    &server.status.as_ref().unwrap().state
}

pub fn get_label<'a>(server: &'a GameServer, key: &str) -> Option<&'a str> {
    let labels = &server.object_meta.as_ref().unwrap().labels;
    labels.get(key).map(String::as_str)
}

/// Panics if `future` does not complete within [`TIMEOUT`].
pub async fn await_with_timeout<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(TIMEOUT, future)
        .await
        .expect("the future did not complete within TIMEOUT")
}

/// Panics if `updates` fails, ends or yields nothing within [`TIMEOUT`].
pub async fn receive_update(updates: &mut WatchStream) -> GameServer {
    let update = await_with_timeout(updates.message()).await.unwrap();
    update.expect("the watch ended")
}
