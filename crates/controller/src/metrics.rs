//! Metrics of GameServers and nodes. Only the leader exports them, so that a sum over the replicas
//! is correct.

mod labels;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use dromos_api::State;
use dromos_core::model::{Change, Node, Server};
use dromos_k8s::ControllerContext;
use dromos_server::metrics::{
    Counter, Family, GaugeDescriptor, Histogram, NoLabels, Registry, Scrape, exponential_buckets,
};
use jiff::Timestamp;

use labels::{FleetLabels, NodeLabels, ServerLabels, StateLabels, get_fleet_name};

const SERVER_COUNT: GaugeDescriptor<StateLabels> =
    GaugeDescriptor::new("agones_gameservers_count", "Game servers in each state.");
const CONNECTED_PLAYER_COUNT: GaugeDescriptor<ServerLabels> = GaugeDescriptor::new(
    "agones_gameserver_player_connected_total",
    "Players on a game server.",
);
const AVAILABLE_PLAYER_CAPACITY: GaugeDescriptor<ServerLabels> = GaugeDescriptor::new(
    "agones_gameserver_player_capacity_total",
    "Available player capacity of a game server.",
);
const NODE_COUNT: GaugeDescriptor<NodeLabels> = GaugeDescriptor::new(
    "agones_nodes_count",
    "Nodes with and without game servers, excluding system pools.",
);

/// Records and exports the metrics until the future is dropped.
pub async fn run(context: &ControllerContext) {
    let registry = context.client.metrics();
    let metrics = ServerMetrics::register(registry);
    let _reporter = registry.on_scrape({
        let metrics = metrics.clone();
        let context = context.clone();
        move |scrape| {
            let servers = context.servers.list();
            report_players(&servers, scrape);
            metrics.report_states(&servers, scrape);
            metrics.report_nodes(&context.nodes.list(), &servers, scrape);
        }
    });
    let mut changes = context.servers.subscribe();
    let mut transition_times_by_uid = HashMap::new();
    while let Some(change) = changes.recv().await {
        metrics.record_change(&change, &mut transition_times_by_uid);
    }
}

#[derive(Clone)]
struct ServerMetrics {
    state_transitions: Family<StateLabels, Counter>,
    state_seconds: Family<StateLabels, Histogram>,
    allocations: Family<FleetLabels, Counter>,
    servers_per_node: Family<NoLabels, Histogram>,
}

impl ServerMetrics {
    fn register(registry: &Registry) -> Self {
        Self {
            state_transitions: registry.register_counter(
                "agones_gameservers",
                "Transitions of game servers into each state.",
            ),
            state_seconds: registry.register_histogram(
                "agones_gameserver_state_duration",
                "Seconds that game servers spent in each state.",
                build_state_duration_histogram,
            ),
            allocations: registry.register_counter(
                "agones_gameservers_allocations",
                "Transitions into Allocated.",
            ),
            servers_per_node: registry.register_histogram(
                "agones_gameservers_node_count",
                "Game servers on each node, sampled at each scrape.",
                build_servers_per_node_histogram,
            ),
        }
    }

    fn record_change(
        &self,
        change: &Change<Server>,
        transition_times_by_uid: &mut HashMap<Arc<str>, Timestamp>,
    ) {
        let Some(old) = &change.old else {
            return;
        };
        let Some(new) = &change.new else {
            transition_times_by_uid.remove(&old.meta.uid);
            return;
        };
        let old_state = old.status.state;
        let new_state = new.status.state;
        if old_state == new_state {
            return;
        }
        let fleet = FleetLabels::new(&new.meta.key.namespace, get_fleet_name(new));
        self.state_transitions
            .get(StateLabels::new(new_state, &fleet))
            .inc();
        if new_state == State::Allocated {
            self.allocations.get(fleet.clone()).inc();
        }

        let now = Timestamp::now();
        let entered_at = match transition_times_by_uid.insert(new.meta.uid.clone(), now) {
            Some(previous_transition_time) => previous_transition_time,
            None if old_state <= State::Creating => old.meta.created_at,
            // The state was entered under another leader, at an unknown time.
            None => return,
        };
        let duration = Duration::try_from(now.duration_since(entered_at)).unwrap_or_default();
        let histogram = self.state_seconds.get(StateLabels::new(old_state, &fleet));
        histogram.observe(duration.as_secs_f64());
    }

