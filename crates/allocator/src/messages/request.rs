//! Conversions between an `AllocationRequest` message and an [`AllocationSpec`].

use std::collections::HashMap;

use dromos_api::allocation::{
    AllocationSpec, CounterAction, CounterSelector, Direction, FieldNames, ListAction,
    ListSelector, Metadata, MultiClusterSetting, Selector,
};
use dromos_api::{FieldErrors, LabelSelector, Map, Priority, Requirement};
use dromos_proto::allocation as proto;

use super::enums::{decode_enum, encode_enum};
use super::maps::map_values;
use super::plugin::{decode_plugin, encode_plugin};

/// The values of the string field `CounterAction.action`.
const INCREMENT: &str = "Increment";
const DECREMENT: &str = "Decrement";

/// Adds an error for each value that the resource's types cannot represent.
pub fn decode_request(
    message: proto::AllocationRequest,
    errors: &mut FieldErrors,
) -> AllocationSpec {
    let names = FieldNames::SERVICE;
    let metadata = message.metadata.or(message.meta_patch).unwrap_or_default();
    let required = message.required_game_server_selector.unwrap_or_default();
    let preferred = message.preferred_game_server_selectors;
    AllocationSpec {
        selectors: decode_selectors(message.game_server_selectors, names.selectors, errors),
        preferred: decode_selectors(preferred, names.preferred, errors),
        required: decode_selector(required, names.required, errors),
        scheduling: decode_enum(message.scheduling, format_args!("scheduling"), errors),
        priorities: decode_priorities(message.priorities, errors),
        metadata: Metadata {
            labels: Map::from_iter(metadata.labels),
            annotations: Map::from_iter(metadata.annotations),
        },
        counters: decode_counter_actions(message.counters, errors),
        lists: map_values(message.lists, |action| ListAction {
            add_values: action.add_values,
            delete_values: action.delete_values,
            capacity: action.capacity.map(|capacity| capacity.value),
        }),
        multi_cluster_setting: message
            .multi_cluster_setting
            .map_or_default(decode_multi_cluster_setting),
        wasm: message
            .wasm
            .map(|policy| Box::new(decode_plugin(policy, errors))),
    }
}

/// Returns the request for another cluster. It omits `multi_cluster_setting`, so that the cluster
/// does not forward it again.
pub fn encode_request(namespace: &str, spec: &AllocationSpec) -> proto::AllocationRequest {
    let selectors = spec.get_ordered_selectors().cloned();
    proto::AllocationRequest {
        namespace: namespace.to_owned(),
        game_server_selectors: selectors.map(encode_selector).collect(),
        scheduling: encode_enum(spec.scheduling),
        priorities: spec.priorities.iter().map(encode_priority).collect(),
        metadata: Some(proto::MetaPatch {
            labels: HashMap::from_iter(spec.metadata.labels.clone()),
            annotations: HashMap::from_iter(spec.metadata.annotations.clone()),
        }),
        counters: map_values(spec.counters.clone(), encode_counter_action),
        lists: map_values(spec.lists.clone(), |action| proto::ListAction {
            add_values: action.add_values,
            delete_values: action.delete_values,
            capacity: action.capacity.map(Into::into),
        }),
        wasm: spec.wasm.as_deref().cloned().map(encode_plugin),
        ..proto::AllocationRequest::default()
    }
}

fn decode_selectors(
    messages: Vec<proto::GameServerSelector>,
    field: &str,
    errors: &mut FieldErrors,
) -> Vec<Selector> {
    let mut selectors = Vec::with_capacity(messages.len());
    for (index, message) in messages.into_iter().enumerate() {
        let item_field = format!("{field}[{index}]");
        selectors.push(decode_selector(message, &item_field, errors));
    }
    selectors
}

