//! Samples the cluster's Fleets and servers at a fixed interval.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use dromos_api::Kind;
use dromos_core::model::{Change, Key, Server};
use dromos_core::summary::{self, FleetOverview, History, Snapshot};
use dromos_k8s::{Cache, Scope};
use tokio::sync::mpsc;
use tokio::time::{Interval, MissedTickBehavior};

use crate::connection::Connection;

/// Samples two caches, so that the load on the API server does not depend on the interval.
pub struct Sampler {
    fleets: Cache<FleetOverview>,
    servers: Cache<Server>,
    /// The row key of each allocation since the last sample.
    allocations: mpsc::UnboundedReceiver<Key>,
    ticker: Interval,
    last_sampled_at: Instant,
    pub history: History,
}

impl Sampler {
    pub async fn start(connection: &Connection, interval: Duration) -> anyhow::Result<Self> {
        // A cache would retry these errors indefinitely, without reporting them.
        tokio::try_join!(
            connection.check_list_access(Kind::FLEET),
            connection.check_list_access(Kind::GAME_SERVER)
        )?;
        let (fleets, servers) = tokio::join!(
            Cache::start(&connection.client, Scope::namespace(&connection.namespace)),
            Cache::<Server>::start(&connection.client, Scope::namespace(&connection.namespace)),
        );
        let (sender, allocations) = mpsc::unbounded_channel();
        servers.add_listener(move |Change { old, new }| match (old, new) {
            (Some(old), Some(new)) if summary::is_allocation(old, new) => {
                sender.send(summary::get_row_key(new)).is_ok()
            }
            _ => true,
        });
        let mut ticker = tokio::time::interval(interval);
        ticker.set_missed_tick_behavior(MissedTickBehavior::Delay);
        Ok(Self {
            fleets,
            servers,
            allocations,
            ticker,
            last_sampled_at: Instant::now(),
            history: History::default(),
        })
    }

    /// Returns the current counts, without allocation rates.
    pub fn take_snapshot(&self) -> Snapshot {
        Snapshot::new(&self.fleets.list(), &self.servers.list())
    }

    /// Waits for the next tick, records a sample in `history`, and returns its snapshot.
    pub async fn wait_for_sample(&mut self) -> Snapshot {
        self.ticker.tick().await;
        let mut allocation_counts = HashMap::new();
        while let Ok(row_key) = self.allocations.try_recv() {
            *allocation_counts.entry(row_key).or_default() += 1;
        }
        let mut snapshot = self.take_snapshot();
        let now = Instant::now();
        let period = now - self.last_sampled_at;
        self.last_sampled_at = now;
        self.history
            .record(&mut snapshot, &allocation_counts, period);
        snapshot
    }

    pub fn is_watch_active(&self) -> bool {
        self.fleets.is_watch_active() && self.servers.is_watch_active()
    }
}
