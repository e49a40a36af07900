//! The deletion rule for Fleets and GameServerSets.

use std::collections::HashSet;

use dromos_api::Kind;
use dromos_core::model::{Key, Meta};
use dromos_k8s::ApiError;

use super::decision::Decision;
use super::reader::UncachedReader;

/// Checks the deletion of `owner`, a Fleet or a GameServerSet according to `kind_name`.
///
/// It follows owner uids, as the garbage collector does. Labels can be edited, and a status lags.
pub async fn check_owner(
    reader: &UncachedReader,
    kind_name: &str,
    owner: &Meta,
) -> Result<Decision, ApiError> {
    let namespace = &*owner.key.namespace;
    // Outside the install's namespaces no controller acts, and the guard has no permissions.
    let is_unmanaged = reader.settings.check_namespace(namespace).is_err();
    if is_unmanaged || reader.is_namespace_terminating(namespace).await? {
        return Ok(Decision::Allow);
    }
    let mut owner_uids = HashSet::from([owner.uid.clone()]);
    if kind_name == Kind::FLEET.name {
        for set in reader.list_objects(Kind::SET, namespace).await? {
            if set.is_owned_by(owner) {
                owner_uids.insert(set.uid);
            }
        }
    } else if is_fleet_deleted(reader, owner).await? {
        return Ok(Decision::Allow);
    }
    let mut live_servers = reader.list_live_servers(namespace).await?;
    live_servers.retain(|server| match &server.owner {
        Some(reference) => owner_uids.contains(&reference.uid),
        None => false,
    });
    Ok(Decision::from_live_servers(&live_servers))
}

/// Whether a Fleet owns `set`, and that Fleet is deleted or terminating.
async fn is_fleet_deleted(reader: &UncachedReader, set: &Meta) -> Result<bool, ApiError> {
    let reference = match &set.owner {
        Some(reference) if &*reference.kind == Kind::FLEET.name => reference,
        _ => return Ok(false),
    };
    let key = Key::new(set.key.namespace.clone(), reference.name.clone());
    let fleet = reader.get_metadata(Kind::FLEET, &key).await?;
    Ok(fleet.is_none_or(|fleet| fleet.uid != reference.uid || fleet.is_deleting))
}