fn decode_selector(
    message: proto::GameServerSelector,
    field: &str,
    errors: &mut FieldErrors,
) -> Selector {
    let mut match_expressions = Vec::with_capacity(message.match_expressions.len());
    for (index, expression) in message.match_expressions.into_iter().enumerate() {
        let operator_field = format_args!("{field}.matchExpressions[{index}].operator");
        match_expressions.push(Requirement {
            key: expression.key,
            operator: decode_enum(expression.operator, operator_field, errors),
            values: expression.values,
        });
    }
    let state_field = format_args!("{field}.gameServerState");
    Selector {
        labels: LabelSelector {
            match_labels: Map::from_iter(message.match_labels),
            match_expressions,
        },
        game_server_state: decode_enum(message.game_server_state, state_field, errors),
        counters: map_values(message.counters, |counter| CounterSelector {
            min_count: counter.min_count,
            max_count: counter.max_count,
            min_available: counter.min_available,
            max_available: counter.max_available,
        }),
        lists: map_values(message.lists, |list| ListSelector {
            contains_value: list.contains_value,
            min_available: list.min_available,
            max_available: list.max_available,
        }),
    }
}

fn encode_selector(selector: Selector) -> proto::GameServerSelector {
    let requirements = selector.labels.match_expressions.into_iter();
    let match_expressions = requirements.map(|requirement| proto::LabelMatchExpressions {
        key: requirement.key,
        operator: encode_enum(requirement.operator),
        values: requirement.values,
    });
    proto::GameServerSelector {
        match_labels: HashMap::from_iter(selector.labels.match_labels),
        match_expressions: match_expressions.collect(),
        game_server_state: encode_enum(selector.game_server_state),
        counters: map_values(selector.counters, |counter| proto::CounterSelector {
            min_count: counter.min_count,
            max_count: counter.max_count,
            min_available: counter.min_available,
            max_available: counter.max_available,
        }),
        lists: map_values(selector.lists, |list| proto::ListSelector {
            contains_value: list.contains_value,
            min_available: list.min_available,
            max_available: list.max_available,
        }),
    }
}

fn decode_priorities(messages: Vec<proto::Priority>, errors: &mut FieldErrors) -> Vec<Priority> {
    let mut priorities = Vec::with_capacity(messages.len());
    for (index, message) in messages.into_iter().enumerate() {
        let type_field = format_args!("priorities[{index}].type");
        let order_field = format_args!("priorities[{index}].order");
        priorities.push(Priority {
            kind: decode_enum(message.r#type, type_field, errors),
            order: decode_enum(message.order, order_field, errors),
            key: message.key,
        });
    }
    priorities
}

fn encode_priority(priority: &Priority) -> proto::Priority {
    proto::Priority {
        r#type: encode_enum(priority.kind),
        key: priority.key.clone(),
        order: encode_enum(priority.order),
    }
}

fn decode_counter_actions(
    messages: HashMap<String, proto::CounterAction>,
    errors: &mut FieldErrors,
) -> Map<CounterAction> {
    let mut actions = Map::new();
    for (key, message) in messages {
        let direction = match message.action.as_ref().map(|name| name.value.as_str()) {
            None => None,
            Some(INCREMENT) => Some(Direction::Increment),
            Some(DECREMENT) => Some(Direction::Decrement),
            Some(unknown_name) => {
                let field = format_args!("counters[{key}].action");
                errors.invalid(field, unknown_name, "must be Increment or Decrement");
                // A placeholder, so that validation does not also report a missing action.
                Some(Direction::Increment)
            }
        };
        let action = CounterAction {
            action: direction,
            amount: message.amount.map(|amount| amount.value),
            capacity: message.capacity.map(|capacity| capacity.value),
        };
        actions.insert(key, action);
    }
    actions
}

fn encode_counter_action(action: CounterAction) -> proto::CounterAction {
    let direction_name = action.action.map(|direction| match direction {
        Direction::Increment => INCREMENT,
        Direction::Decrement => DECREMENT,
    });
    proto::CounterAction {
        action: direction_name.map(|name| name.to_owned().into()),
        amount: action.amount.map(Into::into),
        capacity: action.capacity.map(Into::into),
    }
}

fn decode_multi_cluster_setting(message: proto::MultiClusterSetting) -> MultiClusterSetting {
    let match_labels = message.policy_selector.unwrap_or_default().match_labels;
    MultiClusterSetting {
        enabled: message.enabled,
        policy_selector: LabelSelector {
            match_labels: Map::from_iter(match_labels),
            match_expressions: Vec::new(),
        },
    }
}
