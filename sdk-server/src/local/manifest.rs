//! Turns a manifest into the GameServer that a game would see at its start in a cluster.
//!
//! A file may contain objects of any kind, so they stay untyped until one is selected.

use std::io;

use dromos_api::names::FLEET_LABEL;
use dromos_api::{
    Counter, FieldErrors, Kind, List, Map, Players, PlayersSpec, Port, State, StatusPort,
};
use serde::Deserialize;
use serde_json::Value;
use serde_saphyr::DuplicateKeyPolicy;

use crate::gameserver::GameServer;
use crate::limits::MAX_MANIFEST_BYTES;

const DEFAULT_ADDRESS: &str = "127.0.0.1";
/// The lowest number for a port that has no `containerPort`. The default server uses it too.
const FIRST_ASSIGNED_PORT: i32 = 7777;

/// The message follows "cannot read PATH: ".
#[derive(Debug, thiserror::Error)]
pub enum ManifestError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("it is larger than {MAX_MANIFEST_BYTES} bytes")]
    TooLarge,
    #[error(transparent)]
    Syntax(Box<serde_saphyr::Error>),
    #[error("it contains no GameServer, Fleet or GameServerSet; check the value of kind")]
    NoServer,
    #[error(transparent)]
    InvalidType(#[from] serde_path_to_error::Error<serde_json::Error>),
    #[error(transparent)]
    InvalidFields(#[from] FieldErrors),
    #[error("spec.template: expected a GameServer template")]
    MissingTemplate,
    #[error("in spec.template")]
    InTemplate(#[source] Box<Self>),
}

/// The fields from which a cluster initializes the status.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Declarations {
    spec: DeclaredSpec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct DeclaredSpec {
    ports: Vec<Port>,
    players: PlayersSpec,
    counters: Map<Counter>,
    lists: Map<List>,
}

impl DeclaredSpec {
    fn validate(&self, max_list_capacity: i64) -> Result<(), FieldErrors> {
        let mut errors = FieldErrors::default();
        for (name, counter) in &self.counters {
            counter.validate(&format!("spec.counters[{name}]"), &mut errors);
        }
        for (name, list) in &self.lists {
            list.validate(
                &format!("spec.lists[{name}]"),
                max_list_capacity,
                &mut errors,
            );
        }
        if errors.is_empty() {
            Ok(())
        } else {
            Err(errors)
        }
    }
}

/// Parses YAML or JSON. Uses the first GameServer, or else the template of the first Fleet or
/// GameServerSet, or else the first object without a `kind` that has a GameServer's structure.
pub fn parse_manifest(bytes: &[u8], max_list_capacity: i64) -> Result<GameServer, ManifestError> {
    let objects = parse_objects(bytes)?;
    if let Some(object) = objects
        .iter()
        .find(|object| has_kind(object, Kind::GAME_SERVER))
    {
        return build_server(object, object, max_list_capacity);
    }
    let is_owner = |object: &&Value| has_kind(object, Kind::FLEET) || has_kind(object, Kind::SET);
    if let Some(owner) = objects.iter().find(is_owner) {
        return build_server_from_template(owner, max_list_capacity);
    }
    match objects.iter().find(|object| is_server_without_kind(object)) {
        Some(object) => build_server(object, object, max_list_capacity),
        None => Err(ManifestError::NoServer),
    }
}

/// Returns every document, with a `List` replaced by its items.
fn parse_objects(mut bytes: &[u8]) -> Result<Vec<Value>, ManifestError> {
    // Like kubectl, take the last value of a duplicate key.
    let options = serde_saphyr::options! { duplicate_keys: DuplicateKeyPolicy::LastWins };
    let mut objects = Vec::new();
    for document in serde_saphyr::read_with_options::<_, Value>(&mut bytes, options) {
        let mut document = document.map_err(|error| ManifestError::Syntax(Box::new(error)))?;
        prune_nulls(&mut document);
        match document.get_mut("items") {
            Some(Value::Array(items)) => objects.append(items),
            _ => objects.push(document),
        }
    }
    Ok(objects)
}

/// The API server treats a field whose value is null as absent.
fn prune_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            for field in fields.values_mut() {
                prune_nulls(field);
            }
        }
        Value::Array(items) => {
            for item in items {
                prune_nulls(item);
            }
        }
        _ => {}
    }
}

