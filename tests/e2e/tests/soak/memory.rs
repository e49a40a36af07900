//! Tracks the private memory of each of the system's processes, to detect leaks.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use dromos_e2e::{ResourceUsage, get_name, get_string, list_process_ids};
use serde_json::Value;

const BYTES_PER_MIB: f64 = 1024.0 * 1024.0;
/// The limit on growth between the middle and the end of a series.
const MAX_GROWTH_MIB: f64 = 4.0;

/// A Pod's name and a process id.
type ProcessKey = (String, u32);

#[derive(Default)]
pub struct MemoryTracker {
    /// The time and size in MiB of each sample, by process and by whether it has been the leader. A
    /// standby starts a new series when it first becomes the leader, which needs more memory.
    series: BTreeMap<(ProcessKey, bool), Vec<(Duration, f64)>>,
    past_leaders: BTreeSet<ProcessKey>,
}

impl MemoryTracker {
    pub fn record_samples(&mut self, pods: &[Value], leases: &[Value], now: Duration) {
        for pod in pods
            .iter()
            .filter(|pod| pod["status"]["containerStatuses"][0]["ready"] == true)
        {
            let is_leader = leases
                .iter()
                .any(|lease| get_string(lease, "/spec/holderIdentity").starts_with(get_name(pod)));
            for pid in list_process_ids(pod, None) {
                let key = (get_name(pod).to_owned(), pid);
                if is_leader {
                    self.past_leaders.insert(key.clone());
                }
                let has_been_leader = self.past_leaders.contains(&key);
                if let Some(usage) = ResourceUsage::try_measure_process(pid) {
                    self.series
                        .entry((key, has_been_leader))
                        .or_default()
                        .push((now, usage.private_bytes as f64 / BYTES_PER_MIB));
                }
            }
        }
    }

    pub fn assert_no_growth(&self) {
        let mut growths_mib = Vec::new();
        for (((pod, _), _), samples) in &self.series {
            if samples.len() < 4 {
                continue;
            }
            let checkpoints =
                [0, 1, 2, 3, 4].map(|quarter| samples[(samples.len() - 1) * quarter / 4]);
            let descriptions =
                checkpoints.map(|(time, size)| format!("{size:.2} MiB at {} s", time.as_secs()));
            println!("{pod}: {}", descriptions.join(", "));
            let [_, _, (_, middle_mib), _, (_, final_mib)] = checkpoints;
            growths_mib.push(final_mib - middle_mib);
        }
        assert!(
            !growths_mib.is_empty() && growths_mib.iter().all(|growth| *growth < MAX_GROWTH_MIB),
            "growth in MiB: {growths_mib:?}"
        );
    }
}
