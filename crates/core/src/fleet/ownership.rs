//! Resolves the references between Fleets, sets, servers and autoscalers.

use std::sync::Arc;

use dromos_api::Kind;

use crate::model::{Autoscaler, GameServerSet, Key, Meta, Owner};

/// An object's `metadata.uid`.
pub type Uid = Arc<str>;

/// Returns the object's controller, if it is of the kind `owner_kind`.
pub(super) fn get_owner(meta: &Meta, owner_kind: Kind) -> Option<&Owner> {
    meta.owner
        .as_ref()
        .filter(|owner| *owner.kind == *owner_kind.name)
}

/// Returns the key of the Fleet that owns `set`.
pub fn get_owner_fleet_key(set: &GameServerSet) -> Option<Key> {
    let owner = get_owner(&set.meta, Kind::FLEET)?;
    Some(Key::new(set.meta.key.namespace.clone(), owner.name.clone()))
}

/// Returns the key of the Fleet that `autoscaler` scales, which need not exist.
pub fn get_target_fleet_key(autoscaler: &Autoscaler) -> Key {
    Key::new(
        autoscaler.meta.key.namespace.clone(),
        autoscaler.spec.fleet_name.as_str(),
    )
}
