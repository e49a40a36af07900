//! A linearizability test of the write buffer, its journal and the real allocation picker on one
//! server, with lagging watches, lost responses and restarts. `SEEDS=100000` runs more histories.

mod allocator;
mod api_server;
mod history;
mod search;
mod sidecar;
mod simulation;

use simulation::Simulation;

const DEFAULT_SEED_COUNT: u64 = 1000;
const STEP_COUNT: usize = 150;

#[test]
fn histories_satisfy_sequential_specification() {
    let seed_count = match std::env::var("SEEDS") {
        Ok(text) => text.parse().expect("SEEDS is a number"),
        Err(_) => DEFAULT_SEED_COUNT,
    };
    let mut all_reports = String::new();
    for seed in 0..seed_count {
        let mut simulation = Simulation::new(seed);
        for _ in 0..STEP_COUNT {
            simulation.run_step();
        }
        let history = simulation.finish_history();
        assert!(
            search::has_valid_order(&history),
            "seed {seed}: no valid order for {history:#?}"
        );
        all_reports += &history.reports.join("; ");
    }
    for drop_text in [
        "of the change to counter",
        "to list",
        "Reserve was",
        "after the call",
        "no read showed",
    ] {
        assert!(
            all_reports.contains(drop_text),
            "no history reported a drop with {drop_text:?}"
        );
    }
}
