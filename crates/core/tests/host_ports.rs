//! The assignment of host ports.

use std::collections::HashMap;
use std::sync::Arc;

use dromos_api::{Port, PortPolicy, PortRange, Protocol};
use dromos_core::host_ports::{HostPorts, PortError};
use dromos_core::model::{Change, Server};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn build_pool(size: u16) -> HostPorts {
    HostPorts::new(
        [(
            "default".into(),
            PortRange {
                min: 7000,
                max: 6999 + size,
            },
        )]
        .into(),
    )
}

fn build_dynamic_ports(count: usize) -> Vec<Port> {
    vec![
        Port {
            range: "default".into(),
            container_port: 1,
            ..Port::default()
        };
        count
    ]
}

fn store_server(pool: &HostPorts, ports: Vec<Port>) -> Arc<Server> {
    let server = Arc::new(Server {
        ports,
        ..Server::default()
    });
    pool.record_server_change(&Change {
        old: None,
        new: Some(server.clone()),
    });
    server
}

fn start_server(pool: &HostPorts, mut ports: Vec<Port>) -> Arc<Server> {
    let _reservation = pool.assign(&mut ports).unwrap();
    store_server(pool, ports)
}

#[test]
fn port_is_reserved_only_while_its_write_is_in_flight() {
    let pool = build_pool(2);
    let mut first = build_dynamic_ports(1);
    let mut second = build_dynamic_ports(1);
    let mut third = build_dynamic_ports(1);
    let failed_write = pool.assign(&mut first).unwrap();
    let _in_flight = pool.assign(&mut second).unwrap();
    assert_ne!(first, second);
    drop(failed_write);
    let _reservation = pool.assign(&mut third).unwrap();
    assert_eq!(third, first);
}

#[test]
fn static_port_in_the_range_is_avoided_and_both_protocols_share_a_number() {
    let pool = build_pool(2);
    store_server(
        &pool,
        vec![Port {
            port_policy: PortPolicy::Static,
            host_port: 7000,
            ..Port::default()
        }],
    );
    let tcp_udp_port = Port {
        name: "p".into(),
        port_policy: PortPolicy::Passthrough,
        protocol: Protocol::TcpUdp,
        ..build_dynamic_ports(1).remove(0)
    };
    let server = start_server(&pool, vec![tcp_udp_port]);
    let actual = Vec::from_iter(
        server
            .ports
            .iter()
            .map(|port| (port.name.as_str(), port.host_port, port.container_port)),
    );
    assert_eq!(actual, [("p-tcp", 7001, 7001), ("p-udp", 7001, 7001)]);
}

#[test]
fn too_many_ports_for_a_range_is_an_error() {
    assert_eq!(
        build_pool(2).assign(&mut build_dynamic_ports(3)).err(),
        Some(PortError::RangeTooSmall("default".into()))
    );
}

#[test]
fn unschedulable_server_is_reassigned_only_once_a_port_is_freed() {
    let pool = build_pool(2);
    let running = [
        start_server(&pool, build_dynamic_ports(1)),
        start_server(&pool, build_dynamic_ports(1)),
    ];
    let mut waiting = start_server(&pool, build_dynamic_ports(1)).ports.clone();
    assert!(pool.reassign_contended_port(&mut waiting).is_none());
    let other = running
        .into_iter()
        .find(|server| server.ports != waiting)
        .unwrap();
    pool.record_server_change(&Change {
        old: Some(other.clone()),
        new: None,
    });
    assert!(pool.reassign_contended_port(&mut waiting).is_some());
    assert_eq!(waiting, other.ports);
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn assignment_uses_the_least_used_ports(
        steps in prop::collection::vec((0usize..4, any::<usize>()), 1..80),
    ) {
        let pool = build_pool(6);
        let mut servers = Vec::<Arc<Server>>::new();
        for (port_count, deleted_index) in steps {
            if port_count == 0 && !servers.is_empty() {
                let deleted = servers.swap_remove(deleted_index % servers.len());
                pool.record_server_change(&Change { old: Some(deleted), new: None });
                continue;
            }
            let mut use_counts: HashMap<i32, usize> =
                (7000..7006).map(|number| (number, 0)).collect();
            for port in servers.iter().flat_map(|server| &server.ports) {
                *use_counts.get_mut(&port.host_port).unwrap() += 1;
            }
            servers.push(start_server(&pool, build_dynamic_ports(port_count)));
            for port in &servers.last().unwrap().ports {
                let min_use_count = use_counts.values().copied().min();
                prop_assert_eq!(use_counts.remove(&port.host_port), min_use_count);
            }
        }
    }
}
