//! Callers, two replicas, games and a network that drops and delays messages, driven by one seed.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use dromos_core::allocation::{AllocationError, Effect, Request, UNDELIVERED_REASON, Write};
use dromos_core::api_error::ApiErrorKind;
use dromos_core::model::{Key, Server};
use jiff::Timestamp;
use serde_json::json;

use crate::api_server::{FakeApiServer, NAMESPACE};
use crate::invariants::{Attempt, check_result};
use crate::replica::{NODE_NAMES, Replica};

const REPLICA_COUNT: usize = 2;
const MAX_DRAIN_STEPS: usize = 10_000;

type WriteResponse = Result<Arc<Server>, ApiErrorKind>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Leadership {
    /// Requests with a retry key go to one replica at a time, and no write is delayed past a
    /// failover.
    SingleLeader,
    /// Both replicas serve requests with a retry key, and writes may outlive their process.
    SplitBrain,
}

/// A write, or its response, in transit.
struct Message {
    /// The process that waits for the response, or `None` if it has timed out.
    sender_id: Option<u64>,
    write: Write,
    /// `None` until the API server has processed `write`.
    response: Option<WriteResponse>,
}

pub struct Simulation {
    rng: fastrand::Rng,
    pub api_server: FakeApiServer,
    pub replicas: [Replica; REPLICA_COUNT],
    pub attempts: Vec<Attempt>,
    /// The servers for which a picker has reported a duplicate allocation.
    pub reported_duplicates: BTreeSet<Key>,
    leadership: Leadership,
    leader_index: usize,
    network: Vec<Message>,
}

impl Simulation {
    pub fn new(seed: u64, leadership: Leadership) -> Self {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut api_server = FakeApiServer::default();
        for node_name in NODE_NAMES {
            api_server.create_server(node_name, rng.i64(1..9));
        }
        let replicas = std::array::from_fn(|_| Replica::start(rng.u64(..), &api_server));
        Self {
            rng,
            api_server,
            replicas,
            attempts: Vec::new(),
            reported_duplicates: BTreeSet::new(),
            leadership,
            leader_index: 0,
            network: Vec::new(),
        }
    }

    /// Performs one random action.
    pub fn run_step(&mut self) {
        let replica_index = self.rng.usize(..REPLICA_COUNT);
        let replica = &mut self.replicas[replica_index];
        match self.rng.u32(..100) {
            0..22 => self.submit_request(replica_index),
            22..57 => self.deliver_message(),
            57..63 => self.inject_network_fault(),
            63..78 => replica.receive_watch_event(&self.api_server),
            78..80 => replica.relist_servers(&self.api_server),
            80..87 => self.write_as_game(),
            87..92 => {
                let node_name = NODE_NAMES[self.rng.usize(..NODE_NAMES.len())];
                self.api_server.create_server(node_name, self.rng.i64(1..9));
            }
            92..97 => self.interrupt_request(replica_index),
            97..99 => {
                // Half of the indexes are out of range, and make all nodes Ready.
                let node_index = self.rng.usize(..2 * NODE_NAMES.len());
                replica.set_not_ready_node(NODE_NAMES.get(node_index).copied());
            }
            _ => self.crash_replica(replica_index),
        }
        self.advance_pickers();
    }

    /// Delivers messages, with no injected faults, until there are none.
    pub fn drain_network(&mut self) {
        for _ in 0..MAX_DRAIN_STEPS {
            for replica in &mut self.replicas {
                replica.relist_servers(&self.api_server);
            }
            self.advance_pickers();
            if self.network.is_empty() {
                return;
            }
            self.deliver_message();
        }
        panic!("the pickers still write after {MAX_DRAIN_STEPS} steps");
    }

    fn submit_request(&mut self, mut replica_index: usize) {
        let attempt_index = self.attempts.len();
        let is_exclusive = self.rng.u32(..4) == 0;
        let shared_selector =
            json!({"gameServerState": "Allocated", "counters": {"rooms": {"minAvailable": 1}}});
        let scheduling = if self.rng.bool() {
            "Packed"
        } else {
            "Distributed"
        };
        let map_name = if self.rng.u32(..5) == 0 {
            "desert"
        } else {
            "harbor"
        };
        let spec = json!({
            "selectors": if is_exclusive { json!([{}]) } else { json!([shared_selector, {}]) },
            "scheduling": scheduling,
            "metadata": {"labels": {"map": map_name}},
            "counters": {"rooms": {"action": "Increment", "amount": 1}},
            "lists": {"log": {"addValues": [attempt_index.to_string()]}},
        });

        let mut retry_key = None;
        if self.rng.bool() {
            // The key is a recent attempt's index, so that some requests share one.
            let recent_index = attempt_index.saturating_sub(self.rng.usize(..6));
            retry_key = Some(recent_index.to_string());
            if self.leadership == Leadership::SingleLeader {
                replica_index = self.leader_index;
            }
        }
        let can_wait = self.rng.u32(..4) == 0;
        let request = Request {
            namespace: NAMESPACE.into(),
            spec: serde_json::from_value(spec).unwrap(),
            retry_key,
            is_retry_key_new: false,
            wait_timeout: Duration::from_secs(can_wait.into()),
        };

        let replica = &mut self.replicas[replica_index];
        let request_id = replica.picker.submit(request.clone());
        replica.pending_attempts.insert(request_id, attempt_index);
        self.attempts.push(Attempt {
            request,
            is_exclusive,
            result: None,
        });
    }

    fn take_random_message(&mut self) -> Option<Message> {
        let index = self.rng.choice(0..self.network.len())?;
        Some(self.network.swap_remove(index))
    }

