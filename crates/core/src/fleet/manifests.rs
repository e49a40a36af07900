//! Builds the GameServerSets that a Fleet creates, and the GameServers that a set creates.

use dromos_api::fleet::{ServerTemplate, SetSpec};
use dromos_api::{GameServer, Kind, ObjectMeta, names, reserved};
use serde::Serialize;

use super::ownership::get_owner_fleet_key;
use crate::model::{Fleet, GameServerSet, Key};

/// The alphabet of Kubernetes's `generateName`. It has no vowels, to avoid offensive suffixes.
const NAME_SUFFIX_ALPHABET: &[u8] = b"bcdfghjklmnpqrstvwxz2456789";
const NAME_SUFFIX_CHARS: usize = 5;
const MAX_NAME_PREFIX_CHARS: usize = 63 - NAME_SUFFIX_CHARS;

/// The body of the request that creates a GameServerSet.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SetManifest {
    api_version: &'static str,
    kind: &'static str,
    metadata: ObjectMeta,
    spec: SetSpec,
}

/// Builds a set of `fleet` with `replicas` servers of `template`.
pub fn build_set_manifest(
    fleet: &Fleet,
    template: &ServerTemplate,
    template_hash: &str,
    replicas: i64,
) -> SetManifest {
    let fleet_name = &*fleet.meta.key.name;
    let mut labels = template.metadata.labels.clone().unwrap_or_default();
    labels.insert(names::FLEET_LABEL.into(), fleet_name.into());
    // The hash identifies the set even if another webhook rewrites its template.
    let mut annotations = template.metadata.annotations.clone().unwrap_or_default();
    annotations.insert(names::TEMPLATE_HASH_ANNOTATION.into(), template_hash.into());
    let owner = Kind::FLEET.build_controller_reference(fleet_name, &fleet.meta.uid);
    SetManifest {
        api_version: Kind::SET.api_version,
        kind: Kind::SET.name,
        metadata: ObjectMeta {
            generate_name: Some(format!("{fleet_name}-")),
            labels: Some(labels),
            annotations: Some(annotations),
            owner_references: Some(vec![owner]),
            ..ObjectMeta::default()
        },
        spec: build_set_spec(fleet, template, replicas),
    }
}

pub(super) fn build_set_spec(fleet: &Fleet, template: &ServerTemplate, replicas: i64) -> SetSpec {
    SetSpec {
        replicas: replicas.try_into().unwrap_or(i32::MAX),
        allocation_overflow: fleet.spec.allocation_overflow.clone(),
        scheduling: fleet.spec.scheduling,
        priorities: fleet.spec.priorities.clone(),
        template: template.clone(),
    }
}

/// Returns a random key for a new server of `set`.
///
/// The controller generates the name, so that it can fetch the server after a create request with
/// an unknown outcome.
pub fn generate_server_key(set: &GameServerSet) -> Key {
    let prefix = format!("{}-", set.meta.key.name);
    let mut name: String = prefix.chars().take(MAX_NAME_PREFIX_CHARS).collect();
    for _ in 0..NAME_SUFFIX_CHARS {
        let index = fastrand::usize(..NAME_SUFFIX_ALPHABET.len());
        name.push(char::from(NAME_SUFFIX_ALPHABET[index]));
    }
    Key::new(set.meta.key.namespace.clone(), name)
}

/// Builds the server `key` from the template of `set`, without defaults or host ports.
pub fn build_server(set: &GameServerSet, key: &Key, is_trial: bool) -> GameServer {
    let set_name = &*set.meta.key.name;
    let template = set.spec.template.clone();
    let mut labels = template.metadata.labels.unwrap_or_default();
    labels.insert(names::SET_LABEL.into(), set_name.into());
    if let Some(fleet_key) = get_owner_fleet_key(set) {
        labels.insert(names::FLEET_LABEL.into(), fleet_key.name.to_string());
    } else if let Some(fleet_name) = set.meta.label(names::FLEET_LABEL) {
        labels.insert(names::FLEET_LABEL.into(), fleet_name.into());
    }
    let mut annotations = template.metadata.annotations.unwrap_or_default();
    // Admission does not check a template that is stored already.
    for entries in [&mut labels, &mut annotations] {
        entries.retain(|entry_key, _| !reserved::is_record_key(entry_key));
    }
    if is_trial {
        annotations.insert(names::TRIAL_ANNOTATION.into(), "true".into());
    }
    let owner = Kind::SET.build_controller_reference(set_name, &set.meta.uid);
    let metadata = ObjectMeta {
        name: Some(key.name.to_string()),
        generate_name: Some(format!("{set_name}-")),
        namespace: Some(key.namespace.to_string()),
        labels: Some(labels),
        annotations: Some(annotations),
        finalizers: template.metadata.finalizers,
        owner_references: Some(vec![owner]),
        ..ObjectMeta::default()
    };
    let mut server = GameServer::new(Kind::GAME_SERVER, metadata, template.spec);
    server.spec.scheduling = set.spec.scheduling;
    server
}
