//! A sidecar as a process on loopback, and clients for it.

use std::ffi::OsStr;
use std::net::{Ipv4Addr, TcpListener};
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use bytes::Bytes;
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper_util::client::legacy::{Client, connect::HttpConnector};
use hyper_util::rt::TokioExecutor;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncRead, BufReader};
use tokio::process::{Child, Command};
use tokio::sync::watch;
use tonic::transport::{Channel, Endpoint};

use crate::{CommandOutput, TEST_TIMEOUT};

/// Killed on drop.
pub struct Sidecar {
    pub grpc_port: u16,
    pub http_port: u16,
    child: Child,
    output: watch::Receiver<String>,
    client: Client<HttpConnector, Full<Bytes>>,
}

/// The response to a REST call.
#[derive(Clone, Debug, PartialEq)]
pub struct Reply {
    pub status: u16,
    pub body: String,
}

impl Reply {
    /// The JSON of a call that had to succeed.
    #[track_caller]
    pub fn assert_success(self) -> Value {
        assert_eq!(self.status, 200, "{}", self.body);
        self.json()
    }

    /// Null if the body is not JSON.
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_default()
    }

    /// Checks the HTTP status and gRPC code of a call that had to fail, and returns its message.
    #[track_caller]
    pub fn assert_failure(self, status: u16, code: i64) -> String {
        assert_eq!(
            (self.status, self.json()["code"].as_i64()),
            (status, Some(code)),
            "{}",
            self.body
        );
        crate::get_string(&self.json(), "/message").into()
    }
}

impl Sidecar {
    /// Listens on free loopback ports. The environment is empty, so the sidecar finds no cluster by
    /// itself.
    pub fn build_command(program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs([
            ("ADDRESS", "127.0.0.1"),
            ("GRPC_PORT", "0"),
            ("HTTP_PORT", "0"),
        ]);
        command.env("HEALTH_PORT", "0").kill_on_drop(true);
        command
    }

    /// Does not wait for the ports.
    pub fn spawn(command: &mut Command) -> Self {
        let spawned = command
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn();
        let mut child =
            spawned.unwrap_or_else(|error| panic!("cannot start {:?}: {error}", command.as_std()));
        let (lines, output) = watch::channel(String::new());
        tokio::spawn(collect_output(
            child.stdout.take().expect("stdout is piped"),
            lines.clone(),
        ));
        tokio::spawn(collect_output(
            child.stderr.take().expect("stderr is piped"),
            lines,
        ));
        let mut connector = HttpConnector::new();
        connector.set_nodelay(true);
        Self {
            grpc_port: 0,
            http_port: 0,
            child,
            output,
            client: Client::builder(TokioExecutor::new()).build(connector),
        }
    }

    /// Starts Dromos's sidecar, and waits until it serves.
    pub async fn start(command: &mut Command) -> Self {
        Self::spawn(command).wait_for_ports().await
    }

    /// Waits for the line in which the sidecar prints the ports that it was assigned.
    pub async fn wait_for_ports(mut self) -> Self {
        let description = "its ports";
        (self.grpc_port, self.http_port) = self.wait_for_line(description, parse_ports).await;
        self
    }

    /// Starts any sidecar on the given gRPC and HTTP ports, and waits for its first response.
    pub async fn start_on(command: &mut Command, [grpc_port, http_port]: [u16; 2]) -> Self {
        let mut sidecar = Self::spawn(
            command
                .env("GRPC_PORT", grpc_port.to_string())
                .env("HTTP_PORT", http_port.to_string()),
        );
        (sidecar.grpc_port, sidecar.http_port) = (grpc_port, http_port);
        let first_response = async {
            while !sidecar
                .send("GET", "/gameserver", "")
                .await
                .is_ok_and(|response| response.status() == 200)
            {
                tokio::time::sleep(Duration::from_micros(100)).await;
            }
        };
        let result = tokio::time::timeout(TEST_TIMEOUT, first_response).await;
        assert!(
            result.is_ok(),
            "the sidecar never responded:\n{}",
            sidecar.output()
        );
        sidecar
    }

    /// Loopback ports that were free a moment ago.
    pub fn find_free_ports<const N: usize>() -> [u16; N] {
        let listeners =
            [(); N].map(|()| TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("a free port"));
        listeners.map(|listener| listener.local_addr().expect("an address").port())
    }

