//! Checks the game's health from the times of its pings.

use std::time::Duration;

use dromos_api::{Health, State};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep};

use crate::store::Store;

// For a manifest in local mode that omits them. In a cluster, admission sets the defaults.
const DEFAULT_PERIOD_SECONDS: u32 = 5;
const DEFAULT_FAILURE_THRESHOLD: u32 = 3;

/// Consecutive health checks that found no recent ping.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MissedPings {
    pub count: u32,
    /// `spec.health.failureThreshold`.
    pub threshold: u32,
}

impl MissedPings {
    pub fn is_unhealthy(self) -> bool {
        self.count >= self.threshold
    }
}

#[derive(Debug)]
struct PingState {
    /// The time of the last ping, or of the sidecar's start.
    last_ping_at: Instant,
    has_received_ping: bool,
    missed: Option<MissedPings>,
}

impl PingState {
    fn check_health(
        &mut self,
        health: Health,
        state: State,
        is_restart: bool,
        now: Instant,
    ) -> Option<MissedPings> {
        // Agones's SDKs never reopen their health stream, so after a restart of the sidecar a
        // healthy game may send no pings.
        let may_have_lost_stream = is_restart && !self.has_received_ping && state.is_in_use();
        if health.disabled || may_have_lost_stream {
            self.missed = None;
        } else if now - self.last_ping_at > get_check_interval(health) {
            let previous_count = self.missed.map_or(0, |missed| missed.count);
            self.missed = Some(MissedPings {
                count: previous_count.saturating_add(1),
                threshold: get_positive_or(health.failure_threshold, DEFAULT_FAILURE_THRESHOLD),
            });
        }
        self.missed
    }
}

fn get_positive_or(value: i32, default: u32) -> u32 {
    if value > 0 {
        value.unsigned_abs()
    } else {
        default
    }
}

fn get_check_interval(health: Health) -> Duration {
    let seconds = get_positive_or(health.period_seconds, DEFAULT_PERIOD_SECONDS);
    Duration::from_secs(seconds.into())
}

pub struct HealthMonitor {
    ping_state: Mutex<PingState>,
    start_signal: Notify,
}

impl HealthMonitor {
    pub fn new() -> Self {
        let ping_state = PingState {
            last_ping_at: Instant::now(),
            has_received_ping: false,
            missed: None,
        };
        Self {
            ping_state: Mutex::new(ping_state),
            start_signal: Notify::new(),
        }
    }

    pub fn record_ping(&self) {
        *self.ping_state.lock() = PingState {
            last_ping_at: Instant::now(),
            has_received_ping: true,
            missed: None,
        };
    }

    pub fn is_healthy(&self) -> bool {
        !self
            .ping_state
            .lock()
            .missed
            .is_some_and(MissedPings::is_unhealthy)
    }

    /// In a Pod, the kubelet's first probe calls this, so pulling the game's image does not count.
    pub fn start_checks(&self) {
        self.start_signal.notify_one();
    }

    /// After [`Self::start_checks`], checks once per period and passes each result to
    /// `handle_result`. It never returns.
    pub async fn run_checks(
        &self,
        store: &Store,
        is_restart: bool,
        mut handle_result: impl FnMut(Option<MissedPings>),
    ) {
        self.start_signal.notified().await;
        loop {
            let health = store.read(|buffer| buffer.stored().spec.health);
            let state = store.read(|buffer| buffer.stored().status.state);
            let missed =
                self.ping_state
                    .lock()
                    .check_health(health, state, is_restart, Instant::now());
            handle_result(missed);
            sleep(get_check_interval(health)).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HEALTH: Health = Health {
        disabled: false,
        initial_delay_seconds: 5,
        period_seconds: 5,
        failure_threshold: 2,
    };

    /// Whether the game is unhealthy at each of three checks, after 5, 10 and 15 s without a ping.
    fn run_three_checks(
        health: Health,
        state: State,
        is_restart: bool,
        has_received_ping: bool,
    ) -> [bool; 3] {
        let last_ping_at = Instant::now();
        let mut ping_state = PingState {
            last_ping_at,
            has_received_ping,
            missed: None,
        };
        [5, 10, 15].map(|seconds| {
            let now = last_ping_at + Duration::from_secs(seconds);
            let missed = ping_state.check_health(health, state, is_restart, now);
            missed.is_some_and(MissedPings::is_unhealthy)
        })
    }

    #[test]
    fn missed_pings_count_up_to_failure_threshold() {
        assert_eq!(
            run_three_checks(HEALTH, State::Allocated, false, false),
            [false, false, true]
        );
        let disabled = Health {
            disabled: true,
            ..HEALTH
        };
        assert_eq!(
            run_three_checks(disabled, State::Ready, false, false),
            [false; 3]
        );
    }

    #[test]
    fn allocated_server_is_checked_only_from_first_ping_after_restart() {
        assert_eq!(
            run_three_checks(HEALTH, State::Allocated, true, false),
            [false; 3]
        );
        assert_eq!(
            run_three_checks(HEALTH, State::Allocated, true, true),
            [false, false, true]
        );
        assert_eq!(
            run_three_checks(HEALTH, State::Ready, true, false),
            [false, false, true]
        );
    }
}