    /// Delivers a write to the API server, or a response to its replica.
    fn deliver_message(&mut self) {
        let Some(mut message) = self.take_random_message() else {
            return;
        };
        if let Some(response) = message.response.take() {
            self.deliver_response(&message, response);
        } else {
            message.response = Some(self.api_server.apply_write(&message.write));
            self.network.push(message);
        }
    }

    /// Fails a message with an error. After a timeout, the message may still be delivered.
    fn inject_network_fault(&mut self) {
        let Some(mut message) = self.take_random_message() else {
            return;
        };
        let is_unprocessed = message.response.is_none();
        let error = match self.rng.u32(..5) {
            0 if is_unprocessed => ApiErrorKind::Unavailable("throttled".into()),
            1 if is_unprocessed => ApiErrorKind::Rejected {
                code: 403,
                message: "denied by a policy".into(),
            },
            _ => ApiErrorKind::Indeterminate("timed out".into()),
        };
        let is_timeout = matches!(error, ApiErrorKind::Indeterminate(_));
        self.deliver_response(&message, Err(error));
        if is_timeout && self.rng.bool() {
            message.sender_id = None;
            self.network.push(message);
        }
    }

    fn deliver_response(&mut self, message: &Message, response: WriteResponse) {
        let mut replicas = self.replicas.iter_mut();
        let Some(replica) = replicas.find(|replica| Some(replica.process_id) == message.sender_id)
        else {
            return;
        };
        let key = &message.write.base.meta.key;
        match &response {
            Ok(server) => replica.observe_server(server),
            Err(ApiErrorKind::Conflict) => {
                // The engine reads the server after a conflict, and that read may fail.
                let is_read_successful = self.rng.u32(..4) > 0;
                if is_read_successful && let Some(server) = self.api_server.servers.get(key) {
                    replica.observe_server(server);
                }
            }
            Err(ApiErrorKind::NotFound(_)) => {
                replica.cache.remove(key);
            }
            Err(_) => {}
        }
        let result = response.map(|_server| ());
        replica.picker.finish_write(message.write.clone(), result);
    }

    /// Changes or deletes a random server, as its game would.
    fn write_as_game(&mut self) {
        let Some(server) = self.rng.choice(self.api_server.servers.values()).cloned() else {
            return;
        };
        let decremented_count = (server.status.counters["rooms"].count - 1).max(0);
        let patch = match self.rng.u32(..6) {
            0 => return self.api_server.delete_server(&server.meta.key),
            1 => json!({"status": {"state": "Ready", "counters": {"rooms": {"count": 0}}}}),
            2 => json!({"status": {"state": "Allocated"}}),
            3 => json!({"status": {"counters": {"rooms": {"count": decremented_count}}}}),
            _ => json!({"metadata": {"annotations": {"tick": self.rng.u32(..).to_string()}}}),
        };
        self.api_server.patch_server(&server.meta.key, &patch);
    }

    /// Ends the wait of a random pending request, cancels it or abandons it.
    fn interrupt_request(&mut self, replica_index: usize) {
        let Replica {
            picker,
            pending_attempts,
            ..
        } = &mut self.replicas[replica_index];
        let Some(request_id) = self.rng.choice(pending_attempts.keys().copied()) else {
            return;
        };
        let action = self.rng.u32(..3);
        if action == 0 {
            picker.end_wait(request_id);
            return;
        }
        let attempt_index = pending_attempts.remove(&request_id).unwrap();
        if action == 1 && picker.try_cancel(request_id) {
            let error = AllocationError::Unavailable("cancelled".into());
            self.attempts[attempt_index].result = Some(Err(error));
        } else {
            picker.abandon(request_id);
        }
    }

    fn crash_replica(&mut self, replica_index: usize) {
        let crashed_id = self.replicas[replica_index].process_id;
        if self.leadership == Leadership::SingleLeader {
            self.network
                .retain(|message| message.sender_id.is_some_and(|id| id != crashed_id));
        }
        self.replicas[replica_index] = Replica::start(self.rng.u64(..), &self.api_server);
        if replica_index == self.leader_index {
            self.leader_index = (replica_index + 1) % REPLICA_COUNT;
            self.replicas[self.leader_index].relist_servers(&self.api_server);
        }
    }

    fn advance_pickers(&mut self) {
        for replica_index in 0..REPLICA_COUNT {
            let picker = &mut self.replicas[replica_index].picker;
            for effect in picker.advance(Timestamp::UNIX_EPOCH) {
                self.execute_effect(replica_index, effect);
            }
        }
    }

    fn execute_effect(&mut self, replica_index: usize, effect: Effect) {
        let replica = &mut self.replicas[replica_index];
        match effect {
            Effect::Respond(request_id, response) => {
                let attempt_index = replica
                    .pending_attempts
                    .remove(&request_id)
                    .expect("a request gets one response, and only while its caller is connected");
                self.attempts[attempt_index].result = Some(response.result);
                check_result(&self.attempts, attempt_index, replica, &self.api_server);
            }
            Effect::Write(write) => {
                let is_fence = write.failure_count > 0;
                assert!(is_fence || replica.is_on_ready_node(&write.base));
                self.network.push(Message {
                    sender_id: Some(replica.process_id),
                    write,
                    response: None,
                });
            }
            Effect::Warning { server, reason, .. } => {
                if reason != UNDELIVERED_REASON {
                    self.reported_duplicates.insert(server.meta.key.clone());
                }
            }
            Effect::RunPlugin(..) => unreachable!("no request has a plugin"),
            Effect::Allocated(_) | Effect::RequestShed | Effect::DemandChanged => {}
        }
    }
}
