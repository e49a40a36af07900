//! Tests of the Buffer and Counter policies' arithmetic.

use dromos_api::State;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::fleet::ReplicaCounts;

fn parse_buffer_size(text: &str) -> IntOrPercent {
    match text.parse() {
        Ok(number) => IntOrPercent::Number(number),
        Err(_) => IntOrPercent::Text(text.into()),
    }
}

#[test]
fn buffer_policy_follows_allocations_and_waiting_requests_within_bounds() {
    for (buffer_size, allocated_count, waiting_count, expected_replicas, expected_bound) in [
        ("5", 3, 0, 8, None),
        ("5", 3, 4, 12, None),
        ("5", 18, 0, 20, Some(Bound::Maximum)),
        ("30%", 8, 0, 12, None),
        ("30%", 7, 0, 10, None),
        ("30%", 0, 0, 5, Some(Bound::Minimum)),
    ] {
        let policy = BufferPolicy {
            buffer_size: parse_buffer_size(buffer_size),
            min_replicas: 5,
            max_replicas: 20,
        };
        let totals = AggregateStatus {
            allocated_replicas: allocated_count,
            ..AggregateStatus::default()
        };
        assert_eq!(
            compute_buffer_size(&policy, &totals, waiting_count),
            DesiredSize {
                replicas: expected_replicas,
                bound: expected_bound
            },
            "bufferSize {buffer_size}, {allocated_count} Allocated"
        );
    }
}

/// Returns the size for a Fleet in which every server has `counter`.
fn apply_counter_policy(
    counter: Counter,
    allocated_count: i64,
    ready_count: i64,
    (buffer_size, min_capacity, max_capacity): (&str, i64, i64),
) -> Result<i64, SizingError> {
    let counters = Map::from([("rooms".to_owned(), counter)]);
    let template = GameServerSpec {
        counters: counters.clone(),
        ..GameServerSpec::default()
    };
    let mut counts = ReplicaCounts::default();
    let mut ready_servers = Vec::new();
    for index in 0..allocated_count + ready_count {
        let mut server = Server::default();
        server.status.state = if index < allocated_count {
            State::Allocated
        } else {
            State::Ready
        };
        server.status.counters = counters.clone();
        counts.add_server(&server);
        if server.status.state == State::Ready {
            ready_servers.push(Arc::new(server));
        }
    }
    let policy = CapacityPolicy {
        key: "rooms".into(),
        buffer_size: parse_buffer_size(buffer_size),
        min_capacity,
        max_capacity,
    };
    let totals = counts.compute_aggregate_status(&template);
    let sizer = CapacitySizer::new(PriorityKind::Counter, &policy, &template, &totals, 0)?;
    let size = match sizer.compute_scale_up()? {
        Some(size) => size,
        None => sizer.compute_scale_down(&ready_servers),
    };
    Ok(size.replicas)
}

#[test]
fn counter_policy_keeps_buffer_within_bounds() {
    for (count, capacity, allocated_count, ready_count, policy, expected_replicas) in [
        (7, 10, 0, 3, ("5", 10, 100), 2),
        (7, 10, 0, 3, ("25", 25, 100), 9),
        (7, 10, 0, 3, ("10", 10, 30), 3),
        (7, 10, 0, 3, ("5%", 10, 100), 1),
        (7, 10, 3, 0, ("40%", 10, 100), 5),
        (7, 10, 0, 9, ("30", 30, 50), 5),
        (0, 5, 0, 3, ("5", 0, 5), 1),
        (0, 5, 0, 3, ("1", 30, 100), 6),
        (0, 5, 0, 3, ("5", 15, 100), 3),
        (0, 5, 0, 0, ("3", 16, 100), 4),
        (3, 5, 0, 3, ("2", 0, 3), 1),
        (3, 5, 0, 3, ("3", 0, 5), 2),
        (3, 5, 0, 3, ("15", 15, 25), 5),
        (4, 6, 2, 1, ("2", 6, 60), 2),
        (0, i64::MAX, 0, 3, ("5", 0, i64::MAX), 3),
    ] {
        let counter = Counter { count, capacity };
        assert_eq!(
            apply_counter_policy(counter, allocated_count, ready_count, policy),
            Ok(expected_replicas),
            "{policy:?}"
        );
    }
}

#[test]
fn counter_policy_fails_if_new_servers_are_full() {
    let full_counter = Counter {
        count: 5,
        capacity: 5,
    };
    let error = apply_counter_policy(full_counter, 0, 2, ("3", 0, 100)).unwrap_err();
    assert_eq!(
        error.to_string(),
        "cannot scale up, since a new server has no free capacity in rooms"
    );
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn counter_policy_converges_in_two_steps(
        (count, available, allocated_count, ready_count) in (0..9i64, 1..9i64, 0..9i64, 0..30i64),
        (buffer, above_buffer, above_min) in (1..40i64, 0..30i64, 0..60i64),
    ) {
        let buffer_size = buffer.to_string();
        let min_capacity = buffer + above_buffer;
        let policy = (buffer_size.as_str(), min_capacity, min_capacity + above_min);
        let counter = Counter { count, capacity: count + available };
        let apply_policy = |replicas: i64| {
            let ready_count = replicas - allocated_count;
            apply_counter_policy(counter, allocated_count, ready_count, policy).unwrap()
        };
        let converged = apply_policy(apply_policy(allocated_count + ready_count));
        prop_assert_eq!(apply_policy(converged), converged);
        prop_assert!(converged >= allocated_count && converged * counter.capacity >= min_capacity);
    }
}
