//! Converts the request classes of `dromos.allocator.messages` to the service's protobuf messages.

use std::collections::HashMap;

use dromos_sdk::allocator::label_match_expressions::Operator;
use dromos_sdk::allocator::{self as proto, priority};
use pyo3::prelude::*;
use tonic::Status;

use crate::errors::convert_sdk_error;

type StringMap = HashMap<String, String>;

#[derive(FromPyObject)]
pub struct Request {
    namespace: String,
    selectors: Vec<Selector>,
    scheduling: String,
    priorities: Vec<Priority>,
    labels: StringMap,
    annotations: StringMap,
    counters: HashMap<String, CounterAction>,
    lists: HashMap<String, ListAction>,
    multi_cluster: bool,
    policy_labels: StringMap,
    wasm: Option<WasmPlugin>,
}

#[derive(FromPyObject)]
struct WasmPlugin {
    url: Option<String>,
    service: Option<ServiceReference>,
    ca_bundle: Vec<u8>,
    function: String,
    config: StringMap,
    hash: String,
}

#[derive(FromPyObject)]
struct ServiceReference {
    name: String,
    path: String,
    port: i32,
    namespace: Option<String>,
}

#[derive(FromPyObject)]
struct Selector {
    fleet: Option<String>,
    labels: StringMap,
    expressions: Vec<Expression>,
    state: String,
    counters: HashMap<String, CounterSelector>,
    lists: HashMap<String, ListSelector>,
}

#[derive(FromPyObject)]
struct Expression {
    key: String,
    operator: String,
    values: Vec<String>,
}

#[derive(FromPyObject)]
struct CounterSelector {
    min_count: i64,
    max_count: i64,
    min_available: i64,
    max_available: i64,
}

#[derive(FromPyObject)]
struct ListSelector {
    contains_value: String,
    min_available: i64,
    max_available: i64,
}

#[derive(FromPyObject)]
struct Priority {
    r#type: String,
    key: String,
    order: String,
}

#[derive(FromPyObject)]
struct CounterAction {
    action: Option<String>,
    amount: Option<i64>,
    capacity: Option<i64>,
}

#[derive(FromPyObject)]
struct ListAction {
    add_values: Vec<String>,
    delete_values: Vec<String>,
    capacity: Option<i64>,
}

impl TryFrom<Request> for proto::AllocationRequest {
    type Error = PyErr;

    fn try_from(request: Request) -> PyResult<Self> {
        let wasm = request
            .wasm
            .map(|plugin| convert_plugin(plugin, &request.namespace));
        let game_server_selectors = convert_all(request.selectors, convert_selector)?;
        let scheduling = parse_enum(
            "scheduling",
            &request.scheduling,
            proto::SchedulingStrategy::from_str_name,
        )?;
        let policy_selector = proto::LabelSelector {
            match_labels: request.policy_labels,
        };
        Ok(Self {
            namespace: request.namespace,
            game_server_selectors,
            scheduling,
            priorities: convert_all(request.priorities, convert_priority)?,
            metadata: Some(proto::MetaPatch {
                labels: request.labels,
                annotations: request.annotations,
            }),
            counters: map_values(request.counters, convert_counter_action),
            lists: map_values(request.lists, convert_list_action),
            multi_cluster_setting: Some(proto::MultiClusterSetting {
                enabled: request.multi_cluster,
                policy_selector: Some(policy_selector),
            }),
            wasm,
            ..Self::default()
        })
    }
}

fn convert_plugin(plugin: WasmPlugin, request_namespace: &str) -> proto::WasmPolicy {
    let service = plugin
        .service
        .map(|service| proto::url_configuration::ServiceReference {
            namespace: service
                .namespace
                .unwrap_or_else(|| request_namespace.to_owned()),
            name: service.name,
            path: Some(service.path.into()),
            port: Some(service.port.into()),
        });
    let url = proto::UrlConfiguration {
        url: plugin.url.map(Into::into),
        service,
        ca_bundle: plugin.ca_bundle,
    };
    proto::WasmPolicy {
        function: plugin.function,
        config: plugin.config,
        from: Some(proto::WasmFrom { url: Some(url) }),
        hash: plugin.hash,
    }
}

fn convert_selector(selector: Selector) -> PyResult<proto::GameServerSelector> {
    let mut match_labels = selector.labels;
    if let Some(fleet_name) = selector.fleet {
        match_labels.extend(proto::in_fleet(fleet_name).match_labels);
    }
    let parse_state = |name: &str| proto::GameServerState::from_str_name(&name.to_uppercase());
    Ok(proto::GameServerSelector {
        match_labels,
        match_expressions: convert_all(selector.expressions, convert_expression)?,
        game_server_state: parse_enum("state", &selector.state, parse_state)?,
        counters: map_values(selector.counters, convert_counter_selector),
        lists: map_values(selector.lists, convert_list_selector),
    })
}

fn convert_expression(expression: Expression) -> PyResult<proto::LabelMatchExpressions> {
    Ok(proto::LabelMatchExpressions {
        key: expression.key,
        operator: parse_enum("operator", &expression.operator, Operator::from_str_name)?,
        values: expression.values,
    })
}

fn convert_counter_selector(selector: CounterSelector) -> proto::CounterSelector {
    proto::CounterSelector {
        min_count: selector.min_count,
        max_count: selector.max_count,
        min_available: selector.min_available,
        max_available: selector.max_available,
    }
}

fn convert_list_selector(selector: ListSelector) -> proto::ListSelector {
    proto::ListSelector {
        contains_value: selector.contains_value,
        min_available: selector.min_available,
        max_available: selector.max_available,
    }
}

fn convert_priority(priority: Priority) -> PyResult<proto::Priority> {
    Ok(proto::Priority {
        r#type: parse_enum("type", &priority.r#type, priority::Type::from_str_name)?,
        order: parse_enum("order", &priority.order, priority::Order::from_str_name)?,
        key: priority.key,
    })
}

fn convert_counter_action(action: CounterAction) -> proto::CounterAction {
    proto::CounterAction {
        action: action.action.map(Into::into),
        amount: action.amount.map(Into::into),
        capacity: action.capacity.map(Into::into),
    }
}

fn convert_list_action(action: ListAction) -> proto::ListAction {
    proto::ListAction {
        add_values: action.add_values,
        delete_values: action.delete_values,
        capacity: action.capacity.map(Into::into),
    }
}

/// Returns the protobuf number of the variant `variant_name`, or raises `InvalidArgumentError` for
/// the field `field_name`.
fn parse_enum<Enum: Into<i32>>(
    field_name: &str,
    variant_name: &str,
    from_str_name: impl Fn(&str) -> Option<Enum>,
) -> PyResult<i32> {
    let Some(variant) = from_str_name(variant_name) else {
        let message = format!("{field_name}: {variant_name:?} is not supported");
        return Err(convert_sdk_error(Status::invalid_argument(message).into()));
    };
    Ok(variant.into())
}

fn convert_all<Input, Output>(
    items: Vec<Input>,
    convert: impl Fn(Input) -> PyResult<Output>,
) -> PyResult<Vec<Output>> {
    items.into_iter().map(convert).collect()
}

fn map_values<Input, Output>(
    entries: HashMap<String, Input>,
    convert: impl Fn(Input) -> Output,
) -> HashMap<String, Output> {
    entries
        .into_iter()
        .map(|(key, value)| (key, convert(value)))
        .collect()
}
