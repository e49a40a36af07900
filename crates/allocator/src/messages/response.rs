//! Conversions between an allocation's result and an `AllocationResponse` message or gRPC status.

use std::collections::HashMap;

use dromos_api::allocation::{AllocationState, AllocationStatus, Metadata};
use dromos_api::{Address, Counter, List, Map, StatusPort};
use dromos_core::allocation::AllocationError;
use dromos_proto::allocation::AllocationResponse;
use dromos_proto::allocation::allocation_response::{
    CounterStatus, GameServerMetadata, GameServerStatusAddress, GameServerStatusPort, ListStatus,
};
use dromos_proto::allocation_errors::{
    ERROR_CODE_HEADER, NOTHING_ALLOCATED_CODE, PLUGIN_FAILED_CODE,
};
use tonic::metadata::MetadataValue;
use tonic::{Code, Status};

use super::maps::map_values;

/// `status` must have the state `Allocated`.
pub fn encode_response(status: AllocationStatus) -> AllocationResponse {
    let encode_port = |port: StatusPort| GameServerStatusPort {
        name: port.name,
        port: port.port,
    };
    let encode_address = |address: Address| GameServerStatusAddress {
        r#type: address.kind,
        address: address.address,
    };
    AllocationResponse {
        game_server_name: status.game_server_name,
        ports: status.ports.into_iter().map(encode_port).collect(),
        address: status.address,
        addresses: status.addresses.into_iter().map(encode_address).collect(),
        node_name: status.node_name,
        source: status.source,
        metadata: status.metadata.map(|metadata| GameServerMetadata {
            labels: HashMap::from_iter(metadata.labels),
            annotations: HashMap::from_iter(metadata.annotations),
        }),
        counters: map_values(status.counters, |counter| CounterStatus {
            count: Some(counter.count.into()),
            capacity: Some(counter.capacity.into()),
        }),
        lists: map_values(status.lists, |list| ListStatus {
            values: list.values,
            capacity: Some(list.capacity.into()),
        }),
    }
}

/// `source` is the endpoint that sent `message`.
pub fn decode_response(message: AllocationResponse, source: &str) -> AllocationStatus {
    let decode_port = |port: GameServerStatusPort| StatusPort {
        name: port.name,
        port: port.port,
    };
    let decode_address = |address: GameServerStatusAddress| Address {
        kind: address.r#type,
        address: address.address,
    };
    AllocationStatus {
        state: AllocationState::Allocated,
        reason: None,
        game_server_name: message.game_server_name,
        ports: message.ports.into_iter().map(decode_port).collect(),
        address: message.address,
        addresses: message.addresses.into_iter().map(decode_address).collect(),
        node_name: message.node_name,
        source: source.to_owned(),
        metadata: message.metadata.map(|metadata| Metadata {
            labels: Map::from_iter(metadata.labels),
            annotations: Map::from_iter(metadata.annotations),
        }),
        counters: map_values(message.counters, |counter| Counter {
            count: counter.count.unwrap_or_default().value,
            capacity: counter.capacity.unwrap_or_default().value,
        }),
        lists: map_values(message.lists, |list| List {
            values: list.values,
            capacity: list.capacity.unwrap_or_default().value,
        }),
    }
}

/// Returns the status for `error`, with [`ERROR_CODE_HEADER`] if its gRPC code is ambiguous.
pub fn encode_error(error: &AllocationError) -> Status {
    let (grpc_code, error_code) = match error {
        AllocationError::Invalid(_) => (Code::InvalidArgument, None),
        AllocationError::Rejected(_) => (Code::FailedPrecondition, None),
        AllocationError::Plugin(_) => (Code::Unknown, Some(PLUGIN_FAILED_CODE)),
        AllocationError::Unavailable(_) => (Code::Unavailable, Some(NOTHING_ALLOCATED_CODE)),
        AllocationError::Indeterminate(_) => (Code::DeadlineExceeded, None),
    };
    let mut status = Status::new(grpc_code, error.to_string());
    if let Some(error_code) = error_code {
        let value = MetadataValue::from_static(error_code);
        status.metadata_mut().insert(ERROR_CODE_HEADER, value);
    }
    status
}
