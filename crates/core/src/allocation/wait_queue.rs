//! Requests that wait for a matching server, and the demand that autoscalers derive from them.

use std::collections::{BTreeMap, BTreeSet};

use dromos_api::allocation::{Selector, SelectorState};
use jiff::{SignedDuration, Timestamp};

use super::ids::RequestId;
use super::index::IndexEntry;
use super::request::Request;
use crate::fairness::FairPool;
use crate::model::Demand;

/// How long an unallocated request counts as demand, so that a Fleet scales up from zero.
const UNALLOCATED_RETENTION: SignedDuration = SignedDuration::from_secs(1);
/// The limit for one namespace. See [`FairPool`] for the total.
const MAX_UNALLOCATED_KEYS: usize = 100;

/// Requests with equal keys match the same servers, so a changed server is checked once per key.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct SelectorKey {
    namespace: String,
    selectors: Vec<Selector>,
}

impl SelectorKey {
    fn from_request(request: &Request) -> Self {
        Self {
            namespace: request.namespace.clone(),
            selectors: request.spec.get_ordered_selectors().cloned().collect(),
        }
    }

    fn matches(&self, entry: &IndexEntry) -> bool {
        let mut selectors = self.selectors.iter();
        selectors.any(|selector| entry.matches(selector))
    }

    /// Returns `None` if no selector matches Ready servers, since scaling up adds only those.
    fn to_demand(&self, request_count: usize) -> Option<Demand> {
        let selectors: Vec<_> = self
            .selectors
            .iter()
            .filter(|selector| selector.game_server_state == SelectorState::Ready)
            .map(|selector| selector.labels.clone())
            .collect();
        if selectors.is_empty() {
            return None;
        }
        Some(Demand {
            namespace: self.namespace.as_str().into(),
            selectors,
            request_count: request_count as u32,
        })
    }
}

pub struct WaitQueue {
    request_ids: BTreeMap<SelectorKey, BTreeSet<RequestId>>,
    /// When a request with each key last got the state `UnAllocated`.
    last_unallocated_at: BTreeMap<SelectorKey, Timestamp>,
    /// Counts the keys in `last_unallocated_at`.
    unallocated_key_pool: FairPool<String>,
    has_demand_changed: bool,
}

impl WaitQueue {
    pub fn new() -> Self {
        Self {
            request_ids: BTreeMap::new(),
            last_unallocated_at: BTreeMap::new(),
            unallocated_key_pool: FairPool::new(MAX_UNALLOCATED_KEYS),
            has_demand_changed: false,
        }
    }

    pub fn insert(&mut self, request_id: RequestId, request: &Request) {
        let key = SelectorKey::from_request(request);
        self.request_ids.entry(key).or_default().insert(request_id);
        self.has_demand_changed = true;
    }

    pub fn remove(&mut self, request_id: RequestId, request: &Request) {
        let key = SelectorKey::from_request(request);
        let Some(request_ids) = self.request_ids.get_mut(&key) else {
            return;
        };
        request_ids.remove(&request_id);
        self.has_demand_changed = true;
        if request_ids.is_empty() {
            self.request_ids.remove(&key);
        }
    }

    /// Counts `request`, which matched no server, as demand for [`UNALLOCATED_RETENTION`].
    pub fn record_unallocated(&mut self, request: &Request, now: Timestamp) {
        if request.is_lookup() {
            return;
        }
        let key = SelectorKey::from_request(request);
        if let Some(unallocated_at) = self.last_unallocated_at.get_mut(&key) {
            *unallocated_at = now;
        } else if self.unallocated_key_pool.try_acquire(&key.namespace, 1) {
            self.last_unallocated_at.insert(key, now);
            self.has_demand_changed = true;
        }
    }

    pub fn expire_unallocated(&mut self, now: Timestamp) {
        let expired_entries = self
            .last_unallocated_at
            .extract_if(.., |_, unallocated_at| {
                now.duration_since(*unallocated_at) >= UNALLOCATED_RETENTION
            });
        for (key, _) in expired_entries {
            self.unallocated_key_pool.release(&key.namespace, 1);
            self.has_demand_changed = true;
        }
    }

    /// Returns the oldest waiting request that matches `entry`.
    pub fn find_oldest_match(&self, entry: &IndexEntry) -> Option<RequestId> {
        let namespace = &*entry.server.meta.key.namespace;
        let first_key_in_namespace = SelectorKey {
            namespace: namespace.to_owned(),
            selectors: Vec::new(),
        };
        self.request_ids
            .range(first_key_in_namespace..)
            .take_while(|(key, _)| key.namespace == namespace)
            .filter(|(key, _)| key.matches(entry))
            .filter_map(|(_, request_ids)| request_ids.first().copied())
            .min()
    }

    pub fn compute_demand(&self) -> Vec<Demand> {
        let mut demand = Vec::new();
        for (key, request_ids) in &self.request_ids {
            demand.extend(key.to_demand(request_ids.len()));
        }
        for key in self.last_unallocated_at.keys() {
            demand.extend(key.to_demand(0));
        }
        demand
    }

    /// Returns whether the demand has changed since the previous call.
    pub fn take_demand_changed(&mut self) -> bool {
        std::mem::take(&mut self.has_demand_changed)
    }
}
