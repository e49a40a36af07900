//! Injects faults in random order. Every process that is signalled belongs to the soak's own
//! cluster.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use dromos_e2e::{
    CommandOutput, SYSTEM_NAMESPACE, get_name, get_string, list_process_ids, wait_until,
};
use fastrand::Rng;
use serde_json::Value;
use tokio::process::Command;

use crate::context::{Soak, sleep_random};
use crate::matches::{JOINS_LABEL, LOBBY_CALLER_COUNT, MATCHES_LABEL};
use crate::memory::MemoryTracker;
use crate::proxy::ResponseFault;

const SIDECAR_CONTAINER: &str = "agones-gameserver-sidecar";
/// The kubelet waits longer before each further restart, up to five minutes.
const MAX_KILLS_PER_SIDECAR: u32 = 2;
/// The exit codes after SIGKILL and after SIGTERM.
const EXPECTED_EXIT_CODES: [i64; 2] = [137, 0];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    KillLeader,
    KillAllocator,
    KillSidecars,
    KillApiServer,
    SuspendLeader,
    DelayResponses,
    DropResponses,
}

/// Injects rounds of faults until `duration` has elapsed, then stops the soak's other tasks.
pub async fn inject_faults(soak: &Soak, mut rng: Rng, duration: Duration) -> MemoryTracker {
    use Fault::*;
    let mut memory = MemoryTracker::default();
    let mut sidecar_kill_counts = HashMap::new();
    wait_until("the first match", async || {
        soak.get_count(MATCHES_LABEL) > 0
    })
    .await;
    let started_at = Instant::now();
    loop {
        let mut round = vec![
            KillSidecars,
            KillApiServer,
            SuspendLeader,
            DelayResponses,
            DropResponses,
        ];
        // A new process would hide a leak, so the second half of a long run kills no system Pod.
        if started_at.elapsed() <= duration / 2 || duration.is_zero() {
            round.extend([KillLeader, KillAllocator]);
        }
        rng.shuffle(&mut round);
        for fault in round {
            soak.log_message(&format!("{fault:?}"));
            soak.increment_count(&format!("faults: {fault:?}"));
            let injected_at = Instant::now();
            let mut fault_rng = rng.fork();
            match fault {
                KillLeader => kill_system_pod(soak, &soak.ns.cluster.wait_for_leader().await).await,
                KillAllocator => {
                    let replicas = soak.ns.cluster.list_system_pods("allocator").await;
                    kill_system_pod(soak, fault_rng.choice(&replicas).unwrap()).await;
                }
                KillSidecars => kill_sidecars(soak, &mut fault_rng, &mut sidecar_kill_counts).await,
                KillApiServer => kill_api_server(soak).await,
                SuspendLeader => suspend_leader(soak, &mut fault_rng).await,
                DelayResponses => {
                    let delay = Duration::from_millis(fault_rng.u64(300..2500));
                    inject_response_fault(soak, ResponseFault::Delay(delay), &mut fault_rng).await;
                }
                DropResponses => {
                    inject_response_fault(soak, ResponseFault::Drop, &mut fault_rng).await
                }
            }
            wait_for_progress(soak).await;
            if matches!(fault, KillLeader | SuspendLeader | KillApiServer) {
                soak.failovers
                    .borrow_mut()
                    .push((injected_at, Instant::now()));
            }
            let pods = soak
                .list(&soak.ns.cluster.objects_in(SYSTEM_NAMESPACE, "v1", "Pod"))
                .await;
            for pod in &pods {
                assert_no_crash(pod);
            }
            let lease_client =
                soak.ns
                    .cluster
                    .objects_in(SYSTEM_NAMESPACE, "coordination.k8s.io/v1", "Lease");
            let leases = soak.list(&lease_client).await;
            memory.record_samples(&pods, &leases, started_at.elapsed());
        }
        if started_at.elapsed() >= duration {
            soak.is_stopping.set(true);
            return memory;
        }
    }
}

/// Waits for only a few matches and allocations, so that the next fault is injected while the
/// system is still recovering.
async fn wait_for_progress(soak: &Soak) {
    let match_count = soak.get_count(MATCHES_LABEL);
    let join_count = soak.get_count(JOINS_LABEL);
    let has_progressed = async || {
        soak.get_count(MATCHES_LABEL) > match_count
            && soak.get_count(JOINS_LABEL) > join_count + LOBBY_CALLER_COUNT
    };
    wait_until("matches and allocations to resume", has_progressed).await;
}

