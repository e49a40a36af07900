//! Starts and fails the simulated servers as time passes, according to their behaviours.

use std::sync::Arc;

use dromos_api::{State, names};
use jiff::SignedDuration;

use super::store::{Simulation, to_added_change};
use crate::fleet::tests::behaviours::{
    Behaviour, crash_before_ready, fail_server, reject_pod_for_quota,
};
use crate::model::{Key, Pod, Server};

impl Simulation {
    /// In each second the controller reconciles, the games advance, and terminating servers are
    /// deleted.
    pub fn run_seconds(&mut self, seconds: usize) {
        for _ in 0..seconds {
            self.reconcile_all();
            self.advance_clock();
            self.advance_games();
            self.delete_terminating_servers();
        }
    }

    /// Starts one of the Scheduled servers, if there is one. `index` wraps around their number.
    pub fn start_scheduled_server(&mut self, index: usize) {
        if let Some(server) = self.select_server(index, State::Scheduled) {
            self.start_server(&server.meta.key.clone());
        }
    }

    /// Moves the Scheduled server `key` to the state that its behaviour and the quota lead to.
    fn start_server(&mut self, key: &Key) {
        let mut server = self.servers[key].clone();
        let behaviour = Behaviour::from_version(&server.container);
        let is_quota_full = self.pod_quota.is_some_and(|quota| self.pods.len() >= quota);
        if (is_quota_full && !self.pods.contains(key)) || behaviour == Behaviour::ExceedsQuota {
            reject_pod_for_quota(&mut server);
            self.store_server(server);
            return;
        }
        self.pods.insert(key.clone());
        match behaviour {
            Behaviour::Hangs => return,
            Behaviour::MatchesNoNode => {
                return self.report_unschedulable(key, "didn't match Pod's node affinity/selector");
            }
            Behaviour::NeedsLargerNode => {
                return self.report_unschedulable(key, "Insufficient memory");
            }
            Behaviour::Crashes => crash_before_ready(&mut server, &self.now.to_string()),
            Behaviour::ExitsEarly => {
                fail_server(&mut server, State::Shutdown, "the game exited with code 0");
            }
            _ => {
                server.status.state = State::Ready;
                self.ready_times.insert(key.clone(), self.now);
            }
        }
        self.store_server(server);
    }

    /// Plays one match on the trial server, if the Fleet has one, and lets the rollout finish.
    pub fn complete_trial_match(&mut self) {
        let trial_server = self.servers.values().find(|server| {
            server.status.state == State::Ready
                && server.meta.annotation(names::TRIAL_ANNOTATION).is_some()
        });
        let Some(mut server) = trial_server.cloned() else {
            return;
        };
        for state in [State::Allocated, State::Shutdown] {
            server.status.state = state;
            self.store_server(server.clone());
            self.run_seconds(2);
        }
        self.run_seconds(60);
    }

    fn report_unschedulable(&mut self, key: &Key, cause: &str) {
        let pod = Pod {
            meta: self.servers[key].meta.clone(),
            failure_message: Some(format!("Unschedulable: 0/3 nodes are available: {cause}")),
            ..Pod::default()
        };
        self.index.apply_pod_change(&to_added_change(Arc::new(pod)));
    }

    /// Starts the servers whose `startup_duration` has passed, and fails those whose lifetime has.
    fn advance_games(&mut self) {
        let may_change = |server: &&Server| {
            server.status.state == State::Scheduled
                || Behaviour::from_version(&server.container) != Behaviour::Works
        };
        let servers: Vec<_> = self.servers.values().filter(may_change).cloned().collect();
        for server in servers {
            let state = server.status.state;
            let age = self.now.duration_since(server.meta.created_at);
            if state == State::Scheduled && age >= self.startup_duration {
                self.start_server(&server.meta.key);
            } else if state == State::Ready || state.is_in_use() {
                self.fail_server_after_lifetime(server);
            }
        }
    }

    fn fail_server_after_lifetime(&mut self, mut server: Server) {
        let behaviour = Behaviour::from_version(&server.container);
        let Some(lifetime_seconds) = behaviour.get_lifetime_seconds() else {
            return;
        };
        let ready_duration = self.now.duration_since(self.ready_times[&server.meta.key]);
        if ready_duration < SignedDuration::from_secs(lifetime_seconds) {
            return;
        }
        let version = server.container.clone();
        *self.late_failure_counts.entry(version).or_default() += 1;
        if behaviour == Behaviour::NeverPings {
            server.status.state = State::Unhealthy;
        } else {
            fail_server(&mut server, State::Unhealthy, "the game exited with code 3");
        }
        self.store_server(server);
    }
}
