//! Fair sharing between tenants.

use dromos_core::fairness::{FairPool, FairQueue};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn acquire_all(pool: &mut FairPool<u8>, tenant: u8) -> usize {
    while pool.try_acquire(&tenant, 1) {}
    pool.get_usage(&tenant)
}

#[test]
fn each_further_tenant_gets_half_and_then_the_guarantee() {
    let mut pool = FairPool::new(64);
    let usage = [0, 1, 2, 3, 4, 5, 6, 7].map(|tenant| acquire_all(&mut pool, tenant));
    assert_eq!(usage, [64, 32, 16, 8, 4, 2, 2, 2]);
}

#[test]
fn queue_serves_tenants_in_turn_and_each_in_order() {
    let mut queue = FairQueue::new(8);
    for (tenant, item) in [('a', 1), ('a', 2), ('a', 3), ('b', 4), ('b', 5)] {
        queue.push(tenant, item);
    }
    assert_eq!(
        Vec::from_iter(std::iter::from_fn(|| queue.pop()).map(|(_, item)| item)),
        [1, 4, 2, 5, 3]
    );
    assert!(queue.is_empty());
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn pool_stays_bounded_and_admits_a_new_tenant(
        limit in 32..300usize,
        steps in prop::collection::vec((0..15u8, 1..40usize, prop::bool::weighted(0.8)), 300),
    ) {
        let mut pool = FairPool::new(limit);
        for (tenant, amount, is_acquire) in steps {
            if is_acquire {
                pool.try_acquire(&tenant, amount);
            } else {
                pool.release(&tenant, amount.min(pool.get_usage(&tenant)));
            }
            let total_usage: usize = (0..15).map(|tenant| pool.get_usage(&tenant)).sum();
            prop_assert!(pool.get_usage(&tenant) <= limit && total_usage <= limit * 5 / 2);
            prop_assert!(pool.can_acquire(&15, 1));
        }
    }
}
