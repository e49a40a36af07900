//! Finds the processes of an isolated cluster's Pods in `/proc`, and measures their CPU and memory.

use std::fs;
use std::time::Duration;

use serde_json::Value;
use tokio::process::Command;

use crate::{Cluster, CommandOutput, SYSTEM_NAMESPACE, get_name, get_string};

#[derive(Clone, Copy, Debug, Default)]
pub struct ResourceUsage {
    /// User and system time since the process started.
    pub cpu_time: Duration,
    pub resident_bytes: u64,
    /// Anonymous memory, which is the cost of each additional instance of the program.
    pub private_bytes: u64,
}

impl ResourceUsage {
    pub fn measure_process(pid: u32) -> Self {
        Self::try_measure_process(pid).expect("the process is not running")
    }

    /// Returns `None` if process `pid` has exited.
    pub fn try_measure_process(pid: u32) -> Option<Self> {
        let memory = fs::read_to_string(format!("/proc/{pid}/smaps_rollup")).ok()?;
        let read_bytes = |field: &str| {
            1024 * memory
                .lines()
                .find_map(|line| line.strip_prefix(field))
                .map_or(0, parse_first_number)
        };
        let threads = fs::read_dir(format!("/proc/{pid}/task")).ok()?.flatten();
        let schedstats =
            threads.filter_map(|thread| fs::read_to_string(thread.path().join("schedstat")).ok());
        let live_thread_time =
            Duration::from_nanos(schedstats.map(|line| parse_first_number(&line)).sum());
        Some(Self {
            // `live_thread_time` is exact, but only the process time includes exited threads.
            cpu_time: live_thread_time.max(read_process_time(pid)?),
            resident_bytes: read_bytes("Rss:"),
            private_bytes: read_bytes("Anonymous:"),
        })
    }

    /// Measures `container` of `pod`, or all its containers if that is `None`.
    pub fn measure_pod(pod: &Value, container: Option<&str>) -> Self {
        list_process_ids(pod, container)
            .into_iter()
            .filter_map(Self::try_measure_process)
            .sum()
    }
}

impl std::iter::Sum for ResourceUsage {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |total, part| Self {
            cpu_time: total.cpu_time + part.cpu_time,
            resident_bytes: total.resident_bytes + part.resident_bytes,
            private_bytes: total.private_bytes + part.private_bytes,
        })
    }
}

/// Returns `utime` plus `stime`, which the kernel reports in units of 10 ms.
fn read_process_time(pid: u32) -> Option<Duration> {
    const FIELDS_BEFORE_UTIME: usize = 11;
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let (_, fields_after_name) = stat.rsplit_once(')')?;
    let tick_count: u64 = fields_after_name
        .split_whitespace()
        .skip(FIELDS_BEFORE_UTIME)
        .take(2)
        .map(parse_first_number)
        .sum();
    Some(Duration::from_millis(10 * tick_count))
}

fn parse_first_number(text: &str) -> u64 {
    text.split_whitespace()
        .next()
        .and_then(|field| field.parse().ok())
        .expect("invalid number in /proc")
}

/// Lists the processes in `container` of `pod`, or in all its containers if that is `None`.
///
/// They are identified by the termination log, which the kubelet mounts from a path that contains
/// the Pod's UID and the container's name.
pub fn list_process_ids(pod: &Value, container: Option<&str>) -> Vec<u32> {
    let container = container.map_or_default(|name| format!("{name}/"));
    let source = format!(
        "/{}/containers/{container}",
        get_string(pod, "/metadata/uid")
    );
    let is_termination_log =
        |mount: &str| mount.contains(&source) && mount.contains(" /dev/termination-log ");
    let pids = fs::read_dir("/proc")
        .expect("cannot read /proc")
        .flatten()
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    pids.filter(|pid| {
        fs::read_to_string(format!("/proc/{pid}/mountinfo"))
            .is_ok_and(|mounts| mounts.lines().any(is_termination_log))
    })
    .collect()
}

impl Cluster {
    /// Measures the total of the installed system's Pods.
    pub async fn measure_system_usage(&self) -> ResourceUsage {
        let pods = self.objects_in(SYSTEM_NAMESPACE, "v1", "Pod").list().await;
        pods.iter()
            .map(|pod| ResourceUsage::measure_pod(pod, None))
            .sum()
    }

    /// Sums the API server's series that have `name` and all `labels`, each given as `key="value"`.
    pub async fn read_api_server_metric(&self, name: &str, labels: &[&str]) -> f64 {
        let request = http::Request::get("/metrics")
            .body(Vec::new())
            .expect("invalid request");
        let metrics = self
            .client()
            .request_text(request)
            .await
            .expect("cannot get the API server's metrics");
        let is_match =
            |line: &&str| line.starts_with(name) && labels.iter().all(|label| line.contains(label));
        let values = metrics
            .lines()
            .filter(is_match)
            .filter_map(|line| line.rsplit(' ').next()?.parse::<f64>().ok());
        values
            .reduce(|sum, value| sum + value)
            .unwrap_or_else(|| panic!("the API server reports no {name} {labels:?}"))
    }

    /// Sends a signal such as `KILL`, `TERM`, `STOP` or `CONT` to one container of a Pod, or to
    /// all.
    pub async fn send_signal(&self, pod: &Value, container: Option<&str>, signal: &str) {
        assert!(self.state_directory().exists());
        let pids = list_process_ids(pod, container);
        assert!(!pids.is_empty(), "no process runs in Pod {}", get_name(pod));
        CommandOutput::capture(
            Command::new("kill")
                .args(["-s", signal])
                .args(pids.iter().map(u32::to_string)),
            "",
        )
        .await
        .assert_success();
    }
}
