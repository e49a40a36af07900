//! An API server with fixed responses, for conditions that a test cluster cannot produce.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::Path;
use std::process::Command;
use std::sync::mpsc;

use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::runner::{BINARY_PATH, CommandOutput, build_command, run_command};

/// A substring of a request line, and the body of the response.
type Route = (&'static str, Value);

pub struct MockApiServer {
    pub kubeconfig: NamedTempFile,
    /// The request line and headers of each request so far.
    pub request_heads: mpsc::Receiver<String>,
}

impl MockApiServer {
    /// A request gets the body of the first route that matches, or else 404. A body that is a
    /// Status sets the status code, and null closes the connection without a response.
    pub fn start(routes: Vec<Route>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let kubeconfig = write_kubeconfig(listener.local_addr().unwrap());
        let (head_sender, request_heads) = mpsc::channel();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                handle_request(&stream, &routes, &head_sender);
            }
        });
        Self {
            kubeconfig,
            request_heads,
        }
    }

    pub fn build_command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = build_command(program);
        command.env("KUBECONFIG", self.kubeconfig.path());
        command
    }

    pub fn run_dromos(&self, arguments: &str) -> CommandOutput {
        run_command(
            self.build_command(BINARY_PATH).args(arguments.split(' ')),
            "",
        )
    }
}

/// The contexts `games` (the current one) and `staging` each use the namespace of that name.
fn write_kubeconfig(address: SocketAddr) -> NamedTempFile {
    let build_context = |name| {
        let context = json!({"cluster": "mock", "user": "u", "namespace": name});
        json!({"name": name, "context": context})
    };
    let config = json!({
        "clusters": [{"name": "mock", "cluster": {"server": format!("http://{address}")}}],
        "users": [{"name": "u", "user": {}}],
        "contexts": [build_context("games"), build_context("staging")],
        "current-context": "games",
    });
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, config.to_string()).unwrap();
    file
}

fn handle_request(mut stream: &TcpStream, routes: &[Route], head_sender: &mpsc::Sender<String>) {
    let mut reader = BufReader::new(stream);
    let lines = (&mut reader).lines().map_while(Result::ok);
    let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
    let Some(request_line) = head.first() else {
        return;
    };
    let content_length = head
        .iter()
        .find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    reader
        .read_exact(&mut vec![0; content_length.unwrap_or(0)])
        .ok();
    head_sender.send(head.join("\n")).ok();

    let body = match routes
        .iter()
        .find(|(pattern, _)| request_line.contains(pattern))
    {
        Some((_, body)) => body.clone(),
        None => build_status(404, "not found"),
    };
    let code = body["code"].as_u64().unwrap_or(200);
    let body = match body {
        Value::Null => return,
        Value::String(text) => text,
        json => json.to_string(),
    };
    let headers = format!("connection: close\r\ncontent-length: {}", body.len());
    write!(stream, "HTTP/1.1 {code} X\r\n{headers}\r\n\r\n{body}").ok();
}

pub fn build_status(code: u16, message: &str) -> Value {
    json!({"kind": "Status", "status": "Failure", "code": code, "message": message})
}

pub fn build_object(name: &str, mut fields: Value) -> Value {
    let metadata = json!({"name": name, "namespace": "games", "uid": name, "resourceVersion": "1"});
    json_patch::merge(&mut fields, &json!({"metadata": metadata}));
    fields
}

pub fn build_list(items: &[Value]) -> Value {
    json!({"metadata": {"resourceVersion": "1"}, "items": items})
}
