//! Schedules the sidecar, the allocator and the API server from one seed.

use dromos_api::epoch::read_epoch;
use fastrand::Rng;

use super::allocator::Allocator;
use super::api_server::ApiServer;
use super::history::{History, ServerState};
use super::sidecar::Sidecar;

const MAX_DRAIN_STEPS: usize = 1000;

pub struct Simulation {
    rng: Rng,
    api: ApiServer,
    sidecar: Sidecar,
    allocator: Allocator,
}

impl Simulation {
    pub fn new(seed: u64) -> Self {
        let api = ApiServer::new();
        Self {
            rng: Rng::with_seed(seed),
            sidecar: Sidecar::new(&api, seed),
            allocator: Allocator::new(&api, seed),
            api,
        }
    }

    pub fn run_step(&mut self) {
        let Self {
            rng,
            api,
            sidecar,
            allocator,
        } = self;
        match rng.u8(..100) {
            0..12 => sidecar.make_random_call(api, rng),
            12..24 => sidecar.send_patch(api),
            24..36 => sidecar.deliver_patch(api, rng),
            36..42 => sidecar.advance_watch(api, rng),
            42..56 => sidecar.advance_read(api),
            56..58 => sidecar.time_out_state_call(api),
            58 => sidecar.restart_process(api, rng),
            59 => sidecar.compact_journal(),
            60..66 => allocator.request_allocation(api, rng),
            66..84 => allocator.deliver_write(api, rng),
            84..87 => allocator.deliver_timed_out_write(api),
            _ => allocator.advance_watch(api),
        }
        self.finish_step();
    }

    /// Calls Flush, and delivers messages until every call has returned.
    pub fn finish_history(mut self) -> History {
        self.sidecar.call_flush(&self.api);
        for _ in 0..MAX_DRAIN_STEPS {
            if !self.sidecar.has_pending_flush() && !self.allocator.has_pending_request() {
                return self.into_history();
            }
            let Self {
                rng,
                api,
                sidecar,
                allocator,
            } = &mut self;
            sidecar.observe_version(api, api.latest_index());
            sidecar.advance_read(api);
            sidecar.send_patch(api);
            sidecar.deliver_patch(api, rng);
            allocator.deliver_write(api, rng);
            allocator.update_cache(api, api.latest_index());
            self.finish_step();
        }
        panic!(
            "calls are pending after {MAX_DRAIN_STEPS} steps: {:#?}",
            self.sidecar.buffer
        );
    }

    fn finish_step(&mut self) {
        self.sidecar.collect_results(&self.api);
        self.allocator.collect_effects(&self.api);
        self.api.time += 1;
    }

    fn into_history(self) -> History {
        let server = self.api.parse_version(self.api.latest_index());
        let seats = &server.status.lists["seats"].values;
        History {
            game_calls: self.sidecar.game_calls,
            allocations: self.allocator.calls,
            reports: self.sidecar.reports,
            stored: ServerState {
                state: server.status.state,
                epoch: read_epoch(&server.metadata.annotations),
                count: server.status.counters["rooms"].count,
                values: seats.iter().cloned().collect(),
            },
        }
    }
}
