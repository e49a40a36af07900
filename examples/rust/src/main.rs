//! A small UDP game. It responds to each packet with `ACK: <text>`, and acts on these:
//!
//! | Packet | Effect |
//! |---|---|
//! | `STATE` | Responds with the server's state instead of the text |
//! | `ALLOCATE` | Marks the server Allocated |
//! | `ROOM` | Adds 1 to the counter `rooms`, and responds with its count or the error |
//! | `UNHEALTHY` | Stops the health pings, as a hang would |
//! | `EXIT` | Ends the match: shuts the server down and exits |

use std::error::Error;
use std::net::UdpSocket;
use std::time::Duration;

use dromos_sdk::blocking::Sdk;

const FRAME_INTERVAL: Duration = Duration::from_millis(500);

fn main() -> Result<(), Box<dyn Error>> {
    let port = std::env::var("PORT").unwrap_or_else(|_| "7654".to_owned());
    let socket = UdpSocket::bind(format!("0.0.0.0:{port}"))?;
    socket.set_read_timeout(Some(FRAME_INTERVAL))?;
    println!("Listening on UDP port {}", socket.local_addr()?.port());

    let sdk = Sdk::new()?;
    let mut updates = sdk.watch_gameserver()?;
    sdk.set_label("map", "harbor")?;
    sdk.set_annotation("language", "rust")?;
    sdk.ready()?;

    let mut state = String::new();
    let mut is_healthy = true;
    let mut packet = [0; 1024];
    loop {
        if is_healthy {
            sdk.health();
        }
        let received = socket.recv_from(&mut packet);

        while let Some(server) = updates.try_next()? {
            if server.object_meta.unwrap_or_default().deletion_timestamp != 0 {
                return Ok(());
            }
            let new_state = server.status.unwrap_or_default().state;
            if new_state != state {
                state = new_state;
                println!("The server is {state}");
            }
        }

        let Ok((length, player_address)) = received else {
            continue;
        };
        let text = String::from_utf8_lossy(&packet[..length]);
        let text = text.trim();
        match text {
            "ALLOCATE" => sdk.allocate()?,
            "UNHEALTHY" => is_healthy = false,
            "EXIT" => sdk.shutdown()?,
            _ => {}
        }
        let response = match text {
            "STATE" => state.clone(),
            "ROOM" => increment_rooms(&sdk).unwrap_or_else(|error| error.to_string()),
            _ => text.to_owned(),
        };
        if let Err(error) = socket.send_to(format!("ACK: {response}\n").as_bytes(), player_address)
        {
            eprintln!("Cannot send the response to {player_address}: {error}");
        }
        if text == "EXIT" {
            return Ok(());
        }
    }
}

fn increment_rooms(sdk: &Sdk) -> dromos_sdk::errors::Result<String> {
    sdk.increment_counter("rooms", 1)?;
    Ok(format!("rooms={}", sdk.get_counter_count("rooms")?))
}