    fn report_states(&self, servers: &[Arc<Server>], scrape: &mut Scrape) {
        let mut counts_by_fleet = HashMap::<(&str, &str), HashMap<State, u32>>::new();
        for server in servers {
            let fleet_key = (&*server.meta.key.namespace, get_fleet_name(server));
            let counts = counts_by_fleet.entry(fleet_key).or_default();
            *counts.entry(server.status.state).or_default() += 1;
        }
        for ((namespace, fleet_name), counts) in counts_by_fleet {
            scrape.retain_fleet(namespace, fleet_name);
            let fleet = FleetLabels::new(namespace, fleet_name);
            // Prometheus sees no increase in a counter's first sample, so `get` creates each
            // counter at zero.
            self.allocations.get(fleet.clone());
            for state in State::ALL {
                let labels = StateLabels::new(state, &fleet);
                self.state_transitions.get(labels.clone());
                let server_count = counts.get(&state).copied().unwrap_or(0);
                scrape.set(&SERVER_COUNT, labels, server_count);
            }
        }
    }

    fn report_nodes(&self, nodes: &[Arc<Node>], servers: &[Arc<Server>], scrape: &mut Scrape) {
        let mut counts_by_node = HashMap::<&str, u32>::new();
        for server in servers {
            *counts_by_node.entry(&server.status.node_name).or_default() += 1;
        }
        let servers_per_node = self.servers_per_node.get(NoLabels);
        let mut empty_node_count = 0;
        let mut used_node_count = 0;
        for node in nodes.iter().filter(|node| !node.in_system_pool) {
            let server_count = counts_by_node
                .get(&*node.meta.key.name)
                .copied()
                .unwrap_or(0);
            servers_per_node.observe(server_count.into());
            if server_count == 0 {
                empty_node_count += 1;
            } else {
                used_node_count += 1;
            }
        }
        scrape.set(&NODE_COUNT, NodeLabels { empty: true }, empty_node_count);
        scrape.set(&NODE_COUNT, NodeLabels { empty: false }, used_node_count);
    }
}

fn report_players(servers: &[Arc<Server>], scrape: &mut Scrape) {
    for server in servers {
        if let Some(players) = &server.status.players
            && (players.capacity > 0 || players.count > 0)
        {
            let labels = ServerLabels::new(server);
            let available_capacity = players.capacity.saturating_sub(players.count);
            scrape.set(&CONNECTED_PLAYER_COUNT, labels.clone(), players.count);
            scrape.set(&AVAILABLE_PLAYER_CAPACITY, labels, available_capacity);
        }
    }
}

/// Agones's buckets, in seconds: 0, and the powers of two from 1 to 16,384.
fn build_state_duration_histogram() -> Histogram {
    Histogram::new([0.0].into_iter().chain(exponential_buckets(1.0, 2.0, 15)))
}

/// Agones's buckets, whose bounds are 0.00001 above a server count.
fn build_servers_per_node_histogram() -> Histogram {
    let server_counts = (0..=16).chain([32]).chain((40..=120).step_by(10));
    Histogram::new(server_counts.map(|count| f64::from(count * 100_000 + 1) / 100_000.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scrape_has_agones_label_names() {
        let mut server = Server::default();
        server.meta.key.namespace = "games".into();
        server.status.state = State::Ready;
        let servers = [Arc::new(server)];
        let registry = Registry::default();
        let metrics = ServerMetrics::register(&registry);
        let _reporter = registry.on_scrape(move |scrape| {
            metrics.report_states(&servers, scrape);
            metrics.report_nodes(&[Arc::default()], &[], scrape);
        });
        let text = registry.render().unwrap();
        for expected_line in [
            r#"agones_gameservers_count{type="Ready",fleet_name="none",namespace="games"} 1"#,
            r#"agones_gameservers_total{type="Ready",fleet_name="none",namespace="games"} 0"#,
            r#"agones_nodes_count{empty="true"} 1"#,
        ] {
            assert!(
                text.contains(expected_line),
                "{expected_line} is not in:\n{text}"
            );
        }
    }
}
