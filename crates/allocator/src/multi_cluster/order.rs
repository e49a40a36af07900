//! The order in which a request tries clusters.

use std::collections::HashSet;

use dromos_api::allocation::{ConnectionInfo, PolicySpec};

/// Returns each cluster once: by ascending priority, and in weighted random order within one
/// priority. Policies with a weight of zero are ignored.
pub fn order_clusters<'a>(
    policies: impl IntoIterator<Item = &'a PolicySpec>,
    seed: u64,
) -> Vec<&'a ConnectionInfo> {
    let mut policies: Vec<_> = policies
        .into_iter()
        .filter(|policy| policy.weight > 0)
        .collect();
    // Every replica must compute the same order from the same seed.
    policies.sort_by_key(|policy| (&policy.connection_info, policy.priority, policy.weight));

    // Of independent exponential samples, each is the smallest in proportion to its rate.
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut samples = Vec::with_capacity(policies.len());
    for policy in policies {
        let sample = -rng.f64().ln() / policy.weight as f64;
        samples.push((policy, sample));
    }
    samples.sort_by(|(left, left_sample), (right, right_sample)| {
        let by_priority = left.priority.cmp(&right.priority);
        by_priority.then(left_sample.total_cmp(right_sample))
    });

    let mut cluster_names = HashSet::new();
    let mut clusters = Vec::new();
    for (policy, _) in samples {
        if cluster_names.insert(&policy.connection_info.cluster_name) {
            clusters.push(&policy.connection_info);
        }
    }
    clusters
}

#[cfg(test)]
mod tests {
    use super::*;

    fn build_policy(cluster_name: &str, priority: i32, weight: i64) -> PolicySpec {
        PolicySpec {
            priority,
            weight,
            connection_info: ConnectionInfo {
                cluster_name: cluster_name.into(),
                ..ConnectionInfo::default()
            },
        }
    }

    #[test]
    fn clusters_are_ordered_by_priority_then_by_weighted_sample() {
        let policies = [
            build_policy("far", 2, 900),
            build_policy("a", 1, 300),
            build_policy("b", 1, 100),
            build_policy("off", 0, 0),
            build_policy("a", 3, 1),
        ];
        let mut a_first_count = 0;
        for seed in 0..4000 {
            let clusters = order_clusters(&policies, seed);
            assert_eq!(clusters, order_clusters(policies.iter().rev(), seed));
            let names: Vec<_> = clusters
                .iter()
                .map(|cluster| cluster.cluster_name.as_str())
                .collect();
            assert!(
                names == ["a", "b", "far"] || names == ["b", "a", "far"],
                "{names:?}"
            );
            if names[0] == "a" {
                a_first_count += 1;
            }
        }
        assert!((2900..3100).contains(&a_first_count), "{a_first_count}");
    }
}