    pub fn pid(&self) -> u32 {
        self.child.id().expect("the sidecar is running")
    }

    /// All that it has printed so far.
    pub fn output(&self) -> String {
        self.output.borrow().clone()
    }

    /// Waits for a printed line from which `find` gets something.
    pub async fn wait_for_line<T>(&self, description: &str, find: impl Fn(&str) -> Option<T>) -> T {
        let mut output = self.output.clone();
        let printed = output.wait_for(|output| output.lines().any(|line| find(line).is_some()));
        drop(tokio::time::timeout(TEST_TIMEOUT, printed).await);
        let output = self.output();
        output
            .lines()
            .find_map(find)
            .unwrap_or_else(|| panic!("the sidecar did not print {description}:\n{output}"))
    }

    pub async fn wait_for_output(&self, text: &str) {
        self.wait_for_line(text, |line| line.contains(text).then_some(()))
            .await;
    }

    /// Sends a signal such as `TERM` or `KILL`.
    pub async fn send_signal(&self, signal: &str) {
        CommandOutput::capture(
            Command::new("kill").args(["-s", signal, &self.pid().to_string()]),
            "",
        )
        .await
        .assert_success();
    }

    pub async fn wait_for_exit(&mut self) -> ExitStatus {
        let status = tokio::time::timeout(TEST_TIMEOUT, self.child.wait()).await;
        status
            .unwrap_or_else(|_| panic!("the sidecar did not exit:\n{}", self.output()))
            .expect("an exit status")
    }

    pub async fn connect_grpc(&self) -> Channel {
        let endpoint =
            Endpoint::from_shared(format!("http://127.0.0.1:{}", self.grpc_port)).expect("a URL");
        endpoint
            .connect()
            .await
            .expect("a connection to the gRPC port")
    }

    /// Returns the response as soon as its head arrives.
    pub async fn send(
        &self,
        method: &str,
        path: &str,
        body: impl Into<Bytes>,
    ) -> Result<Response<Incoming>, hyper_util::client::legacy::Error> {
        let request = Request::builder()
            .method(method)
            .uri(format!("http://127.0.0.1:{}{path}", self.http_port));
        self.client
            .request(
                request
                    .body(Full::new(body.into()))
                    .expect("a well-formed request"),
            )
            .await
    }

    pub async fn call(&self, method: &str, path: &str, body: impl Into<Bytes>) -> Reply {
        let exchange = async {
            let (head, body) = self.send(method, path, body).await?.into_parts();
            let body = String::from_utf8(body.collect().await?.to_bytes().into())?;
            Ok::<_, tower::BoxError>(Reply {
                status: head.status.as_u16(),
                body,
            })
        };
        let reply = tokio::time::timeout(TEST_TIMEOUT, exchange)
            .await
            .unwrap_or_else(|elapsed| Err(elapsed.into()));
        reply.unwrap_or_else(|error| {
            panic!(
                "no response to {method} {path}: {error:?}\n{}",
                self.output()
            )
        })
    }

    /// A call written as `METHOD path [body]`.
    pub async fn send_command(&self, request: &str) -> Reply {
        let mut parts = request.splitn(3, ' ');
        let [method, path, body] = [(); 3].map(|()| parts.next().unwrap_or_default());
        self.call(method, path, body.to_owned()).await
    }

    /// The GameServer as the SDK shows it.
    pub async fn get_game_server(&self) -> Value {
        self.send_command("GET /gameserver").await.assert_success()
    }
}

/// Parses `DROMOS_LISTENING grpc=ADDRESS:PORT http=ADDRESS:PORT`.
fn parse_ports(line: &str) -> Option<(u16, u16)> {
    let addresses = line.strip_prefix("DROMOS_LISTENING grpc=")?;
    let (grpc_address, http_address) = addresses.split_once(" http=")?;
    let parse_port = |address: &str| address.rsplit_once(':')?.1.parse().ok();
    Some((parse_port(grpc_address)?, parse_port(http_address)?))
}

async fn collect_output(stream: impl AsyncRead + Unpin, output: watch::Sender<String>) {
    let mut lines = BufReader::new(stream).lines();
    while let Ok(Some(line)) = lines.next_line().await {
        output.send_modify(|output| output.extend([line.as_str(), "\n"]));
    }
}
