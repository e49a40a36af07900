//! Maps a REST request's method and path to its handler.

use dromos_api::Map;
use dromos_proto::well_known::FieldMask;
use dromos_proto::{alpha, sdk};
use http::Method;
use percent_encoding::percent_decode_str;
use serde::de::{DeserializeOwned, IgnoredAny};
use tonic::Status;

use super::body::build_body_error;
use crate::sdk::{Call, lists};

/// Builds a call from the path parameter, the body and the query.
type DecodeCall = fn(String, &[u8], &str) -> Result<Call, Status>;

pub enum RestRoute {
    Health,
    Watch,
    Unary {
        decode_call: DecodeCall,
        /// The percent-decoded name or player id in the path, or an empty string.
        path_parameter: String,
    },
}

const ROUTED_METHODS: [Method; 4] = [Method::GET, Method::POST, Method::PUT, Method::PATCH];

// The patterns of the paths that have a parameter. A request's path cannot contain a space, so it
// never equals one of them.
const PLAYER_PATTERN: &str = "/alpha/player/connected/{player id}";
const COUNTER_PATTERN: &str = "/counters/{counter name}";
const LIST_PATTERN: &str = "/lists/{list name}";
const ADD_VALUE_PATTERN: &str = "/lists/{list name}:addValue";
const REMOVE_VALUE_PATTERN: &str = "/lists/{list name}:removeValue";

pub fn find_route(method: &Method, path: &str) -> Result<RestRoute, Status> {
    let method_not_allowed = || Status::unimplemented("Method Not Allowed");
    match (method.as_str(), path) {
        ("POST", "/health") => return Ok(RestRoute::Health),
        ("GET", "/watch/gameserver") => return Ok(RestRoute::Watch),
        (_, "/health" | "/watch/gameserver") => return Err(method_not_allowed()),
        _ => {}
    }

    let (pattern, encoded_parameter) = split_path(method, path);
    let Some(decode_call) = find_decoder(method, pattern) else {
        let has_route = |method| find_decoder(method, pattern).is_some();
        if ROUTED_METHODS.iter().any(has_route) {
            return Err(method_not_allowed());
        }
        return Err(Status::not_found("Not Found"));
    };
    let Ok(parameter) = percent_decode_str(encoded_parameter).decode_utf8() else {
        return Err(Status::invalid_argument(
            "the name in the path is not UTF-8",
        ));
    };
    Ok(RestRoute::Unary {
        decode_call,
        path_parameter: parameter.into_owned(),
    })
}

/// Whether `path` belongs to the stable service's counter and list methods.
pub fn is_stable_counter_or_list_path(path: &str) -> bool {
    path.starts_with("/counters/") || path.starts_with("/lists/")
}

/// Returns the pattern of `path` and its parameter. A beta path gets the stable pattern, and a path
/// without a parameter is its own pattern.
fn split_path<'a>(method: &Method, path: &'a str) -> (&'a str, &'a str) {
    match path.rsplit_once('/') {
        Some(("/alpha/player/connected", player_id)) => (PLAYER_PATTERN, player_id),
        Some(("/counters" | "/v1beta1/counters", name)) => (COUNTER_PATTERN, name),
        Some(("/lists" | "/v1beta1/lists", segment)) if method == Method::POST => {
            split_list_verb(segment)
        }
        Some(("/lists" | "/v1beta1/lists", name)) => (LIST_PATTERN, name),
        _ => (path, ""),
    }
}

/// Splits a `segment` such as `NAME:addValue` into its pattern and the name.
fn split_list_verb(segment: &str) -> (&'static str, &str) {
    for (verb, pattern) in [
        ("addValue", ADD_VALUE_PATTERN),
        ("removeValue", REMOVE_VALUE_PATTERN),
    ] {
        let Some(name_and_colon) = segment.strip_suffix(verb) else {
            continue;
        };
        // A client that percent-encodes the whole segment also encodes the colon.
        for colon in [":", "%3A", "%3a"] {
            if let Some(name) = name_and_colon.strip_suffix(colon) {
                return (pattern, name);
            }
        }
    }
    (LIST_PATTERN, segment)
}

