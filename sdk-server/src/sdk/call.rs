//! A decoded unary request, from gRPC or REST.

use dromos_proto::{alpha, sdk, v1};

/// Every call but the two streams, Health and WatchGameServer.
#[derive(Debug)]
pub enum Call {
    Ready,
    Allocate,
    Shutdown,
    Reserve(sdk::Duration),
    GetGameServer,
    SetLabel(sdk::KeyValue),
    SetAnnotation(sdk::KeyValue),

    PlayerConnect(alpha::PlayerId),
    PlayerDisconnect(alpha::PlayerId),
    SetPlayerCapacity(alpha::Count),
    GetPlayerCapacity,
    GetPlayerCount,
    IsPlayerConnected(alpha::PlayerId),
    GetConnectedPlayers,

    // The beta service decodes to these too, since its messages have the same encoding.
    GetCounter(sdk::GetCounterRequest),
    UpdateCounter(sdk::UpdateCounterRequest),
    GetList(sdk::GetListRequest),
    UpdateList(sdk::UpdateListRequest),
    AddListValue(sdk::AddListValueRequest),
    RemoveListValue(sdk::RemoveListValueRequest),

    Flush,
    UpdateMetadata(v1::MetadataUpdate),
    ReadyIfSeen(v1::SeenAllocation),
    WaitForAllocation(v1::SeenAllocation),
    AllocateLocally(Box<v1::LocalAllocation>),
}
