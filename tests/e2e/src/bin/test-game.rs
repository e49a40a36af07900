//! A scriptable game server for tests, which calls the sidecar's REST API.
//!
//! Each argument is a command that runs at startup. Each line of a UDP packet, and a line sent over
//! TCP, is also a command; the response is `OK <the last command's output>` or `ERROR <cause>`. The
//! game sends a health ping every second, listens on `GAME_PORT` (default 7654; `status` means the
//! GameServer's first port) and exits on SIGTERM.
//!
//! | Command | Effect |
//! |---|---|
//! | `READY`, `ALLOCATE`, `SHUTDOWN`, `RESERVE seconds` | That SDK call |
//! | `LABEL key value`, `ANNOTATION key value` | That SDK call |
//! | `SDK method path [body]` | Any REST call; outputs the response body |
//! | `PINGS on`, `PINGS off` | Starts or stops health pings |
//! | `SLEEP seconds`, `EXIT code`, `ECHO text` | As named |
//! | `ENV name`, `FILE path` | Outputs the variable's value or the file's contents |
//! | `IDLE [seconds]` | As the first argument: only sleeps, forever or for `seconds` |
//!
//! It uses only `std`, so that rustc alone compiles it to a small static executable.

use std::error::Error;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream, UdpSocket};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{env, fs, process, thread};

type GameResult<T = String> = Result<T, Box<dyn Error>>;

static HEALTH_PINGS_ENABLED: AtomicBool = AtomicBool::new(true);

fn main() -> GameResult<()> {
    exit_on_sigterm();
    let script: Vec<String> = env::args().skip(1).collect();
    if let Some(seconds) = script.first().and_then(|first| first.strip_prefix("IDLE")) {
        let duration = seconds
            .trim()
            .parse()
            .map_or(Duration::MAX, Duration::from_secs);
        thread::sleep(duration);
        return Ok(());
    }
    let port = resolve_game_port(&wait_for_game_server())?;
    let udp_socket = UdpSocket::bind(("0.0.0.0", port))?;
    let tcp_listener = TcpListener::bind(("0.0.0.0", port))?;
    thread::spawn(send_health_pings);
    thread::spawn(move || {
        for connection in tcp_listener.incoming().flatten() {
            serve_connection(&connection).ok();
        }
    });
    thread::spawn(move || {
        if let Err(error) = run_commands(&script.join("\n"), &|_| ()) {
            eprintln!("the script failed: {error}");
            process::exit(101);
        }
    });
    let mut packet = vec![0; 65_536];
    loop {
        let (length, client_address) = udp_socket.recv_from(&mut packet)?;
        let commands = String::from_utf8_lossy(&packet[..length]);
        handle_request(&commands, &|response| {
            udp_socket.send_to(response.as_bytes(), client_address).ok();
        });
    }
}

/// Installs a SIGTERM handler, without which a container's PID 1 ignores the signal.
#[allow(unsafe_code)]
fn exit_on_sigterm() {
    const SIGTERM: i32 = 15;
    unsafe extern "C" {
        fn signal(number: i32, handler: extern "C" fn(i32)) -> usize;
        safe fn _exit(code: i32) -> !;
    }
    extern "C" fn exit(_: i32) {
        _exit(0)
    }
    // SAFETY: the handler calls only `_exit`, which is async-signal-safe.
    unsafe { signal(SIGTERM, exit) };
}

fn wait_for_game_server() -> String {
    loop {
        match call_sdk("GET", "/gameserver", "") {
            Ok(server) => return server,
            Err(_) => thread::sleep(Duration::from_millis(100)),
        }
    }
}

fn resolve_game_port(server: &str) -> GameResult<u16> {
    match env::var("GAME_PORT").as_deref() {
        Ok("status") => {
            let (_, rest) = server
                .split_once("\"port\":")
                .ok_or("the status has no port")?;
            let digits: String = rest
                .trim_start()
                .chars()
                .take_while(char::is_ascii_digit)
                .collect();
            Ok(digits.parse()?)
        }
        Ok(number) => Ok(number.parse()?),
        Err(_) => Ok(7654),
    }
}

