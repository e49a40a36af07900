//! Tests which servers a scale-down, an eviction and `allocationOverflow` select.

use dromos_api::fleet::{EVICT_IDLE_ANNOTATION, FleetSpec, Overflow};
use dromos_api::{Counter, Priority, PriorityKind, PriorityOrder, Scheduling, State};

use super::cluster::Simulation;
use super::helpers::{build_fleet_spec, describe_ready_servers, start_ready_fleet};
use crate::model::{Node, Server};

/// Concatenates the node names of the Ready servers.
fn format_ready_nodes(simulation: &Simulation) -> String {
    describe_ready_servers(simulation, |server| server.status.node_name.clone()).concat()
}

#[test]
fn packed_drains_least_loaded_node_and_distributed_removes_oldest() {
    for (scheduling, expected_remaining) in [
        (Scheduling::Packed, "aaaaa"),
        (Scheduling::Distributed, "bcaaa"),
    ] {
        let mut simulation = Simulation::new(FleetSpec {
            scheduling,
            ..build_fleet_spec(0)
        });
        for node in ["a", "b", "a", "b", "c", "a", "a", "a"] {
            simulation.node_name = Some(node);
            simulation.update_fleet(|fleet| fleet.spec.replicas += 1);
            simulation.run_seconds(1);
        }
        simulation.set_replicas(5);
        simulation.run_seconds(1);
        assert_eq!(format_ready_nodes(&simulation), expected_remaining);
    }
}

#[test]
fn priorities_order_servers_within_node_with_missing_keys_last() {
    for (order, expected_remaining) in [
        (PriorityOrder::Ascending, ["1", "none"]),
        (PriorityOrder::Descending, ["9", "none"]),
    ] {
        let priorities = vec![Priority {
            kind: PriorityKind::Counter,
            key: "rooms".into(),
            order,
        }];
        let mut simulation = Simulation::new(FleetSpec {
            priorities,
            ..build_fleet_spec(4)
        });
        simulation.node_name = Some("a");
        simulation.run_seconds(1);
        for (index, count) in [5, 1, 9].into_iter().enumerate() {
            let rooms = [(
                "rooms".to_owned(),
                Counter {
                    count,
                    capacity: 10,
                },
            )];
            simulation.update_server(index, State::Ready, |server| {
                server.status.counters = rooms.into()
            });
        }
        simulation.set_replicas(2);
        simulation.run_seconds(1);
        let format_count = |server: &Server| match server.status.counters.get("rooms") {
            Some(counter) => counter.count.to_string(),
            None => "none".into(),
        };
        assert_eq!(
            describe_ready_servers(&simulation, format_count),
            expected_remaining
        );
    }
}

#[test]
fn allocation_overflow_marks_only_excess_servers() {
    let overflow = Overflow {
        labels: [("leave".into(), "soon".into())].into(),
        ..Overflow::default()
    };
    let mut simulation = start_ready_fleet(FleetSpec {
        allocation_overflow: Some(overflow),
        ..build_fleet_spec(5)
    });
    while simulation.transition_server(0, State::Ready, State::Allocated) {}
    for (replicas, expected_marked_count) in [(5, 0), (3, 2), (2, 3), (5, 3)] {
        simulation.set_replicas(replicas);
        simulation.run_seconds(3);
        let marked_servers = simulation
            .servers
            .values()
            .filter(|server| server.meta.label("leave").is_some());
        assert_eq!(marked_servers.count(), expected_marked_count);
    }
    assert_eq!(simulation.build_view().allocation_count, 5);
}

#[test]
fn idle_eviction_is_opt_in_respects_max_unavailable_and_skips_replacements() {
    let mut simulation = Simulation::new(build_fleet_spec(9));
    simulation.node_name = Some("a");
    simulation.run_seconds(2);
    simulation.transition_server(0, State::Ready, State::Allocated);
    simulation.update_node(
        "a",
        Node {
            ready: true,
            cordoned: true,
            ..Node::default()
        },
    );
    simulation.run_seconds(2);
    assert_eq!(simulation.create_count, 9);
    simulation.annotate_fleet(EVICT_IDLE_ANNOTATION, "true");
    for _ in 0..20 {
        simulation.reconcile_all();
        assert!(simulation.count_servers().ready >= 6);
        simulation.run_seconds(1);
    }
    assert_eq!(simulation.create_count, 9 + 8);
    assert_eq!(simulation.count_servers().ready, 8);
    assert_eq!(simulation.count_servers().allocated, 1);
}

#[test]
fn eviction_from_not_ready_node_proceeds_as_replacements_start() {
    let mut simulation = Simulation::new(build_fleet_spec(9));
    simulation.node_name = Some("a");
    simulation.run_seconds(2);
    simulation.transition_server(0, State::Ready, State::Allocated);
    simulation.node_name = Some("b");
    simulation.update_node(
        "a",
        Node {
            ready: false,
            ..Node::default()
        },
    );
    for _ in 0..9 {
        simulation.reconcile_all();
    }
    assert_eq!(format_ready_nodes(&simulation), "aaaaaa");
    assert_eq!(simulation.count_servers().starting, 2);
    simulation.run_seconds(10);
    assert_eq!(format_ready_nodes(&simulation), "bbbbbbbb");
    assert_eq!(simulation.count_servers().allocated, 1);
}
