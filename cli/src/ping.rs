//! The ping service, whose round-trip time game clients measure to choose a region.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::num::NonZeroU32;
use std::time::{Duration, Instant};

use anyhow::Context;
use axum::Router;
use axum::http::header::CACHE_CONTROL;
use dromos_server::{Readiness, cancel_on_signal};
use tokio::net::{TcpListener, UdpSocket};

use crate::process::{CommonArgs, DRAIN_DELAY};

const MAX_ECHO_BYTES: usize = 1024;
const RATE_LIMIT_WINDOW: Duration = Duration::from_secs(1);
/// Source addresses can be spoofed, so their number in one window is bounded. This many fit in
/// 5 MiB.
const MAX_SOURCE_COUNT: usize = 100_000;

#[derive(clap::Args)]
pub struct Ping {
    #[command(flatten)]
    common: CommonArgs,
    /// The body of every HTTP response.
    #[arg(long, env = "HTTP_RESPONSE", default_value = "ok")]
    http_response: String,
    /// Echoes per second for each source address and port.
    #[arg(long, env = "UDP_RATE_LIMIT", default_value = "20")]
    udp_rate_limit: NonZeroU32,
}

impl Ping {
    pub async fn run(self) -> anyhow::Result<()> {
        self.common.init_logging();
        let stop = cancel_on_signal(&Readiness::default(), DRAIN_DELAY)?;
        let port = self.common.probe_port;
        let addresses = dromos_server::wildcard_addresses(port);
        let format_bind_error = |protocol| format!("cannot listen on {protocol} port {port}");
        let http_listener = TcpListener::bind(&addresses[..])
            .await
            .with_context(|| format_bind_error("TCP"))?;
        let udp_socket = UdpSocket::bind(&addresses[..])
            .await
            .with_context(|| format_bind_error("UDP"))?;
        tracing::info!(
            http_port = http_listener.local_addr()?.port(),
            udp_port = udp_socket.local_addr()?.port(),
            "listening"
        );

        // With a cached response, a client would measure its latency to the cache.
        let router = Router::new()
            .fallback(async move || ([(CACHE_CONTROL, "no-store")], self.http_response));
        let limiter = RateLimiter::new(self.udp_rate_limit, Instant::now());
        tokio::join!(
            dromos_server::serve(http_listener, router, None, stop.clone()),
            stop.run_until_cancelled(echo_packets(&udp_socket, limiter))
        );
        Ok(())
    }
}

/// Sends each packet back without its trailing zero bytes.
async fn echo_packets(socket: &UdpSocket, mut limiter: RateLimiter) {
    let mut packet = [0; MAX_ECHO_BYTES];
    loop {
        // An error affects only one packet, and UDP allows packet loss.
        let Ok((length, source)) = socket.recv_from(&mut packet).await else {
            continue;
        };
        if limiter.try_acquire(source, Instant::now()) {
            let last_nonzero_index = packet[..length].iter().rposition(|byte| *byte != 0);
            let echo_length = last_nonzero_index.map_or(0, |index| index + 1);
            socket.send_to(&packet[..echo_length], source).await.ok();
        }
    }
}

/// A fixed-window rate limiter with a separate count for each source.
struct RateLimiter {
    limit: NonZeroU32,
    window_start: Instant,
    packet_counts: HashMap<SocketAddr, u32>,
}

impl RateLimiter {
    fn new(limit: NonZeroU32, now: Instant) -> Self {
        Self {
            limit,
            window_start: now,
            packet_counts: HashMap::new(),
        }
    }

    fn try_acquire(&mut self, source: SocketAddr, now: Instant) -> bool {
        if now >= self.window_start + RATE_LIMIT_WINDOW {
            *self = Self::new(self.limit, now);
        }
        if self.packet_counts.len() == MAX_SOURCE_COUNT && !self.packet_counts.contains_key(&source)
        {
            return false;
        }
        let packet_count = self.packet_counts.entry(source).or_default();
        *packet_count = packet_count.saturating_add(1);
        *packet_count <= self.limit.get()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn build_source(number: usize) -> SocketAddr {
        (std::net::Ipv4Addr::from_bits(number as u32), 4000).into()
    }

    #[test]
    fn each_source_gets_its_limit_in_each_window() {
        let start = Instant::now();
        let mut limiter = RateLimiter::new(NonZeroU32::new(20).unwrap(), start);
        let mut accepted_count = 0;
        for tick in 0..300 {
            let now = start + Duration::from_millis(10 * tick);
            for number in [1, 2] {
                if limiter.try_acquire(build_source(number), now) {
                    accepted_count += 1;
                }
            }
        }
        assert_eq!(accepted_count, 2 * 3 * 20);
    }

    #[test]
    fn source_table_is_bounded_and_cleared_after_window() {
        let start = Instant::now();
        let mut limiter = RateLimiter::new(NonZeroU32::new(2).unwrap(), start);
        let mut accepted_count = 0;
        for number in 0..2 * MAX_SOURCE_COUNT {
            if limiter.try_acquire(build_source(number), start) {
                accepted_count += 1;
            }
        }
        assert_eq!(accepted_count, MAX_SOURCE_COUNT);
        assert!(limiter.try_acquire(build_source(0), start));
        assert!(limiter.try_acquire(build_source(MAX_SOURCE_COUNT), start + RATE_LIMIT_WINDOW));
        assert!(limiter.packet_counts.capacity() < 100);
    }
}
