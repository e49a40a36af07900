//! The operator workload: creates the Fleets, then rolls out and scales them during the faults.

use dromos_e2e::{build_autoscaler, build_buffer_policy, build_fleet, merge_json};
use fastrand::Rng;
use serde_json::json;

use crate::context::{Soak, sleep_random};

const MAX_DUEL_REPLICAS: usize = 12;

pub async fn create_fleets(soak: &Soak) {
    let large_counter = json!({"capacity": 1_000_000});
    // The high `failureThreshold` keeps CPU starvation from being reported as an ended match.
    let spec = json!({
        "counters": {"allocations": large_counter, "score": large_counter},
        "health": {"failureThreshold": 12},
    });
    for name in ["duel", "lobby"] {
        soak.ns
            .create(&merge_json(
                build_fleet(name, 1, &["READY"]),
                json!({"spec": {"template": {"spec": spec}}}),
            ))
            .await;
    }
    soak.ns
        .create(&build_autoscaler(
            "duel",
            build_buffer_policy(2, MAX_DUEL_REPLICAS),
            2,
        ))
        .await;
}

pub async fn roll_and_scale(soak: &Soak, mut rng: Rng) {
    let fleets = soak.ns.fleets();
    let autoscalers = soak.ns.autoscalers();
    for step in 1.. {
        sleep_random(&mut rng, 3000..7000).await;
        if soak.is_stopping.get() {
            return;
        }
        let strategy = if rng.u8(..4) == 0 {
            "Recreate"
        } else {
            "RollingUpdate"
        };
        let rollout = json!({
            "strategy": {"type": strategy},
            "template": {"metadata": {"labels": {"version": step.to_string()}}},
        });
        // Zero replicas is below the Allocated count. It is allowed only after the first lobby
        // allocation, which it would otherwise prevent.
        let min_replicas = u32::from(soak.get_count(crate::matches::JOINS_LABEL) == 0);
        let (label, objects, name, spec) = match step % 4 {
            1 => ("rollouts", &fleets, "duel", rollout),
            2 => (
                "scaling changes",
                &fleets,
                "lobby",
                json!({"replicas": rng.u32(min_replicas..4)}),
            ),
            3 => ("rollouts", &fleets, "lobby", rollout),
            _ => (
                "scaling changes",
                &autoscalers,
                "duel",
                json!({"policy": build_buffer_policy(rng.usize(1..5), MAX_DUEL_REPLICAS)}),
            ),
        };
        soak.send_request("PATCH", objects, name, json!({"spec": spec}))
            .await;
        soak.increment_count(label);
    }
}