/// Sends `signal` to `container` of `pod`, or to all its containers. Returns false if no process
/// was running.
async fn send_signal(pod: &Value, container: Option<&str>, signal: &str) -> bool {
    let pids: Vec<_> = list_process_ids(pod, container)
        .iter()
        .map(u32::to_string)
        .collect();
    if pids.is_empty() {
        return false;
    }
    let mut kill = Command::new("kill");
    kill.args(["-s", signal]).args(pids);
    CommandOutput::capture(&mut kill, "").await.success
}

async fn kill_system_pod(soak: &Soak, pod: &Value) {
    wait_until("a process to kill", async || {
        send_signal(pod, None, "KILL").await
    })
    .await;
    // The kubelet's first restart is immediate. Later restarts back off, so the Pod is deleted too.
    if pod["status"]["containerStatuses"][0]["restartCount"] != 0 {
        soak.ns
            .cluster
            .objects_in(SYSTEM_NAMESPACE, "v1", "Pod")
            .delete_immediately(get_name(pod))
            .await;
    }
}

/// Kills the sidecars of one active match, of the lobby, and of one random server.
async fn kill_sidecars(soak: &Soak, rng: &mut Rng, kill_counts: &mut HashMap<String, u32>) {
    wait_until("an active match's sidecar to kill", async || {
        let mut pods = soak.list(&soak.ns.pods()).await;
        pods.retain(|pod| {
            kill_counts
                .get(get_name(pod))
                .is_none_or(|kill_counts| *kill_counts < MAX_KILLS_PER_SIDECAR)
        });
        rng.shuffle(&mut pods);
        let match_pod = pods
            .iter()
            .find(|pod| soak.active_matches.borrow().contains_key(get_name(pod)))?;
        let lobby_name = soak
            .allocations
            .borrow()
            .iter()
            .rfind(|allocation| allocation.fleet == "lobby")
            .map(|allocation| allocation.server_name.clone());
        let is_target = |pod: &&Value| {
            [match_pod, &pods[0]].contains(pod) || Some(get_name(pod)) == lobby_name.as_deref()
        };
        let mut has_killed = false;
        for pod in pods.iter().filter(is_target) {
            assert_no_crash(pod);
            if send_signal(pod, Some(SIDECAR_CONTAINER), "KILL").await {
                *kill_counts.entry(get_name(pod).into()).or_default() += 1;
                soak.increment_count("sidecars killed");
                has_killed = true;
            }
        }
        if has_killed { Some(()) } else { None }
    })
    .await;
}

async fn kill_api_server(soak: &Soak) {
    soak.ns.cluster.kill_api_server().await;
    let is_ready = async || {
        let request = http::Request::get("/readyz").body(Vec::new()).unwrap();
        soak.ns.cluster.client().request_text(request).await
    };
    wait_until("the API server to be ready", is_ready).await;
}

/// Suspends the leader until another replica holds the Lease, so that it resumes as a stale leader.
async fn suspend_leader(soak: &Soak, rng: &mut Rng) {
    let leader = soak.ns.cluster.wait_for_leader().await;
    wait_until("a process to suspend", async || {
        send_signal(&leader, None, "STOP").await
    })
    .await;
    wait_until("a new leader", async || {
        get_name(&soak.ns.cluster.wait_for_leader().await) != get_name(&leader)
    })
    .await;
    sleep_random(rng, 500..2000).await;
    send_signal(&leader, None, "CONT").await;
}

async fn inject_response_fault(soak: &Soak, fault: ResponseFault, rng: &mut Rng) {
    let initial_count = soak.proxy.affected_count();
    soak.proxy.set_fault(fault);
    sleep_random(rng, 4000..6000).await;
    wait_until("the proxy to delay or drop responses", async || {
        soak.proxy.affected_count() >= initial_count + 5
    })
    .await;
    soak.proxy.set_fault(ResponseFault::None);
    for _ in initial_count..soak.proxy.affected_count() {
        soak.increment_count("API responses delayed or dropped");
    }
}

fn assert_no_crash(pod: &Value) {
    let status_lists =
        ["containerStatuses", "initContainerStatuses"].map(|list| pod["status"][list].as_array());
    for container in status_lists.into_iter().flatten().flatten() {
        let termination = &container["lastState"]["terminated"];
        let is_expected = termination["exitCode"]
            .as_i64()
            .is_none_or(|code| EXPECTED_EXIT_CODES.contains(&code));
        assert!(
            is_expected,
            "{} of {} exited unexpectedly: {termination}",
            get_string(container, "/name"),
            get_name(pod)
        );
    }
}