fn send_health_pings() {
    loop {
        if HEALTH_PINGS_ENABLED.load(Ordering::Relaxed)
            && let Err(error) = call_sdk("POST", "/health", "{}")
        {
            eprintln!("a ping failed: {error}");
        }
        thread::sleep(Duration::from_secs(1));
    }
}

fn serve_connection(connection: &TcpStream) -> GameResult<()> {
    let mut line = String::new();
    BufReader::new(connection).read_line(&mut line)?;
    handle_request(&line, &|response| {
        writeln!(&*connection, "{response}").ok();
    });
    Ok(())
}

fn handle_request(commands: &str, send_response: &dyn Fn(&str)) {
    match run_commands(commands, send_response) {
        Ok(output) => send_response(&format!("OK {output}")),
        Err(error) => send_response(&format!("ERROR {error}")),
    }
}

fn run_commands(commands: &str, send_response: &dyn Fn(&str)) -> GameResult {
    let mut last_output = String::new();
    for command in commands.lines() {
        last_output = run_command(command, send_response)?;
    }
    Ok(last_output)
}

fn run_command(command: &str, send_response: &dyn Fn(&str)) -> GameResult {
    let (verb, rest) = split_first_token(command);
    match verb {
        "READY" | "ALLOCATE" | "SHUTDOWN" => {
            call_sdk("POST", &format!("/{}", verb.to_lowercase()), "{}")
        }
        "RESERVE" => call_sdk("POST", "/reserve", &format!(r#"{{"seconds":{rest}}}"#)),
        "LABEL" | "ANNOTATION" => {
            let (key, value) = split_first_token(rest);
            call_sdk(
                "PUT",
                &format!("/metadata/{}", verb.to_lowercase()),
                &format!(r#"{{"key":{key:?},"value":{value:?}}}"#),
            )
        }
        "SDK" => {
            let (method, rest) = split_first_token(rest);
            let (path, body) = split_first_token(rest);
            call_sdk(method, path, body)
        }
        "PINGS" => {
            HEALTH_PINGS_ENABLED.store(rest == "on", Ordering::Relaxed);
            Ok(String::new())
        }
        "SLEEP" => {
            thread::sleep(Duration::try_from_secs_f64(rest.parse()?)?);
            Ok(String::new())
        }
        "EXIT" => {
            let code = rest.parse()?;
            send_response("OK ");
            process::exit(code)
        }
        "ECHO" => Ok(rest.into()),
        "ENV" => Ok(env::var(rest)?),
        "FILE" => Ok(fs::read_to_string(rest)?),
        _ => Err(format!("{verb} is no command").into()),
    }
}

fn split_first_token(text: &str) -> (&str, &str) {
    text.split_once(' ').unwrap_or((text, ""))
}

/// Calls the sidecar's REST API. An HTTP/1.0 response is never chunked, and ends at EOF.
fn call_sdk(method: &str, path: &str, body: &str) -> GameResult {
    let port = env::var("AGONES_SDK_HTTP_PORT").map_or(Ok(9358), |port| port.parse())?;
    let mut sidecar = TcpStream::connect(("127.0.0.1", port))?;
    let request = format!(
        "{method} {path} HTTP/1.0\r\nHost: localhost\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    );
    sidecar.write_all(request.as_bytes())?;
    let mut response = String::new();
    sidecar.read_to_string(&mut response)?;
    let (head, body) = response
        .split_once("\r\n\r\n")
        .ok_or("the sidecar sent no response")?;
    match head.split(' ').nth(1).unwrap_or_default() {
        "200" => Ok(body.into()),
        status => Err(format!("{status} {body}").into()),
    }
}