fn get_string<'a>(object: &'a Value, pointer: &str) -> Option<&'a str> {
    object.pointer(pointer)?.as_str()
}

fn get_object<'a>(object: &'a Value, pointer: &str) -> Option<&'a Value> {
    object.pointer(pointer).filter(|value| value.is_object())
}

fn has_kind(object: &Value, kind: Kind) -> bool {
    get_string(object, "/kind") == Some(kind.name)
}

fn is_server_without_kind(object: &Value) -> bool {
    let has_object = |pointer| get_object(object, pointer).is_some();
    let has_server_field = has_object("/metadata") || has_object("/spec") || has_object("/status");
    // A Fleet or GameServerSet has its Pod template one level deeper than a GameServer.
    let has_nested_template = has_object("/spec/template/spec/template");
    object.get("kind").is_none() && has_server_field && !has_nested_template
}

fn build_server_from_template(
    owner: &Value,
    max_list_capacity: i64,
) -> Result<GameServer, ManifestError> {
    let template = get_object(owner, "/spec/template").ok_or(ManifestError::MissingTemplate)?;
    let mut server = build_server(template, owner, max_list_capacity)
        .map_err(|error| ManifestError::InTemplate(Box::new(error)))?;
    if has_kind(owner, Kind::FLEET) {
        let fleet_name = server.metadata.name.clone();
        server
            .metadata
            .labels
            .insert(FLEET_LABEL.to_owned(), fleet_name);
    }
    Ok(server)
}

/// The name and namespace come from `owner`, which is `object` itself unless that is a template.
fn build_server(
    object: &Value,
    owner: &Value,
    max_list_capacity: i64,
) -> Result<GameServer, ManifestError> {
    let mut server: GameServer = serde_path_to_error::deserialize(object)?;
    let declarations: Declarations = serde_path_to_error::deserialize(object)?;
    declarations.spec.validate(max_list_capacity)?;
    server.metadata.name = match get_string(owner, "/metadata/name") {
        Some(name) => name.to_owned(),
        None => {
            let name_prefix = get_string(owner, "/metadata/generateName").unwrap_or_default();
            format!("{name_prefix}local")
        }
    };
    let namespace = get_string(owner, "/metadata/namespace").unwrap_or("default");
    server.metadata.namespace = namespace.to_owned();
    initialize_status(&mut server, declarations.spec);
    Ok(server)
}

/// Fills in only what the manifest's own `status` omits.
fn initialize_status(server: &mut GameServer, spec: DeclaredSpec) {
    let status = &mut server.status;
    if status.state == State::Unset {
        status.state = State::Scheduled;
    }
    if status.address.is_empty() {
        status.address = DEFAULT_ADDRESS.to_owned();
    }
    if status.ports.is_empty() {
        status.ports = assign_ports(spec.ports);
    }
    status.players.get_or_insert(Players {
        capacity: spec.players.initial_capacity,
        ..Players::default()
    });
    for (name, counter) in spec.counters {
        status.counters.entry(name).or_insert(counter);
    }
    for (name, list) in spec.lists {
        status.lists.entry(name).or_insert(list);
    }
}

/// Local mode forwards no host port, so players connect to the port on which the game listens.
fn assign_ports(mut ports: Vec<Port>) -> Vec<StatusPort> {
    let mut next_port = FIRST_ASSIGNED_PORT;
    for index in 0..ports.len() {
        if ports[index].container_port != 0 {
            continue;
        }
        while ports.iter().any(|port| port.container_port == next_port) {
            next_port += 1;
        }
        ports[index].container_port = next_port;
    }
    Port::split_tcp_udp(&mut ports);
    ports
        .into_iter()
        .map(|port| StatusPort {
            name: port.name,
            port: port.container_port,
        })
        .collect()
}