fn find_decoder(method: &Method, pattern: &str) -> Option<DecodeCall> {
    let decode_call: DecodeCall = match (method.as_str(), pattern) {
        ("POST", "/ready") => |_, body, _| validate_empty_body(body, Call::Ready),
        ("POST", "/allocate") => |_, body, _| validate_empty_body(body, Call::Allocate),
        ("POST", "/shutdown") => |_, body, _| validate_empty_body(body, Call::Shutdown),
        ("POST", "/reserve") => |_, body, _| parse_body(body).map(Call::Reserve),
        ("GET", "/gameserver") => |_, _, _| Ok(Call::GetGameServer),
        ("PUT", "/metadata/label") => |_, body, _| parse_body(body).map(Call::SetLabel),
        ("PUT", "/metadata/annotation") => |_, body, _| parse_body(body).map(Call::SetAnnotation),

        ("POST", "/alpha/player/connect") => |_, body, _| parse_body(body).map(Call::PlayerConnect),
        ("POST", "/alpha/player/disconnect") => {
            |_, body, _| parse_body(body).map(Call::PlayerDisconnect)
        }
        ("PUT", "/alpha/player/capacity") => {
            |_, body, _| parse_body(body).map(Call::SetPlayerCapacity)
        }
        ("GET", "/alpha/player/capacity") => |_, _, _| Ok(Call::GetPlayerCapacity),
        ("GET", "/alpha/player/count") => |_, _, _| Ok(Call::GetPlayerCount),
        ("GET", "/alpha/player/connected") => |_, _, _| Ok(Call::GetConnectedPlayers),
        ("GET", PLAYER_PATTERN) => {
            |player_id, _, _| Ok(Call::IsPlayerConnected(alpha::PlayerId { player_id }))
        }

        ("GET", COUNTER_PATTERN) => {
            |name, _, _| Ok(Call::GetCounter(sdk::GetCounterRequest { name }))
        }
        ("PATCH", COUNTER_PATTERN) => |name, body, _| {
            let update = sdk::CounterUpdateRequest {
                name,
                ..parse_body(body)?
            };
            Ok(Call::UpdateCounter(sdk::UpdateCounterRequest {
                counter_update_request: Some(update),
            }))
        },
        ("GET", LIST_PATTERN) => |name, _, _| Ok(Call::GetList(sdk::GetListRequest { name })),
        ("PATCH", LIST_PATTERN) => decode_update_list,
        ("POST", ADD_VALUE_PATTERN) => |name, body, _| {
            let request = sdk::AddListValueRequest {
                name,
                ..parse_body(body)?
            };
            Ok(Call::AddListValue(request))
        },
        ("POST", REMOVE_VALUE_PATTERN) => |name, body, _| {
            let request = sdk::RemoveListValueRequest {
                name,
                ..parse_body(body)?
            };
            Ok(Call::RemoveListValue(request))
        },

        ("POST", "/dromos/v1/flush") => |_, body, _| validate_empty_body(body, Call::Flush),
        ("POST", "/dromos/v1/metadata") => |_, body, _| parse_body(body).map(Call::UpdateMetadata),
        ("POST", "/dromos/v1/ready") => |_, body, _| parse_body(body).map(Call::ReadyIfSeen),
        ("POST", "/dromos/v1/wait-for-allocation") => {
            |_, body, _| parse_body(body).map(Call::WaitForAllocation)
        }
        ("POST", "/dromos/v1/local/allocate") => {
            |_, body, _| parse_body(body).map(Call::AllocateLocally)
        }
        _ => return None,
    };
    Some(decode_call)
}

/// The update mask consists of the keys of `body`, unless `query` has one.
fn decode_update_list(name: String, body: &[u8], query: &str) -> Result<Call, Status> {
    let fields: Map<IgnoredAny> = parse_body(body)?;
    let mut paths: Vec<String> = fields.into_keys().collect();
    if let Err(error) = lists::validate_mask_paths(&paths) {
        return Err(Status::invalid_argument(error.to_string()));
    }
    let query_mask = query.split('&').find_map(|parameter| {
        parameter
            .strip_prefix("update_mask=")
            .or(parameter.strip_prefix("updateMask="))
    });
    if let Some(encoded_mask) = query_mask {
        let mask = percent_decode_str(encoded_mask).decode_utf8_lossy();
        paths = mask.split(',').map(String::from).collect();
    }
    let list = sdk::List {
        name,
        ..parse_body(body)?
    };
    Ok(Call::UpdateList(sdk::UpdateListRequest {
        list: Some(list),
        update_mask: Some(FieldMask { paths }),
    }))
}

/// Returns `call` if `body` parses as the message `Empty`.
fn validate_empty_body(body: &[u8], call: Call) -> Result<Call, Status> {
    parse_body::<sdk::Empty>(body)?;
    Ok(call)
}

/// Like grpc-gateway, ignores what follows the first JSON value: some C clients send the
/// terminating NUL.
fn parse_body<T: DeserializeOwned + Default>(body: &[u8]) -> Result<T, Status> {
    const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
    let json = body.trim_prefix(BYTE_ORDER_MARK).trim_ascii_start();
    match json.first() {
        None => Ok(T::default()),
        Some(b'{') => {
            let mut deserializer = serde_json::Deserializer::from_slice(json);
            serde_path_to_error::deserialize(&mut deserializer).map_err(build_body_error)
        }
        Some(_) => Err(build_body_error("it is not a JSON object")),
    }
}
