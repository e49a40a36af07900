//! The player workload: short matches on dedicated servers, and a shared lobby that lasts the whole
//! soak.

use std::time::{Duration, Instant};

use dromos_e2e::{GameClient, get_state, get_string, wait_until};
use fastrand::Rng;
use serde_json::Value;

use crate::context::{Allocation, Soak, sleep_random};
use crate::matchmaker::allocate;

pub const MATCH_CONCURRENCY: u64 = 4;
pub const LOBBY_CALLER_COUNT: u64 = 2;
pub const MATCHES_LABEL: &str = "matches completed";
pub const JOINS_LABEL: &str = "seats allocated in the lobby";
/// A game responds once its flush has returned, which may take a whole outage.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(60);

/// The counter increments that a game has attempted, and those that a flush confirmed.
#[derive(Default)]
struct Score {
    attempted_count: u64,
    flushed_count: u64,
    last_flushed_round: u64,
}

impl Score {
    /// Increments the score and flushes. An increment is not idempotent, so both a duplicated and a
    /// lost write change the stored count.
    async fn increment(&mut self, soak: &Soak, game: GameClient) {
        self.attempted_count += 1;
        let commands = format!(
            "SDK PATCH /v1beta1/counters/score {{\"countDiff\":1}}\n\
             LABEL round {}\n\
             SDK POST /dromos/v1/flush {{}}",
            self.attempted_count
        );
        let result = game.exchange_packet(&commands, FLUSH_TIMEOUT).await;
        if result.is_ok_and(|response| response.starts_with("OK")) {
            self.flushed_count += 1;
            self.last_flushed_round = self.attempted_count;
            soak.increment_count("flushes that succeeded");
        } else {
            soak.increment_count("flushes that failed");
        }
    }

    fn assert_stored_in(&self, server: &Value) {
        let score = get_counter_count(server, "score");
        let round = get_string(server, "/metadata/labels/agones.dev~1sdk-round");
        let Self {
            attempted_count,
            flushed_count,
            last_flushed_round,
        } = *self;
        assert!(
            (flushed_count..=attempted_count).contains(&score),
            "{flushed_count} of {attempted_count} increments were flushed to {server}"
        );
        assert!(
            round.parse().unwrap_or(0) >= last_flushed_round,
            "round {last_flushed_round} was flushed to {server}"
        );
    }
}

pub fn get_counter_count(server: &Value, name: &str) -> u64 {
    server["status"]["counters"][name]["count"]
        .as_u64()
        .unwrap_or(0)
}

/// Asserts that the server of `allocation` is still Allocated and responds at its address, and
/// returns it. Nothing restarts a game, so it is also the same process.
pub async fn assert_alive(soak: &Soak, allocation: &Allocation) -> Value {
    let server = soak
        .get(&soak.ns.game_servers(), &allocation.server_name)
        .await;
    let is_in_use =
        get_state(&server) == "Allocated" && server["metadata"]["deletionTimestamp"].is_null();
    assert!(
        is_in_use,
        "the match {} on {} was ended: {server}",
        allocation.retry_key, allocation.server_name
    );
    assert_eq!(
        allocation.game.send_command("ENV HOSTNAME").await,
        allocation.server_name,
        "another game responds at {}",
        allocation.game.0
    );
    server
}

pub async fn play_matches(soak: &Soak, mut rng: Rng) {
    while !soak.is_stopping.get() {
        let allocation = allocate(soak, "duel", &mut rng).await;
        let is_first = soak
            .allocations
            .borrow()
            .iter()
            .filter(|earlier| earlier.server_name == allocation.server_name)
            .count()
            == 1;
        assert!(
            is_first,
            "{} was allocated twice, the second time to {}",
            allocation.server_name, allocation.retry_key
        );
        soak.active_matches
            .borrow_mut()
            .insert(allocation.server_name.clone(), allocation.retry_key.clone());
        assert_alive(soak, &allocation).await;

        let mut score = Score::default();
        let mut match_rng = rng.fork();
        let end_time = Instant::now() + Duration::from_millis(match_rng.u64(2000..12_000));
        while Instant::now() < end_time {
            score.increment(soak, allocation.game).await;
            sleep_random(&mut match_rng, 200..1500).await;
        }
        let server = assert_alive(soak, &allocation).await;
        score.assert_stored_in(&server);
        assert_eq!(
            (
                get_string(&server, "/metadata/labels/match"),
                get_counter_count(&server, "allocations")
            ),
            (&*allocation.retry_key, 1),
            "{server}"
        );

        soak.active_matches
            .borrow_mut()
            .remove(&allocation.server_name);
        let command = if rng.bool() { "SHUTDOWN" } else { "EXIT 0" };
        end_match(soak, &allocation.server_name, allocation.game, command).await;
        soak.increment_count(MATCHES_LABEL);
    }
}

/// Repeats `command` until server `name` is no longer Allocated, since a killed sidecar may lose
/// it. Another server may have reused the port, so each attempt checks the hostname first.
pub async fn end_match(soak: &Soak, name: &str, game: GameClient, command: &str) {
    let timeout = Duration::from_secs(1);
    wait_until(&format!("the match on {name} to end"), async || {
        let hostname = game.exchange_packet("ENV HOSTNAME", timeout).await;
        if hostname.is_ok_and(|response| response.strip_prefix("OK ") == Some(name)) {
            game.exchange_packet(command, timeout).await.ok();
        }
        let server = soak.get(&soak.ns.game_servers(), name).await;
        if get_state(&server) == "Allocated" {
            Err(server["status"].to_string())
        } else {
            Ok(())
        }
    })
    .await;
}

pub async fn allocate_lobby_seats(soak: &Soak, mut rng: Rng) {
    while !soak.is_stopping.get() {
        allocate(soak, "lobby", &mut rng).await;
        soak.increment_count(JOINS_LABEL);
        sleep_random(&mut rng, 100..700).await;
    }
}

/// The lobby's game writes to the object that the allocator keeps writing to, so the two conflict.
pub async fn increment_lobby_score(soak: &Soak, mut rng: Rng) {
    let find_first_join = async || {
        soak.allocations
            .borrow()
            .iter()
            .find(|allocation| allocation.fleet == "lobby")
            .cloned()
    };
    let allocation = wait_until("the first lobby allocation", find_first_join).await;
    let mut score = Score::default();
    while !soak.is_stopping.get() {
        score.increment(soak, allocation.game).await;
        score.assert_stored_in(&assert_alive(soak, &allocation).await);
        sleep_random(&mut rng, 500..1500).await;
    }
}
