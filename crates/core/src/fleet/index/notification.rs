//! The work that an update of the index requests from its caller.

use std::sync::Arc;

use crate::fleet::ownership::Uid;
use crate::model::{GameServerSet, Key};

/// A key to enqueue, or a change to publish. The caller must handle these in order.
#[derive(Clone, Debug)]
pub enum Notification {
    /// The Fleet must be reconciled.
    ReconcileFleet(Key),
    /// The set must be reconciled.
    ReconcileSet(Arc<GameServerSet>),
    /// The Fleet's status may have changed.
    UpdateFleetStatus(Key),
    /// The set's status may have changed.
    UpdateSetStatus(Arc<GameServerSet>),
    /// The Fleet of the autoscaler with this uid has changed.
    WakeAutoscaler(Uid),
    /// The autoscaler with this uid was deleted, or now targets another Fleet.
    AutoscalerDetached(Uid),
    /// The set with this uid is deleted or being deleted, and may still have servers.
    SetDeleted(Uid),
    /// The index has dropped the set with this uid, which neither exists nor has servers.
    SetRemovedFromIndex(Uid),
}
