//! The picker's data structures. The sibling modules add its methods.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::sync::Arc;

use dromos_api::allocation::AllocationStatus;
use jiff::Timestamp;
use slab::Slab;

use crate::allocation::effect::Effect;
use crate::allocation::ids::{RequestId, RunId, ServerId};
use crate::allocation::index::Index;
use crate::allocation::pending_request::PendingRequest;
use crate::allocation::retry_keys::{KeyDigest, KeyIndex};
use crate::allocation::wait_queue::WaitQueue;
use crate::allocation::write_id::WriteId;
use crate::fairness::{FairPool, FairQueue};
use crate::model::{Key, Server};

/// The limit on one namespace's requests in progress, excluding those that wait for a server.
/// See [`FairPool`] for the total.
pub const MAX_ACTIVE_REQUESTS: usize = 2000;
/// The limit on one namespace's requests that wait for a server.
const MAX_WAITING_REQUESTS: usize = 10_000;
/// The limit on one namespace's concurrent writes, which is enough to saturate an API server.
/// It also bounds the writes that can commit after their callers have disconnected.
pub const MAX_WRITES_IN_FLIGHT: usize = 64;

/// Assigns requests to servers and batches their writes. It performs no I/O and reads no clock.
pub struct Picker {
    pub(super) server_ids: HashMap<Key, ServerId>,
    pub(super) servers: Slab<ServerSlot>,
    /// The servers whose Pod exists and is neither terminating nor terminated.
    pub(super) live_pods: HashSet<Key>,
    /// The UIDs of the deleted sets whose servers the garbage collector has yet to delete.
    pub(super) deleted_sets: HashSet<Arc<str>>,
    /// The projected state of each server.
    pub(super) index: Index,
    pub(super) key_index: KeyIndex,

    pub(super) requests: HashMap<RequestId, PendingRequest>,
    pub(super) active_pool: FairPool<String>,
    pub(super) waiting_pool: FairPool<String>,
    /// The requests with each retry key, oldest first. Only the first is processed.
    pub(super) requests_by_key: HashMap<KeyDigest, VecDeque<RequestId>>,
    /// The requests that are ready for assignment.
    pub(super) unassigned_requests: BTreeSet<RequestId>,
    pub(super) wait_queue: WaitQueue,
    /// The servers that have changed since they were last matched against `wait_queue`.
    pub(super) changed_servers: Vec<ServerId>,

    pub(super) server_queues: BTreeMap<ServerId, ServerQueue>,
    pub(super) plugin_runs: BTreeMap<ServerId, Vec<PluginRun>>,
    /// The servers that have queued requests and no write in flight, by namespace. Each write in
    /// flight occupies one slot of this queue.
    pub(super) write_queue: FairQueue<ServerId>,

    pub(super) last_request_id: RequestId,
    pub(super) last_run_sequence: u64,
    pub(super) last_write_id: WriteId,
    pub(super) now: Timestamp,
    pub(super) effects: Vec<Effect>,
}

pub struct ServerSlot {
    /// The latest known version in the API server.
    pub stored: Arc<Server>,
    /// Whether the API server rejected a write on this version. If so, the server is picked last.
    pub has_rejected_write: bool,
}

/// The requests that are assigned to one server or blocked on it.
#[derive(Default)]
pub struct ServerQueue {
    pub in_flight_write: Option<InFlightWrite>,
    /// The requests for the next writes. IDs of removed requests may remain, and are skipped.
    pub queued_requests: VecDeque<RequestId>,
    /// The requests that are reassigned when the server's projection is recomputed.
    pub blocked_requests: Vec<RequestId>,
    /// Whether the server is in `Picker::write_queue`.
    pub is_write_scheduled: bool,
}

/// A write whose result is not yet known. It is conditional on the stored version, so any other
/// version resolves it.
pub struct InFlightWrite {
    pub id: WriteId,
    pub started_at: Timestamp,
    /// The server if the write commits.
    pub updated_server: Arc<Server>,
    /// Each request in the write, with its response if the write commits.
    pub allocations: Vec<(RequestId, AllocationStatus)>,
}

/// A plugin that is running on a server.
pub struct PluginRun {
    pub id: RunId,
    /// The projected server before the request's changes.
    pub base: Arc<Server>,
    /// A run claims its server exclusively until it is marked slow.
    pub is_slow: bool,
    /// The requests that are reassigned when the run ends or is marked slow.
    pub blocked_requests: Vec<RequestId>,
}

impl Picker {
    /// Creates an empty picker. `seed` must be unique among pickers, since it also determines the
    /// writer ID that identifies this picker's writes.
    pub fn new(seed: u64) -> Self {
        let mut rng = fastrand::Rng::with_seed(seed);
        let writer_id = rng.u64(..) >> 16;
        Self {
            server_ids: HashMap::new(),
            servers: Slab::new(),
            live_pods: HashSet::new(),
            deleted_sets: HashSet::new(),
            index: Index::new(rng),
            key_index: KeyIndex::default(),
            requests: HashMap::new(),
            active_pool: FairPool::new(MAX_ACTIVE_REQUESTS),
            waiting_pool: FairPool::new(MAX_WAITING_REQUESTS),
            requests_by_key: HashMap::new(),
            unassigned_requests: BTreeSet::new(),
            wait_queue: WaitQueue::new(),
            changed_servers: Vec::new(),
            server_queues: BTreeMap::new(),
            plugin_runs: BTreeMap::new(),
            write_queue: FairQueue::new(MAX_WRITES_IN_FLIGHT),
            last_request_id: 0,
            last_run_sequence: 0,
            last_write_id: WriteId {
                writer_id,
                sequence: 0,
            },
            now: Timestamp::UNIX_EPOCH,
            effects: Vec::new(),
        }
    }

    /// Panics if the request has been removed.
    pub(super) fn get_request_mut(&mut self, request_id: RequestId) -> &mut PendingRequest {
        self.requests
            .get_mut(&request_id)
            .expect("request_id refers to a pending request")
    }
}
