//! A UDP client for the test game. `bin/test-game.rs` lists its commands.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::time::Duration;

use serde_json::Value;
use tokio::net::UdpSocket;

use crate::{TEST_TIMEOUT, get_string, wait_until};

/// A client for the game at this UDP address.
#[derive(Clone, Copy, Debug)]
pub struct GameClient(pub SocketAddr);

impl GameClient {
    /// Uses the address and first port in the status of `server`, a GameServer or an allocation.
    pub fn from_status(server: &Value) -> Self {
        let address: Option<IpAddr> = get_string(server, "/status/address").parse().ok();
        let port: Option<u16> =
            serde_json::from_value(server["status"]["ports"][0]["port"].clone()).ok();
        let (Some(address), Some(port)) = (address, port) else {
            panic!("no address and port in {}", server["status"]);
        };
        Self(SocketAddr::new(address, port))
    }

    /// Sends `packet`, and waits up to `timeout` for one response packet.
    pub async fn exchange_packet(
        &self,
        packet: &str,
        timeout: Duration,
    ) -> std::io::Result<String> {
        let socket = UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0)).await?;
        socket.send_to(packet.as_bytes(), self.0).await?;
        let mut response = vec![0; 65_536];
        let length = tokio::time::timeout(timeout, socket.recv(&mut response)).await??;
        Ok(String::from_utf8_lossy(&response[..length]).into())
    }

    /// Waits until the test game listens, then sends `commands`, one per line, exactly once.
    /// Returns the last command's output, and panics if a command failed.
    pub async fn send_command(&self, commands: &str) -> String {
        let response = self.try_send_command(commands).await;
        response.unwrap_or_else(|error| {
            panic!("the game at {} failed at {commands:?}: {error}", self.0)
        })
    }

    /// Like [`GameClient::send_command`], but returns the error. An error from the sidecar has the
    /// form `<HTTP status> <body>`.
    pub async fn try_send_command(&self, commands: &str) -> Result<String, String> {
        let description = format!("the game at {} to respond", self.0);
        wait_until(&description, async || {
            self.exchange_packet("ECHO", Duration::from_secs(1)).await
        })
        .await;
        let response = self
            .exchange_packet(commands, TEST_TIMEOUT)
            .await
            .map_err(|error| error.to_string())?;
        match response.split_once(' ') {
            Some(("OK", output)) => Ok(output.into()),
            _ => Err(response.trim_start_matches("ERROR ").into()),
        }
    }
}
