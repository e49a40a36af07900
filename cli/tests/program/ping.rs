//! Tests of `dromos ping` on loopback ports.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpStream, UdpSocket};
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::runner::{BINARY_PATH, build_command, run_dromos};

struct PingService {
    process: Child,
    /// The first log record, which has the fields `http_port` and `udp_port`.
    listening_record: Value,
}

impl PingService {
    fn start(flags: &[&str]) -> Self {
        let mut ping = build_command(BINARY_PATH);
        ping.args(["ping", "--probe-port=0"])
            .args(flags)
            .env("HTTP_RESPONSE", "from the variable");
        let mut process = ping.stdout(Stdio::piped()).spawn().unwrap();
        let first_log = BufReader::new(process.stdout.as_mut().unwrap())
            .lines()
            .next()
            .unwrap()
            .unwrap();
        Self {
            process,
            listening_record: serde_json::from_str(&first_log).unwrap(),
        }
    }

    fn get_address(&self, port_field: &str) -> (Ipv4Addr, u16) {
        (
            Ipv4Addr::LOCALHOST,
            self.listening_record[port_field].as_u64().unwrap() as u16,
        )
    }

    fn send_http_request(&self, request: &str) -> String {
        let mut stream = TcpStream::connect(self.get_address("http_port")).unwrap();
        let mut response = String::new();
        stream
            .write_all(
                format!("{request} HTTP/1.1\r\nhost: a\r\nconnection: close\r\n\r\n").as_bytes(),
            )
            .unwrap();
        stream.read_to_string(&mut response).unwrap();
        response
    }

    fn connect_udp(&self) -> UdpSocket {
        let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
        socket.connect(self.get_address("udp_port")).unwrap();
        socket
            .set_read_timeout(Some(Duration::from_secs(60)))
            .unwrap();
        socket
    }

    fn request_echo(&self, packet: &[u8]) -> Vec<u8> {
        let socket = self.connect_udp();
        let mut response = [0; 4096];
        socket.send(packet).unwrap();
        let length = socket.recv(&mut response).unwrap();
        response[..length].to_vec()
    }
}

impl Drop for PingService {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).ok();
    }
}

#[test]
fn every_path_returns_the_response_and_flag_overrides_environment() {
    let service = PingService::start(&[]);
    for request in ["GET /", "GET /live", "POST /any/path?a=b"] {
        let response = service.send_http_request(request);
        assert!(
            response.starts_with("HTTP/1.1 200") && response.ends_with("\r\n\r\nfrom the variable"),
            "{response}"
        );
        assert!(response.contains("cache-control: no-store"));
    }
    assert!(
        PingService::start(&["--http-response=eu-1"])
            .send_http_request("GET /")
            .ends_with("\r\n\r\neu-1")
    );
}

#[test]
fn echo_is_truncated_to_1024_bytes_without_trailing_zeros() {
    let service = PingService::start(&[]);
    assert_eq!(service.request_echo(b"\0a\0\xff\0\0"), b"\0a\0\xff");
    assert_eq!(service.request_echo(&[7; 1400]), [7; 1024]);
    assert_eq!(service.request_echo(&[0; 9]), b"");
}

#[test]
fn rate_limit_applies_to_each_source_separately() {
    let service = PingService::start(&["--udp-rate-limit=3"]);
    let flooding_socket = service.connect_udp();
    let started_at = Instant::now();
    for _ in 0..100 {
        flooding_socket.send(b"ping").unwrap();
    }
    // Packets are handled in order, so this echo follows those of all earlier packets.
    assert_eq!(service.request_echo(b"other"), b"other");
    let max_echo_count = 3 * (started_at.elapsed().as_secs() as usize + 2);
    flooding_socket.recv(&mut [0; 8]).unwrap();
    flooding_socket
        .set_read_timeout(Some(Duration::from_millis(200)))
        .unwrap();
    let echo_count = 1 + std::iter::from_fn(|| flooding_socket.recv(&mut [0; 8]).ok()).count();
    assert!((3..=max_echo_count).contains(&echo_count), "{echo_count}");
    run_dromos("ping --udp-rate-limit=0", "").assert_failure(2, "--udp-rate-limit");
}
