//! The keys of the set and status work queues.

use std::fmt;
use std::sync::Arc;

use dromos_core::fleet::Uid;
use dromos_core::model::{GameServerSet, Key};
use dromos_k8s::QueueKey;

/// Identifies a set. The `uid` distinguishes it from a deleted set with the same `key`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SetId {
    pub key: Key,
    pub uid: Uid,
}

impl SetId {
    pub fn from_set(set: &GameServerSet) -> Self {
        Self {
            key: set.meta.key.clone(),
            uid: set.meta.uid.clone(),
        }
    }
}

impl fmt::Display for SetId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.key.fmt(formatter)
    }
}

impl QueueKey for SetId {
    fn namespace(&self) -> Arc<str> {
        self.key.namespace.clone()
    }
}

/// An object whose status may need to be written.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum StatusTarget {
    Fleet(Key),
    Set(SetId),
}

impl fmt::Display for StatusTarget {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fleet(key) => write!(formatter, "Fleet {key}"),
            Self::Set(set_id) => write!(formatter, "GameServerSet {set_id}"),
        }
    }
}

impl QueueKey for StatusTarget {
    fn namespace(&self) -> Arc<str> {
        match self {
            Self::Fleet(key) => key.namespace(),
            Self::Set(set_id) => set_id.namespace(),
        }
    }
}
