//! What the index stores for each Fleet and each set.

use std::sync::Arc;
use std::time::Duration;

use dromos_api::names;

use crate::fleet::ownership::Uid;
use crate::fleet::revision::TemplateHash;
use crate::fleet::set::members::SetMembers;
use crate::model::{Fleet, GameServerSet};

pub struct FleetEntry {
    pub fleet: Arc<Fleet>,
    pub template_hash: TemplateHash,
    /// The set that has the Fleet's template.
    pub current_set_uid: Option<Uid>,
    /// Why the API server rejected the creation of that set.
    pub set_rejection: Option<String>,
    pub is_trial: bool,
    /// `spec.replicas` before the latest template change that this leader has observed.
    pub replicas_before_rollout: i32,
    pub allocation_count: i64,
    pub status_throttle: StatusThrottle,
}

impl FleetEntry {
    pub fn new(fleet: Arc<Fleet>) -> Self {
        Self {
            allocation_count: fleet.status.allocations,
            fleet,
            template_hash: TemplateHash::default(),
            current_set_uid: None,
            set_rejection: None,
            is_trial: false,
            replicas_before_rollout: 0,
            status_throttle: StatusThrottle::default(),
        }
    }

    pub fn is_current_set(&self, set: &GameServerSet) -> bool {
        self.current_set_uid.as_ref() == Some(&set.meta.uid)
    }
}

#[derive(Default)]
pub struct SetEntry {
    /// `None` when servers name an owner that is deleted or has not been observed yet.
    pub set: Option<Arc<GameServerSet>>,
    /// The hash of the set's own template, which another webhook may have rewritten.
    pub own_template_hash: TemplateHash,
    pub template_bytes: usize,
    pub members: SetMembers,
    pub status_throttle: StatusThrottle,
}

impl SetEntry {
    /// Returns the hash of the Fleet template that the set was created from.
    pub fn get_source_template_hash(&self) -> TemplateHash {
        if let Some(set) = &self.set
            && let Some(hash) = set.meta.annotation(names::TEMPLATE_HASH_ANNOTATION)
        {
            return hash.into();
        }
        self.own_template_hash.clone()
    }

    pub fn matches_template(&self, hash: &TemplateHash) -> bool {
        self.own_template_hash == *hash || self.get_source_template_hash() == *hash
    }
}

/// Limits the rate of one object's status writes.
#[derive(Default)]
pub struct StatusThrottle {
    last_write_at: Option<Duration>,
}

impl StatusThrottle {
    /// Returns the remaining delay if the last write was within `min_interval` of the monotonic
    /// time `now`. Otherwise records a write at `now`.
    pub fn acquire_write_slot(
        &mut self,
        min_interval: Duration,
        now: Duration,
    ) -> Option<Duration> {
        if let Some(last_write_at) = self.last_write_at
            && let Some(delay) = min_interval.checked_sub(now.saturating_sub(last_write_at))
        {
            return Some(delay);
        }
        self.last_write_at = Some(now);
        None
    }
}
